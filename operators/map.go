package operators

import "iter"

// Map adds an operator that turns each record into one other.
func Map[I, O any](in Stream[I], f func(v I) (O, error)) Stream[O] {
	return Apply(in, Operator[I, O]{
		Name:    "map",
		Driver:  func() Driver[I, O] { return &mapDriver[I, O]{f} },
		Chained: func() ChainedDriver[I, O] { return &chainedMapDriver[I, O]{mapping: mapping[I, O]{f: f}} },
	})
}

// mapDriver is map at the head of a task: the loop is the runtime's, and the
// function is called once for each record.
type mapDriver[I, O any] struct{ f func(I) (O, error) }

func (d *mapDriver[I, O]) Setup(*TaskContext) error { return nil }
func (d *mapDriver[I, O]) Cleanup() error           { return nil }

func (d *mapDriver[I, O]) Run(in Input[I], out Collector[O]) error {
	return each(in, mapInto(d.f, out))
}

// chainedMapDriver is map as a direct call inside another operator's task.
type chainedMapDriver[I, O any] struct {
	mapping[I, O]
	collect func(I) error
}

// mapping is a map's function, and where its results go.
type mapping[I, O any] struct {
	f   func(I) (O, error)
	out *countingCollector[O]
}

func (d *chainedMapDriver[I, O]) Setup(_ *TaskContext, out Collector[O]) error {
	d.out, d.collect = out.(*countingCollector[O]), mapInto(d.f, out)
	return nil
}

func (d *chainedMapDriver[I, O]) Collect(v I) error          { return d.collect(v) }
func (d *chainedMapDriver[I, O]) collectFunc() func(I) error { return d.collect } //nolint:unused // the linter misses that it implements inlined
func (d *chainedMapDriver[I, O]) Finish() error              { return nil }
func (d *chainedMapDriver[I, O]) Cleanup() error             { return nil }

// mapInto spells out countingCollector.Collect, which is too large for the
// compiler to inline, so that a map costs two calls: this and f. It need not
// poll, as whatever feeds it does so for each record.
func mapInto[I, O any](f func(I) (O, error), out Collector[O]) func(I) error {
	c := out.(*countingCollector[O])
	return func(v I) error {
		mapped, err := f(v)
		if err != nil {
			return err
		}
		c.records++
		c.busy = true
		err = c.next(mapped)
		c.busy = false
		if err != nil {
			return c.fail(err)
		}
		return nil
	}
}

// FlatMap adds an operator that turns each record into any number of others.
func FlatMap[I, O any](in Stream[I], f func(v I, out Collector[O]) error) Stream[O] {
	return Apply(in, chainedOf("flatMap", func(_ *TaskContext, out Collector[O]) (func(I) error, func() error, error) {
		return func(v I) error { return f(v, out) }, nil, nil
	}))
}

// Filter adds an operator that passes on the records for which keep is true.
func Filter[T any](in Stream[T], keep func(v T) (bool, error)) Stream[T] {
	return Apply(in, chainedOf("filter", func(_ *TaskContext, out Collector[T]) (func(T) error, func() error, error) {
		return func(v T) error {
			if ok, err := keep(v); err != nil || !ok {
				return err
			}
			return out.Collect(v)
		}, nil, nil
	}))
}

// MapPartition adds an operator that calls f once for each subtask, even one
// without records, so that f can share a costly set-up among them. values can
// be ranged over once. If it ends early because the input failed, the task
// fails whatever f returns. If f returns early, the rest is read and discarded.
//
// The operator pulls its input, so it heads a task and its input needs a codec.
func MapPartition[I, O any](in Stream[I], f func(task *TaskContext, values iter.Seq[I], out Collector[O]) error) Stream[O] {
	return Apply(in, Operator[I, O]{
		Name:   "mapPartition",
		Driver: func() Driver[I, O] { return &mapPartitionDriver[I, O]{f: f} },
	})
}

// mapPartitionDriver leaves the loop to the function.
type mapPartitionDriver[I, O any] struct {
	f    func(*TaskContext, iter.Seq[I], Collector[O]) error
	task *TaskContext
}

func (d *mapPartitionDriver[I, O]) Setup(task *TaskContext) error { d.task = task; return nil }
func (d *mapPartitionDriver[I, O]) Cleanup() error                { return nil }

func (d *mapPartitionDriver[I, O]) Run(in Input[I], out Collector[O]) error {
	ranged := false
	return d.f(d.task, func(yield func(I) bool) {
		if ranged {
			_ = d.task.fail(errRangedTwice)
			return
		}
		ranged = true
		for v, err := in.Next(); err == nil && yield(v); v, err = in.Next() {
		}
	}, out)
}
