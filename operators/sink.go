package operators

import (
	"sync"

	"github.com/sluice/sluice/operators/internal/task"
)

// Sink is where records end. Its methods are those of a [ChainedDriver] that
// has no output. [TaskContext.OnCommit] lets it hold its effects back until
// the whole job has succeeded.
type Sink[T any] interface {
	Setup(task *TaskContext) error
	Collector[T]
	// Finish follows the last record, unless the job has failed.
	Finish() error
	// Cleanup follows every Setup, even one that failed.
	Cleanup() error
}

// AddSink adds a sink, of which each subtask makes its own. As with every
// sink, the stream that it returns is empty, and is there for the settings.
func AddSink[T any](in Stream[T], name string, newSink func() Sink[T]) Stream[struct{}] {
	return Apply(in, Operator[T, struct{}]{
		Name:    name,
		Chained: func() ChainedDriver[T, struct{}] { return sinkDriver[T]{newSink()} },
	})
}

// addOwnSink adds a built-in sink, which sees to its own state.
func addOwnSink[T any](in Stream[T], name, state string, newSink func() Sink[T]) Stream[struct{}] {
	return AddSink(in, name, newSink).set(func(n *node) { n.state = stateOfType(state) })
}

type sinkDriver[T any] struct{ Sink[T] }

func (d sinkDriver[T]) Setup(t *TaskContext, _ Collector[struct{}]) error { return d.Sink.Setup(t) }

func (d sinkDriver[T]) sink() any { return d.Sink }

func (d sinkDriver[T]) entry() task.Entry[T] { return entryOf[T](d.Sink) } //nolint:unused // the linter misses that it implements inlined

// ForEach adds a sink that calls f for each record, from all subtasks at once.
// After a restart from a checkpoint, f may be given records again.
func ForEach[T any](in Stream[T], f func(v T) error) Stream[struct{}] {
	return Apply(in, chainedOf("forEach", func(*TaskContext, Collector[struct{}]) (func(T) error, func() error, error) {
		return f, nil, nil
	}))
}

// Collect adds a sink that keeps the records in memory, and appends them to
// *into if the job succeeds. Across processes, each gets those of its own subtasks.
func Collect[T any](in Stream[T], into *[]T) Stream[struct{}] {
	var mu sync.Mutex // the nodes of one process may commit at the same time
	return Apply(in, chainedOf("collect", func(t *TaskContext, _ Collector[struct{}]) (func(T) error, func() error, error) {
		var values, before []T
		committed := false
		t.OnCommit(func() error {
			mu.Lock()
			defer mu.Unlock()
			before, committed = *into, true
			*into, values = append(*into, values...), nil
			return nil
		}, func() error {
			mu.Lock()
			defer mu.Unlock()
			// In whatever order the subtasks abort, the shortest is what remains.
			if values = nil; committed && len(before) < len(*into) {
				*into = before
			}
			return nil
		})
		return func(v T) error { values = append(values, v); return nil }, nil, nil
	})).set(func(n *node) {
		n.state = unfit("a slice does not outlive its process: write to a folder, or to a sink that is a Committer")
	})
}
