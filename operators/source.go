package operators

import "slices"

// Split is a piece of a source that one subtask reads: a file, a range or a
// partition. What the fields mean is up to the source.
type Split struct {
	Name       string
	Start, End int64
}

// Source is where records come from.
type Source[T any] interface {
	// Splits divides the input for task.Parallelism() subtasks. Every node calls
	// it before the job starts, and all must get the same list.
	Splits(task *TaskContext) ([]Split, error)
	// Read collects the records of one split. It should return when Collect
	// fails or the task's context ends.
	Read(task *TaskContext, split Split, out Collector[T]) error
}

// AddSource adds a source. Its splits are dealt out to the subtasks in turn,
// and a subtask without any just finishes. newSource is called once to list
// the splits, and once by each subtask.
func AddSource[T any](job *Job, name string, newSource func() Source[T]) Stream[T] {
	read := driverOf(name, func(task *TaskContext, _ Input[[]byte], out Collector[T]) error {
		source, splits := newSource(), task.execution.splits[task.node.id]
		for i := task.Subtask(); i < len(splits) && task.ctx.Err() == nil; i += task.Parallelism() {
			if err := source.Read(task, splits[i], out); err != nil {
				return err
			}
		}
		return nil
	})
	n := newNode(read, encoded)
	n.prepare = func(task *TaskContext) ([]Split, error) {
		splits, err := newSource().Splits(task)
		return append([]Split{}, splits...), err
	}
	return streamOf[T](job, job.add(n, nil))
}

// rangeSource divides count positions evenly among its subtasks.
type rangeSource[T any] struct {
	count int64
	read  func(task *TaskContext, split Split, out Collector[T]) error
}

func addRangeSource[T any](job *Job, name string, count int64, read func(*TaskContext, Split, Collector[T]) error) Stream[T] {
	return AddSource(job, name, func() Source[T] { return rangeSource[T]{count, read} })
}

func (s rangeSource[T]) Splits(task *TaskContext) (splits []Split, err error) {
	subtasks := int64(task.Parallelism())
	start := func(i int64) int64 { return s.count/subtasks*i + min(i, s.count%subtasks) }
	for i := range subtasks {
		splits = append(splits, Split{Start: start(i), End: start(i + 1)})
	}
	return splits, nil
}

func (s rangeSource[T]) Read(task *TaskContext, split Split, out Collector[T]) error {
	return s.read(task, split, out)
}

// FromSlice adds a source of the values, of which each subtask gets one stretch.
func FromSlice[T any](job *Job, values []T) Stream[T] {
	values = slices.Clone(values)
	return addRangeSource(job, "slice", int64(len(values)), func(_ *TaskContext, split Split, out Collector[T]) (err error) {
		for i := split.Start; i < split.End && err == nil; i++ {
			err = out.Collect(values[i])
		}
		return err
	})
}

// Sequence adds a source of count consecutive numbers from first, of which
// each subtask gets one stretch.
func Sequence(job *Job, first, count int64) Stream[int64] {
	if count < 0 {
		job.refuse("a sequence cannot have %d numbers", count)
	}
	return addRangeSource(job, "sequence", count, func(_ *TaskContext, split Split, out Collector[int64]) (err error) {
		for i := split.Start; i < split.End && err == nil; i++ {
			err = out.Collect(first + i)
		}
		return err
	})
}

// Generate adds a source that calls f once in each subtask.
func Generate[T any](job *Job, f func(task *TaskContext, out Collector[T]) error) Stream[T] {
	return addRangeSource(job, "generate", 0, func(task *TaskContext, _ Split, out Collector[T]) error { return f(task, out) })
}
