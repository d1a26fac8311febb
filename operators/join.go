package operators

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/sorter"
)

// CoGroup adds an operator that calls f once for each key of either input,
// after both have ended. Each side can be ranged over once, during the call,
// and may be larger than memory.
func CoGroup[K comparable, L, R, O any](
	left Keyed[K, L], right Keyed[K, R], f func(key K, left iter.Seq[L], right iter.Seq[R], out Collector[O]) error,
) Stream[O] {
	return addTwoInput("coGroup", left, right, func(task *TaskContext, in encodedInput, out Collector[O]) error {
		l, r, err := sortBoth(task, in, left.stream, right.stream, task.sortMemory())
		if err != nil {
			return err
		}
		return groups.EachOfBoth(l, r, func(encodedKey []byte) error {
			key, err := left.keyCodec.Decode(encodedKey)
			if err != nil {
				return err
			}
			return f(key, l.Values, r.Values, out)
		})
	})
}

// Join adds an inner join: f is called for each pair of records with equal
// keys, after both inputs have ended. Either input, and any one key, may be
// larger than memory.
func Join[K comparable, L, R, O any](left Keyed[K, L], right Keyed[K, R], f func(left L, right R) (O, error)) Stream[O] {
	return addJoin("join", left, right, joiner[L, R, O]{both: f})
}

// LeftJoin is [Join] that also calls f, with a nil right, for each left record
// that has no match.
func LeftJoin[K comparable, L, R, O any](left Keyed[K, L], right Keyed[K, R], f func(left L, right *R) (O, error)) Stream[O] {
	return addJoin("leftJoin", left, right, joiner[L, R, O]{
		both:     func(l L, r R) (O, error) { return f(l, &r) },
		onlyLeft: func(l L) (O, error) { return f(l, nil) },
	})
}

// FullJoin is [Join] that also calls f for each record of either input that
// has no match, with nil for the other.
func FullJoin[K comparable, L, R, O any](left Keyed[K, L], right Keyed[K, R], f func(left *L, right *R) (O, error)) Stream[O] {
	return addJoin("fullJoin", left, right, joiner[L, R, O]{
		both:      func(l L, r R) (O, error) { return f(&l, &r) },
		onlyLeft:  func(l L) (O, error) { return f(&l, nil) },
		onlyRight: func(r R) (O, error) { return f(nil, &r) },
	})
}

func addTwoInput[K comparable, L, R, O any](
	name string, left Keyed[K, L], right Keyed[K, R], run func(*TaskContext, encodedInput, Collector[O]) error,
) Stream[O] {
	return addKeyed(left.stream.job, name, slices.Concat(left.edges(0), right.edges(1)), keyedState[K]("groups", left.stream.describe, right.stream.describe), run)
}

func sortBoth[L, R any](task *TaskContext, in encodedInput, left Stream[L], right Stream[R], memoryBytes int) (l *groups.Groups[L], r *groups.Groups[R], err error) {
	if l, err = emptyGroups(task, left, memoryBytes/2); err != nil {
		return nil, nil, err
	}
	if r, err = emptyGroups(task, right, memoryBytes/2); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(l.Checkpoint(task.state, "left"), r.Checkpoint(task.state, "right")); err != nil {
		return nil, nil, err
	}
	return l, r, groups.Fill(in, l.Add, r.Add)
}

// joiner says what a join makes of records. A nil function drops them.
type joiner[L, R, O any] struct {
	both      func(L, R) (O, error)
	onlyLeft  func(L) (O, error)
	onlyRight func(R) (O, error)
}

func addJoin[K comparable, L, R, O any](name string, left Keyed[K, L], right Keyed[K, R], j joiner[L, R, O]) Stream[O] {
	return addTwoInput(name, left, right, func(task *TaskContext, in encodedInput, out Collector[O]) error {
		matchBytes := task.sortMemory() / 8
		l, r, err := sortBoth(task, in, left.stream, right.stream, task.sortMemory()-matchBytes)
		if err != nil {
			return err
		}
		matches, err := task.stepSorter(matchBytes)
		if err != nil {
			return err
		}
		return groups.EachOfBoth(l, r, func([]byte) error {
			switch {
			case !r.InGroup():
				return emitUnmatched(l, j.onlyLeft, out)
			case !l.InGroup():
				return emitUnmatched(r, j.onlyRight, out)
			}
			return j.cross(l, r, matches, out)
		})
	})
}

func emitUnmatched[T, O any](g *groups.Groups[T], f func(T) (O, error), out Collector[O]) error {
	if f == nil {
		return nil
	}
	for v, ok := g.Next(); ok; v, ok = g.Next() {
		joined, err := f(v)
		if err == nil {
			err = out.Collect(joined)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cross pairs two groups. The right one is read again for each left record, so
// it moves into matches, which spills if the group is large.
func (j joiner[L, R, O]) cross(left *groups.Groups[L], right *groups.Groups[R], matches *sorter.Sorter, out Collector[O]) error {
	for ; right.InGroup(); right.Advance() {
		if err := matches.Add(nil, right.Sorter.Value()); err != nil {
			return err
		}
	}
	for l, ok := left.Next(); ok && right.Err() == nil; l, ok = left.Next() {
		if err := groups.Replay(matches, right.Codec, func(r R) error {
			joined, err := j.both(l, r)
			if err != nil {
				return err
			}
			return out.Collect(joined)
		}); err != nil {
			return err
		}
	}
	return matches.Reset()
}
