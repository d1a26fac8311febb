// Package testnet gives tests a network that lives in memory, and a proxy that damages what passes through it.
package testnet

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Memory is a network whose every wait is one that testing/synctest can see. Set its fields before the first Dial.
type Memory struct {
	Delay          time.Duration // one way
	BufferBytes    int           // in flight per direction; zero means 256 KiB
	BytesPerSecond int           // of each direction of each connection; zero means no limit

	mu        sync.Mutex
	lastPort  int
	listeners map[string]*listener
}

// Listen returns a listener on a new loopback address.
func (m *Memory) Listen() net.Listener {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := &listener{addr: m.newAddr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	if m.listeners == nil {
		m.listeners = map[string]*listener{}
	}
	m.listeners[l.addr.String()] = l
	return l
}

func (m *Memory) newAddr() net.Addr {
	m.lastPort++
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: m.lastPort}
}

// Dial has the signature of net.Dialer.DialContext.
func (m *Memory) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	m.mu.Lock()
	l, from := m.listeners[address], m.newAddr()
	m.mu.Unlock()
	if l != nil {
		up, down := m.newPipe(), m.newPipe()
		select {
		case l.conns <- &conn{in: up, out: down, local: l.addr, remote: from}:
			return &conn{in: down, out: up, local: from, remote: l.addr}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

type listener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// pipe is one direction of a connection.
type pipe struct {
	delay          time.Duration
	bytesPerSecond int

	mu                          sync.Mutex
	changed                     sync.Cond
	packets                     []packet
	freeBytes                   int
	busyUntil                   time.Time // when the last packet has been sent
	readerClosed, writerClosed  bool
	readDeadline, writeDeadline time.Time
}

type packet struct {
	data []byte
	due  time.Time
}

func (m *Memory) newPipe() *pipe {
	p := &pipe{delay: m.Delay, bytesPerSecond: m.BytesPerSecond, freeBytes: m.BufferBytes}
	if p.freeBytes == 0 {
		p.freeBytes = 256 << 10
	}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// wait returns after a change or at the given time, if that is not zero.
func (p *pipe) wait(until time.Time) {
	if !until.IsZero() {
		defer time.AfterFunc(time.Until(until), func() { p.update(func() {}) }).Stop()
	}
	p.changed.Wait()
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

type conn struct {
	in, out       *pipe
	local, remote net.Addr
}

func (c *conn) Read(b []byte) (n int, err error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case p.readerClosed:
			return 0, net.ErrClosed
		case passed(p.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case len(p.packets) == 0 && p.writerClosed:
			return 0, io.EOF
		case len(p.packets) == 0:
			p.wait(p.readDeadline)
		case passed(p.packets[0].due):
			return p.take(b), nil
		case p.readDeadline.IsZero() || p.packets[0].due.Before(p.readDeadline):
			p.wait(p.packets[0].due)
		default:
			p.wait(p.readDeadline)
		}
	}
}

func (p *pipe) take(b []byte) (n int) {
	for n < len(b) && len(p.packets) > 0 && passed(p.packets[0].due) {
		first := &p.packets[0]
		copied := copy(b[n:], first.data)
		n += copied
		if first.data = first.data[copied:]; len(first.data) == 0 {
			p.packets = p.packets[1:]
		}
	}
	p.freeBytes += n
	p.changed.Broadcast()
	return n
}

func (c *conn) Write(b []byte) (n int, err error) {
	p := c.out
	p.mu.Lock()
	defer p.mu.Unlock()
	for n < len(b) {
		switch {
		case p.writerClosed:
			return n, net.ErrClosed
		case p.readerClosed:
			return n, io.ErrClosedPipe
		case passed(p.writeDeadline):
			return n, os.ErrDeadlineExceeded
		case p.freeBytes == 0:
			p.wait(p.writeDeadline)
		default:
			size := min(len(b)-n, p.freeBytes)
			p.packets = append(p.packets, packet{append([]byte(nil), b[n:n+size]...), p.send(size).Add(p.delay)})
			p.freeBytes -= size
			n += size
			p.changed.Broadcast()
		}
	}
	return n, nil
}

// send returns when the last of size more bytes leaves.
func (p *pipe) send(size int) time.Time {
	if passed(p.busyUntil) || p.busyUntil.IsZero() {
		p.busyUntil = time.Now()
	}
	if p.bytesPerSecond > 0 {
		p.busyUntil = p.busyUntil.Add(time.Duration(size) * time.Second / time.Duration(p.bytesPerSecond))
	}
	return p.busyUntil
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.readerClosed = true })
	c.out.update(func() { c.out.writerClosed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writeDeadline = t })
	return nil
}
