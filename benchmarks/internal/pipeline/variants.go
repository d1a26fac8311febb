package pipeline

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/operators"
)

// A function adds 1 to each value, and pays for a set-up whenever it is called.
type function struct {
	setup time.Duration
	calls int64
}

func (f *function) enter() {
	if f.calls++; f.setup > 0 {
		spin(f.setup)
	}
}

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

func (f *function) onRecord(v uint64) (uint64, error) {
	f.enter()
	return v + 1, nil
}

func (f *function) onPartition(_ *operators.TaskContext, values iter.Seq[uint64], out operators.Collector[uint64]) error {
	f.enter()
	for v := range values {
		if err := out.Collect(v + 1); err != nil {
			return err
		}
	}
	return nil
}

func (f *function) onBatch(dst, src []uint64) ([]uint64, error) {
	f.enter()
	dst = grow(dst, src)
	for i, v := range src {
		dst[i] = v + 1
	}
	return dst, nil
}

type numberStream = operators.Stream[uint64]

type operator struct {
	name    string
	batches bool // its source and sink use them too
	apply   func(numberStream, *function) numberStream
}

var compared = []operator{
	{"unchained map", false, func(in numberStream, f *function) numberStream { return operators.Map(in, f.onRecord).StartNewChain() }},
	{"chained map", false, func(in numberStream, f *function) numberStream { return operators.Map(in, f.onRecord) }},
	{"mapPartition", false, func(in numberStream, f *function) numberStream { return operators.MapPartition(in, f.onPartition) }},
	{"mapBatch", true, func(in numberStream, f *function) numberStream { return operators.MapBatch(in, f.onBatch) }},
}

// Map applies one function in four ways, without and with a set-up per call.
// The eight variants share the warm-up and the duration equally.
func (b Bench) Map(ctx context.Context) (err error) {
	life, cancel := trial.Outlive(ctx)
	defer cancel()
	var s report.VariantSummary
	var allocations uint64
	variants := time.Duration(2 * len(compared))
	for index := 0; index < int(variants) && err == nil && ctx.Err() == nil; index++ {
		op, f, name := compared[index%len(compared)], function{}, "trivial"
		if index >= len(compared) {
			f.setup, name = b.Setup, b.Setup.String()+" set-up"
		}
		if _, _, err = b.apply(ctx, life, op, new(f), b.Schedule.Warmup/variants); err != nil {
			break
		}
		before := trial.Allocations()
		var m *meter
		var elapsed time.Duration
		m, elapsed, err = b.apply(ctx, life, op, &f, b.Schedule.Duration/variants)
		allocations += trial.Allocations() - before
		variant := report.NewVariant(op.name, name, m.received.Records, f.calls, elapsed)
		b.Out.Print(variant)
		s.Variants = append(s.Variants, variant)
		s.Seconds += elapsed.Seconds()
		s.RecordsSent += m.sent.Records
		s.RecordsReceived += m.received.Records
	}
	s.RecordsPerSec, s.AllocsPerRecord = report.Per(s.RecordsReceived, s.Seconds), report.Per(allocations, s.RecordsReceived)
	s.BytesPerSec = s.RecordsPerSec * load.NumberSize
	s.Conclude(err)
	b.Out.Print(s)
	return err
}

// apply runs one variant, whose source stops after d or when ctx ends.
func (b Bench) apply(ctx, life context.Context, op operator, f *function, d time.Duration) (*meter, time.Duration, error) {
	job, m := operators.NewJob(op.name), new(meter)
	if undo := (inverse{factor: 1, offset: 1}); op.batches {
		countBatches(op.apply(numberBatches(job, m), f), m, undo)
	} else {
		countNumbers(op.apply(numbers(job, m), f), m, undo)
	}
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	context.AfterFunc(ctx, func() { m.stop.Store(true) })
	result, err := operators.Run(life, job, operators.RunConfig{Parallelism: 1, Transport: b.Transport})
	return m, result.Elapsed, cmp.Or(err, load.Verify(m.tallies()))
}
