package operators

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/operators/internal/keyed"
	"github.com/sluice/sluice/operators/internal/state"
	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/operators/internal/timers"
	"github.com/sluice/sluice/operators/internal/values"
	"github.com/sluice/sluice/operators/internal/watermark"
	"github.com/sluice/sluice/serializer"
)

// ErrLate is what the function of a [Process] returns for a record that has come
// too late for it. That is no failure: the record is counted, in [TaskStats] and
// in the job's counter "late_records".
var ErrLate = errors.New("the record is late")

const (
	processBatch = 256
	// After the input has ended, each waiting timer may lead to so many more, with some to spare.
	maxTimersPerTimer, spareTimers = 100, 100_000
	// maxClockWait keeps a timer true when the clock is set.
	maxClockWait = time.Second
)

// Process adds an operator with state and timers for each key. onRecord is called
// for each record, and onTimer, which may be nil if none is set, for each timer that
// is due. All state is in memory. With checkpoints, [serializer.For] must know S.
func Process[K comparable, T, S, O any](
	in Keyed[K, T],
	onRecord func(k *KeyState[K, S], v T, out Collector[O]) error,
	onTimer func(k *KeyState[K, S], at time.Time, out Collector[O]) error,
) Stream[O] {
	job := in.stream.job
	lateRecords := job.Counter("late_records")
	n := headNode("process", func(t *TaskContext, out *task.Link[O]) error {
		p := &processor[K, T, S, O]{task: t, out: out, onRecord: onRecord, onTimer: onTimer, lateRecords: lateRecords}
		p.table = timers.New[K, S](in.keyCodec.Decode)
		codec, err := in.stream.codec()
		if err != nil {
			return err
		}
		return p.run(codec)
	})
	n.holdsWatermarks = false
	n.state = func() (string, error) {
		if _, err := serializer.For[S](); err != nil {
			return "", fmt.Errorf("its state cannot be saved: %w", err)
		}
		return keyedState[K]("state and timers", values.Describe[S])()
	}
	if job.add(n, in.edges(0)); n.inLoop != nil {
		job.refuse("Process cannot be in the body of an iteration")
	}
	return streamOf[O](job, n)
}

// ProcessWithLate is [Process] that also returns the records for which onRecord returns [ErrLate].
func ProcessWithLate[K comparable, T, S, O any](
	in Keyed[K, T],
	onRecord func(k *KeyState[K, S], v T, out Collector[O]) error,
	onTimer func(k *KeyState[K, S], at time.Time, out Collector[O]) error,
) (results Stream[O], late Stream[T]) {
	results = Process(in, onRecord, onTimer)
	// An operator has one output, so the second belongs to one that is chained to it.
	late = beside(results, chainedOf("late", func(t *TaskContext, out Collector[T]) (func(O) error, func() error, error) {
		t.chain[0].lateOut = out
		return func(O) error { return nil }, nil, nil
	}))
	side := late.branches[0].from
	side.staysChained = true
	side.check = func() error {
		if side.startsChain || side.follows.endsChain {
			return errors.New("late records cannot be parted from the chain of the operator that finds them")
		}
		return nil
	}
	return results, late
}

type processor[K comparable, T, S, O any] struct {
	KeyState[K, S]
	task        *TaskContext
	out         Collector[O]
	onRecord    func(*KeyState[K, S], T, Collector[O]) error
	onTimer     func(*KeyState[K, S], time.Time, Collector[O]) error
	lateRecords *Counter
	alarm       *task.Mail
	alarmAt     int64 // EndOfTime if it is not set
}

func (p *processor[K, T, S, O]) run(codec serializer.Codec[T]) error {
	op := p.task.op
	p.mark, p.watermark, p.alarmAt = task.NoTime, watermark.Time(task.NoTime), task.EndOfTime
	op.OnWatermark = func(mark task.Mark) error { return p.advance(mark.Time) }
	p.alarm = op.NewMail(func() error {
		p.alarmAt = task.EndOfTime
		return p.fire(timers.Clock, watermark.Micros(time.Now()))
	})
	if err := p.restore(); err != nil {
		return err
	}
	in, records := p.task.input().Encoded(), make([][]byte, processBatch)
	for {
		p.setAlarm()
		n, err := in.NextBatch(records)
		if err != nil {
			if err := task.ExceptEOF(err); err != nil {
				return err
			}
			return p.finish()
		}
		for _, record := range records[:n] {
			if err := p.take(record, codec); err != nil {
				return err
			}
		}
	}
}

