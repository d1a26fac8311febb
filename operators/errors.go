package operators

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/sluice/sluice/operators/internal/task"
)

// ErrFollowOn marks the failure of a task whose exchange was aborted from
// another node. That node's error is the root cause.
var ErrFollowOn = task.ErrFollowOn

// TaskError is an error or a panic in one subtask of an operator.
type TaskError struct {
	Operator string
	Subtask  int
	Err      error
	// Stack is the goroutine's stack after a panic, and otherwise empty.
	Stack string
	// addedAt is the file and line where the operator was added. It is empty if
	// [Stream.Name] gave the operator a name that no other has.
	addedAt string
}

func (e *TaskError) Error() string {
	text := fmt.Sprintf("operator %q, subtask %d: %v", e.Operator, e.Subtask, e.Err)
	if e.addedAt != "" {
		text += " (operator added at " + e.addedAt + ")"
	}
	return text
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

func (t *TaskContext) taskError(cause error, stack string) *TaskError {
	err := &TaskError{Operator: t.node.name, Subtask: t.subtask, Err: cause, Stack: stack}
	namesake := func(n *node) bool { return n != t.node && n.name == t.node.name }
	if !t.node.named || slices.ContainsFunc(t.execution.job.nodes, namesake) {
		err.addedAt = firstOutside(t.node.callers)
	}
	return err
}

// maxOwnFrames is more than the calls within this package and a plug-in that add an operator.
const maxOwnFrames = 16

// ownFunction matches those of this package and its plug-ins, whose lines would tell a user nothing.
var ownFunction = regexp.MustCompile("^" + regexp.QuoteMeta(reflect.TypeFor[Job]().PkgPath()) + `(/formats|/kafka|/window)?\.`)

func firstOutside(callers []uintptr) string {
	for frames, more := runtime.CallersFrames(callers), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function != "" && !ownFunction.MatchString(frame.Function) {
			return fmt.Sprintf("%s:%d", path.Join(path.Base(path.Dir(frame.File)), path.Base(frame.File)), frame.Line)
		}
	}
	return ""
}

// outsideTask runs a step of the operator that comes before or after the tasks.
func (t *TaskContext) outsideTask(step func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = t.taskError(fmt.Errorf("panic: %v", value), string(debug.Stack()))
		}
	}()
	if err := step(); err != nil {
		return fmt.Errorf("operator %q: %w", t.node.name, err)
	}
	return nil
}
