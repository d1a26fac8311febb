//go:build (linux || darwin || freebsd || netbsd || openbsd || dragonfly) && !nognet

package link

import (
	"cmp"
	"io"
	"net"
	"os"
	"runtime"
	"sync"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"
)

// An EventLoop reads all of an endpoint's sockets on a few gnet loops, which
// start with the first socket. The zero EventLoop is ready for use.
//
// Only reading is left to gnet. Its writes never block: they copy what the
// kernel does not take into a buffer that has no bound. So a Link writes to a
// duplicate of the descriptor, which does block. Listening and dialling stay
// with package net too, because a gnet server stops when descriptors run out.
type EventLoop struct {
	// mu keeps Enroll away from Stop, since it hangs if they meet.
	mu      sync.Mutex
	client  *gnet.Client
	stopped bool
}

type socket interface {
	net.Conn
	File() (*os.File, error)
	CloseRead() error
	CloseWrite() error
}

// Attach returns a Link over conn, and closes conn if it fails. What is not a
// plain socket, such as TLS, is read as by [OverConn].
func (e *EventLoop) Attach(conn net.Conn, h Handler) (*Link, error) {
	if !isSocket(conn) {
		return OverConn(conn, h), nil
	}
	defer HangUp(conn) // both gnet and the writer use duplicates
	writer, err := duplicate(conn.(socket))
	if err != nil {
		return nil, err
	}
	if err := e.enroll(conn, h); err != nil {
		HangUp(writer)
		return nil, err
	}
	return newLink(writer, func() {
		// Shutting the socket down makes the loop close its own descriptor,
		// so no gnet.Conn is ever touched from outside the loop.
		_, _ = writer.CloseWrite(), writer.CloseRead()
		HangUp(writer)
	}), nil
}

func duplicate(s socket) (socket, error) {
	file, err := s.File()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(socket), nil
}

func (e *EventLoop) enroll(conn net.Conn, h Handler) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return net.ErrClosed
	}
	if e.client == nil {
		if e.client, err = startClient(); err != nil {
			return err
		}
	}
	_, err = e.client.EnrollContext(conn, &reader{Handler: h})
	return err
}

// Close stops the loops, and with them every Link's reading.
func (e *EventLoop) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.client != nil && !e.stopped {
		gnetGlobals.Lock()
		defer gnetGlobals.Unlock()
		_ = e.client.Stop() // the error is that of a loop, whose Links have reported it
	}
	e.stopped = true
}

// gnetGlobals guards gnet's process-wide logger.
var gnetGlobals sync.Mutex

func startClient() (*gnet.Client, error) {
	// gnet's default logger prints to standard output, and a client's own
	// logger replaces it for the whole process. Put the host's back.
	gnetGlobals.Lock()
	defer gnetGlobals.Unlock()
	defer logging.SetDefaultLoggerAndFlusher(logging.GetDefaultLogger(), logging.GetDefaultFlusher())

	// Level-triggered, the default: edge-triggered mode can read a closed descriptor.
	client, err := gnet.NewClient(&events{}, gnet.WithLogger(silent{}), gnet.WithReadBufferCap(maxReadBytes),
		gnet.WithNumEventLoop(min(max(runtime.GOMAXPROCS(0)/4, 1), 8)))
	if err != nil {
		return nil, err
	}
	if err := client.Start(); err != nil {
		return nil, err
	}
	return client, nil
}

// A reader belongs to the loop's goroutine.
type reader struct {
	Handler
	err error
}

type events struct{ gnet.BuiltinEventEngine }

func (*events) OnTraffic(c gnet.Conn) gnet.Action {
	r := c.Context().(*reader)
	// Taking everything keeps gnet's unbounded ring empty, and then Next
	// returns the loop's own buffer without a copy, and cannot fail.
	p, _ := c.Next(-1)
	if r.err = r.Receive(p); r.err != nil {
		return gnet.Close
	}
	return gnet.None
}

func (*events) OnClose(c gnet.Conn, err error) gnet.Action {
	r := c.Context().(*reader)
	r.Closed(cmp.Or(r.err, err, io.EOF))
	return gnet.None
}

type silent struct{}

func (silent) Debugf(string, ...any) {}
func (silent) Infof(string, ...any)  {}
func (silent) Warnf(string, ...any)  {}
func (silent) Errorf(string, ...any) {}
func (silent) Fatalf(string, ...any) {}
