package pipeline

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/jobs"
)

const maxWordBytes = 64 << 20

// WordCount keeps the running count of each word on two nodes, with every word
// shuffled and every update emitted. It repeats the whole job, from start-up to
// end, until the duration is over, and prints a line for each pass.
func (b Bench) WordCount(ctx context.Context) error {
	life, cancel := trial.Outlive(ctx)
	defer cancel()
	info, err := os.Stat(b.Input)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and it must be read more than once", b.Input)
	}
	for start := time.Now(); time.Since(start) < b.Schedule.Warmup && ctx.Err() == nil; {
		if _, err := b.countWords(life); err != nil {
			return err
		}
	}
	var (
		s      report.Summary
		first  load.Tally
		passes int64
	)
	allocations := trial.Allocations()
	for err == nil && (passes == 0 || s.Seconds < b.Schedule.Duration.Seconds() && ctx.Err() == nil) {
		start := time.Now()
		var tally load.Tally
		if tally, err = b.countWords(life); err != nil {
			break
		}
		seconds := time.Since(start).Seconds()
		if passes++; passes == 1 {
			first = tally
		}
		err = load.Verify(first, tally)
		s.Seconds += seconds
		s.RecordsReceived += tally.Records
		s.RecordsPerSec, s.BytesPerSec = report.Per(s.RecordsReceived, s.Seconds), report.Per(passes*info.Size(), s.Seconds)
		b.Out.Print(report.NewInterval(s.Seconds, report.Rates{
			RecordsPerSec: report.Per(tally.Records, seconds), BytesPerSec: report.Per(info.Size(), seconds),
		}))
	}
	s.AllocsPerRecord = report.Per(trial.Allocations()-allocations, s.RecordsReceived)
	if err == nil {
		var want load.Tally
		want, err = countPlainly(life, b.Input)
		s.RecordsSent, err = passes*want.Records, cmp.Or(err, load.Verify(want, first))
	}
	s.Conclude(err)
	b.Out.Print(s)
	return err
}

func (b Bench) countWords(ctx context.Context) (load.Tally, error) {
	job, m := operators.NewJob("wordcount"), new(meter)
	words := operators.KeyBy(operators.FlatMap(operators.TextLines(job, b.Input), jobs.Words), func(c jobs.Count) string { return c.Word })
	counts := operators.Sum(words, func(c jobs.Count) int64 { return c.N })
	operators.AddSink(counts, "count", func() operators.Sink[operators.Pair[string, int64]] { return &updateSink{counter{meter: m}} }).
		Stateless() // the job is never restarted
	cfg := operators.RunConfig{Parallelism: 2, LocalNodes: 2, Transport: b.Transport}
	if b.Checkpoints > 0 {
		dir, err := os.MkdirTemp("", "sluice-checkpoints-")
		if err != nil {
			return load.Tally{}, err
		}
		defer os.RemoveAll(dir)
		cfg.Environment.Checkpoints = operators.Checkpoints{Dir: dir, Interval: b.Checkpoints}
	}
	_, err := operators.Run(ctx, job, cfg)
	_, received := m.tallies()
	return received, err
}

type updateSink struct{ counter }

func (s *updateSink) Collect(update operators.Pair[string, int64]) error {
	s.tally.Add(tallyOf(len(update.Key), update.Value))
	return nil
}

// tallyOf weighs an update without touching the word's bytes. A word that was
// changed on its way still shows, in the counts that it takes from another.
func tallyOf(wordBytes int, count int64) load.Tally {
	return load.Tally{Records: 1, Digest: load.Weigh(uint64(wordBytes)<<40 + uint64(count))}
}

// countPlainly is the reference: the same updates, from one loop and one map.
func countPlainly(ctx context.Context, path string) (tally load.Tally, err error) {
	file, err := os.Open(path)
	if err != nil {
		return tally, err
	}
	defer file.Close()
	words, counts := bufio.NewScanner(load.Decode(file)), map[string]*int64{}
	words.Buffer(make([]byte, 64<<10), maxWordBytes)
	words.Split(bufio.ScanWords)
	for words.Scan() && ctx.Err() == nil {
		count := counts[string(words.Bytes())]
		if count == nil {
			count = new(int64)
			counts[words.Text()] = count
		}
		*count++
		tally.Add(tallyOf(len(words.Bytes()), *count))
	}
	return tally, cmp.Or(context.Cause(ctx), words.Err())
}
