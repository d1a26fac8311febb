package operators

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/graph"
)

const statsInterval = 100 * time.Millisecond

// NodeConfig says which share of a job a process runs.
type NodeConfig struct {
	// Rank is this node's index among Nodes.
	Rank, Nodes int
	// Parallelism is that of operators that set none. All nodes must agree on it.
	Parallelism int
	Environment Environment
	// Failed, if set, is given the first [TaskError] as it happens, while Run
	// still waits for the other tasks to stop. It must not block.
	Failed func(error)
}

// Fingerprint is equal on two nodes when they are about to run the same job.
type Fingerprint struct {
	// Graph covers the operators, their settings and the number of nodes.
	Graph string `json:"graph"`
	// Input covers the splits of all sources: for files, their names and sizes.
	Input string `json:"input"`
}

// Execution is one node's share of one run of a job. Each node takes these
// steps, and none takes a step before all have taken the one before:
//
//  1. [Prepare], after which the nodes compare their fingerprints
//  2. [Execution.Run]
//  3. [Execution.Commit]
//  4. [Execution.Complete]
//
// If one fails, every node cancels Run, waits for it and calls
// [Execution.Abort]. Stats, Plan and Fingerprint are safe from any goroutine.
type Execution struct {
	job         *Job
	cfg         NodeConfig
	env         Environment
	plan        *graph.Plan
	fingerprint Fingerprint
	splits      [][]Split // by node
	tasks       []*task
	feedback    map[feedbackKey]feedback
	completing  []*TaskContext // the operators that Complete has reached
	phase       phase
	cancel      context.CancelCauseFunc // set by Run
}

type phase int

const (
	prepared phase = iota
	failed
	finished
	committed
	closed
)

// Prepare plans the job, lists its input and checks its output folders. It
// writes nothing and holds nothing.
func Prepare(ctx context.Context, job *Job, cfg NodeConfig) (*Execution, error) {
	plan, err := job.Plan(cfg.Parallelism, cfg.Nodes)
	switch {
	case err != nil:
		return nil, err
	case cfg.Rank < 0 || cfg.Rank >= cfg.Nodes:
		return nil, fmt.Errorf("rank %d is not one of %d nodes", cfg.Rank, cfg.Nodes)
	case cfg.Environment.SortMemory < 0:
		return nil, fmt.Errorf("sort memory is %d bytes, but cannot be negative", cfg.Environment.SortMemory)
	}
	e := &Execution{
		job: job, cfg: cfg, env: cfg.Environment.withDefaults(), plan: plan,
		splits: make([][]Split, len(job.nodes)), feedback: map[feedbackKey]feedback{},
	}
	for _, n := range job.nodes {
		if n.prepare == nil {
			continue
		}
		op := &TaskContext{ctx: ctx, execution: e, node: n}
		if err := op.outsideTask(func() (err error) { e.splits[n.id], err = n.prepare(op); return err }); err != nil {
			return nil, err
		}
	}
	for _, vertex := range plan.Job.Vertices {
		for _, planned := range plan.Execution.Vertices[vertex.ID].Tasks {
			if planned.Node == cfg.Rank {
				e.addTask(vertex, planned)
			}
		}
	}
	planJSON, err := json.Marshal(plan)
	e.fingerprint = Fingerprint{Graph: digest(planJSON), Input: digest(fmt.Appendf(nil, "%#v", e.splits))}
	return e, err
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (e *Execution) addTask(vertex graph.JobVertex, planned graph.ExecutionVertex) {
	t := &task{execution: e, vertex: vertex, plan: planned, state: TaskCreated}
	for _, id := range vertex.Operators {
		t.ops = append(t.ops, &TaskContext{execution: e, node: e.job.nodes[id], task: t, subtask: planned.Subtask})
	}
	if head := t.ops[0].node; head.outLoop != nil && head.outLoop.head == head {
		e.feedback[feedbackKey{head.outLoop, planned.Subtask}] = make(feedback, 1)
	}
	e.tasks = append(e.tasks, t)
}

// Plan returns the graphs of the whole job, which the caller must not change.
func (e *Execution) Plan() *graph.Plan { return e.plan }

// Fingerprint returns what this node must have in common with the others.
func (e *Execution) Fingerprint() Fingerprint { return e.fingerprint }

// Stats returns a snapshot of this node's tasks.
func (e *Execution) Stats() []TaskStats {
	stats := make([]TaskStats, len(e.tasks))
	for i, t := range e.tasks {
		stats[i] = t.stats()
	}
	return stats
}

// Run runs this node's tasks on endpoint until all have ended. addrs are the
// endpoints' addresses by rank. id is the same on every node, and new to each
// endpoint. The error is the first [TaskError] on this node, or the cause of
// ctx; see also [ErrFollowOn].
func (e *Execution) Run(ctx context.Context, id string, endpoint *netstack.Endpoint, addrs []string) error {
	if e.phase != prepared {
		return errors.New("an execution runs only once")
	}
	if len(addrs) != e.cfg.Nodes {
		return fmt.Errorf("got %d addresses for %d nodes", len(addrs), e.cfg.Nodes)
	}
	e.phase = failed
	ctx, e.cancel = context.WithCancelCause(ctx)
	var tasks, asker sync.WaitGroup
	for _, t := range e.tasks {
		for _, op := range t.ops {
			op.ctx = ctx
		}
		tasks.Go(func() {
			defer t.close()
			t.run(deployment{id, endpoint, addrs})
		})
	}
	asker.Go(func() { e.askForPolls(ctx) })
	tasks.Wait()
	err := context.Cause(ctx)
	e.cancel(nil)
	asker.Wait()
	for _, f := range e.feedback {
		f.discard()
	}
	if err == nil {
		e.phase = finished
	}
	return err
}

// askForPolls keeps the statistics fresh, and tells busy tasks when ctx ends.
func (e *Execution) askForPolls(ctx context.Context) {
	ticker := time.NewTicker(statsInterval)
	defer ticker.Stop()
	for done := false; !done; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			done = true
		}
		for _, t := range e.tasks {
			t.wanted.Store(true)
		}
	}
}
