//go:build (linux || darwin || freebsd || netbsd || openbsd || dragonfly) && !nognet

package link

import (
	"cmp"
	"io"
	"net"
	"sync"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"
)

// A loop is one gnet event loop, and its handler. Calls to enroll and stop must
// not overlap, or gnet hangs.
type loop struct {
	gnet.BuiltinEventEngine
	client  *gnet.Client
	parking *parking
	drainer drainer
}

// gnetLogger guards gnet's process-wide logger.
var gnetLogger sync.Mutex

func startLoop() (_ *loop, err error) {
	l := &loop{}
	if l.parking, err = newParking(); err != nil {
		return nil, err
	}
	// gnet's default logger prints to standard output, and a client's own
	// logger replaces it for the whole process. Put the host's back.
	gnetLogger.Lock()
	defer gnetLogger.Unlock()
	defer logging.SetDefaultLoggerAndFlusher(logging.GetDefaultLogger(), logging.GetDefaultFlusher())

	// Level-triggered, the default: edge-triggered mode can read a closed descriptor.
	l.client, err = gnet.NewClient(l, gnet.WithLogger(silent{}), gnet.WithReadBufferCap(loopReadBytes), gnet.WithNumEventLoop(1))
	if err == nil {
		err = l.client.Start()
	}
	if err != nil {
		l.parking.close()
		return nil, err
	}
	return l, nil
}

// enroll has the loop read a duplicate of conn.
func (l *loop) enroll(conn net.Conn, h Handler) error {
	defer l.parking.suspend()()
	_, err := l.client.EnrollContext(conn, &reader{Handler: h})
	return err
}

func (l *loop) stop() {
	l.parking.suspend()
	_ = l.client.Stop() // the error is that of the loop, whose Links have reported it
	l.parking.close()
}

// A reader belongs to the loop's goroutine.
type reader struct {
	Handler
	err error
}

func (l *loop) OnOpen(c gnet.Conn) ([]byte, gnet.Action) {
	r := c.Context().(*reader)
	if r.err = l.parking.add(c.Fd()); r.err != nil {
		return nil, gnet.Close
	}
	return nil, gnet.None
}

func (l *loop) OnTraffic(c gnet.Conn) gnet.Action {
	r := c.Context().(*reader)
	// Taking everything keeps gnet's unbounded ring empty, and then Next
	// returns the loop's own buffer without a copy, and cannot fail.
	p, _ := c.Next(-1)
	if r.err = r.Receive(nil, 0, p); r.err == nil && len(p) == loopReadBytes {
		r.err = l.drainer.readOn(c.Fd(), r.Handler)
	}
	if r.err != nil {
		return gnet.Close
	}
	l.parking.wait()
	return gnet.None
}

func (l *loop) OnClose(c gnet.Conn, err error) gnet.Action {
	l.parking.remove(c.Fd())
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
