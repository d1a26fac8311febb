package operators

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluice/sluice/operators/internal/groups"
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/operators/internal/values"
)

// CoGroup adds an operator that calls f once for each key of either input,
// after both have ended. Each side can be ranged over once, during the call,
// and may be larger than memory.
func CoGroup[K comparable, L, R, O any](
	left Keyed[K, L], right Keyed[K, R], f func(key K, left iter.Seq[L], right iter.Seq[R], out Collector[O]) error,
) Stream[O] {
	return addTwoInput("coGroup", left, right, 0, func(_ *TaskContext, l *groups.Groups[L], r *groups.Groups[R], out Collector[O]) error {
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

// addTwoInput adds an operator that sorts both inputs in the sort memory, but for
// spareEighths of it, and then calls run.
func addTwoInput[K comparable, L, R, O any](
	name string, left Keyed[K, L], right Keyed[K, R], spareEighths int, run func(*TaskContext, *groups.Groups[L], *groups.Groups[R], Collector[O]) error,
) Stream[O] {
	leftEdges, rightEdges := left.edges(0), right.edges(1)
	leftStatic, rightStatic := deliverOnce(left.stream, leftEdges, rightEdges), deliverOnce(right.stream, rightEdges, leftEdges)
	state := keyedState[K]("groups", left.stream.describe, right.stream.describe)
	return addKeyed(left.stream.job, name, slices.Concat(leftEdges, rightEdges), state, func(task *TaskContext, in encodedInput, out Collector[O]) error {
		sideBytes := task.sortMemory() / 16 * (8 - spareEighths)
		l, leftErr := sideGroups(task, left.stream, sideBytes, leftStatic)
		r, rightErr := sideGroups(task, right.stream, sideBytes, rightStatic)
		if err := cmp.Or(leftErr, rightErr); err != nil {
			return err
		}
		if err := cmp.Or(l.Checkpoint(task.state, "left"), r.Checkpoint(task.state, "right")); err != nil {
			return err
		}
		if err := groups.Fill(in, l.Add, r.Add); err != nil {
			return err
		}
		return run(task, l, r, out)
	})
}

// sideGroups is emptyGroups, except that a static side keeps the records of the first superstep.
func sideGroups[T any](task *TaskContext, s Stream[T], memoryBytes int, static bool) (*groups.Groups[T], error) {
	if !static {
		return emptyGroups(task, s, memoryBytes)
	}
	codec, err := s.codec()
	if err != nil {
		return nil, err
	}
	sorted, err := task.keptSorter(memoryBytes)
	return groups.New(task.op, sorted, codec), err
}

// joiner says what a join makes of records. A nil function drops them.
type joiner[L, R, O any] struct {
	both      func(L, R) (O, error)
	onlyLeft  func(L) (O, error)
	onlyRight func(R) (O, error)
	flat      bool // an R points to nothing, so calls can share one
}

func addJoin[K comparable, L, R, O any](name string, left Keyed[K, L], right Keyed[K, R], j joiner[L, R, O]) Stream[O] {
	j.flat = values.IsFlat[R]()
	return addTwoInput(name, left, right, 1, func(task *TaskContext, l *groups.Groups[L], r *groups.Groups[R], out Collector[O]) error {
		matches, err := task.keptQueue(task.sortMemory() / 8)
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
// it moves into matches, which spills if the group is large. That is saved where
// either group is a single record, as one mostly is.
func (j joiner[L, R, O]) cross(left *groups.Groups[L], right *groups.Groups[R], matches *sorter.Queue, out Collector[O]) error {
	l, ok := left.Next()
	pair := func(r R) error {
		joined, err := j.both(l, r)
		if err != nil {
			return err
		}
		return out.Collect(joined)
	}
	if ok && !left.InGroup() {
		for r, ok := right.Next(); ok; r, ok = right.Next() {
			if err := pair(r); err != nil {
				return err
			}
		}
		return nil
	}
	count := 0
	for ; right.InGroup(); right.Advance() {
		if err := matches.Add(right.Sorter.Value()); err != nil {
			return err
		}
		count++
	}
	var (
		only R
		err  error
	)
	single := count == 1 && j.flat
	if single {
		err = groups.Replay(matches, right.Codec, func(r R) error { only = r; return nil })
	}
	for ; ok && err == nil && right.Err() == nil; l, ok = left.Next() {
		if single {
			err = pair(only)
		} else {
			err = groups.Replay(matches, right.Codec, pair)
		}
	}
	return cmp.Or(err, matches.Reset())
}
