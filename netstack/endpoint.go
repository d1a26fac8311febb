package netstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/sluice/sluice/memsegment"
	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/netstack/internal/peer"
)

// An Endpoint is one process's share of the network: a memory budget, the
// partitions and gates that use it, and one connection to each peer.
type Endpoint struct {
	config   Config
	pool     *memsegment.Pool
	registry *channel.Registry
	mesh     *peer.Mesh
	closing  sync.Once

	mu         sync.Mutex
	addr       net.Addr
	partitions map[*ResultPartition]struct{}
	gates      map[*InputGate]struct{}
	closed     bool
}

// New returns an Endpoint that does not listen. It can [Endpoint.Serve] a
// listener of the host's, or only dial.
func New(config Config) (*Endpoint, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	pool, err := memsegment.NewPool(config.Memory, config.SegmentSize)
	if err != nil {
		return nil, err
	}
	if need := pool.Need(1); need > config.Memory {
		return nil, &BudgetError{Need: need, Budget: config.Memory, Channels: 1}
	}
	registry := channel.NewRegistry(config.AttachTimeout)
	options := peer.Options{
		Name: config.Name, TLS: config.TLS, Secret: config.Secret, Dial: config.Dial, UseEventLoop: config.Link == LinkEventLoop,
		AttachTimeout: config.AttachTimeout, PeerTimeout: config.PeerTimeout, Registry: registry, Logger: config.Logger,
	}
	if config.Authorize != nil {
		options.Authorize = func(who peer.Identity, partition string) error { return config.Authorize(PeerInfo(who), partition) }
	}
	return &Endpoint{
		config: config, pool: pool, registry: registry, mesh: peer.NewMesh(options),
		partitions: map[*ResultPartition]struct{}{}, gates: map[*InputGate]struct{}{},
	}, nil
}

// Listen returns an Endpoint that accepts peers at addr, which is host:port or unix:PATH.
func Listen(addr string, config Config) (*Endpoint, error) {
	e, err := New(config)
	if err != nil {
		return nil, err
	}
	if err := checkAddr(addr); err != nil {
		return nil, err
	}
	l, err := net.Listen(peer.SplitAddr(addr))
	if err != nil {
		return nil, err
	}
	if _, err := e.serve(l); err != nil {
		return nil, err
	}
	return e, nil
}

// Serve accepts peers from l until l fails or the Endpoint is closed, when it
// returns ErrClosed. It always closes l. An Endpoint can serve several listeners.
func (e *Endpoint) Serve(l net.Listener) error {
	if l == nil {
		return errors.New("the listener is nil")
	}
	result, err := e.serve(l)
	if err != nil {
		return err
	}
	return <-result
}

func (e *Endpoint) serve(l net.Listener) (<-chan error, error) {
	addr := l.Addr()
	if err := e.config.checkExposure(addr); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	e.mu.Lock()
	if e.addr == nil {
		e.addr = addr
		if unix, ok := addr.(*net.UnixAddr); ok {
			e.addr = unixAddr{unix}
		}
	}
	e.mu.Unlock()
	return e.mesh.Serve(l), nil
}

// unixAddr prints as the address that a peer dials.
type unixAddr struct{ *net.UnixAddr }

func (a unixAddr) String() string { return peer.JoinAddr(a.UnixAddr) }

// Addr returns the address of the first listener, or nil if there is none. Its
// String is fit for Source.Addr.
func (e *Endpoint) Addr() net.Addr {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.addr
}

// Connect waits for a connection to the endpoint at addr, retrying until ctx ends
// or Config.AttachTimeout has passed. From then on a connection is kept up until
// Close, so that the peer can read this Endpoint's partitions with Source.Peer.
// A gate dials by itself, and needs no Connect.
func (e *Endpoint) Connect(ctx context.Context, addr string) error {
	if ctx == nil {
		return errNilContext
	}
	if err := checkAddr(addr); err != nil {
		return err
	}
	switch err := e.mesh.Connect(ctx, addr); {
	case err == nil:
		return nil
	case errors.Is(err, ErrClosed):
		return errEndpointClosed
	default:
		return &PeerError{Addr: addr, Err: notEOF(err)}
	}
}

func checkAddr(addr string) error {
	network, address := peer.SplitAddr(addr)
	if _, port, _ := net.SplitHostPort(address); address == "" || network == "tcp" && port == "" {
		return fmt.Errorf("the address %q is neither host:port nor unix:PATH", addr)
	}
	return nil
}

// Close aborts the partitions and gates that are open, and tells the peers. It
// first waits up to a second for streams that have ended to be delivered. To be
// sure that they were, call [ResultPartition.Wait] before.
func (e *Endpoint) Close() error {
	e.closing.Do(func() {
		e.mu.Lock()
		e.closed = true
		e.mu.Unlock()

		e.mesh.Close()
		partitions, gates := e.open()
		// Gates first, so that a local channel's reader hears of the endpoint
		// and not of an abort. Its partition is marked for the same reason.
		for _, p := range partitions {
			p.setError(errEndpointClosed)
		}
		for _, g := range gates {
			g.fail(errEndpointClosed)
		}
		for _, p := range partitions {
			p.fail(errEndpointClosed)
		}
		e.registry.Close()
	})
	return nil
}

func (e *Endpoint) open() ([]*ResultPartition, []*InputGate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.partitions)), slices.Collect(maps.Keys(e.gates))
}

// reserve takes the guarantees of n channels.
func (e *Endpoint) reserve(n int) ([]memsegment.Buffer, error) {
	buffers, need := e.pool.Open(n)
	if buffers == nil {
		return nil, &BudgetError{Need: need, Budget: e.config.Memory, Channels: n}
	}
	return buffers, nil
}

// enlist adds a partition or gate to one of e's sets, unless e is closed.
func enlist[T comparable](e *Endpoint, set map[T]struct{}, member T) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		set[member] = struct{}{}
	}
	return !e.closed
}

func discharge[T comparable](e *Endpoint, set map[T]struct{}, member T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(set, member)
}
