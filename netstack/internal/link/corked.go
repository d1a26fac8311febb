package link

import (
	"bufio"
	"net"
	"sync"
)

// corkedBytes is the most that a corked connection holds back.
const corkedBytes = 256 << 10

// A corked connection lies under TLS, which would otherwise make a system call
// for each of its records of 16 KiB. It passes writes straight on, except
// during Link.Write.
type corked struct {
	net.Conn
	unread []byte

	mu   sync.Mutex // TLS also writes as it reads, for new keys and alerts
	held *bufio.Writer
}

// UnderTLS wraps the connection that a tls.Conn is to be made on. read is the
// bytes that have been taken from it already, to recognise TLS.
func UnderTLS(conn net.Conn, read []byte) net.Conn { return &corked{Conn: conn, unread: read} }

func (c *corked) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// corks are shared, since most links of a large cluster are not writing at any one time.
var corks = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, corkedBytes) }}

func (c *corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

func (c *corked) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = corks.Get().(*bufio.Writer)
	c.held.Reset(c.Conn)
}

func (c *corked) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.held.Flush()
	c.held.Reset(nil)
	corks.Put(c.held)
	c.held = nil
	return err
}
