package operators

import (
	"slices"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/task"
)

// IterateUntil is [Iterate] that ends after the first superstep in which changed
// has no record, or else after maxSupersteps. It returns that superstep's next.
// It cannot be in the body of another iteration.
func IterateUntil[T, C any](in Stream[T], maxSupersteps int, body func(step Stream[T]) (next Stream[T], changed Stream[C])) Stream[T] {
	job := in.job
	switch {
	case maxSupersteps < 0:
		job.refuse("an iteration cannot have %d supersteps", maxSupersteps)
		return in
	case job.loop != nil:
		job.refuse("IterateUntil cannot be in the body of another iteration: use Iterate there")
		return in
	case maxSupersteps == 0:
		return in
	}
	it := beginIteration(in, &loop{supersteps: maxSupersteps, endsEarly: true})
	next, changed := body(streamOf[T](job, it.head))
	votes := beside(changed, chainedOf("changed", voteOnce[C]))
	return it.end(headNode("iterationTail", it.runDecidingTail), slices.Concat(valueEdges(next, in), sideEdges(votes)))
}

// voteOnce tells every subtask of the tail of a superstep's first change.
func voteOnce[C any](_ *TaskContext, out Collector[[]byte]) (func(C) error, func() error, error) {
	voted := false
	return func(C) error {
		if voted {
			return nil
		}
		voted = true
		return out.Collect(nil)
	}, nil, nil
}

// runDecidingTail keeps a superstep's result until it knows whether that is the last.
func (it iteration[T]) runDecidingTail(t *TaskContext, out *task.Link[T]) error {
	codec, err := it.in.codec()
	if err != nil {
		return err
	}
	queue, err := t.newQueue(t.sortMemory() / 2)
	if err != nil {
		return err
	}
	defer func() { _ = queue.Close() }() // unless the head has it
	changed := false
	if err := groups.Fill(t.input().Encoded(),
		func(_, value []byte) error { return queue.Add(value) },
		func(_, _ []byte) error { changed = true; return nil },
	); err != nil {
		return err
	}
	if t.Superstep() < it.supersteps-1 {
		back := it.feedback(t)
		for _, entrance := range it.entrances {
			if err := send(t, back.goesOn[entrance], changed); err != nil {
				return err
			}
		}
		if changed {
			if err = send(t, back.records, queue); err == nil {
				queue = nil
			}
			return err
		}
	}
	return groups.Replay(queue, codec, out.Collect)
}
