package operators

import (
	"context"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/operators/internal/task"
)

// An iteration inside another is laid out flat, which costs operators.
const maxNestedSupersteps = 1000

// loop is an iteration. Its head emits the input in the first superstep, and
// in each later one what the tail kept in the one before. The way back is a
// queue that spills and not an exchange, so backpressure has no cycle to lock.
type loop struct {
	supersteps int
	head       *node
	endsEarly  bool
	entrances  []*node // the head, and the ways in for streams from outside
}

// feedback is the way from a tail subtask to the entrances' subtasks of the same
// index, which are on the same node.
type feedback struct {
	records chan *sorter.Queue  // to the head, which closes them
	goesOn  map[*node]chan bool // in a loop that ends early
}

type feedbackKey struct {
	loop    *loop
	subtask int
}

// discard closes what a failed job left on its way.
func (f *feedback) discard() {
	if len(f.records) > 0 {
		_ = (<-f.records).Close()
	}
}

// joinLoop gives a task of an iteration its ways back.
func (e *Execution) joinLoop(t *subtask) {
	first := t.ops[0]
	l := first.node.outLoop
	if first.node.inLoop != nil {
		if first.node.inLoop.endsEarly {
			t.EndEarly(nil)
		}
		return
	} else if l == nil {
		return
	}
	key := feedbackKey{l, first.subtask}
	if e.feedback[key] == nil {
		e.feedback[key] = &feedback{make(chan *sorter.Queue, 1), map[*node]chan bool{}}
	}
	if l.endsEarly {
		goesOn := make(chan bool, 1)
		e.feedback[key].goesOn[first.node] = goesOn
		t.EndEarly(func() (bool, error) { return task.Receive(first.op, goesOn) })
	}
}

func send[T any](t *TaskContext, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}

// Iterate runs body a number of times, each time on the result of the time
// before, and returns the last result. With 0 supersteps that is in.
//
// body is called once, to add its operators. In each superstep they get fresh
// drivers, and see the end of their input. A stream from outside, such as the
// edges of a graph, is computed once and repeated in every superstep. As one
// side of a join or a [CoGroup], it is also shuffled and sorted only once.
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
	it := beginIteration(in, &loop{supersteps: supersteps})
	result := body(streamOf[T](job, it.head))
	return it.end(newNode(Operator[T, T]{
		Name: "iterationTail", Chained: func() ChainedDriver[T, T] { return &iterationTail[T]{iteration: it} },
	}, result), result.edges())
}

// beginIteration adds the head. The operators that follow it, up to end, are the body.
func beginIteration[T any](in Stream[T], l *loop) iteration[T] {
	it := iteration[T]{l, in}
	l.head = in.job.add(headNode("iterationHead", it.runHead), in.edges())
	l.head.outLoop, l.head.check = l, in.checkCodec
	l.entrances, in.job.loop = []*node{l.head}, l
	return it
}

func (it iteration[T]) end(tail *node, inputs []*edge) Stream[T] {
	job := it.in.job
	tail.inLoop, tail.follows, tail.endsChain = it.loop, it.head, true
	job.add(tail, inputs)
	job.loop, tail.outLoop = nil, nil
	return streamOf[T](job, tail)
}

type iteration[T any] struct {
	*loop
	in Stream[T]
}

func (it iteration[T]) feedback(task *TaskContext) *feedback {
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
	queue, err := task.Receive(t.op, it.feedback(t).records)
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
	queue   *sorter.Queue // nil in the last superstep, and once the head has it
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
	t.queue, err = task.newQueue(task.sortMemory() / 2)
	t.collect = groups.Enqueuer(t.queue, codec)
	return err
}

func (t *iterationTail[T]) Collect(v T) error { return t.collect(v) }
func (t *iterationTail[T]) Cleanup() error    { return t.queue.Close() }

func (t *iterationTail[T]) Finish() error {
	if t.queue == nil {
		return nil
	}
	err := send(t.task, t.feedback(t.task).records, t.queue)
	if err == nil {
		t.queue = nil
	}
	return err
}
