package operators

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/netstack"
)

// ErrFollowOn marks the failure of a task whose exchange was aborted from
// another node. That node's error is the root cause.
var ErrFollowOn = errors.New("a task on another node failed")

// TaskError is an error or a panic in one subtask of an operator.
type TaskError struct {
	Operator string
	Subtask  int
	Err      error
	// Stack is the goroutine's stack after a panic, and otherwise empty.
	Stack string
}

func (e *TaskError) Error() string {
	return fmt.Sprintf("operator %q, subtask %d: %v", e.Operator, e.Subtask, e.Err)
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

func exchangeError(err error) error {
	if remote := new(netstack.RemoteError); errors.As(err, &remote) {
		return fmt.Errorf("%w: %w", ErrFollowOn, err)
	}
	return err
}

// fail cancels the job on this node, and returns the first reason that anyone
// gave for that. It is safe from any goroutine.
func (t *TaskContext) fail(cause error) error { return t.failWith(t.taskError(cause)) }

func (t *TaskContext) failWith(err *TaskError) error {
	t.execution.cancel(err)
	first := context.Cause(t.ctx)
	if first == error(err) { //nolint:errorlint // whether this very error came first
		t.task.failed.Store(true)
		if failed := t.execution.cfg.Failed; failed != nil {
			failed(err)
		}
	}
	t.task.wanted.Store(true)
	return first
}

func (t *TaskContext) taskError(cause error) *TaskError {
	return &TaskError{Operator: t.node.name, Subtask: t.subtask, Err: cause}
}

// panicError must be called in the deferred function that recovered value.
func (t *TaskContext) panicError(value any) *TaskError {
	err := t.taskError(fmt.Errorf("panic: %v", value))
	if value == nil {
		err.Err = errors.New("its goroutine was ended by runtime.Goexit")
	}
	err.Stack = string(debug.Stack())
	return err
}

// outsideTask runs a step of the operator that comes before or after the tasks.
func (t *TaskContext) outsideTask(step func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = t.panicError(value)
		}
	}()
	if err := step(); err != nil {
		return fmt.Errorf("operator %q: %w", t.node.name, err)
	}
	return nil
}
