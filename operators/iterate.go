package operators

import (
	"context"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/serializer"
)

// An iteration inside another is laid out flat, which costs operators.
const maxNestedSupersteps = 1000

// loop is an iteration. Its head emits the input in the first superstep, and
// in each later one what the tail kept in the one before. The way back is a
// queue that spills and not an exchange, so backpressure has no cycle to lock.
type loop struct {
	supersteps int
	head       *node
}

// feedback carries a superstep's records from a tail subtask to the head
// subtask of the same index, which is on the same node. The receiver closes them.
type feedback chan *sorter.Sorter

type feedbackKey struct {
	loop    *loop
	subtask int
}

// discard closes what a failed job left on its way.
func (f feedback) discard() {
	if len(f) > 0 {
		_ = (<-f).Close()
	}
}

// Iterate runs body a number of times, each time on the result of the time
// before, and returns the last result. With 0 supersteps that is in.
//
// body is called once, to add its operators. In each superstep they get fresh
// drivers, and see the end of their input. A stream from outside, such as the
// edges of a graph, is computed once and repeated in every superstep.
//
// Within the body of another iteration, body is called once for each of up to
// 1,000 supersteps instead.
func Iterate[T any](in Stream[T], supersteps int, body func(step Stream[T]) Stream[T]) Stream[T] {
	job := in.job
	switch {
	case supersteps < 0:
		job.refuse("an iteration cannot have %d supersteps", supersteps)
		return in
	case job.loop != nil && supersteps > maxNestedSupersteps:
		job.refuse("an iteration inside another can have at most %d supersteps, not %d", maxNestedSupersteps, supersteps)
		return in
	case job.loop != nil || supersteps == 0:
		for range supersteps {
			in = body(in)
		}
		return in
	}
	it := iteration[T]{&loop{supersteps: supersteps}, in}
	it.head = job.add(headNode("iterationHead", it.runHead), in.edges())
	it.head.outLoop, it.head.check = it.loop, in.checkCodec

	job.loop = it.loop
	result := body(streamOf[T](job, it.head))
	tail := newNode(Operator[T, T]{
		Name: "iterationTail", Chained: func() ChainedDriver[T, T] { return &iterationTail[T]{iteration: it} },
	}, result)
	tail.inLoop, tail.follows, tail.endsChain = it.loop, it.head, true
	job.add(tail, result.edges())
	job.loop, tail.outLoop = nil, nil
	return streamOf[T](job, tail)
}

type iteration[T any] struct {
	*loop
	in Stream[T]
}

func (it iteration[T]) feedback(task *TaskContext) feedback {
	return task.execution.feedback[feedbackKey{it.loop, task.Subtask()}]
}

func (it iteration[T]) runHead(t *TaskContext, out *task.Link[T]) error {
	if t.Superstep() == 0 {
		return feed(t, it.in, task.Entry[T]{Collect: out.Collect, Batch: out.CollectBatch})
	}
	codec, err := it.in.codec()
	if err != nil {
		return err
	}
	queue, err := task.Receive(t.op, it.feedback(t))
	if err != nil {
		return err
	}
	t.op.CloseAfterSuperstep(queue)
	return groups.Replay(queue, codec, out.Collect)
}

// feed passes the task's input, which is the records of s, to entry.
func feed[T any](t *TaskContext, s Stream[T], entry task.Entry[T]) error {
	reader, err := s.reader(t)
	if err != nil {
		return err
	}
	return reader.Feed(entry)
}

type iterationTail[T any] struct {
	iteration[T]
	task    *TaskContext
	collect func(T) error
	queue   *sorter.Sorter // nil in the last superstep, and once the head has it
}

func (t *iterationTail[T]) Setup(task *TaskContext, out Collector[T]) error {
	t.task, t.collect = task, out.Collect
	if task.Superstep() == t.supersteps-1 {
		return nil
	}
	codec, err := t.in.codec()
	if err != nil {
		return err
	}
	// The head reads the last superstep's queue while this one fills.
	t.queue, err = task.newSorter(task.sortMemory() / 2)
	t.collect = groups.Enqueuer(t.queue, codec)
	return err
}

func (t *iterationTail[T]) Collect(v T) error { return t.collect(v) }
func (t *iterationTail[T]) Cleanup() error    { return t.queue.Close() }

func (t *iterationTail[T]) Finish() error {
	if t.queue == nil {
		return nil
	}
	select {
	case t.feedback(t.task) <- t.queue:
		t.queue = nil
		return nil
	case <-t.task.ctx.Done():
		return context.Cause(t.task.ctx)
	}
}

// addReplay adds the way into l for a stream from outside, which is one operator's.
func addReplay[T any](in Stream[T], l *loop) *node {
	n := in.job.add(headNode("replay", func(t *TaskContext, out *task.Link[T]) error {
		codec, err := in.codec()
		if err == nil && t.Superstep() == 0 {
			err = keep(t, in, codec)
		}
		if err != nil {
			return err
		}
		return groups.Replay(t.replayed, codec, out.Collect)
	}), in.edges())
	n.follows, n.outLoop = in.branches[0].from, l
	return n
}

func keep[T any](t *TaskContext, in Stream[T], codec serializer.Codec[T]) (err error) {
	if t.replayed, err = t.newSorter(t.sortMemory()); err != nil {
		return err
	}
	t.op.CloseAfterTask(t.replayed)
	return feed(t, in, task.Entry[T]{Collect: groups.Enqueuer(t.replayed, codec)})
}
