package operators

import (
	"github.com/sluice/sluice/operators/internal/task"
)

// Map adds an operator that turns each record into one other.
func Map[I, O any](in Stream[I], f func(v I) (O, error)) Stream[O] {
	return Apply(in, Operator[I, O]{Name: "map", Stateless: true, Chained: func() ChainedDriver[I, O] { return &mapDriver[I, O]{f: f} }}).prompt()
}

type mapDriver[I, O any] struct {
	f  func(I) (O, error)
	in task.Entry[I]
}

func (d *mapDriver[I, O]) Setup(_ *TaskContext, out Collector[O]) error {
	d.in = task.MapEntry(d.f, out.(*task.Link[O]))
	return nil
}

func (d *mapDriver[I, O]) Collect(v I) error    { return d.in.Collect(v) }
func (d *mapDriver[I, O]) entry() task.Entry[I] { return d.in } //nolint:unused // the linter misses that it implements inlined
func (d *mapDriver[I, O]) Finish() error        { return nil }
func (d *mapDriver[I, O]) Cleanup() error       { return nil }

// FlatMap adds an operator that turns each record into any number of others.
func FlatMap[I, O any](in Stream[I], f func(v I, out Collector[O]) error) Stream[O] {
	return Apply(in, chainedOf("flatMap", func(_ *TaskContext, out Collector[O]) (func(I) error, func() error, error) {
		return func(v I) error { return f(v, out) }, nil, nil
	})).prompt()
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
	})).prompt()
}
