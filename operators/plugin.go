package operators

// Job returns the job that the stream belongs to.
func (s Stream[T]) Job() *Job { return s.job }

// Refuse notes a mistake in the building of the job, such as a wrong setting of a
// plug-in. [Job.Plan], [Prepare] and [Run] report the first one.
func (j *Job) Refuse(err error) { j.refuse("%w", err) }
