package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice/sluice/netstack/internal/channel"
)

// mismatchAttempts is how many mismatches in a row are believed. A single one
// can be damage to the few bytes that no checksum covers.
const mismatchAttempts = 3

// A Target is an address to dial, or the name of a peer that is connected.
type Target struct{ Addr, Name string }

func (t Target) String() string { return cmp.Or(t.Addr, t.Name) }

// A route finds the Peer behind a Target, for as long as anything needs it.
// The Mesh's lock guards it.
type route struct {
	Target
	peer    *Peer
	self    bool      // the address is this endpoint's own
	pending []request // channels that wait for a link
	pins    int       // Connect calls that are waiting or have succeeded

	running    bool
	hurry      channel.Signal // cuts a pause short
	backoff    backoff.ExponentialBackOff
	pause      time.Duration // before the next attempt
	err        error         // of the last attempt
	mismatches int
	news       chan struct{} // closed and replaced after each attempt and each new link
}

// A request is a channel on its way to a Peer.
type request struct {
	inbox  *channel.Inbox
	target Target
	since  time.Time
}

func (m *Mesh) route(target Target) *route {
	r := m.routes[target]
	if r == nil {
		r = &route{Target: target, hurry: channel.NewSignal(), news: make(chan struct{})}
		r.backoff = backoff.ExponentialBackOff{
			InitialInterval: 2 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.3,
			MaxInterval: min(time.Second, m.PeerTimeout/8),
		}
		m.routes[target] = r
	}
	return r
}

// Open connects inbox to its sender at target, without waiting.
func (m *Mesh) Open(target Target, inbox *channel.Inbox) {
	m.place(request{inbox, target, time.Now()})
}

func (m *Mesh) place(req request) {
	m.mu.Lock()
	r := m.route(req.target)
	self := r.self
	if !self && (r.peer == nil || !r.peer.open(req)) {
		req.inbox.SetCourier(nil, req.target.String())
		r.pending = append(r.pending, req)
		r.expedite()
		m.start(r)
	}
	m.mu.Unlock()
	if self {
		req.inbox.BindLocal(m.Registry)
	}
}

// Trouble says why there is no link to target, or returns nil if there is one.
func (m *Mesh) Trouble(target Target) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch r := m.routes[target]; {
	case r == nil || len(r.pending) == 0:
		return nil
	case r.err == nil:
		return errors.New("no connection has been made")
	default:
		return r.err
	}
}

// Connect waits for a link to addr. If it succeeds, one is kept up until Close.
func (m *Mesh) Connect(ctx context.Context, addr string) (err error) {
	timeout := time.NewTimer(m.AttachTimeout)
	defer timeout.Stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.route(Target{Addr: addr})
	r.pins++
	r.expedite()
	for err == nil && !r.self && (r.peer == nil || !r.peer.status().Connected) {
		m.start(r)
		news := r.news
		m.mu.Unlock()
		select {
		case <-news:
		case <-timeout.C:
			err = fmt.Errorf("no connection within %v", m.AttachTimeout)
		case <-ctx.Done():
			err = ctx.Err()
		case <-m.ctx.Done():
			err = ErrClosed
		}
		m.mu.Lock()
		switch {
		case err == nil && r.mismatches >= mismatchAttempts:
			err = r.err
		case err != nil && r.err != nil:
			err = fmt.Errorf("%w; the last attempt ended with: %s", err, r.err.Error())
		}
	}
	if err != nil {
		r.pins--
		m.start(r)
	}
	return err
}

// expedite gives a newcomer the prompt attempts that a new route would make.
func (r *route) expedite() {
	r.backoff.Reset()
	r.hurry.Raise()
}

// needed reports whether the route should make an attempt.
func (r *route) needed() bool {
	switch {
	case len(r.pending) > 0:
		return true
	case r.Addr == "" || r.self:
		return false
	case r.peer != nil:
		return !r.peer.healthy()
	}
	return r.pins > 0
}

// start sets the route to work if it is needed, and drops it if it is empty.
func (m *Mesh) start(r *route) {
	switch {
	case r.running:
	case r.needed():
		r.running = m.spawn(func() { m.work(r) })
	case r.peer == nil && r.pins == 0 && !r.self:
		delete(m.routes, r.Target)
	}
}

