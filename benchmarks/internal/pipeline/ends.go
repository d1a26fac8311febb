// Package pipeline measures whole jobs, built with the public operators API.
package pipeline

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/operators"
)

// A meter is what a job's sources and sinks share with whoever measures it.
type meter struct {
	stop atomic.Bool

	mu             sync.Mutex // guards the tallies
	sent, received load.Tally
}

func (m *meter) add(total *load.Tally, part load.Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total.Add(part)
}

func (m *meter) tallies() (sent, received load.Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sent, m.received
}

// generate adds a source that calls emit with one range of values after another
// until the meter stops it. A value is a record's number, shifted left to make
// room for the subtask (0 or 1), so that a sink can check each source's order.
func generate[T any](job *operators.Job, m *meter, size int, emit func(first, end uint64, out operators.Collector[T]) error) operators.Stream[T] {
	return operators.Generate(job, func(task *operators.TaskContext, out operators.Collector[T]) error {
		count, chunk := uint64(0), uint64(load.Chunk(size))
		for more := true; more; more = !m.stop.Load() {
			if err := emit(count<<1|uint64(task.Subtask()), (count+chunk)<<1, out); err != nil {
				return err
			}
			count += chunk
		}
		m.add(&m.sent, load.Sequence(count))
		return nil
	})
}

func numbers(job *operators.Job, m *meter) operators.Stream[uint64] {
	return generate(job, m, load.NumberSize, func(v, end uint64, out operators.Collector[uint64]) error {
		for ; v < end; v += 2 {
			if err := out.Collect(v); err != nil {
				return err
			}
		}
		return nil
	})
}

// A padded is a value made up to a size. All share one Padding, which is allowed
// because nobody changes it.
type padded struct {
	Value   uint64
	Padding []byte
}

func paddedNumbers(job *operators.Job, m *meter, size int) operators.Stream[padded] {
	padding := make([]byte, size-load.NumberSize)
	return generate(job, m, size, func(v, end uint64, out operators.Collector[padded]) error {
		for ; v < end; v += 2 {
			if err := out.Collect(padded{v, padding}); err != nil {
				return err
			}
		}
		return nil
	})
}

// A counter is the part of a sink that reports to the meter.
type counter struct {
	meter *meter
	tally load.Tally // since the last report
	_     [64]byte   // keeps two subtasks' tallies off one cache line
}

func (*counter) Setup(*operators.TaskContext) error { return nil }
func (*counter) Cleanup() error                     { return nil }

func (c *counter) Finish() error {
	c.meter.add(&c.meter.received, c.tally)
	c.tally = load.Tally{}
	return nil
}

// An inverse undoes a job's maps: it turns v into (v^xor)*factor - offset.
type inverse struct{ xor, factor, offset uint64 }

var unchanged = inverse{factor: 1}

type numberSink struct {
	inverse
	chunk  int64
	floors [2]uint64 // per source subtask: the least number that may come next
	counter
}

func newNumberSink(m *meter, size int, undo inverse) *numberSink {
	return &numberSink{inverse: undo, chunk: int64(load.Chunk(size)), counter: counter{meter: m}}
}

func countNumbers(in operators.Stream[uint64], m *meter, undo inverse) operators.Stream[struct{}] {
	return operators.AddSink(in, "count", func() operators.Sink[uint64] { return newNumberSink(m, load.NumberSize, undo) })
}

func (s *numberSink) Collect(v uint64) error {
	v = (v^s.xor)*s.factor - s.offset
	// A branch and not an index: a store whose address waits for the value would
	// hold up the next record's loads.
	n := v >> 1
	var floor uint64
	if v&1 == 0 {
		floor, s.floors[0] = s.floors[0], n+1
	} else {
		floor, s.floors[1] = s.floors[1], n+1
	}
	if n < floor {
		return outOfOrder(n, floor-1)
	}
	s.tally.Digest += load.Weigh(n)
	if s.tally.Records++; s.tally.Records == s.chunk {
		return s.Finish()
	}
	return nil
}

// outOfOrder stays out of line, so that Collect needs no room for its arguments.
//
//go:noinline
func outOfOrder(n, previous uint64) error {
	return fmt.Errorf("%w: record %d came after record %d", load.ErrCheck, n, previous)
}

type paddedSink struct {
	*numberSink
	size int
}

func (s paddedSink) Collect(p padded) error {
	if size := load.NumberSize + len(p.Padding); size != s.size {
		return fmt.Errorf("%w: a record of %d bytes, want %d", load.ErrCheck, size, s.size)
	}
	return s.numberSink.Collect(p.Value)
}
