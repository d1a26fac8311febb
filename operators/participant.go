package operators

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/internal/checkpoint"
	"github.com/sluice/sluice/operators/internal/commit"
)

// A Failure is a job's root cause, in the words that every node shows.
type Failure struct {
	Text string
	// Cancelled says that someone asked for the job to stop.
	Cancelled bool
	// Permanent says that going back to a checkpoint would only meet it again.
	Permanent bool
	// Err is the error behind it, on the node where it arose.
	Err error
}

func (f *Failure) Error() string { return f.Text }

// Unwrap returns Err.
func (f *Failure) Unwrap() error { return f.Err }

func failureOf(f *commit.Failure) *Failure {
	return &Failure{Text: f.Text, Cancelled: f.Cancelled, Permanent: f.Permanent, Err: f.Cause}
}

// ParticipantConfig connects a [Participant] to its job and to the other nodes.
// The steps' context ends when the job has failed on any node.
type ParticipantConfig struct {
	Rank, Nodes int
	// Name describes a rank in errors. The default is "rank N".
	Name func(rank int) string
	// Send gives a message to [Participant.Receive] on every other node, once and in
	// order, unless that node is reported lost. The message is JSON. Send must not block.
	Send func(message []byte)
	// Prepare calls [Prepare], and Run calls [Execution.Run].
	Prepare func(ctx context.Context) (*Execution, error)
	Run     func(ctx context.Context, e *Execution) error
	// Commit, if set, calls [Execution.Commit].
	Commit func(ctx context.Context, e *Execution) error
	// Stopping, if set, is told of the first root cause that reaches this node, while
	// the tasks may still be running. It must not block.
	Stopping func(cause *Failure)
}

// A Participant takes one node through the steps of an [Execution], in step with
// the other nodes, so that all commit or all abort. Package cluster and [Run] are
// built on it, and only another host of nodes, not a job, has a use for it. Its
// methods are safe from any goroutine, and only Run blocks.
type Participant struct {
	cfg       ParticipantConfig
	driver    commit.Driver
	execution *Execution
	running   atomic.Pointer[Execution]

	local    *sync.Mutex // set if all nodes are in this process, and held to abort
	abortErr error
}

// NewParticipant returns a participant that keeps what it is told until Run.
func NewParticipant(cfg ParticipantConfig) *Participant {
	if cfg.Name == nil {
		cfg.Name = func(rank int) string { return fmt.Sprint("rank ", rank) }
	}
	p := &Participant{cfg: cfg}
	p.driver = commit.Driver{Rank: cfg.Rank, Nodes: cfg.Nodes, Name: cfg.Name, Send: p.send, Work: p.work, Stop: p.stop}
	return p
}

// Run returns nil on all nodes, or the same [*Failure] on all. The exception is a
// node that loses rank 0 just before its verdict: that leaves its files alone, and
// returns a failure that points to _SUCCESS. The end of ctx cancels the job.
func (p *Participant) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		f := p.blame(context.Cause(ctx))
		f.Cancelled, f.FollowOn = true, false
		p.fail(f)
	})()
	if f := p.run(ctx); f != nil {
		return failureOf(f)
	}
	return nil
}

func (p *Participant) run(ctx context.Context) *commit.Failure {
	f, e := p.driver.Run(ctx), p.execution
	if f == nil || f.Permanent || f.Cancelled || e == nil || e.cfg.Rank != 0 || e.checkpoints == nil || e.checkpoints.attempt == 0 {
		return f
	}
	// Whatever has failed in a run that has been replaced, a restart would only take the folder back.
	return cmp.Or(p.blame(e.checkpoints.folder.CheckClaim(e.checkpoints.attempt)), f)
}

// Receive takes a message that rank has sent.
func (p *Participant) Receive(rank int, message []byte) {
	var report commit.Report
	if err := json.Unmarshal(message, &report); err != nil {
		p.Lost(rank, fmt.Errorf("its message makes no sense: %w", err))
		return
	}
	p.driver.Hear(rank, report)
}

