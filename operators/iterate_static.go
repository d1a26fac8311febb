package operators

import (
	"slices"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/operators/internal/task"
)

// kept is what an operator's subtask keeps from one superstep to the next.
type kept struct {
	queue  *sorter.Queue
	sorter *sorter.Sorter
}

// addEntrance adds a way into l for a stream from outside, which is one operator's.
func addEntrance[T any](in Stream[T], l *loop, name string, run func(*TaskContext, *task.Link[T]) error) *node {
	n := in.job.add(headNode(name, run), in.edges())
	if n.follows, n.outLoop = in.branches[0].from, l; l.endsEarly {
		n.follows = l.head // beside the tail, which tells it when to stop
	}
	l.entrances = append(l.entrances, n)
	return n
}

// addReplay adds an entrance that repeats in in each superstep.
func addReplay[T any](in Stream[T], l *loop) *node {
	return addEntrance(in, l, "replay", func(t *TaskContext, out *task.Link[T]) error {
		codec, err := in.codec()
		if err != nil {
			return err
		}
		queue, err := t.keptQueue(t.sortMemory())
		if err == nil && t.Superstep() == 0 {
			err = feed(t, in, task.Entry[T]{Collect: groups.Enqueuer(queue, codec)})
		}
		if err != nil {
			return err
		}
		return groups.Replay(queue, codec, out.Collect)
	})
}

// deliverOnce is for an operator that can keep the input whose edges carry in. If
// that comes from outside the iteration that the other input is in, it is then
// delivered in the first superstep only.
func deliverOnce[T any](in Stream[T], edges, other []*edge) (static bool) {
	inLoop := func(e *edge) bool { return e.from.outLoop != nil }
	if slices.ContainsFunc(edges, inLoop) || !slices.ContainsFunc(other, inLoop) {
		return false
	}
	for _, e := range edges {
		branch := streamOf[T](in.job, e.from)
		e.replay = func(l *loop) *node {
			return addEntrance(branch, l, "firstSuperstep", func(t *TaskContext, out *task.Link[T]) error {
				if t.Superstep() > 0 {
					return nil
				}
				return feed(t, branch, task.Entry[T]{Collect: out.Collect, Batch: out.CollectBatch})
			})
		}
	}
	return true
}

// keptQueue returns the same queue in every superstep.
func (t *TaskContext) keptQueue(memoryBytes int) (_ *sorter.Queue, err error) {
	if t.kept.queue == nil {
		t.kept.queue, err = t.newQueue(memoryBytes)
		t.op.CloseAfterTask(t.kept.queue)
	}
	return t.kept.queue, err
}

// keptSorter returns the same sorter in every superstep. It sorts only in the first.
func (t *TaskContext) keptSorter(memoryBytes int) (_ *sorter.Sorter, err error) {
	if t.kept.sorter == nil {
		t.kept.sorter, err = t.newSorter(memoryBytes)
		t.op.CloseAfterTask(t.kept.sorter)
	}
	return t.kept.sorter, err
}
