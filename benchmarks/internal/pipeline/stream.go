package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// A Bench holds what the cases are run with. Each case ends in order, with a
// summary, when its context is cancelled.
type Bench struct {
	Schedule    trial.Schedule
	Transport   netstack.Config
	Out         *report.Printer
	Size        int           // of a record, for Remote and Shuffle
	Input       string        // for WordCount
	Checkpoints time.Duration // for WordCount: their interval, or 0 for none
	Setup       time.Duration // for Map
	Batch       bool          // for Chain
	// For Latency: the time between two records, the flush interval, and the exchanges on their way.
	Gap, Flush time.Duration
	Exchanges  int
}

// Remote runs a source on one node and a sink on another.
func (b Bench) Remote(ctx context.Context) error {
	job, m := operators.NewJob("remote"), new(meter)
	b.exchange(job, m).Group("other")
	return b.stream(ctx, job, m, b.Size, operators.RunConfig{Parallelism: 1, LocalNodes: 2})
}

// Shuffle runs a source and a sink on each of two nodes, all to all.
func (b Bench) Shuffle(ctx context.Context) error {
	job, m := operators.NewJob("shuffle"), new(meter)
	b.exchange(job, m)
	return b.stream(ctx, job, m, b.Size, operators.RunConfig{Parallelism: 2, LocalNodes: 2})
}

func (b Bench) exchange(job *operators.Job, m *meter) operators.Stream[struct{}] {
	if b.Size == load.NumberSize {
		return countNumbers(numbers(job, m).Rebalance(), m, unchanged)
	}
	return operators.AddSink(paddedNumbers(job, m, b.Size).Rebalance(), "count", func() operators.Sink[padded] {
		return paddedSink{newNumberSink(m, b.Size, unchanged), b.Size}
	})
}

// Chain runs a source, three maps and a sink as one task.
func (b Bench) Chain(ctx context.Context) error {
	const third = 0xaaaaaaaaaaaaaaab // times 3 is 1, modulo 2^64
	job, m := operators.NewJob("chain"), new(meter)
	undo := inverse{xor: 5, factor: third, offset: 1}
	if b.Batch {
		countBatches(batchChain(numberBatches(job, m)), m, undo)
	} else {
		values := operators.Map(numbers(job, m), func(v uint64) (uint64, error) { return v + 1, nil })
		values = operators.Map(values, func(v uint64) (uint64, error) { return v * 3, nil })
		values = operators.Map(values, func(v uint64) (uint64, error) { return v ^ 5, nil })
		countNumbers(values, m, undo)
	}
	return b.stream(ctx, job, m, load.NumberSize, operators.RunConfig{Parallelism: 1})
}

// stream measures a job whose sources run until they are stopped.
func (b Bench) stream(ctx context.Context, job *operators.Job, m *meter, size int, cfg operators.RunConfig) error {
	life, cancel := trial.Outlive(ctx)
	r := &run{meter: m, size: int64(size), sources: cfg.Parallelism, start: time.Now(), done: make(chan struct{})}
	cfg.Transport, cfg.Started = b.Transport, func(stats func() []operators.TaskStats) { r.stats.Store(&stats) }
	go func() {
		defer close(r.done)
		_, r.err = operators.Run(life, job, cfg)
	}()
	err := trial.Measure(ctx, b.Schedule, sources{r}, r, b.Out)
	cancel()
	<-r.done
	return err
}

// A run is a running job. As a trial.Side it is the sinks.
type run struct {
	*meter
	size    int64
	sources int
	start   time.Time
	stats   atomic.Pointer[func() []operators.TaskStats]
	done    chan struct{}
	err     error // set before done is closed
}

func (r *run) Sample() (state load.State, err error) {
	select {
	case <-r.done:
		err = r.err
	default:
	}
	_, state.Tally = r.tallies()
	state.Clock, state.Bytes = time.Since(r.start), state.Records*r.size
	if stats := r.stats.Load(); stats != nil {
		for _, task := range (*stats)() {
			state.WireBytes += task.BytesIn
			state.Backpressure += task.Backpressure / time.Duration(r.sources)
		}
	}
	return state, err
}

func (r *run) Finish() (load.State, error) {
	r.stop.Store(true)
	<-r.done
	return r.Sample()
}

// sources is the sending side of a run.
type sources struct{ *run }

func (s sources) Finish() (load.State, error) {
	state, err := s.run.Finish()
	state.Tally, _ = s.tallies()
	return state, err
}