// Lost says that no more will be heard from rank. That fails the job, unless it is decided.
func (p *Participant) Lost(rank int, cause error) {
	text := fmt.Sprintf("lost %s: %v", p.cfg.Name(rank), cause)
	if f, ok := errors.AsType[*Failure](cause); ok {
		text, cause = f.Text, f.Err
	}
	p.driver.Lost(rank, &commit.Failure{Text: text, Cause: cause})
}

// Fail fails the job on every node, unless it is decided. A [*Failure] is shown as
// it is. The error of a broken exchange counts only if no better cause comes within seconds.
//
// The first cancellation of a running job with checkpoints suspends it instead.
func (p *Participant) Fail(cause error) { p.fail(p.blame(cause)) }

func (p *Participant) fail(f *commit.Failure) {
	if e := p.running.Load(); e == nil || !f.Cancelled || !e.suspend(failureOf(f)) {
		p.driver.Fail(f)
	}
}

func (p *Participant) blame(err error) *commit.Failure {
	if err == nil {
		return nil
	}
	f := &commit.Failure{Text: err.Error(), Cause: err, FollowOn: p.cfg.Nodes > 1 && errors.Is(err, ErrFollowOn)}
	if f.Permanent = errors.Is(err, checkpoint.ErrRefused); p.local != nil {
		return f
	}
	_, aborted := errors.AsType[*netstack.RemoteError](err)
	_, unreachable := errors.AsType[*netstack.PeerError](err)
	f.FollowOn = f.FollowOn || p.cfg.Nodes > 1 && (aborted || unreachable)
	if given, ok := errors.AsType[*Failure](err); ok {
		f.Text, f.Cancelled, f.Permanent, f.Cause = given.Text, given.Cancelled, f.Permanent || given.Permanent, given.Err
	} else if p.cfg.Nodes > 1 {
		f.Text = p.cfg.Name(p.cfg.Rank) + ": " + f.Text
	}
	return f
}

func (p *Participant) send(report commit.Report) {
	if p.cfg.Nodes > 1 {
		message, _ := json.Marshal(report) // it has only numbers and text
		p.cfg.Send(message)
	}
}

func (p *Participant) stop(f *commit.Failure) error {
	if p.local != nil && f.Cause != nil {
		return f.Cause
	}
	cause := failureOf(f)
	if p.cfg.Stopping != nil {
		p.cfg.Stopping(cause)
	}
	return cause
}

func (p *Participant) work(ctx context.Context, kind commit.Kind) (fingerprint commit.Fingerprint, _ *commit.Failure) {
	var err error
	switch e := p.execution; {
	case kind == commit.Prepare:
		if p.execution, err = p.cfg.Prepare(ctx); err == nil {
			fingerprint = commit.Fingerprint(p.execution.fingerprint)
		}
	case kind == commit.Run:
		// The others hear of a failure at once, however long the tasks here take to stop.
		if e.cfg.Failed == nil {
			e.cfg.Failed = func(err error) { p.driver.Fail(p.blame(err)) }
		}
		p.running.Store(e)
		err = p.cfg.Run(ctx, e)
		p.running.Store(nil)
	case kind == commit.Commit && p.cfg.Commit != nil:
		err = p.cfg.Commit(ctx, e)
	case kind == commit.Commit:
		err = e.Commit()
	case kind == commit.Complete:
		err = e.Complete()
	case e != nil:
		p.abort()
	}
	return fingerprint, p.blame(err)
}

func (p *Participant) abort() {
	if p.local != nil {
		p.local.Lock()
		defer p.local.Unlock()
	}
	if p.abortErr = p.execution.Abort(); p.abortErr != nil && p.local == nil {
		p.execution.env.Logger.Warn("could not remove the job's unfinished files", "error", p.abortErr)
	}
}
