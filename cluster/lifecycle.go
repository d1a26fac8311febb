package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/internal/control"
	"github.com/sluice/sluice/operators"
)

// newParticipant ties the commit protocol to this node's control channels, and to
// the exchanges that carry what a followed job prints.
func (j *Job) newParticipant(joinTimeout time.Duration) *operators.Participant {
	n, out := j.node, &output{job: j}
	var members []control.Member
	return operators.NewParticipant(operators.ParticipantConfig{
		Rank: n.cfg.Rank, Nodes: len(n.addrs), Name: n.describe,
		Send: func(data []byte) { n.control.Broadcast(message{Commit: &commitMessage{j.id, data}}) },
		Stopping: func(cause *operators.Failure) {
			j.update(func() { j.stopping = cause })
			j.cancel(cause)
		},
		Prepare: func(context.Context) (execution *operators.Execution, err error) {
			if members, err = j.assemble(joinTimeout); err != nil {
				return nil, n.blame(err)
			}
			err = out.carry("prepare", func() (err error) {
				execution, err = j.prepare(members, out)
				return err
			})
			return execution, err
		},
		Run: func(_ context.Context, execution *operators.Execution) error {
			defer j.tellFinalFigures()
			// Rank 0's instance keeps two runs that share an output folder apart.
			return out.carry("run", func() error {
				return execution.Run(j.ctx, j.id+"-"+members[0].Instance, n.control.Endpoint(), n.addrs)
			})
		},
		Commit: func(_ context.Context, execution *operators.Execution) error {
			return out.carry("commit", execution.Commit)
		},
	})
}

// run takes this node through the job, from its first step to the clean-up.
func (j *Job) run() {
	n := j.node
	log := n.log.With("job", j.submission.Job, "id", j.id)
	if !j.alone {
		log.Info("job started", "args", j.submission.Args)
	}
	if drain := n.cfg.Environment.Drain; drain != nil {
		go func() {
			select {
			case <-drain:
				j.Drain()
			case <-j.ctx.Done():
			}
		}()
	}

	outcome, _ := errors.AsType[*operators.Failure](j.participant.Run(context.Background()))
	if j.group != nil {
		_ = j.group.Close() // never fails
	}
	n.releaseChannels(j)
	if !j.alone {
		if outcome != nil {
			j.awaitStopped(outcome)
		}
		n.retire(j, stateOf(outcome))
		logEnd(log, outcome, time.Since(j.started))
	}
	j.update(func() { j.ended, j.outcome, j.sampler = time.Now(), outcome, nil })
	close(j.output)
	close(j.done)
	j.cancel(nil)
}

// assemble waits until every node is up and knows the job, and returns them.
func (j *Job) assemble(joinTimeout time.Duration) (members []control.Member, err error) {
	if _, err := j.join(joinTimeout); err != nil {
		// A job that has not come together has no word from rank 0 to wait for.
		j.participant.Lost(0, j.node.blame(err))
		return nil, err
	}
	if err := j.awaitAnnounced(); err != nil {
		return nil, err
	}
	if j.group, err = j.node.newGroup(); err != nil {
		return nil, err
	}
	// The first join may have counted a process that has since been replaced.
	return j.join(joinTimeout)
}

func (j *Job) reach(s step) { j.tell(func(r *report) { r.Step = s }) }

// awaitAnnounced waits until every node knows the job. Before that, only the
// origin is sure to keep a message.
func (j *Job) awaitAnnounced() error {
	j.reach(stepAccepted)
	if j.node.cfg.Rank != j.origin {
		return j.await(j.ctx, func() bool { return j.shares[j.origin].Step >= stepAnnounced })
	}
	err := j.await(j.ctx, func() bool {
		return !slices.ContainsFunc(j.shares, func(s share) bool { return s.Step < stepAccepted })
	})
	if err == nil {
		j.reach(stepAnnounced)
	}
	return err
}

// awaitStopped keeps a failed job from counting as ended while one of its
// functions still runs on another node.
func (j *Job) awaitStopped(outcome *operators.Failure) {
	j.tell(func(r *report) { r.Step, j.stopping = stepStopped, outcome })
	_ = j.await(j.node.open, func() bool { return !slices.ContainsFunc(j.shares, share.isAtWork) })
}

func (s share) isAtWork() bool { return s.Step > 0 && s.Step < stepStopped && !s.lost }

func (j *Job) prepare(members []control.Member, out *output) (*operators.Execution, error) {
	n := j.node
	job, err := j.submission.Build(n.cfg.Jobs)
	if err != nil {
		return nil, err
	}
	cfg := operators.NodeConfig{
		Rank: n.cfg.Rank, Nodes: len(members), Group: j.group, Failed: j.fail,
		Parallelism: cmp.Or(j.submission.Parallelism, j.defaultParallelism(job, members)),
	}
	if cfg.Environment, err = j.submission.Configure(n.cfg.Environment); err != nil {
		return nil, err
	}
	if cfg.Environment.Drain = j.drain; j.followed {
		cfg.Environment.Stdout = out
	}
	if !j.alone {
		cfg.Environment.Logger = cfg.Environment.Logger.With("id", j.id)
	}
	if err := j.reserveChannels(job, cfg.Parallelism); err != nil {
		return nil, err
	}
	execution, err := operators.Prepare(j.ctx, job, cfg)
	if err != nil {
		return nil, err
	}
	j.update(func() {
		j.parallelism, j.graph, j.sampler = cfg.Parallelism, execution.Plan().Job, newSampler(execution)
	})
	return execution, nil
}
