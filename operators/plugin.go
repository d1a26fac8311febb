package operators

import "slices"

// Job returns the job that the stream belongs to.
func (s Stream[T]) Job() *Job { return s.job }

// Refuse notes a mistake in the building of the job, such as a wrong setting of a
// plug-in. [Job.Plan], [Prepare] and [Run] report the first one.
func (j *Job) Refuse(err error) { j.refuse("%w", err) }

// Resumed reports whether the job goes on from a checkpoint.
func (t *TaskContext) Resumed() bool { return t.execution.Checkpoints().ResumedFrom > 0 }

// Attempt grows with each run that shares a checkpoint folder. A run that has been
// replaced may not know it yet, so a [Committer] discards only what lower numbers began.
// It is 0 where [TaskContext.UID] is empty.
func (t *TaskContext) Attempt() int64 {
	if t.UID() == "" {
		return 0
	}
	return t.execution.checkpoints.attempt
}

// ListedSplits returns, in a source, the splits of all subtasks as they were listed
// for this run. A split that is not among them is new, and nobody reads it yet.
func (t *TaskContext) ListedSplits() []Split {
	if l := t.execution.listings[t.node]; l != nil {
		return slices.Clone(l.splits)
	}
	return nil
}
