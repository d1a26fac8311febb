package peer

import (
	"bytes"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/netstack/internal/link"
	"github.com/sluice/sluice/netstack/internal/wire"
)

const (
	maxPendingHandshakes = 512
	strangerLogInterval  = 10 * time.Second
	acceptRetryPause     = 20 * time.Millisecond
)

// The lobby holds the connections that have not finished their handshake.
type lobby struct {
	warnings rate.Sometimes

	mu      sync.Mutex
	waiting list.List // of context.CancelFunc, oldest first
}

// enter makes room by dismissing whoever has waited longest. A real peer is
// through in a few round trips, so silent strangers cannot keep it out.
func (l *lobby) enter(dismiss context.CancelFunc) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= maxPendingHandshakes {
		l.waiting.Remove(l.waiting.Front()).(context.CancelFunc)()
	}
	place := l.waiting.PushBack(dismiss)
	return func() {
		dismiss()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
	}
}

// Serve accepts peers from l until l fails or the Mesh is closed, and closes l.
// The channel gets the reason.
func (m *Mesh) Serve(l net.Listener) <-chan error {
	result := make(chan error, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.spawn(func() { result <- m.serve(l) }) {
		_ = l.Close()
		result <- ErrClosed
	}
	return result
}

func (m *Mesh) serve(l net.Listener) error {
	// Whichever comes second waits for the first, so the port is free on return.
	closeListener := sync.OnceFunc(func() { _ = l.Close() })
	defer closeListener()
	defer context.AfterFunc(m.ctx, closeListener)()
	for {
		conn, err := l.Accept()
		if err == nil {
			m.admit(conn)
			continue
		}
		if m.ctx.Err() != nil {
			return ErrClosed
		}
		// Running out of descriptors passes, and Temporary is how net says so.
		var cause interface{ Temporary() bool }
		if !errors.As(err, &cause) || !cause.Temporary() {
			return err
		}
		m.lobby.warnings.Do(func() { m.Logger.Warn("cannot accept connections", "error", err) })
		time.Sleep(acceptRetryPause)
	}
}

func (m *Mesh) admit(conn net.Conn) {
	ctx, dismiss := context.WithTimeout(m.ctx, m.handshakeTimeout())
	leave := m.lobby.enter(dismiss)
	welcome := func() {
		defer leave()
		from := JoinAddr(conn.RemoteAddr())
		_, err := m.establish(ctx, conn, func(h *handshake) error {
			h.who.Addr = from
			return h.acceptTransport()
		})
		// A health probe connects and hangs up, which is not worth a line.
		if err != nil && !errors.Is(err, errSelf) && !errors.Is(err, io.EOF) && m.ctx.Err() == nil {
			m.lobby.warnings.Do(func() { m.Logger.Warn("dropped a connection", "from", from, "error", err) })
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.spawn(welcome) {
		leave()
		link.HangUp(conn)
	}
}

// acceptTransport tells TLS from plain text by the first bytes, so that either
// mismatch gets an answer that says so, and then answers the greeting.
func (h *handshake) acceptTransport() error {
	first, err := h.readPreamble()
	if err != nil {
		return err
	}
	raw := h.conn
	_, secured := raw.(*tls.Conn)
	wantTLS := h.mesh.TLS != nil && !secured
	switch isTLS := bytes.HasPrefix(first, []byte{0x16, 0x03}); {
	case isTLS && wantTLS:
		h.conn = tls.Server(link.UnderTLS(raw, first), h.mesh.TLS)
		if first, err = h.readPreamble(); err != nil {
			drain(raw)
			return err
		}
	case isTLS:
		return h.refuse(wire.Preamble, "the dialler uses TLS and the listener does not")
	case wantTLS && string(first) == wire.Preamble:
		return h.refuse(wire.Preamble, "the listener requires TLS and the dialler does not use it")
	}
	if string(first) != wire.Preamble {
		return errors.New("it does not speak Sluice's protocol")
	}
	return h.answer()
}

// drain lets a refused dialler hang up first. Closing with its bytes unread
// would reset the connection, and could destroy the refusal.
func drain(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(io.Discard, conn, 64<<10)
}
