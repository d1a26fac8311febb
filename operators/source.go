package operators

import (
	"context"
	"slices"

	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/operators/internal/textio"
	"github.com/sluice/sluice/operators/internal/values"
)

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
	// fails or the task's context ends, and when the task drains if the split is endless.
	Read(task *TaskContext, split Split, out Collector[T]) error
}

// SplitReader is a [Source] whose subtasks each read all of their splits side by
// side, as endless ones need. Its Read is then never called. All of its methods,
// and its [TaskContext.Every], run on the task's goroutine.
type SplitReader[T any] interface {
	// Open is given the subtask's splits, which may be none.
	Open(task *TaskContext, splits []Split) error
	// Poll collects what is at hand, each split into the collector for its name. It
	// may wait for records until ctx ends, which it does when the task has other
	// work or begins to drain; ctx's error is then no failure. Poll returns io.EOF
	// at the end, which for endless splits is when the task drains.
	Poll(ctx context.Context, out func(split string) Collector[T]) error
	// Remaining returns the splits that have not ended, each from where it stands.
	Remaining() []Split
	// Close follows every Open, even one that failed.
	Close() error
}

// AddSource adds a source. Its splits are dealt out to the subtasks in turn,
// and a subtask without any just finishes. newSource is called once to list
// the splits, and once by each subtask.
//
// A subtask reads its splits one after another, unless the source is a [SplitReader].
func AddSource[T any](job *Job, name string, newSource func() Source[T]) Stream[T] {
	list := func(t *TaskContext) (*listing, error) {
		splits, err := newSource().Splits(t)
		return &listing{splits: append([]Split{}, splits...)}, err
	}
	return addSource(job, name, list, func(t *TaskContext, out *task.Link[T]) error {
		source := newSource()
		if reader, ok := source.(SplitReader[T]); ok {
			return pollSplits(t, reader, out)
		}
		return t.op.RunUnattended(true, func() error {
			return t.eachSplit(func(split Split) error { return source.Read(t, split, out) })
		})
	})
}

func pollSplits[T any](t *TaskContext, reader SplitReader[T], out Collector[T]) error {
	t.op.Cleanup = reader.Close
	if err := reader.Open(t, t.splits()); err != nil {
		return err
	}
	collector := func(string) Collector[T] { return out }
	return t.op.Poll(t.Draining(), func(ctx context.Context) error { return reader.Poll(ctx, collector) })
}

// A listing is a source's input, as a node found it before the start.
type listing struct {
	splits []Split
	// content is a digest of what the splits stand for, where they do not say it all.
	content uint64
	// sized says that End less Start is each split's size.
	sized bool
	files *textio.Files
}

func addSource[T any](job *Job, name string, list func(*TaskContext) (*listing, error), run func(*TaskContext, *task.Link[T]) error) Stream[T] {
	n := headNode(name, run)
	n.list = list
	return streamOf[T](job, job.add(n, nil))
}

// splits returns those that are dealt to this subtask.
func (t *TaskContext) splits() (own []Split) {
	all := t.execution.listings[t.node].splits
	for i := t.subtask; i < len(all); i += t.Parallelism() {
		own = append(own, all[i])
	}
	return own
}

func (t *TaskContext) eachSplit(read func(Split) error) (err error) {
	defer t.splitsWaiting.Store(0)
	splits := t.splits()
	for i := 0; i < len(splits) && err == nil && t.ctx.Err() == nil; i++ {
		t.splitsWaiting.Store(int64(len(splits) - i - 1))
		err = read(splits[i])
	}
	return err
}

// rangeBatch is how many records a source of a range collects at once.
const rangeBatch = 256

// addRange adds a source that divides count positions evenly among its subtasks.
// fill gives the records from a position on.
func addRange[T any](job *Job, name string, count int64, content func() uint64, fill func(batch []T, position int64)) Stream[T] {
	list := func(t *TaskContext) (*listing, error) {
		l, subtasks := &listing{sized: true}, int64(t.Parallelism())
		start := func(i int64) int64 { return count/subtasks*i + min(i, count%subtasks) }
		for i := range subtasks {
			l.splits = append(l.splits, Split{Start: start(i), End: start(i + 1)})
		}
		if !t.execution.local {
			l.content = content()
		}
		return l, nil
	}
	return addSource(job, name, list, func(t *TaskContext, out *task.Link[T]) error {
		return t.eachSplit(func(split Split) (err error) {
			batch := make([]T, min(rangeBatch, split.End-split.Start))
			for at := split.Start; at < split.End && err == nil; at += int64(len(batch)) {
				batch = batch[:min(int64(len(batch)), split.End-at)]
				fill(batch, at)
				err = out.CollectBatch(batch)
				t.inputRead.Add(int64(len(batch)))
			}
			return err
		})
	})
}

// FromSlice adds a source of the values, of which each subtask gets one stretch.
// A job on several processes fails unless all have the same values in the same
// order, so sort the keys of a map first.
func FromSlice[T any](job *Job, values []T) Stream[T] {
	values = slices.Clone(values)
	return addRange(job, "slice", int64(len(values)), digestOf(values), func(batch []T, at int64) { copy(batch, values[at:]) })
}

func digestOf[T any](slice []T) func() uint64 { return func() uint64 { return values.Digest(slice) } }

// Sequence adds a source of count consecutive numbers from first, of which
// each subtask gets one stretch.
func Sequence(job *Job, first, count int64) Stream[int64] {
	if count < 0 {
		job.refuse("a sequence cannot have %d numbers", count)
	}
	return addRange(job, "sequence", count, digestOf([]int64{first}), func(batch []int64, at int64) {
		for i := range batch {
			batch[i] = first + at + int64(i)
		}
	})
}

// Generate adds a source that calls f once in each subtask. An f that has no end
// of its own should return when the task drains.
func Generate[T any](job *Job, f func(task *TaskContext, out Collector[T]) error) Stream[T] {
	return addSource(job, "generate", nil, func(t *TaskContext, out *task.Link[T]) error {
		return t.op.RunUnattended(true, func() error { return f(t, out) })
	})
}
