package operators

// funcDriver is a Driver that has nothing to set up or clean up.
type funcDriver[I, O any] struct {
	run  func(task *TaskContext, in Input[I], out Collector[O]) error
	task *TaskContext
}

func driverOf[I, O any](name string, run func(*TaskContext, Input[I], Collector[O]) error) Operator[I, O] {
	return Operator[I, O]{Name: name, Driver: func() Driver[I, O] { return &funcDriver[I, O]{run: run} }}
}

func (d *funcDriver[I, O]) Setup(task *TaskContext) error           { d.task = task; return nil }
func (d *funcDriver[I, O]) Run(in Input[I], out Collector[O]) error { return d.run(d.task, in, out) }
func (d *funcDriver[I, O]) Cleanup() error                          { return nil }

// funcChained is a ChainedDriver whose state lives in the closures that bind
// returns. finish may be nil.
type funcChained[I, O any] struct {
	bind    binder[I, O]
	collect func(I) error
	finish  func() error
}

type binder[I, O any] func(task *TaskContext, out Collector[O]) (collect func(I) error, finish func() error, err error)

func chainedOf[I, O any](name string, bind binder[I, O]) Operator[I, O] {
	return Operator[I, O]{Name: name, Chained: func() ChainedDriver[I, O] { return &funcChained[I, O]{bind: bind} }}
}

func (d *funcChained[I, O]) Setup(task *TaskContext, out Collector[O]) (err error) {
	d.collect, d.finish, err = d.bind(task, out)
	return err
}

func (d *funcChained[I, O]) Collect(v I) error          { return d.collect(v) }
func (d *funcChained[I, O]) collectFunc() func(I) error { return d.collect } //nolint:unused // the linter misses that it implements inlined
func (d *funcChained[I, O]) Cleanup() error             { return nil }

func (d *funcChained[I, O]) Finish() error {
	if d.finish == nil {
		return nil
	}
	return d.finish()
}
