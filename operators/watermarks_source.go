package operators

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/operators/graph"
	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/operators/internal/watermark"
)

// ReportLag says how many records a source's subtask has yet to read of what its
// input holds now. It shows in [TaskStats], and is safe from any goroutine.
func (t *TaskContext) ReportLag(records int64) { t.lag.Store(records) }

// addEventTime tells a task's operators where watermarks pass.
func (t *subtask) addEventTime() {
	for _, op := range t.ops {
		op.chain, op.op.HoldsWatermarks = t.ops, op.node.holdsWatermarks
	}
	head := t.ops[0].node
	for _, in := range head.inputs {
		t.Input.Timed = t.Input.Timed || in.from.timed && !head.holdsWatermarks
	}
	if !t.Input.Timed {
		return
	}
	for _, in := range t.plan.Inputs {
		if e := t.execution; e.sharesWatermarks(e.job.edges[in.DataSet].from) {
			t.Input.Cohorts = append(t.Input.Cohorts, in.Subtasks)
		} else {
			t.Input.Cohorts = append(t.Input.Cohorts, slices.Repeat([]int{1}, in.Subtasks)...)
		}
	}
}

// sharesWatermarks reports whether all of n's subtasks pass on the watermarks of the
// same senders, as they do behind an exchange from all to all.
func (e *Execution) sharesWatermarks(n *node) bool {
	return !n.holdsWatermarks && !slices.ContainsFunc(n.inputs, func(in *edge) bool {
		forward := cmp.Or(in.partitioning, graph.Forward) == graph.Forward && e.parallelismOf(in.from) == e.parallelismOf(n)
		return forward && !e.sharesWatermarks(in.from)
	})
}

func (t *subtask) addTimeStats(s *TaskStats) {
	if mark := t.Watermark(); mark.Time != task.NoTime {
		s.Watermark = watermark.Time(mark.Time)
	}
	s.WatermarkIdle = t.Watermark().Idle
	s.LateRecords, s.Lag = t.ops[0].late.Load(), t.ops[0].lag.Load()
}

// pollTimed returns a reader's Poll for a chain that has a watermark for each split.
func pollTimed[T any](t *TaskContext, reader SplitReader[T], out *task.Link[T]) func(context.Context) error {
	var names []string
	collectors := map[string]*splitCollector[T]{}
	endRound := func() {
		names = names[:0]
		for _, split := range reader.Remaining() {
			names = append(names, split.Name)
		}
		for _, times := range t.splitTimes {
			times.Keep(names)
			times.Round(time.Now())
		}
		if len(collectors) > 2*len(names) {
			clear(collectors)
		}
	}
	for _, times := range t.splitTimes {
		times.polled = true
		times.Keep(nil)
	}
	endRound()
	collector := func(name string) Collector[T] {
		c := collectors[name]
		if c == nil {
			c = &splitCollector[T]{out: out, times: t.splitTimes, splits: make([]*watermark.Split, len(t.splitTimes))}
			collectors[name] = c
		}
		for i, times := range c.times {
			c.splits[i] = times.Get(name)
		}
		return c
	}
	return func(ctx context.Context) error {
		defer endRound()
		return reader.Poll(ctx, collector)
	}
}

// A splitCollector tells the chain's watermarkers which split its records are from.
type splitCollector[T any] struct {
	out    *task.Link[T]
	times  []*splitTimes
	splits []*watermark.Split // one in each of times
}

func (c *splitCollector[T]) announce() {
	for i, times := range c.times {
		times.current = c.splits[i]
	}
}

func (c *splitCollector[T]) Collect(v T) error {
	c.announce()
	return c.out.Collect(v)
}

func (c *splitCollector[T]) CollectBatch(values []T) error {
	c.announce()
	return c.out.CollectBatch(values)
}
