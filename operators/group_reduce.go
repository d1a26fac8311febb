package operators

import (
	"iter"

	"github.com/sluice/sluice/operators/internal/groups"
)

// GroupReduce adds an operator that calls f once for each key, after the input
// has ended. values can be ranged over once, during the call, and may be larger
// than memory.
func GroupReduce[K comparable, T, O any](in Keyed[K, T], f func(key K, values iter.Seq[T], out Collector[O]) error) Stream[O] {
	return addKeyed(in.stream.job, "groupReduce", in.edges(0), keyedState[K]("groups", in.stream.describe), func(task *TaskContext, records encodedInput, out Collector[O]) error {
		g, err := emptyGroups(task, in.stream, task.sortMemory())
		if err != nil {
			return err
		}
		if err := g.Checkpoint(task.state, "records"); err != nil {
			return err
		}
		if err := groups.Fill(records, g.Add); err != nil {
			return err
		}
		return reduceGroups(in, g, f, out)
	})
}

func reduceGroups[K comparable, T, O any](in Keyed[K, T], g *groups.Groups[T], f func(K, iter.Seq[T], Collector[O]) error, out Collector[O]) error {
	return g.Each(func(encodedKey []byte) error {
		key, err := in.keyCodec.Decode(encodedKey)
		if err != nil {
			return err
		}
		return f(key, g.Values, out)
	})
}

// Combine shrinks the input of a [GroupReduce] before the exchange. f gets parts
// of groups, as many as fit in memory, and collects records of the same key to
// stand for them. The job's result must not depend on how groups are parted, or
// on whether f sees a record at all.
func Combine[K comparable, T any](in Keyed[K, T], f func(key K, values iter.Seq[T], out Collector[T]) error) Keyed[K, T] {
	combine := func(task *TaskContext, out Collector[T]) (func(T) error, func() error, error) {
		g, err := emptyGroups(task, in.stream, task.sortMemory()/combinerShare)
		flush := func() error {
			if err := reduceGroups(in, g, f, out); err != nil {
				return err
			}
			return g.Sorter.Reset()
		}
		task.beforeBarrier(flush)
		var buf []byte
		return func(v T) (err error) {
			key := in.appendKey(buf[:0], in.key(v))
			if buf, err = g.Codec.Append(key, v); err != nil {
				return err
			}
			value := buf[len(key):]
			if !g.Sorter.Fits(key, value) {
				if err := flush(); err != nil {
					return err
				}
				if !g.Sorter.Fits(key, value) {
					return out.Collect(v)
				}
			}
			return g.Sorter.Add(key, value)
		}, flush, err
	}
	return Keyed[K, T]{beside(in.stream, chainedOf("combine", combine)), in.key, in.keyCodec}
}

// emptyGroups returns groups over a new sorter for the records of s.
func emptyGroups[T any](task *TaskContext, s Stream[T], memoryBytes int) (*groups.Groups[T], error) {
	codec, err := s.codec()
	if err != nil {
		return nil, err
	}
	sorted, err := task.stepSorter(memoryBytes)
	return groups.New(task.op, sorted, codec), err
}
