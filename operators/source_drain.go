package operators

import "github.com/sluice/sluice/operators/internal/state"

// A drain cannot be taken back once a checkpoint has seen it. Subtasks that have
// stopped have given up their splits, and operators behind them may have had the
// end of their input and closed their windows. So the drain is part of the state.

// saveDrain has each checkpoint note whether the job is draining.
func (t *TaskContext) saveDrain() {
	t.state.OnSnapshot(func(s *state.Snapshot) error {
		select {
		case <-t.Draining():
			s.Draining()
		default:
		}
		return nil
	})
}

// resumeDrain drains the whole job if the source's checkpoint says so. Every node
// calls it as it lists the source, and so before any task runs.
func (t *TaskContext) resumeDrain() {
	e := t.execution
	if c := e.checkpoints; c == nil || c.restored[t.node] == nil || !c.restored[t.node].WasDraining() {
		return
	}
	drain := make(chan struct{})
	close(drain)
	if e.env.Drain = drain; e.cfg.Rank == 0 {
		e.env.Logger.Info("the checkpoint was taken during a drain, which goes on", "job", e.job.name, "operator", t.node.name)
	}
}
