// Package link moves bytes over one established connection. It knows nothing
// of frames.
package link

import (
	"bufio"
	"net"
	"time"
)

// A Handler takes what a Link reads. Its calls come one at a time, and must not block.
type Handler interface {
	// Receive takes the next bytes, which are valid only during the call. An
	// error ends the Link.
	Receive(p []byte) error
	// Closed is the last call.
	Closed(err error)
}

// A Link is the writing half of a connection whose reading half feeds a Handler.
type Link struct {
	conn      net.Conn
	coalesced *bufio.Writer // where conn has no vectored write
	vector    net.Buffers   // a field, so that a write does not allocate
	hangUp    func()
}

// coalesceBytes is a whole number of TLS records.
const coalesceBytes = 64 << 10

func newLink(conn net.Conn, hangUp func()) *Link {
	l := &Link{conn: conn, hangUp: hangUp}
	if !isSocket(conn) {
		l.coalesced = bufio.NewWriterSize(conn, coalesceBytes)
	}
	return l
}

func isSocket(conn net.Conn) bool {
	switch conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		return true
	}
	return false
}

// Write sends all of vector, which it may alter, and waits while the connection
// is full. One goroutine at a time may call it.
func (l *Link) Write(vector [][]byte) error {
	l.vector = vector
	if l.coalesced == nil {
		_, err := l.vector.WriteTo(l.conn)
		return err
	}
	if _, err := l.vector.WriteTo(l.coalesced); err != nil {
		return err
	}
	return l.coalesced.Flush()
}

// Close ends a Write in progress and makes the Handler see Closed. Any
// goroutine may call it, any number of times.
func (l *Link) Close() { l.hangUp() }

// TCPInfo is what the kernel knows of a connection.
type TCPInfo struct {
	Retransmits      int64 // segments
	CongestionWindow int64 // bytes
	RoundTrip        time.Duration
}
