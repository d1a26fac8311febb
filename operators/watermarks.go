package operators

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/operators/internal/state"
	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/operators/internal/watermark"
)

const (
	// A watermark that has moved is sent after so many records, or so much time.
	watermarkStride   = 8192
	watermarkInterval = 50 * time.Millisecond
	// Between two of those, so many are sent early, each ahead of a record that it makes late.
	maxEarlyWatermarks = 256
	// A watermark further ahead of the clock is worth a warning.
	maxPlausibleLead = 24 * time.Hour
)

// WatermarkConfig says how long [Watermarks] waits for records.
type WatermarkConfig struct {
	// Lag is how far a record's time may be behind the latest of its split.
	Lag time.Duration
	// Idle is how long a split may have no records before the others go on without
	// it. With 0, an empty or quiet split holds the watermark back for ever.
	Idle time.Duration
}

// Watermarks gives a stream event time. Its watermark is the latest time that at
// has returned, less the lag, and says that no earlier records are expected. Times
// are rounded down to microseconds.
//
// Directly after a source, or after only [Map], [MapBatch], [FlatMap] and [Filter]
// in the source's chain, each split has a watermark of its own, and the least
// counts. Those operators stay chained even after [Job.DisableChaining].
// Anywhere else, each subtask has one.
func Watermarks[T any](in Stream[T], at func(v T) time.Time, cfg WatermarkConfig) Stream[T] {
	if cfg.Lag < 0 || cfg.Idle < 0 {
		in.job.refuse("the Lag and Idle of Watermarks cannot be negative")
	}
	out := beside(in, Operator[T, T]{Name: "watermarks", Chained: func() ChainedDriver[T, T] { return &watermarker[T]{at: at, cfg: cfg} }})
	for i, b := range in.branches {
		out.branches[i].partitioning, out.branches[i].selector = b.partitioning, b.selector
		n := out.branches[i].from
		n.timed, n.holdsWatermarks, n.state = true, true, stateOfType("watermarks of splits")
		if n.inLoop != nil {
			in.job.refuse("Watermarks cannot be in the body of an iteration")
		}
		for _, on := range n.pathFromSource() {
			on.staysChained = true
		}
	}
	return out
}

// prompt says that the operator's records belong to the split of the one that it is given.
func (s Stream[T]) prompt() Stream[T] { return s.set(func(n *node) { n.prompt = true }) }

// passWatermarks is for a built-in head that emits as its records come.
func (s Stream[T]) passWatermarks() Stream[T] {
	return s.set(func(n *node) {
		n.holdsWatermarks, n.timed = false, slices.ContainsFunc(n.inputs, func(in *edge) bool { return in.from.timed })
	})
}

// pathFromSource returns n and the operators between it and a source, if those
// pass each record on at once. It returns nil if there is no such source.
func (n *node) pathFromSource() (path []*node) {
	for ; len(n.inputs) == 1 && (path == nil || n.prompt); n = n.inputs[0].from {
		path = append(path, n)
	}
	if len(n.inputs) > 0 {
		return nil
	}
	return path
}

// splitTimes is the part of a watermarker that its source tells about splits.
type splitTimes struct {
	watermark.Splits
	current *watermark.Split // the one whose records are passing
	polled  bool             // a SplitReader says when a round is over
}

type watermarker[T any] struct {
	splitTimes
	at     func(T) time.Time
	cfg    WatermarkConfig
	task   *TaskContext
	source *TaskContext // nil unless the splits are known
	out    *task.Link[T]

	sent                 task.Mark
	untilSend, earlyLeft int
	warned               bool
}

func (w *watermarker[T]) Setup(t *TaskContext, out Collector[T]) error {
	w.task, w.out, w.sent = t, out.(*task.Link[T]), task.Mark{Time: task.NoTime}
	w.Lag, w.Idle = w.cfg.Lag.Microseconds(), w.cfg.Idle
	w.untilSend, w.earlyLeft, w.current = watermarkStride, maxEarlyWatermarks, w.Get("")
	if head := t.chain[0]; len(head.node.inputs) == 0 && t.node.pathFromSource() != nil {
		w.source, head.splitTimes = head, append(head.splitTimes, &w.splitTimes)
	}
	t.Every(watermarkInterval, func() error {
		if !w.polled && !w.awaitsSplits() {
			w.Round(time.Now())
		}
		return w.sendRegular()
	})
	t.state.OnSnapshot(w.snapshot)
	return w.restore()
}

// awaitsSplits reports whether the source reads splits in turn and has yet to open the last.
func (w *watermarker[T]) awaitsSplits() bool {
	return w.source != nil && w.source.waitingSplits.Load() > 0
}

func (w *watermarker[T]) Collect(v T) (err error) {
	if w.awaitsSplits() {
		return w.out.Collect(v)
	}
	split, at := w.current, watermark.Micros(w.at(v))
	split.Seen = true
	// Whether a record is late should not depend on when a timer last ran.
	behind := at+w.Lag < split.Latest && w.earlyLeft > 0
	split.Latest = max(split.Latest, at)
	if behind || w.sent.Idle {
		before := w.sent
		if err = w.send(at + 1); w.sent != before {
			w.earlyLeft--
		}
	}
	if err == nil {
		err = w.out.Collect(v)
	}
	if w.untilSend--; err != nil || w.untilSend > 0 {
		return err
	}
	return w.sendRegular()
}

func (w *watermarker[T]) sendRegular() error {
	w.untilSend, w.earlyLeft = watermarkStride, maxEarlyWatermarks
	return w.send(task.NoTime)
}

// send passes the watermark on if it has changed, and has reached least or woken up.
func (w *watermarker[T]) send(least int64) error {
	mark := w.After(w.sent)
	if mark == w.sent || mark.Time < least && mark.Idle == w.sent.Idle {
		return nil
	}
	if at := watermark.Time(mark.Time); !w.warned && time.Until(at) > maxPlausibleLead {
		w.warned = true
		w.task.Logger().Warn("a record's time has moved the watermark far into the future, so records of the present will be late", "watermark", at)
	}
	w.sent = mark
	return w.task.op.EmitWatermark(mark)
}

// snapshot saves, for each named split, its latest time, the name's length and the name.
func (w *watermarker[T]) snapshot(s *state.Snapshot) error {
	if s.Finished {
		return nil
	}
	if w.polled {
		var data []byte
		w.Each(func(name string, latest int64) {
			data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(data, uint64(latest)), uint32(len(name)))
			data = append(data, name...)
		})
		s.Own(data)
	}
	return w.sendRegular()
}

func (w *watermarker[T]) restore() error {
	const headBytes = 12
	states, err := w.task.state.AllOwn()
	w.Restored = map[string]int64{}
	for _, data := range states {
		for len(data) > 0 {
			if len(data) < headBytes || len(data)-headBytes < int(binary.LittleEndian.Uint32(data[8:])) {
				return errors.New("the saved watermark of a split is cut short")
			}
			end := headBytes + int(binary.LittleEndian.Uint32(data[8:]))
			w.Restored[string(data[headBytes:end])], data = int64(binary.LittleEndian.Uint64(data)), data[end:]
		}
	}
	return err
}

func (*watermarker[T]) Finish() error  { return nil }
func (*watermarker[T]) Cleanup() error { return nil }
