//go:build !nognet

package link

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// gnet reads only this much, which is all there is on a quiet link. The rest
	// is left to readOn, which can put it where it belongs with no second copy.
	loopReadBytes = 4 << 10
	// Behind a large payload there is usually another, so only its start is read with it.
	lookaheadBytes = 256
	// turnBytes is how much is read from one socket before the loop looks at the others.
	turnBytes = 1 << 20
)

// A drainer reads sockets for one loop.
type drainer struct {
	buffer []byte
	vector [maxSpans + 1][]byte
}

// readOn reads what gnet has left in a socket. It leaves the end of the stream to gnet too.
func (d *drainer) readOn(fd int, h Handler) error {
	if d.buffer == nil {
		d.buffer = make([]byte, maxReadBytes)
	}
	defer clear(d.vector[:])
	for total := 0; total < turnBytes; {
		spans, direct := h.Space(d.vector[:0:maxSpans])
		rest := d.buffer
		if direct > 0 {
			rest = rest[:lookaheadBytes]
		}
		d.vector[len(spans)] = rest
		n, err := unix.Readv(fd, d.vector[:len(spans)+1])
		switch {
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
			return nil
		case err != nil:
			return os.NewSyscallError("readv", err)
		}
		if err := h.Receive(spans, min(n, direct), rest[:max(0, n-direct)]); err != nil || n < direct+len(rest) {
			return err
		}
		total += n
	}
	return nil
}
