package netstack

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/memsegment"
	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/netstack/internal/peer"
	"github.com/sluice/sluice/netstack/internal/wire"
	"github.com/sluice/sluice/serializer"
)

// GateConfig configures an InputGate.
type GateConfig struct {
	// Sources are the subpartitions to read, at least one. Each is a channel,
	// known by its index here.
	Sources []Source
	// ReportEnds makes the end of each channel a Record of KindEnd.
	ReportEnds bool
}

// A Source is one subpartition on some endpoint. With neither Addr nor Peer it
// is on the gate's own.
type Source struct {
	// Addr is where the endpoint listens: host:port or unix:PATH. An address
	// that leads back to the gate's own endpoint gives a local channel.
	Addr string
	// Peer is the Config.Name of an endpoint that is or will be connected, for
	// one that does not listen. Of several with that name, the latest is meant.
	Peer string

	Partition    string
	Subpartition int
}

func (s Source) target() peer.Target { return peer.Target{Addr: s.Addr, Name: s.Peer} }

func (s Source) check() error {
	switch err := checkID(s.Partition); {
	case err != nil:
		return err
	case s.Subpartition < 0 || s.Subpartition >= maxChannels:
		return fmt.Errorf("subpartition %d is out of range: it must be from 0 to %d", s.Subpartition, maxChannels-1)
	case s.Addr != "" && s.Peer != "":
		return fmt.Errorf("it has both the address %q and the peer %q; give one", s.Addr, s.Peer)
	case s.Addr != "":
		return checkAddr(s.Addr)
	}
	return nil
}

// An InputGate is one consumer's input: it merges a channel from each of its
// sources. This file has its life, and gate_read.go its reading.
type InputGate struct {
	// The reading goroutine owns these.
	current       *InputChannel // whose turn it is
	channels      []InputChannel
	unended       int
	reportEnds    bool
	maxRecordSize int
	spanning      serializer.SpanningRecordDeserializer

	endpoint *Endpoint
	ctx      context.Context
	watch    watch
	_        [64]byte // keeps what the links write off the reader's cache lines

	ready   channel.Queue[*InputChannel]
	awaited atomic.Pointer[InputChannel] // the one channel that the reader waits for
	wake    channel.Signal

	mu  sync.Mutex
	err error // what every read returns from now on
}

// NewInputGate opens a gate without waiting for a connection or a partition.
// Cancelling ctx aborts it, and its calls then return ctx's error.
func (e *Endpoint) NewInputGate(ctx context.Context, config GateConfig) (*InputGate, error) {
	n := len(config.Sources)
	if n < 1 || n > maxChannels {
		return nil, fmt.Errorf("a gate has %d sources; it must have from 1 to %d", n, maxChannels)
	}
	if err := checkUsable(ctx); err != nil {
		return nil, err
	}
	g := &InputGate{
		channels: make([]InputChannel, n), unended: n, reportEnds: config.ReportEnds, maxRecordSize: e.config.MaxRecordSize,
		endpoint: e, ctx: ctx, wake: channel.NewSignal(),
	}
	g.current = &g.channels[0]
	if err := g.initChannels(config.Sources); err != nil {
		return nil, err
	}
	if !enlist(e, e.gates, g) {
		g.fail(errEndpointClosed)
		return nil, errEndpointClosed
	}
	for i := range g.channels {
		if c := &g.channels[i]; c.local() {
			c.inbox.BindLocal(e.registry)
		} else {
			e.mesh.Open(c.target, c.inbox)
		}
	}
	g.watch.start(ctx, g.fail, e.config.AttachTimeout, g.checkAttached)
	return g, nil
}

func (g *InputGate) initChannels(sources []Source) error {
	own, remote := peer.Target{}, 0
	if addr := g.endpoint.Addr(); addr != nil {
		own.Addr = addr.String()
	}
	for i, source := range sources {
		if err := source.check(); err != nil {
			return fmt.Errorf("source %d: %w", i, err)
		}
		if target := source.target(); target != own && target != (peer.Target{}) {
			g.channels[i].target = target
			remote++
		}
	}
	buffers, err := g.endpoint.reserve(remote)
	if err != nil {
		return fmt.Errorf("gate for partition %q: %w", sources[0].Partition, err)
	}
	inboxes := make([]channel.Inbox, len(sources))
	for i, source := range sources {
		c := &g.channels[i]
		c.gate, c.index, c.inbox, c.ticket.Holder = g, i, &inboxes[i], c
		var buffer memsegment.Buffer
		if !c.local() {
			buffer, buffers = buffers[0], buffers[1:]
		}
		c.inbox.Init(wire.Key{Partition: source.Partition, Subpartition: source.Subpartition}, buffer, (*channelListener)(c))
	}
	return nil
}

func (g *InputGate) checkAttached() {
	for i := range g.channels {
		c := &g.channels[i]
		if c.inbox.Attached() {
			continue
		}
		err := fmt.Errorf("%s: %w within %v", describe(c.inbox.Key()), ErrNotFound, g.endpoint.config.AttachTimeout)
		if trouble := g.endpoint.mesh.Trouble(c.target); trouble != nil {
			err = fmt.Errorf("%w: %w", err, &PeerError{Addr: c.target.Addr, Name: c.target.Name, Err: notEOF(trouble)})
		} else if !c.local() {
			err = fmt.Errorf("%w on peer %s", err, c.target)
		}
		g.fail(err)
		return
	}
}

// Stop ends the gate early and cleanly: the writers drop what is meant for it,
// and later reads return io.EOF. Any goroutine may call it.
func (g *InputGate) Stop() { g.end(io.EOF, channel.Stopped) }

// Abort fails the gate. Its writers get a *RemoteError with cause's text, and
// its own reads return cause. Any goroutine may call it.
func (g *InputGate) Abort(cause error) { g.fail(abortError(cause)) }

// Close aborts the gate unless io.EOF or Stop came first. Any goroutine may call it.
func (g *InputGate) Close() error {
	if g.failure() == nil {
		g.fail(fmt.Errorf("the gate was %w before the end of its input", ErrClosed))
	}
	return nil
}

func (g *InputGate) fail(err error) { g.end(err, aborted(err)) }

// end makes every read return err, and tells the writers how. Only the first
// call counts. It only marks and wakes, since the reader may still hold a record.
func (g *InputGate) end(err error, how *channel.Outcome) {
	g.mu.Lock()
	first := g.err == nil
	if first {
		g.err = err
		// Under the lock, so that a reader that has seen err takes no more
		// from a cursor, which may by then be inside a record.
		for i := range g.channels {
			g.channels[i].hold.Or(holdEnded)
		}
	}
	g.mu.Unlock()
	if !first {
		return
	}
	for i := range g.channels {
		g.channels[i].inbox.Close(how)
	}
	g.watch.stop()
	discharge(g.endpoint, g.endpoint.gates, g)
	g.wake.Raise()
}

// failure returns what reads must return, or nil while the gate is open.
func (g *InputGate) failure() error {
	if g.ctx.Err() != nil {
		g.fail(contextError(g.ctx))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.err
}
