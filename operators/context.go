package operators

import (
	"context"
	"io"
	"net"
	"os"
	"sync/atomic"

	"github.com/sluice/sluice/operators/internal/folder"
	"github.com/sluice/sluice/operators/internal/sorter"
)

// TaskContext tells one subtask of an operator where it stands, and gives it
// the job's [Environment].
type TaskContext struct {
	ctx       context.Context
	execution *Execution
	node      *node
	task      *task // nil before the tasks start and after they have ended
	subtask   int

	// These belong to the task's goroutine.
	out        *link
	earlierOut int64 // records of the supersteps before this one
	cleanup    func() error
	sorters    []*sorter.Sorter // closed when the superstep ends
	replayed   *sorter.Sorter   // closed when the task ends
	outcomes   []outcome

	recordsOut atomic.Int64 // as last published
}

type outcome struct{ commit, abort func() error }

// Context is cancelled when the job fails or is cancelled. Whatever blocks in
// an operator should end with it.
func (t *TaskContext) Context() context.Context { return t.ctx }

// Subtask is this subtask's index, from 0.
func (t *TaskContext) Subtask() int { return t.subtask }

// Parallelism is the operator's number of subtasks.
func (t *TaskContext) Parallelism() int { return t.execution.plan.Stream.Nodes[t.node.id].Parallelism }

// Superstep counts the rounds of an iteration from 0. Outside one it is 0.
func (t *TaskContext) Superstep() int {
	if t.task == nil {
		return 0
	}
	return t.task.superstep
}

// Stdin is the job's standard input.
func (t *TaskContext) Stdin() io.Reader { return t.execution.env.Stdin }

// Stdout is the job's standard output. Writes of different subtasks do not mix.
func (t *TaskContext) Stdout() io.Writer { return t.execution.env.Stdout }

// OpenFile is [os.OpenFile], within [Environment.Root] if there is one.
func (t *TaskContext) OpenFile(name string, flag int, perm os.FileMode) (*os.File, error) {
	return t.files().OpenFile(name, flag, perm)
}

// Dial connects through [Environment.Dial].
func (t *TaskContext) Dial(network, address string) (net.Conn, error) {
	return t.execution.env.Dial(t.ctx, network, address)
}

// OnCommit holds an effect back until the outcome of the whole job is known.
// commit is called once every task on every node has finished. abort is called
// if the job fails, which it still can after commit. Either may be nil. Both
// come after Cleanup, one at a time, when the context has ended.
func (t *TaskContext) OnCommit(commit, abort func() error) {
	t.outcomes = append(t.outcomes, outcome{commit, abort})
}

func (t *TaskContext) files() folder.FS { return folder.Under(t.execution.env.Root) }

func (t *TaskContext) sortMemory() int { return int(t.execution.env.SortMemory) }

// newSorter returns a sorter that the caller must close.
func (t *TaskContext) newSorter(memoryBytes int) (*sorter.Sorter, error) {
	return sorter.New(t.ctx, memoryBytes, func() (*folder.Scratch, error) {
		return folder.NewScratch(t.files(), t.execution.env.TempDir)
	})
}

// stepSorter returns a sorter that is closed when the superstep ends.
func (t *TaskContext) stepSorter(memoryBytes int) (*sorter.Sorter, error) {
	s, err := t.newSorter(memoryBytes)
	t.sorters = append(t.sorters, s)
	return s, err
}
