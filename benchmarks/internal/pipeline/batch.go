package pipeline

import (
	"slices"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/operators"
)

// batchRecords is what a batch source has at hand, as one that reads a block of a file would.
const batchRecords = 512

func numberBatches(job *operators.Job, m *meter) numberStream {
	batch := make([]uint64, batchRecords) // the cases that use it have one subtask
	return generate(job, m, load.NumberSize, func(v, end uint64, out operators.Collector[uint64]) error {
		for v < end {
			batch := batch[:min(batchRecords, (end-v+1)/2)]
			for i := range batch {
				batch[i], v = v, v+2
			}
			if err := operators.CollectAll(out, batch); err != nil {
				return err
			}
		}
		return nil
	})
}

// grow returns dst at the length of src.
func grow(dst, src []uint64) []uint64 { return slices.Grow(dst, len(src))[:len(src)] }

// batchChain has the three functions of Chain, each as a loop over a batch.
func batchChain(values numberStream) numberStream {
	values = operators.MapBatch(values, func(dst, src []uint64) ([]uint64, error) {
		dst = grow(dst, src)
		for i, v := range src {
			dst[i] = v + 1
		}
		return dst, nil
	})
	values = operators.MapBatch(values, func(dst, src []uint64) ([]uint64, error) {
		dst = grow(dst, src)
		for i, v := range src {
			dst[i] = v * 3
		}
		return dst, nil
	})
	return operators.MapBatch(values, func(dst, src []uint64) ([]uint64, error) {
		dst = grow(dst, src)
		for i, v := range src {
			dst[i] = v ^ 5
		}
		return dst, nil
	})
}

// batchSink checks every record as a numberSink does, for one source subtask.
type batchSink struct{ *numberSink }

func countBatches(in numberStream, m *meter, undo inverse) {
	operators.AddSink(in, "count", func() operators.Sink[uint64] { return batchSink{newNumberSink(m, load.NumberSize, undo)} })
}

func (s batchSink) CollectBatch(values []uint64) error {
	undo, floor, digest := s.inverse, s.floors[0], s.tally.Digest
	for _, v := range values {
		v = (v^undo.xor)*undo.factor - undo.offset
		n := v >> 1
		if n < floor || v&1 != 0 {
			return outOfOrder(n, floor-1)
		}
		floor, digest = n+1, digest+load.Weigh(n)
	}
	s.floors[0], s.tally.Digest = floor, digest
	if s.tally.Records += int64(len(values)); s.tally.Records >= s.chunk {
		return s.Finish()
	}
	return nil
}