func (p *processor[K, T, S, O]) take(record []byte, codec serializer.Codec[T]) error {
	key, value, _ := keyed.Split(record)
	v, err := codec.Decode(value)
	if err != nil {
		return err
	}
	if p.entry, err = p.table.Get(key); err != nil {
		return err
	}
	err = p.onRecord(&p.KeyState, v, p.out)
	if p.table.Release(p.entry); err != nil {
		if !errors.Is(err, ErrLate) {
			return err
		}
		if err := p.passLate(v); err != nil {
			return err
		}
	}
	if at, ok := p.table.Next(timers.Event); ok && at <= p.mark {
		return p.fire(timers.Event, p.mark)
	}
	return nil
}

func (p *processor[K, T, S, O]) passLate(v T) error {
	if p.lateRecords.Add(1); p.task.late.Add(1) == 1 {
		p.task.Logger().Warn("a record is late; further ones are only counted", "watermark", p.watermark)
	}
	if out, ok := p.task.lateOut.(Collector[T]); ok {
		return out.Collect(v)
	}
	return nil
}

func (p *processor[K, T, S, O]) advance(mark int64) error {
	if mark > p.mark {
		p.mark, p.watermark = mark, watermark.Time(mark)
	}
	return p.fire(timers.Event, p.mark)
}

// fire calls the timers that are due, also those that they set, earliest first.
func (p *processor[K, T, S, O]) fire(kind timers.Kind, now int64) error {
	limit := p.table.Waiting(kind)*maxTimersPerTimer + spareTimers
	for fired := 0; ; fired++ {
		entry, at := p.table.Due(kind, now)
		switch {
		case entry == nil && kind == timers.Clock:
			return p.fire(timers.Event, p.mark)
		case entry == nil:
			p.setAlarm()
			return nil
		case p.onTimer == nil:
			return errors.New("a timer is due, but Process was given no function for timers")
		case fired > limit && p.Ended():
			return errors.New("its timers keep setting new ones after the input has ended: look at KeyState.Ended first")
		}
		p.entry, p.onClock = entry, kind == timers.Clock
		err := p.onTimer(&p.KeyState, watermark.Time(at), p.out)
		p.onClock = false
		p.table.Release(entry)
		if err = cmp.Or(err, p.task.op.Attend()); err != nil {
			return err
		}
	}
}

func (p *processor[K, T, S, O]) setAlarm() {
	if at, ok := p.table.Next(timers.Clock); ok && at < p.alarmAt {
		p.alarmAt = at
		p.alarm.PostAfter(min(time.Until(watermark.Time(at)), maxClockWait))
	}
}

func (p *processor[K, T, S, O]) finish() error {
	if err := p.advance(task.EndOfTime); err != nil {
		return err
	}
	return p.fire(timers.Clock, task.EndOfTime)
}

// restore goes on from the greatest watermark that any subtask had, so that
// whichever keys it inherits, what has been emitted for them is not begun again.
func (p *processor[K, T, S, O]) restore() error {
	handle := p.task.state
	if handle == nil {
		return nil
	}
	codec, err := serializer.For[S]()
	if err != nil {
		return err
	}
	handle.OnSnapshot(func(s *state.Snapshot) error {
		if !s.Finished {
			s.Own(binary.LittleEndian.AppendUint64(nil, uint64(p.mark)))
		}
		return nil
	})
	states, err := handle.AllOwn()
	if err == nil && slices.ContainsFunc(states, func(data []byte) bool { return len(data) != 8 }) {
		err = errors.New("the saved watermark is not 8 bytes long")
	}
	if err = cmp.Or(err, p.table.Checkpoint(handle, codec)); err != nil {
		return err
	}
	mark := p.mark
	for _, data := range states {
		mark = max(mark, int64(binary.LittleEndian.Uint64(data)))
	}
	return p.advance(mark)
}
