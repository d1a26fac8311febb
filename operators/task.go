package operators

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/graph"
)

// task is one subtask of a chain, and the goroutine that runs it.
type task struct {
	execution *Execution
	vertex    graph.JobVertex
	plan      graph.ExecutionVertex
	ops       []*TaskContext // head first, and each after the one that feeds it

	// These belong to the task's goroutine.
	superstep int
	links     []*link // of this superstep, deepest first

	// wanted asks the task to poll. Reading it is a plain load on the record's
	// way, where a context or a clock would cost many times more.
	wanted    atomic.Bool
	failed    atomic.Bool  // the job's first error arose here
	recordsIn atomic.Int64 // as last published

	mu      sync.Mutex // lets stats read what follows while the task sets it
	state   TaskState
	input   gateReader
	outputs []output
}

// output is a task's end of an exchange.
type output struct {
	edge *edge
	part *netstack.ResultPartition
	// write is the func(T) error that takes the records.
	write any
}

func (t *task) run(d deployment) {
	head := t.ops[0]
	t.attempt(head, func() error { return t.open(d) })
	for t.superstep = 0; t.superstep < t.vertex.Supersteps && head.ctx.Err() == nil; t.superstep++ {
		t.runSuperstep()
	}
	t.attempt(head, t.finishOutputs)
}

// close releases what the task holds, however run ended.
func (t *task) close() {
	state, cause := TaskFinished, context.Cause(t.ops[0].ctx)
	if err := t.ops[0].replayed.Close(); err != nil {
		cause = t.ops[0].fail(err)
	}
	if cause != nil {
		state = TaskCancelled
		for _, out := range t.outputs {
			out.part.Abort(cause)
		}
		if t.input.gate != nil {
			t.input.gate.Abort(cause)
		}
	}
	// Each has ended well or been aborted by now, so closing has nothing to report.
	for _, out := range t.outputs {
		_ = out.part.Close()
	}
	if t.input.gate != nil {
		_ = t.input.gate.Close()
	}
	if t.failed.Load() {
		state = TaskFailed
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = state
}

// open makes the gate and the partitions before any user code runs, so that a
// slow Setup cannot keep the other side waiting past the attach timeout.
func (t *task) open(d deployment) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = TaskRunning
	e, ctx := t.execution, t.ops[0].ctx
	for _, planned := range t.plan.Partitions {
		out := output{edge: e.job.edges[planned.DataSet]}
		newWriter, err := out.edge.exchange()
		if err != nil {
			return err
		}
		if out.part, err = d.endpoint.NewResultPartition(ctx, netstack.PartitionConfig{
			ID: d.partitionID(planned.DataSet, t.plan.Subtask), Subpartitions: planned.Subpartitions,
			FlushInterval: e.env.FlushInterval, Compression: e.env.Compression,
		}); err != nil {
			return err
		}
		out.write = newWriter(out.part, planned.Subpartitions)
		t.outputs = append(t.outputs, out)
	}
	sources := t.sources(d)
	t.input = gateReader{op: t.ops[0], channels: len(sources), wanted: &t.wanted, watch: pollRecords}
	if len(sources) == 0 {
		t.input.end(io.EOF)
		return nil
	}
	var err error
	t.input.gate, err = d.endpoint.NewInputGate(ctx, netstack.GateConfig{Sources: sources})
	return err
}

func (t *task) sources(d deployment) (sources []netstack.Source) {
	for _, in := range t.plan.Inputs {
		producers := t.execution.plan.Execution.Vertices[in.Producer].Tasks
		for _, producer := range producers[in.FirstSubtask:][:in.Subtasks] {
			source := netstack.Source{Partition: d.partitionID(in.DataSet, producer.Subtask), Subpartition: in.SubpartitionOf(producer.Subtask)}
			if producer.Node != t.plan.Node {
				source.Addr = d.addrs[producer.Node]
			}
			sources = append(sources, source)
		}
	}
	return sources
}

func (t *task) runSuperstep() {
	t.links = t.links[:0]
	stages := make([]stage, len(t.ops))
	// From the end of the chain, so that an operator's targets are ready when it is set up.
	for i, op := range slices.Backward(t.ops) {
		defer t.cleanUp(op)
		t.attempt(op, func() (err error) {
			var gate *gateReader
			if i == 0 {
				gate = &t.input
			}
			stages[i], err = op.node.open(op, gate, t.targets(op, stages))
			return err
		})
	}
	t.attempt(t.ops[0], stages[0].run)
	t.attempt(t.ops[0], t.input.drain)
	for i := 1; i < len(t.ops); i++ {
		t.attempt(t.ops[i], stages[i].finish)
	}
	if t.superstep+1 < t.vertex.Supersteps {
		t.attempt(t.ops[0], t.endSuperstep)
	}
}

func (t *task) targets(op *TaskContext, stages []stage) (targets []target) {
	for i := 1; i < len(t.ops); i++ {
		if t.ops[i].node.inputs[0].from == op.node {
			targets = append(targets, target{collect: stages[i].collect, driver: stages[i].driver, op: t.ops[i]})
		}
	}
	for _, out := range t.outputs {
		if out.edge.from == op.node {
			targets = append(targets, target{collect: out.write, op: op, exchange: true})
		}
	}
	return targets
}

func (t *task) cleanUp(op *TaskContext) {
	defer t.protect(op, func() (err error) {
		for _, s := range op.sorters {
			err = errors.Join(err, s.Close())
		}
		if op.out != nil {
			op.earlierOut += op.out.records
		}
		op.sorters, op.out, op.cleanup = nil, nil, nil
		t.publish()
		return err
	})
	if op.cleanup != nil {
		t.protect(op, op.cleanup)
	}
}

func (t *task) endSuperstep() error {
	for _, out := range t.outputs {
		if out.edge.from.outLoop == nil {
			continue
		}
		if err := out.part.WriteEvent(netstack.AllChannels, nil); err != nil {
			return exchangeError(err)
		}
	}
	if t.ops[0].node.inLoop == nil {
		return nil
	}
	return t.input.nextSuperstep()
}

func (t *task) finishOutputs() error {
	for _, step := range []func(*netstack.ResultPartition) error{(*netstack.ResultPartition).Finish, (*netstack.ResultPartition).Wait} {
		for _, out := range t.outputs {
			if err := step(out.part); err != nil {
				return exchangeError(err)
			}
		}
	}
	return nil
}

// attempt runs a step of op unless the job has failed. So an error that user
// code swallowed still keeps the output from looking complete.
func (t *task) attempt(op *TaskContext, step func() error) {
	if op.ctx.Err() == nil {
		t.protect(op, step)
	}
}

// protect turns the error or panic of a step into the job's failure.
func (t *task) protect(op *TaskContext, step func() error) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if i := slices.IndexFunc(t.links, func(l *link) bool { return l.busy }); i >= 0 {
			op = t.links[i].to.op
		}
		_ = op.failWith(op.panicError(recover()))
	}()
	if err := step(); err != nil {
		_ = op.fail(err)
	}
	returned = true
}

// poll publishes the task's counts, and returns the job's failure if it has one.
func (t *task) poll() error {
	t.wanted.Store(false)
	t.publish()
	if ctx := t.ops[0].ctx; ctx.Err() != nil {
		t.wanted.Store(true)
		return context.Cause(ctx)
	}
	return nil
}

// deployment is where one run of a job finds its exchanges.
type deployment struct {
	id       string
	endpoint *netstack.Endpoint
	addrs    []string
}

func (d deployment) partitionID(dataSet, subtask int) string {
	return fmt.Sprintf("%s/%d/%d", d.id, dataSet, subtask)
}
