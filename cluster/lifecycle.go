package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/internal/mesh"
	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// rootCauseTimeout is how long a node that has seen only a broken exchange
// waits to be told why. After that, its own error is the best there is.
const rootCauseTimeout = 5 * time.Second

// agreementTimeout is how long a node whose job has failed waits for rank 0's
// choice of root cause. It is well within stopTimeout.
const agreementTimeout = 2 * time.Second

// errUndecided marks a job whose files must be left alone, because rank 0 may
// have written _SUCCESS before it was lost.
var errUndecided = errors.New("every node had committed its results; the job succeeded if its output has _SUCCESS")

// run takes this node through the job, from its first step to the clean-up.
func (j *Job) run(joinTimeout time.Duration) {
	n := j.node
	log := n.log.With("job", j.submission.Job, "id", j.id)
	if !j.alone {
		log.Info("job started", "args", j.submission.Args)
	}

	// The others hear of a failure at once, however long the tasks here take to stop.
	withhold := context.AfterFunc(j.ctx, func() {
		j.tell(func(r *report) { r.Failure = n.blame(context.Cause(j.ctx), false) })
	})
	execution, err := j.execute(joinTimeout)
	if err == nil {
		err = j.decide(execution, withhold)
	}
	withhold()

	var outcome *failure
	if err != nil {
		outcome = n.blame(err, false)
	}
	if err != nil && !errors.Is(err, errUndecided) {
		if execution != nil {
			if err := execution.Abort(); err != nil {
				log.Warn("could not remove the job's unfinished files", "error", err)
			}
		}
		outcome = j.agreeOn(outcome)
	}
	j.sample()
	j.tell(func(r *report) {
		r.Failure = outcome
		if outcome == nil {
			r.Step = stepCompleted
		}
	})
	if !j.alone {
		n.retire(j, outcome.state())
		logEnd(log, outcome, time.Since(j.started))
	}
	j.update(func() { j.ended, j.outcome, j.sampler = time.Now(), outcome, nil })
	close(j.output)
	close(j.done)
	j.cancel(nil)
}

// execute goes on until every node has committed its files. Its error is the job's root cause.
func (j *Job) execute(joinTimeout time.Duration) (execution *operators.Execution, err error) {
	defer func() {
		if err != nil {
			j.fail(j.node.blame(err, false))
			err = context.Cause(j.ctx)
		}
	}()
	if _, err := j.join(joinTimeout); err != nil {
		return nil, err
	}
	if err := j.awaitAnnounced(); err != nil {
		return nil, err
	}
	// The first join may have counted a process that has since been replaced.
	members, err := j.join(joinTimeout)
	if err != nil {
		return nil, err
	}
	out := &output{job: j}
	if err := out.carry("prepare", func() (err error) {
		execution, err = j.prepare(members, out)
		return err
	}); err != nil {
		return execution, err
	}
	if err := j.barrier(stepPrepared); err != nil {
		return execution, err
	}
	if err := j.compareFingerprints(); err != nil {
		return execution, err
	}

	// Rank 0's instance keeps two runs that share an output folder apart.
	if err := out.carry("run", func() error {
		return execution.Run(j.ctx, j.id+"-"+members[0].Instance, j.node.mesh.Endpoint(), j.node.addrs)
	}); err != nil {
		return execution, err
	}
	j.sample()
	if err := j.barrier(stepRan); err != nil {
		return execution, err
	}
	if err := out.carry("commit", execution.Commit); err != nil {
		return execution, err
	}
	// Until all have committed, a _SUCCESS may be an earlier run's, and so cannot
	// stand in for rank 0's verdict.
	return execution, j.barrier(stepCommitted)
}

// decide leaves the last word to rank 0, so that no node undoes its files or
// reports failure once _SUCCESS exists. withhold stops this node from reporting
// a failure, and returns false if it has done so already.
func (j *Job) decide(execution *operators.Execution, withhold func() bool) error {
	if j.node.cfg.Rank == 0 {
		if err := j.barrier(stepPledged); err != nil {
			return err
		}
		if !withhold() {
			return context.Cause(j.ctx)
		}
		return execution.Complete()
	}
	j.reach(stepPledged)
	var verdict error
	err := j.await(context.Background(), func() bool {
		switch leader := j.reports[0]; {
		case leader.Failure != nil:
			verdict = leader.Failure
		case slices.ContainsFunc(j.reports, func(r report) bool { return r.Step == stepCompleted }):
			return true
		case j.leaderLost != nil:
			verdict = &failure{Text: fmt.Sprintf("%v; %v", j.leaderLost, errUndecided), cause: errUndecided}
		}
		return verdict != nil
	})
	return cmp.Or(err, verdict)
}

