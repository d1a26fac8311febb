package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice/sluice/netstack"
)

const (
	// retryInterval spaces attempts to listen or to dial.
	retryInterval = 500 * time.Millisecond
	// leaveTimeout bounds how long Close waits for peers to read what was sent.
	leaveTimeout = 5 * time.Second
)

// Config describes one node's place in a mesh.
type Config[M any] struct {
	Peers    []string // addresses by rank; empty means this node alone
	Rank     int
	Listen   string // Peers[Rank] if empty
	Endpoint netstack.Config
	Logger   *slog.Logger
	Terms    []Term // the list of peers is added

	// Receive and Lost must not block. Lost follows the last Receive from a
	// peer that left in good order.
	Receive func(rank int, message M)
	Lost    func(rank int, cause error)
}

// A Member is what this node knows of one rank.
type Member struct {
	Addr     string
	Up       bool
	Met      bool // it has exchanged a hello with this node, even a refused one
	Instance string
	Cores    int
	Err      error // why it is not up, if known
}

// A Mesh is one node's conversations with all the others, in messages of type M.
type Mesh[M any] struct {
	cfg  Config[M]
	ep   *netstack.Endpoint
	log  *slog.Logger
	self hello

	ctx       context.Context
	cancel    context.CancelFunc
	leaving   chan struct{}
	knocks    chan netstack.Source
	dialling  sync.WaitGroup
	accepting sync.WaitGroup

	mu       sync.Mutex // never held while calling out
	members  []Member   // Instance is set while the dialled conversation is open
	outboxes map[string]*outbox[M]
	refusal  error
	changed  chan struct{}
}

// Listen opens the endpoint, waiting until ctx ends for the node's own name to
// resolve. No callback runs before Start.
func Listen[M any](ctx context.Context, cfg Config[M]) (*Mesh[M], error) {
	m := &Mesh[M]{
		cfg:      cfg,
		log:      cfg.Logger,
		self:     hello{Instance: strings.ToLower(rand.Text()[:12]), Rank: cfg.Rank, Cores: runtime.GOMAXPROCS(0)},
		leaving:  make(chan struct{}),
		knocks:   make(chan netstack.Source, maxConversations(len(cfg.Peers))),
		outboxes: map[string]*outbox[M]{},
		changed:  make(chan struct{}),
	}
	peers := cfg.Peers
	if len(peers) == 0 {
		peers = []string{cmp.Or(cfg.Listen, "127.0.0.1:0")}
	}
	if err := m.listen(ctx, cmp.Or(cfg.Listen, peers[cfg.Rank])); errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("rank %d: %w; is the rank used twice?", cfg.Rank, err)
	} else if err != nil {
		return nil, fmt.Errorf("rank %d: %w", cfg.Rank, err)
	}
	if len(cfg.Peers) == 0 {
		peers[0] = m.ep.Addr().String()
	}
	hostname, _ := os.Hostname() // only for messages
	m.self.Addr, m.self.Process = peers[cfg.Rank], fmt.Sprintf("process %d on %s", os.Getpid(), hostname)
	m.self.Terms = append(slices.Clone(cfg.Terms), Term{"list of peers", strings.Join(peers, ",")})
	for _, addr := range peers {
		m.members = append(m.members, Member{Addr: addr})
	}
	m.members[cfg.Rank] = Member{Addr: peers[cfg.Rank], Up: true, Met: true, Instance: m.self.Instance, Cores: m.self.Cores}
	m.ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return m, nil
}

func (m *Mesh[M]) listen(ctx context.Context, addr string) error {
	cfg := m.cfg.Endpoint
	// The name is unique to this process, because peers answer a knock by name.
	cfg.Name, cfg.Authorize = fmt.Sprintf("rank-%d-%s", m.self.Rank, m.self.Instance), m.authorize
	var unresolved *net.DNSError
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		first := unresolved == nil
		if m.ep, err = netstack.Listen(addr, cfg); !errors.As(err, &unresolved) {
			unresolved = nil
			return struct{}{}, backoff.Permanent(err)
		}
		if first {
			m.log.Info("waiting for this node's own name to resolve", "addr", addr)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryInterval)), backoff.WithMaxElapsedTime(0))
	if unresolved != nil {
		return fmt.Errorf("%w: %w", unresolved, err)
	}
	return err
}

// Start begins to dial and to accept, and keeps doing so until Close.
func (m *Mesh[M]) Start() {
	m.accepting.Go(m.acceptLoop)
	for rank, addr := range m.cfg.Peers {
		switch {
		case rank != m.self.Rank:
			m.dialling.Go(func() { m.dialLoop(rank, addr) })
		case m.cfg.Listen != "":
			// This node has not bound its rank's address, so another may have.
			// Only a refusal matters here, and dial records that.
			m.dialling.Go(func() { _ = m.dial(rank, addr) })
		}
	}
}

// Endpoint returns the endpoint, for the jobs' own exchanges.
func (m *Mesh[M]) Endpoint() *netstack.Endpoint { return m.ep }

// Members returns every rank's state, and a channel that is closed when it or
// [Mesh.Refused] next changes.
func (m *Mesh[M]) Members() ([]Member, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.members), m.changed
}

// Refused returns the latest [Refusal] between this node and another, or nil.
func (m *Mesh[M]) Refused() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusal
}

// update applies change under the lock, works out who is up, and tells the owner.
func (m *Mesh[M]) update(cause error, change func()) {
	var joined, lost []int
	m.mu.Lock()
	change()
	for rank := range m.members {
		member := &m.members[rank]
		up := rank == m.self.Rank || m.outboxes[member.Instance] != nil
		switch {
		case up && !member.Up:
			joined, member.Met, member.Err = append(joined, rank), true, nil
		case !up && member.Up:
			lost, member.Err = append(lost, rank), cause
		}
		member.Up = up
	}
	close(m.changed)
	m.changed = make(chan struct{})
	m.mu.Unlock()

	for _, rank := range joined {
		m.log.Debug("node joined", "peer", rank, "addr", m.cfg.Peers[rank])
	}
	for _, rank := range lost {
		m.cfg.Lost(rank, cause)
	}
}

// refuse records a refusal that concerns rank, which a stranger may have put out of range.
func (m *Mesh[M]) refuse(rank int, refusal *Refusal) {
	m.update(nil, func() {
		m.refusal = refusal
		if rank >= 0 && rank < len(m.members) && !m.members[rank].Up {
			m.members[rank].Met, m.members[rank].Err = true, refusal
		}
	})
}

// Close delivers what has been sent, leaves the mesh and closes the endpoint.
func (m *Mesh[M]) Close() error {
	// Dialled conversations stay open meanwhile. A peer that saw one end would
	// count this node as lost before it had read the last messages.
	close(m.leaving)
	impatience := time.AfterFunc(leaveTimeout, m.cancel)
	m.accepting.Wait()
	impatience.Stop()
	m.cancel()
	m.dialling.Wait()
	return m.ep.Close()
}
