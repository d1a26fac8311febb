package commit

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// causeTimeout is how long a node that has seen only a broken exchange waits
	// to be told why. After that, its own error is the best there is.
	causeTimeout = 5 * time.Second
	// agreementTimeout is how long a node whose job has failed waits for rank 0's
	// choice of root cause.
	agreementTimeout = 2 * time.Second
)

// A Driver runs a Machine in real time. Its exported fields are set before Run.
// Fail, Hear and Lost never block, and may come from any goroutine at any time.
type Driver struct {
	Rank, Nodes int
	Name        func(rank int) string
	// Send must not block.
	Send func(Report)
	// Work does one kind of work, on a goroutine of its own. ctx ends with what
	// Stop returns.
	Work func(ctx context.Context, kind Kind) (Fingerprint, *Failure)
	// Stop is told of the node's first root cause, and must not block.
	Stop func(*Failure) error

	mu     sync.Mutex
	events []event // a few for each node
	wake   chan struct{}
	ended  bool
}

type event func(*Machine) []Action

// Fail is [Machine.Fail].
func (d *Driver) Fail(f *Failure) { d.post(func(m *Machine) []Action { return m.Fail(f) }) }

// Hear is [Machine.Hear].
func (d *Driver) Hear(rank int, r Report) {
	d.post(func(m *Machine) []Action { return m.Hear(rank, r) })
}

// Lost is [Machine.Lost].
func (d *Driver) Lost(rank int, f *Failure) {
	d.post(func(m *Machine) []Action { return m.Lost(rank, f) })
}

func (d *Driver) post(e event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return
	}
	d.events = append(d.events, e)
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *Driver) next() event {
	for {
		d.mu.Lock()
		if len(d.events) > 0 {
			e := d.events[0]
			d.events = d.events[1:]
			d.mu.Unlock()
			return e
		}
		if d.wake == nil {
			d.wake = make(chan struct{}, 1)
		}
		d.mu.Unlock()
		<-d.wake
	}
}

// Run takes the node through the job, and returns its root cause or nil. The
// work's contexts have the values of parent, but do not end with it.
func (d *Driver) Run(parent context.Context) *Failure {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	defer cancel(nil)
	m, actions := New(d.Rank, d.Nodes, d.Name)
	for ; ; actions = d.next()(m) {
		for _, action := range actions {
			switch action.Kind {
			case Send:
				d.Send(action.Report)
			case Stop:
				cancel(d.Stop(action.Failure))
			case AwaitCause:
				defer time.AfterFunc(causeTimeout, func() { d.post((*Machine).CauseOverdue) }).Stop()
			case AwaitAgreement:
				defer time.AfterFunc(agreementTimeout, func() { d.post((*Machine).AgreementOverdue) }).Stop()
			case End:
				d.mu.Lock()
				d.ended, d.events = true, nil
				d.mu.Unlock()
				return action.Failure
			default:
				go d.work(ctx, action.Kind)
			}
		}
	}
}

var errGoexit = errors.New("a function of the job called runtime.Goexit")

func (d *Driver) work(ctx context.Context, kind Kind) {
	fingerprint, f := Fingerprint{}, &Failure{Text: errGoexit.Error(), Cause: errGoexit}
	defer func() { d.post(func(m *Machine) []Action { return m.Done(fingerprint, f) }) }()
	fingerprint, f = d.Work(ctx, kind)
}
