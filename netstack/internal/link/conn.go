package link

import (
	"crypto/tls"
	"net"
)

// A read buffer starts small and grows with use, since most links of a large
// cluster carry little.
const (
	minReadBytes = 8 << 10
	maxReadBytes = 256 << 10
)

// OverConn returns a Link that reads conn on a goroutine of its own.
func OverConn(conn net.Conn, h Handler) *Link {
	go func() { h.Closed(readAll(conn, h)) }()
	return newLink(conn, func() { HangUp(conn) })
}

func readAll(conn net.Conn, h Handler) error {
	// A read from TLS is a copy and no system call, so it may as well be short and go straight to its place.
	_, secured := conn.(*tls.Conn)
	for buffer, spans := make([]byte, minReadBytes), make([][]byte, 0, 1); ; {
		var (
			n, placed int
			readErr   error
		)
		if secured {
			spans, _ = h.Space(spans[:0])
		}
		if len(spans) > 0 {
			placed, readErr = conn.Read(spans[0])
		} else {
			n, readErr = conn.Read(buffer)
		}
		if err := h.Receive(spans, placed, buffer[:n]); err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
		if n == len(buffer) && n < maxReadBytes {
			buffer = make([]byte, 2*n)
		}
	}
}

// HangUp closes conn at once. Closing TLS politely could wait for seconds on a
// dead path, and the protocol marks its own ends.
func HangUp(conn net.Conn) {
	_ = bare(conn).Close() // nothing can be done about a failed close
}

// bare returns the connection under TLS.
func bare(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	if under, ok := conn.(*corked); ok {
		return under.Conn
	}
	return conn
}
