package operators

// pollRecords is how many records a task lets pass between two polls when
// nothing asks for one sooner.
const pollRecords = 4096

// target is where an operator's output goes: into a chained operator or an exchange.
type target struct {
	collect  any          // func(T) error
	op       *TaskContext // answers for what goes wrong in collect
	driver   any          // the ChainedDriver behind collect, if there is one
	exchange bool
}

// link is the part of a countingCollector that does not depend on the type.
// It belongs to the task's goroutine.
type link struct {
	records int64
	busy    bool // inside the target; after a panic this shows where it arose
	task    *task
	to      target
}

// countingCollector stands between an operator and its target. It counts in a
// plain field, which the task publishes when it polls.
type countingCollector[T any] struct {
	next func(T) error
	// direct, if set, is the driver whose Collect next would call, which saves a call.
	direct Collector[T]
	// If the target is a chained map from T to T, Collect calls its function
	// and goes on with its collector, which saves one of the map's two calls.
	mapping mapping[T, T]
	link
}

func (c *countingCollector[T]) Collect(v T) error {
	var err error
	for ; c.mapping.f != nil; c = c.mapping.out {
		c.records++
		c.busy = true
		v, err = c.mapping.f(v)
		c.busy = false
		if err != nil {
			return c.fail(err)
		}
	}
	c.records++
	c.busy = true
	if c.direct != nil {
		err = c.direct.Collect(v)
	} else {
		err = c.next(v)
	}
	c.busy = false
	if err != nil {
		return c.fail(err)
	}
	if c.records%pollRecords == 0 || c.task.wanted.Load() {
		return c.task.poll()
	}
	return nil
}

// fail fails the job, and keeps later records from the target that failed.
func (c *countingCollector[T]) fail(cause error) error {
	if c.to.exchange {
		cause = exchangeError(cause)
	}
	err := c.to.op.fail(cause)
	c.next, c.direct, c.mapping.f = func(T) error { return err }, nil, nil
	return err
}

// connect returns the collector for op's output.
func connect[T any](op *TaskContext, targets []target) *countingCollector[T] {
	var out *countingCollector[T]
	if len(targets) == 1 {
		out = newCollector[T](op.task, targets[0])
	} else {
		branches := make([]*countingCollector[T], len(targets))
		for i, to := range targets {
			branches[i] = newCollector[T](op.task, to)
		}
		out = newCollector[T](op.task, target{op: op, collect: func(v T) error {
			for _, branch := range branches {
				if err := branch.Collect(v); err != nil {
					return err
				}
			}
			return nil
		}})
	}
	op.out = &out.link
	return out
}

func newCollector[T any](t *task, to target) *countingCollector[T] {
	c := &countingCollector[T]{next: to.collect.(func(T) error), link: link{task: t, to: to}}
	switch driver := to.driver.(type) {
	case *chainedMapDriver[T, T]:
		c.mapping = driver.mapping
	case sinkDriver[T]:
		c.direct = driver.Sink
	case inlined[T]: // next is its own function already
	case Collector[T]:
		c.direct = driver
	}
	t.links = append(t.links, &c.link)
	return c
}