// agreeOn returns rank 0's root cause if that can be had, and otherwise own.
// Nodes that fail at the same moment each see another cause first.
func (j *Job) agreeOn(own *failure) *failure {
	rank := j.node.cfg.Rank
	if rank == 0 {
		return own
	}
	ctx, cancel := context.WithTimeout(context.Background(), agreementTimeout)
	defer cancel()
	var leaders *failure
	err := j.await(ctx, func() bool {
		leaders = j.reports[0].Failure
		joined := j.reports[rank].Step >= stepAccepted
		return leaders != nil || j.leaderLost != nil || !joined
	})
	// Of two with the same text, own may have the error behind it.
	if err != nil || leaders == nil || leaders.Text == own.Text {
		return own
	}
	return leaders
}

func (j *Job) reach(s step) { j.tell(func(r *report) { r.Step = s }) }

// barrier waits until every node has come as far as s.
func (j *Job) barrier(s step) error {
	j.reach(s)
	return j.await(j.ctx, func() bool {
		return !slices.ContainsFunc(j.reports, func(r report) bool { return r.Step < s })
	})
}

// awaitAnnounced waits until every node knows the job. Before that, only the
// origin is sure to keep a report.
func (j *Job) awaitAnnounced() error {
	if j.node.cfg.Rank != j.origin {
		j.reach(stepAccepted)
		return j.await(j.ctx, func() bool { return j.reports[j.origin].Step >= stepAnnounced })
	}
	if err := j.barrier(stepAccepted); err != nil {
		return err
	}
	j.reach(stepAnnounced)
	return nil
}

func (j *Job) prepare(members []mesh.Member, out *output) (*operators.Execution, error) {
	cfg := j.node.cfg
	job, err := j.submission.Build(cfg.Jobs)
	if err != nil {
		return nil, err
	}
	smallest := slices.MinFunc(members, func(a, b mesh.Member) int { return a.Cores - b.Cores })
	share := operators.NodeConfig{
		Rank: cfg.Rank, Nodes: len(members), Environment: cfg.Environment,
		// All nodes must agree, and they do not know each other's budgets, so this assumes the default.
		Parallelism: cmp.Or(j.submission.Parallelism, job.DefaultParallelism(len(members)*smallest.Cores, len(members), netstack.Config{})),
		Failed: func(err error) {
			if !followsOn(err) {
				j.fail(j.node.blame(err, false))
			}
		},
	}
	share.Environment.Overwrite = j.submission.Overwrite
	if j.followed {
		share.Environment.Stdout = out
	}
	execution, err := operators.Prepare(j.ctx, job, share)
	if err != nil {
		return nil, err
	}
	j.prepared(execution, share.Parallelism)
	j.update(func() { j.reports[cfg.Rank].Fingerprint = execution.Fingerprint() })
	return execution, nil
}

// compareFingerprints compares each node with rank 0, so all reach the same verdict.
func (j *Job) compareFingerprints() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	want := j.reports[0].Fingerprint
	for rank, r := range j.reports {
		var difference string
		switch {
		case r.Fingerprint.Graph != want.Graph:
			difference = "built different graphs: a job may depend only on its arguments"
		case r.Fingerprint.Input != want.Input:
			difference = "see different input: a path must mean the same files on every node"
		default:
			continue
		}
		return &failure{Text: fmt.Sprintf("%s and %s %s", j.node.describe(0), j.node.describe(rank), difference)}
	}
	return nil
}

// followsOn reports whether err only says that something happened elsewhere.
func followsOn(err error) bool {
	_, aborted := errors.AsType[*netstack.RemoteError](err)
	_, unreachable := errors.AsType[*netstack.PeerError](err)
	return aborted || unreachable || errors.Is(err, operators.ErrFollowOn)
}

// failOrAwaitCause fails the job with err. If err follows on, the real reason
// is first given time to arrive.
func (j *Job) failOrAwaitCause(err error) {
	if followsOn(err) {
		select {
		case <-j.ctx.Done():
		case <-time.After(rootCauseTimeout):
		}
	}
	j.fail(j.node.blame(err, false))
}
