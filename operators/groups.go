package operators

import (
	"bytes"
	"cmp"
	"iter"

	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/serializer"
)

// groups reads a sorter one key at a time, and never holds a group in memory.
type groups[T any] struct {
	op     *TaskContext
	sorter *sorter.Sorter
	codec  serializer.Codec[T]

	key    []byte // of the group being read
	more   bool   // the sorter stands on a record
	ranged bool   // values has been called in this group
	err    error
	// values is the current group, for the user's function. It is made once.
	values iter.Seq[T]
}

func newGroups[T any](op *TaskContext, s *sorter.Sorter, codec serializer.Codec[T]) *groups[T] {
	g := &groups[T]{op: op, sorter: s, codec: codec}
	g.values = func(yield func(T) bool) {
		if g.ranged {
			g.fail(errRangedTwice)
		}
		g.ranged = true
		for v, ok := g.next(); ok && yield(v); v, ok = g.next() {
		}
	}
	return g
}

// start sorts, and moves to the first record.
func (g *groups[T]) start() {
	if err := g.sorter.Sort(); err != nil {
		g.fail(err)
		return
	}
	g.advance()
}

func (g *groups[T]) advance() {
	g.more = g.sorter.Next()
	err := g.sorter.Err()
	if err == nil && g.op.task.wanted.Load() {
		err = g.op.task.poll()
	}
	if err != nil {
		g.fail(err)
	}
}

// fail fails the job at once, before the user's function can take a group that
// ended early for a whole one.
func (g *groups[T]) fail(err error) { g.more, g.err = false, g.op.fail(err) }

// enter makes key the current group. It is empty unless the sorter stands on it.
func (g *groups[T]) enter(key []byte) { g.key, g.ranged = append(g.key[:0], key...), false }

func (g *groups[T]) inGroup() bool { return g.more && bytes.Equal(g.sorter.Key(), g.key) }

func (g *groups[T]) next() (v T, ok bool) {
	if !g.inGroup() {
		return v, false
	}
	v, err := g.codec.Decode(g.sorter.Value())
	if err != nil {
		g.fail(err)
		return v, false
	}
	g.advance()
	return v, true
}

// leave passes over what is left of the group.
func (g *groups[T]) leave() {
	for g.inGroup() {
		g.advance()
	}
}

// each sorts, and calls visit in every group.
func (g *groups[T]) each(visit func(key []byte) error) error {
	for g.start(); g.more; g.leave() {
		g.enter(g.sorter.Key())
		if err := visit(g.key); err != nil {
			return err
		}
	}
	return g.err
}

// eachOfBoth sorts, and calls visit for every key that either side has.
func eachOfBoth[L, R any](left *groups[L], right *groups[R], visit func(key []byte) error) error {
	left.start()
	right.start()
	for (left.more || right.more) && left.err == nil && right.err == nil {
		key := left.sorter.Key()
		if !left.more || right.more && bytes.Compare(right.sorter.Key(), key) < 0 {
			key = right.sorter.Key()
		}
		left.enter(key)
		right.enter(key)
		if err := visit(left.key); err != nil {
			return err
		}
		left.leave()
		right.leave()
	}
	return cmp.Or(left.err, right.err)
}

// emptyGroups returns groups over a new sorter for the records of s.
func emptyGroups[T any](task *TaskContext, s Stream[T], memoryBytes int) (*groups[T], error) {
	codec, err := s.codec()
	if err != nil {
		return nil, err
	}
	sorted, err := task.stepSorter(memoryBytes)
	return newGroups(task, sorted, codec), err
}

// sortInput reads all keyed records into the sorter of their side. Taking both
// sides as they come keeps one from stalling a producer that feeds the other.
func sortInput(in Input[[]byte], sides ...*sorter.Sorter) error {
	return each(in, func(record []byte) error {
		key, value, side := splitKeyed(record)
		return sides[side].Add(key, value)
	})
}
