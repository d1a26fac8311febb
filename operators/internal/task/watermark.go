package task

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"
)

// Event time is counted in microseconds since 1970. These two are no times of records.
const (
	// NoTime is the watermark before there is one.
	NoTime = math.MinInt64
	// EndOfTime is the watermark of an input that has ended.
	EndOfTime = math.MaxInt64
)

// A Mark says that no more records are expected whose time is before Time. An
// idle one says that its sender should not be waited for until its next Mark.
type Mark struct {
	Time int64
	Idle bool
}

const markBytes = 9

func (m Mark) encode() []byte {
	data := binary.LittleEndian.AppendUint64([]byte{byte(Watermark)}, uint64(m.Time))
	if m.Idle {
		return append(data, 1)
	}
	return append(data, 0)
}

func decodeMark(data []byte) Mark {
	return Mark{Time: int64(binary.LittleEndian.Uint64(data)), Idle: data[8] != 0}
}

// timing is an operator's part in event time.
type timing struct {
	// HoldsWatermarks keeps those that reach the operator from going further.
	HoldsWatermarks bool
	// OnWatermark, if set, may collect records, which then come before the watermark.
	OnWatermark func(Mark) error

	passed atomic.Pointer[Mark]
}

// EmitWatermark sends a watermark after the records that op has collected.
func (op *Operator) EmitWatermark(mark Mark) error {
	t := op.task
	if b := &t.batching; b.depth > 0 {
		for _, flush := range slices.Backward(b.flushes) {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	op.passed.Store(&mark)
	for _, child := range op.children {
		if err := child.takeWatermark(mark); err != nil {
			return err
		}
	}
	for _, out := range op.outputs {
		op.attempt(func() error { return out.sendWatermark(mark) })
	}
	return context.Cause(t.ctx)
}

func (op *Operator) takeWatermark(mark Mark) error {
	if op.OnWatermark != nil {
		op.attempt(func() error { return op.OnWatermark(mark) })
	}
	if op.HoldsWatermarks || op.task.ctx.Err() != nil {
		return context.Cause(op.task.ctx)
	}
	return op.EmitWatermark(mark)
}

// Watermark returns the last one of the deepest operator that has passed any on.
// It is safe from any goroutine.
func (t *Task) Watermark() Mark {
	for _, op := range slices.Backward(t.ops) {
		if mark := op.passed.Load(); mark != nil {
			return *mark
		}
	}
	return Mark{Time: NoTime}
}

// A Frontier is the watermark of several inputs: the least of those that are not
// idle. If all are idle it is the greatest, so that the order in which they fell
// silent makes no difference.
type Frontier struct {
	least, greatest int64
	any, active     bool
}

// Add takes the watermark of an input that has not ended.
func (f *Frontier) Add(mark Mark) {
	if !f.any || mark.Time > f.greatest {
		f.greatest, f.any = mark.Time, true
	}
	if !mark.Idle && (!f.active || mark.Time < f.least) {
		f.least, f.active = mark.Time, true
	}
}

// After returns the watermark that follows last, since time never goes back.
func (f *Frontier) After(last Mark) Mark {
	switch {
	case f.active:
		return Mark{Time: max(last.Time, f.least)}
	case f.any:
		return Mark{Time: max(last.Time, f.greatest), Idle: true}
	}
	return Mark{Time: last.Time, Idle: true}
}

// slowest returns the watermark of a cohort. Its members pass on the same news at
// different moments, so one that still looks idle may have records on their way.
func slowest(marks []Mark) Mark {
	least := Mark{Time: EndOfTime, Idle: true}
	for _, mark := range marks {
		if mark.Time != EndOfTime {
			least = Mark{Time: min(least.Time, mark.Time), Idle: least.Idle && mark.Idle}
		}
	}
	return least
}

// noteWatermark takes a channel's watermark, and passes the input's on if that has changed.
func (in *Input) noteWatermark(channel int, mark Mark) error {
	if !in.Timed {
		return nil
	}
	if in.marks == nil {
		in.mark = Mark{Time: NoTime}
		in.marks = slices.Repeat([]Mark{in.mark}, len(in.Config.Sources))
	}
	in.marks[channel] = mark
	var frontier Frontier
	marks := in.marks
	for _, channels := range in.Cohorts {
		if mark := slowest(marks[:channels]); mark.Time != EndOfTime {
			frontier.Add(mark)
		}
		marks = marks[channels:]
	}
	// When all have ended, the end of the task's outputs says so, after every Finish.
	next := frontier.After(in.mark)
	if !frontier.any || next == in.mark {
		return nil
	}
	in.mark = next
	return in.task.inLoop(func() error { return in.task.ops[0].takeWatermark(next) })
}
