package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/graph"
)

// A Job is one node's view of a job that runs on the whole cluster. Its methods
// are safe from any goroutine.
type Job struct {
	node       *Node
	id         string
	origin     int
	submission Submission
	followed   bool
	alone      bool // the node exists for this job only
	started    time.Time
	output     chan []byte
	done       chan struct{}

	// ctx ends with the first root cause, a *failure.
	ctx    context.Context
	cancel context.CancelCauseFunc

	retired int64 // its place in the order of ending, from 1; under node.mu

	mu          sync.Mutex
	reports     []report      // the latest, by rank
	changed     chan struct{} // closed when reports or leaderLost change
	leaderLost  *failure      // rank 0 has gone
	parallelism int
	graph       *graph.JobGraph
	sampler     *sampler // while tasks may run
	ended       time.Time
	outcome     *failure
}

func newJob(n *Node, origin int, a announcement) *Job {
	j := &Job{
		node: n, id: a.ID, origin: origin, submission: a.Submission, followed: a.Followed, started: time.Now(),
		output: make(chan []byte), done: make(chan struct{}),
		reports: make([]report, len(n.addrs)), changed: make(chan struct{}),
	}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	return j
}

// Output delivers what a followed job prints, in whole lines, on the node that
// it was submitted to. The job waits for the receiver. The channel is closed
// when the job has ended.
func (j *Job) Output() <-chan []byte { return j.output }

// Done is closed when the job has ended and this node has cleaned up after it.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err returns the root cause once the job has failed or been cancelled, and nil otherwise.
func (j *Job) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.outcome == nil {
		return nil
	}
	return j.outcome
}

// Cancel asks every node to stop the job, and does not wait. A job whose
// results are already being committed may still succeed.
func (j *Job) Cancel(reason string) { j.fail(&failure{Text: reason, Cancelled: true}) }

func (j *Job) fail(f *failure) { j.cancel(f) }

// blame makes a root cause of an error that arose on this node.
func (n *Node) blame(err error, cancelled bool) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{Text: err.Error(), Cancelled: cancelled, cause: err}
	// Package os has no name for this error.
	if strings.HasSuffix(f.Text, "path escapes from parent") {
		f.Text += "; paths must be relative to the node's --data-dir, and stay inside it"
	}
	if len(n.addrs) > 1 {
		f.Text = n.describe(n.cfg.Rank) + ": " + f.Text
	}
	return f
}

// update changes the job under its lock, and wakes await.
func (j *Job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

// await waits until reached, which runs under the lock, is true, or until ctx ends.
func (j *Job) await(ctx context.Context, reached func() bool) error {
	for ctx.Err() == nil {
		j.mu.Lock()
		ok, changed := reached(), j.changed
		j.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// tell changes this node's report and sends it to the others, in one step so
// that they never get an older report after a newer one.
func (j *Job) tell(change func(*report)) {
	j.update(func() {
		own := &j.reports[j.node.cfg.Rank]
		own.ID = j.id
		change(own)
		j.node.mesh.Broadcast(message{Report: new(*own)})
	})
}

func (j *Job) hear(rank int, r report) {
	if r.Failure != nil {
		j.fail(r.Failure)
	}
	j.update(func() { j.reports[rank] = r })
}

// lose fails the job for the loss of rank. Until a submitted job is announced,
// only its origin watches the others: this node may be late to notice a restart
// that came before the job. It cannot be once all have joined, since the new
// process joins only when this node has dialled it.
func (j *Job) lose(rank int, f *failure) {
	j.mu.Lock()
	announced := j.reports[j.origin].Step >= stepAnnounced
	j.mu.Unlock()
	if !announced && !j.alone && j.origin != rank && j.origin != j.node.cfg.Rank {
		return
	}
	j.fail(f)
	if rank == 0 {
		j.update(func() { j.leaderLost = f })
	}
}

// prepared records the plan, so that the job has a graph to show.
func (j *Job) prepared(execution *operators.Execution, parallelism int) {
	j.update(func() {
		j.parallelism, j.graph, j.sampler = parallelism, execution.Plan().Job, newSampler(execution)
	})
}
