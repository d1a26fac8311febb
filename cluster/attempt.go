package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/cluster/internal/control"
	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// An attempt is one run of a job's tasks. A job has several only if it restarts.
type attempt struct {
	roll
	job         *Job
	participant *operators.Participant
	// ctx ends with the first root cause, an *operators.Failure.
	ctx    context.Context
	cancel context.CancelCauseFunc
	begun  bool // after a roll call; under the job's lock

	// These are set by the roll call, or by the first step.
	members  []control.Member
	followed bool
	group    *netstack.Group
}

// newAttempt ties the commit protocol to this node's control channels, and to
// the exchanges that carry what a followed job prints.
func (j *Job) newAttempt(r roll) *attempt {
	a := &attempt{roll: r, job: j}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	n, out := j.node, &output{attempt: a}
	a.participant = operators.NewParticipant(operators.ParticipantConfig{
		Rank: n.cfg.Rank, Nodes: n.nodes, Name: n.describe,
		Send: func(data []byte) { n.control.Broadcast(message{Commit: &commitMessage{j.id, r, data}}) },
		Stopping: func(cause *operators.Failure) {
			if j.mayRestart(a, cause) {
				j.update(func() { j.restarting = cause })
			} else {
				j.update(func() { j.stopping = cause })
				j.cancel(cause)
			}
			a.cancel(cause)
		},
		Prepare: func(context.Context) (execution *operators.Execution, err error) {
			if err = a.assemble(); err != nil {
				return nil, n.blame(err)
			}
			err = out.carry("prepare", func() (err error) {
				execution, err = a.prepare(out)
				return err
			})
			return execution, err
		},
		Run: func(_ context.Context, execution *operators.Execution) error {
			defer j.tellFinalFigures()
			j.update(func() { j.restarting = nil })
			// Rank 0's instance keeps two runs that share an output folder apart.
			return out.carry("run", func() error {
				return execution.Run(a.ctx, a.id()+"-"+a.members[0].Instance, n.control.Endpoint(), a.addrs())
			})
		},
		Commit: func(_ context.Context, execution *operators.Execution) error {
			return out.carry("commit", execution.Commit)
		},
	})
	return a
}

func (a *attempt) id() string { return fmt.Sprint(a.job.id, "-", a.Restarts, a.Processes) }

func (a *attempt) addrs() (addrs []string) {
	for _, member := range a.members {
		addrs = append(addrs, member.Addr)
	}
	return addrs
}

// run returns the attempt's root cause, or nil, once it has cleaned up.
func (a *attempt) run() *operators.Failure {
	outcome, _ := errors.AsType[*operators.Failure](a.participant.Run(context.Background()))
	if a.group != nil {
		_ = a.group.Close() // never fails
	}
	a.job.node.releaseChannels(a.job)
	a.cancel(nil)
	return outcome
}

// fail fails the attempt for an error that arose on this node.
func (a *attempt) fail(err error) { a.participant.Fail(a.job.node.blame(err)) }

// assemble waits until every node is up and knows the job, unless a roll call has shown that.
func (a *attempt) assemble() (err error) {
	j := a.job
	if a.members == nil {
		if _, err := a.join(); err != nil {
			// A job that has not come together has no word from rank 0 to wait for.
			a.participant.Lost(0, j.node.blame(err))
			return err
		}
		if err := a.awaitAnnounced(); err != nil {
			return err
		}
		// A report that came before this node knew the job has been dropped.
		j.update(func() {
			for rank := range j.shares {
				j.shares[rank].Step = max(j.shares[rank].Step, stepAccepted)
			}
		})
		// The first join may have counted a process that has since been replaced.
		if a.members, err = a.join(); err != nil {
			return err
		}
	}
	a.followed = j.follower == a.members[j.origin].Instance
	a.group, err = j.node.newGroup()
	return err
}

// awaitAnnounced waits until every node knows the job. Before that, only the
// origin is sure to keep a message.
func (a *attempt) awaitAnnounced() error {
	j := a.job
	reach := func(s step) { j.tell(func(r *report) { r.Step = s }) }
	reach(stepAccepted)
	if j.node.cfg.Rank != j.origin {
		return j.await(a.ctx, func() bool { return j.shares[j.origin].Step >= stepAnnounced })
	}
	err := j.await(a.ctx, func() bool {
		return !slices.ContainsFunc(j.shares, func(s share) bool { return s.Step < stepAccepted })
	})
	if err == nil {
		reach(stepAnnounced)
	}
	return err
}

func (a *attempt) prepare(out *output) (*operators.Execution, error) {
	j, n := a.job, a.job.node
	job, err := j.submission.Build(n.cfg.Jobs)
	if err != nil {
		return nil, err
	}
	cfg := operators.NodeConfig{
		Rank: n.cfg.Rank, Nodes: len(a.members), Group: a.group, Failed: a.fail,
		Parallelism: cmp.Or(j.submission.Parallelism, a.defaultParallelism(job)),
	}
	if cfg.Environment, err = j.submission.Configure(n.cfg.Environment); err != nil {
		return nil, err
	}
	if cfg.Environment.Drain = j.drain; a.followed {
		cfg.Environment.Stdout = out
	}
	if !j.alone {
		cfg.Environment.Logger = cfg.Environment.Logger.With("id", j.id)
	}
	if err := a.reserveChannels(job, cfg.Parallelism); err != nil {
		return nil, err
	}
	execution, err := operators.Prepare(a.ctx, job, cfg)
	if err != nil {
		return nil, err
	}
	j.update(func() {
		j.graph, j.placement = execution.Plan().Job, placementOf(execution.Plan().Execution)
		j.parallelism, j.sampler = cfg.Parallelism, newSampler(execution)
	})
	return execution, nil
}