func (m *Mesh) work(r *route) {
	for m.awaitTurn(r) {
		if r.Addr == "" {
			p, err := m.findByName(r.Name)
			m.conclude(r, p, err)
		} else {
			p, err := m.dial(r.Addr)
			m.conclude(r, p, err)
		}
	}
}

// awaitTurn sits out the route's pause, and reports whether an attempt is still needed.
func (m *Mesh) awaitTurn(r *route) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if pause := r.pause; pause > 0 && r.needed() {
		m.mu.Unlock()
		select {
		case <-time.After(pause):
		case <-r.hurry:
		case <-m.ctx.Done():
		}
		m.mu.Lock()
	}
	if r.running = !m.closed && r.needed(); !r.running {
		m.start(r)
	}
	return r.running
}

// findByName returns the connected Peer of that name whose link is newest.
func (m *Mesh) findByName(name string) (newest *Peer, err error) {
	var since time.Time
	for _, p := range m.allPeers() {
		if s := p.status(); s.Connected && s.Name == name && !s.since.Before(since) {
			newest, since = p, s.since
		}
	}
	if newest == nil {
		return nil, errors.New("no peer of that name has connected")
	}
	return newest, nil
}

// conclude acts on an attempt's result: a Peer, errSelf or another error.
func (m *Mesh) conclude(r *route, p *Peer, err error) {
	m.mu.Lock()
	if r.err = err; errors.Is(err, ErrMismatch) {
		r.mismatches++
	} else {
		r.mismatches = 0
	}
	r.self, r.pause = errors.Is(err, errSelf), r.backoff.NextBackOff()
	previous, refused := r.peer, r.mismatches >= mismatchAttempts

	var settled []request
	switch {
	case p != nil && m.peers[p.instance] == p:
		r.peer = p
		r.deliver()
	case r.self || refused:
		settled, r.pending = r.pending, nil
	default:
		r.pending = slices.DeleteFunc(r.pending, m.abandoned)
	}
	r.announce()
	m.mu.Unlock()

	if err != nil && !errors.Is(err, errSelf) {
		m.Logger.Debug("no link yet", "peer", r.String(), "error", err)
	}
	for _, req := range settled {
		if refused {
			req.inbox.Fail(&channel.Outcome{Code: channel.CodeLost, Addr: r.Addr, Err: err})
		} else {
			req.inbox.BindLocal(m.Registry)
		}
	}
	switch {
	case previous == nil || r.Addr == "" || previous.healthy():
	case refused:
		previous.die(err)
	case p != nil && p.instance != previous.instance:
		previous.die(errRestarted)
	}
}

// announce wakes the Connect calls that wait on the route.
func (r *route) announce() {
	close(r.news)
	r.news = make(chan struct{})
}

// deliver hands the waiting channels to the route's Peer, if that has a link.
func (r *route) deliver() { r.pending = slices.DeleteFunc(r.pending, r.peer.open) }

// abandoned reports whether a channel is no longer worth an attempt. A clean
// stop stays so for longer, because its partition would otherwise fail.
func (m *Mesh) abandoned(req request) bool {
	how := req.inbox.Closed()
	return how != nil && (!how.Clean() || time.Since(req.since) > m.AttachTimeout)
}

// unsettled reports whether a dial that may yet succeed has an end to deliver.
func (r *route) unsettled() bool {
	return r.err == nil && slices.ContainsFunc(r.pending, func(req request) bool { return req.inbox.Closed() != nil })
}

// linkUp serves the routes that wait for p. The caller holds m.mu.
func (m *Mesh) linkUp(p *Peer, name string) {
	if r := m.routes[Target{Name: name}]; r != nil {
		r.peer = p
	}
	for _, r := range m.routes {
		if r.peer == p {
			r.deliver()
			r.announce() // if p dialled, the route makes no further attempt
		}
	}
}

// redial sets p's routes to work. After a link that was of use they do not pause.
func (m *Mesh) redial(p *Peer, atOnce bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.routes {
		if r.peer != p {
			continue
		}
		if atOnce {
			r.backoff.Reset()
			r.pause = 0
		}
		if m.peers[p.instance] != p {
			r.peer = nil
		}
		m.start(r)
	}
}
