package operators

import (
	"context"
	"errors"
	"iter"
)

// Commit makes this node's output visible: its files get their final names.
func (e *Execution) Commit() error {
	if e.phase != finished {
		return errors.New("only an execution that has run without an error can be committed, and only once")
	}
	e.phase = failed
	for op, outcome := range e.outcomes() {
		if outcome.commit == nil {
			continue
		}
		if err := op.outsideTask(outcome.commit); err != nil {
			return err
		}
	}
	e.phase = committed
	return nil
}

// Complete ends a job that every node has committed. On rank 0 it checks each
// output folder, removes the parts of earlier runs and writes _SUCCESS. Other
// ranks have nothing to do, and can still abort if rank 0 fails here.
func (e *Execution) Complete() error {
	if e.phase != committed {
		return errors.New("only a committed execution can be completed")
	}
	if e.cfg.Rank != 0 {
		return nil
	}
	for _, n := range e.job.nodes {
		if n.complete == nil {
			continue
		}
		op := &TaskContext{ctx: context.Background(), execution: e, node: n}
		e.completing = append(e.completing, op)
		if err := op.outsideTask(func() error { return n.complete(op) }); err != nil {
			return err
		}
	}
	e.phase = closed
	return nil
}

// Abort removes this node's output, committed or not. It does nothing the
// second time, or once rank 0 has completed the job.
func (e *Execution) Abort() (err error) {
	if e.phase == closed {
		return nil
	}
	e.phase = closed
	for op, outcome := range e.outcomes() {
		if outcome.abort != nil {
			err = errors.Join(err, op.outsideTask(outcome.abort))
		}
	}
	return err
}

// outcomes begins with the completing steps, so that Abort takes a _SUCCESS
// away before the parts that it vouches for.
func (e *Execution) outcomes() iter.Seq2[*TaskContext, outcome] {
	ops := append([]*TaskContext(nil), e.completing...)
	for _, t := range e.tasks {
		ops = append(ops, t.ops...)
	}
	return func(yield func(*TaskContext, outcome) bool) {
		for _, op := range ops {
			for _, outcome := range op.outcomes {
				if !yield(op, outcome) {
					return
				}
			}
		}
	}
}
