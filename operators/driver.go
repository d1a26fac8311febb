package operators

import (
	"errors"
	"io"
)

// Collector takes an operator's output. Collect blocks under backpressure, and
// fails once the job has. The first error sticks and fails the task, so
// ignoring one loses nothing; returning it only stops the work sooner.
type Collector[T any] interface {
	Collect(v T) error
}

// Input is what reaches a task from the exchanges before it.
type Input[T any] interface {
	// Next waits for a record, and returns io.EOF after the last. Any other
	// error fails the task, whatever the caller does with it.
	Next() (T, error)
}

// Driver heads a task: it pulls the task's input. It is cancelled through the
// context of its [TaskContext]. Input that Run leaves unread is discarded.
type Driver[I, O any] interface {
	Setup(task *TaskContext) error
	Run(in Input[I], out Collector[O]) error
	// Cleanup follows every Setup, even one that failed.
	Cleanup() error
}

// ChainedDriver runs inside the task of the operator before it, which calls
// Collect for each record.
type ChainedDriver[I, O any] interface {
	Setup(task *TaskContext, out Collector[O]) error
	Collector[I]
	// Finish follows the last record, unless the job has failed. It may still collect.
	Finish() error
	// Cleanup follows every Setup, even one that failed.
	Cleanup() error
}

// Operator is a kind of operator, in one or both of its forms. Each subtask
// calls one of the factories, once for each superstep, so a driver's state
// needs no lock.
type Operator[I, O any] struct {
	Name string
	// Driver makes the form that heads a task. Without it, the runtime loops
	// over the input and calls the chained form.
	Driver func() Driver[I, O]
	// Chained makes the form that joins a chain. Without it, the operator
	// always heads a task.
	Chained func() ChainedDriver[I, O]
}

// Apply adds an operator that reads in.
func Apply[I, O any](in Stream[I], op Operator[I, O]) Stream[O] {
	if op.Driver == nil && op.Chained == nil {
		in.job.refuse("operator %q has neither a Driver nor a Chained form", op.Name)
	}
	return streamOf[O](in.job, in.job.add(newNode(op, in.input), in.edges()))
}

// stage is one subtask of an operator, set up for one superstep.
type stage struct {
	run     func() error // of the head
	collect any          // of a chained operator: its func(I) error
	driver  any          // of a chained operator
	finish  func() error // of a chained operator
}

// inlined is a ChainedDriver that offers its Collect as a plain function. A
// method of a generic type costs two more calls for each record.
type inlined[I any] interface{ collectFunc() func(I) error }

func newNode[I, O any](op Operator[I, O], input func(*gateReader) (Input[I], error)) *node {
	open := func(task *TaskContext, gate *gateReader, targets []target) (stage, error) {
		out := connect[O](task, targets)
		if gate == nil {
			driver := op.Chained()
			task.cleanup = driver.Cleanup
			if err := driver.Setup(task, out); err != nil {
				return stage{}, err
			}
			return stage{driver: driver, collect: collectFunc(driver), finish: driver.Finish}, nil
		}
		in, err := input(gate)
		if err != nil {
			return stage{}, err
		}
		var driver Driver[I, O]
		if op.Driver != nil {
			driver = op.Driver()
		} else {
			driver = &loopDriver[I, O]{chained: op.Chained(), out: out}
		}
		task.cleanup = driver.Cleanup
		return stage{run: func() error { return driver.Run(in, out) }}, driver.Setup(task)
	}
	return &node{name: op.Name, startsChain: op.Chained == nil, open: open}
}

func collectFunc[I any](c Collector[I]) func(I) error {
	if c, ok := c.(inlined[I]); ok {
		return c.collectFunc()
	}
	return c.Collect
}

// loopDriver lets a chained driver head a task.
type loopDriver[I, O any] struct {
	chained ChainedDriver[I, O]
	out     Collector[O]
}

func (d *loopDriver[I, O]) Setup(task *TaskContext) error { return d.chained.Setup(task, d.out) }
func (d *loopDriver[I, O]) Cleanup() error                { return d.chained.Cleanup() }

func (d *loopDriver[I, O]) Run(in Input[I], _ Collector[O]) error {
	if err := each(in, collectFunc(d.chained)); err != nil {
		return err
	}
	return d.chained.Finish()
}

// each calls f for every record of in.
func each[T any](in Input[T], f func(T) error) error {
	for {
		v, err := in.Next()
		if err != nil {
			return exceptEOF(err)
		}
		if err := f(v); err != nil {
			return err
		}
	}
}

// exceptEOF compares by identity: a job's failure may wrap an io.EOF
// that a user's function returned, and must not pass for the end of the input.
func exceptEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // see above
		return nil
	}
	return err
}

var errRangedTwice = errors.New("the values can be ranged over only once: keep them in a slice to go over them again")
