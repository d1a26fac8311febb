package operators

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/operators/graph"
	"github.com/sluice/sluice/operators/internal/checkpoint"
)

// loadCheckpoints checks that the job can be checkpointed, and that it can go on
// from what its folder holds. It writes nothing.
func (e *Execution) loadCheckpoints() (err error) {
	c := &checkpointing{types: map[*node]string{}, restored: map[*node]*checkpoint.Operator{}}
	for _, n := range e.job.nodes {
		t := &TaskContext{execution: e, node: n}
		if err := t.outsideTask(func() error { return c.describe(n) }); err != nil {
			return fmt.Errorf("job %s cannot take checkpoints: %w", e.job.name, err)
		}
	}
	if c.folder, err = checkpoint.Load(e.env.checkpointDisk()); err != nil {
		return err
	}
	if last := c.folder.Last; last.Number > 0 && string(last.Job) != e.job.name {
		return fmt.Errorf("checkpoint folder %s belongs to the job %q, not to %q: give each job its own", e.env.Checkpoints.Dir, last.Job, e.job.name)
	}
	if e.checkpoints, c.done = c, c.folder.Last.Done; c.folder.Latest == nil {
		return nil
	}
	latest := checkpoint.Summarize(c.folder.Latest, c.folder.Completed)
	c.stats, c.final = CheckpointStats{ResumedFrom: latest.ID, Last: CheckpointInfo(latest)}, latest.Final
	return e.cannotResume(e.claimState(c.folder.Latest))
}

func (e *Execution) cannotResume(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("job %s cannot go on from checkpoint %d in %s: %w", e.job.name, e.checkpoints.stats.ResumedFrom, e.env.Checkpoints.Dir, err)
}

func (c *checkpointing) describe(n *node) error {
	switch {
	case n.inLoop != nil || n.outLoop != nil:
		return errors.New("an iteration has no point between its supersteps to go on from: run the job without checkpoints")
	case n.state == nil:
		return errors.New("it cannot save its state: run the job without checkpoints")
	}
	description, err := n.state()
	if description != "" {
		c.types[n] = description
	}
	return err
}

// stateName is the operator's UID.
func (n *node) stateName() string {
	if n.uid != "" {
		return n.uid
	}
	return fmt.Sprintf("%s-%d", n.kind, n.id)
}

// claimState gives each operator its state. One that is new starts empty.
func (e *Execution) claimState(m *checkpoint.Manifest) error {
	c, unclaimed := e.checkpoints, maps.Clone(m.Operators)
	for _, n := range e.job.nodes {
		earlier := unclaimed[n.stateName()]
		switch {
		case c.types[n] == "":
			continue
		case earlier == nil && c.final:
			return fmt.Errorf("operator %q is new, but the job has read all its input: use another checkpoint folder", n.name)
		case earlier == nil:
			continue
		case earlier.Type != c.types[n]:
			return fmt.Errorf("the state of operator %q has changed its type, from %s to %s", n.name, earlier.Type, c.types[n])
		case earlier.Settings != n.settings:
			return fmt.Errorf("the state of operator %q depends on %q, which is now %q", n.name, earlier.Settings, n.settings)
		case n.order == n && e.parallelismOf(n) != len(earlier.Subtasks):
			return fmt.Errorf("operator %q sorts into %d ranges, so its parallelism must stay that and not become %d", n.name, len(earlier.Subtasks), e.parallelismOf(n))
		}
		hasOwn := slices.ContainsFunc(earlier.Subtasks, func(s checkpoint.Subtask) bool { return s.Own != nil })
		if now := e.parallelismOf(n); earlier.Type == ownStateType && hasOwn && now != len(earlier.Subtasks) && e.followsKeys(n) {
			return fmt.Errorf("operator %q keeps its own state behind a hash or broadcast exchange, so its parallelism must stay %d and not become %d: "+
				"its records would move to other subtasks, and its state would not", n.name, len(earlier.Subtasks), now)
		}
		c.restored[n] = earlier
		delete(unclaimed, n.stateName())
	}
	if uids := slices.Sorted(maps.Keys(unclaimed)); len(uids) > 0 {
		return fmt.Errorf("no operator claims the state %q, of type %s: give the one that should have it that UID", uids[0], unclaimed[uids[0]].Type)
	}
	return nil
}

func (e *Execution) parallelismOf(n *node) int { return e.plan.Stream.Nodes[n.id].Parallelism }

// followsKeys reports whether n's records are placed by a hash or broadcast
// exchange, other than by way of an operator that keeps the keys' state itself.
func (e *Execution) followsKeys(n *node) bool {
	return slices.ContainsFunc(n.inputs, func(in *edge) bool {
		if in.partitioning == graph.Hash || in.partitioning == graph.Broadcast {
			return true
		}
		forward := in.partitioning != graph.Rebalance && e.parallelismOf(in.from) == e.parallelismOf(n)
		before := e.checkpoints.types[in.from]
		return forward && (before == "" || before == ownStateType) && e.followsKeys(in.from)
	})
}
