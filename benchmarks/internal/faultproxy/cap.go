package faultproxy

import (
	"context"
	"io"

	"golang.org/x/time/rate"
)

// newCap returns a token bucket that starts empty, or nil for no cap. It holds
// 50 ms of bytes, so that a late wake-up costs nothing.
func newCap(bytesPerSec int64) *rate.Limiter {
	if bytesPerSec <= 0 {
		return nil
	}
	limiter := rate.NewLimiter(rate.Limit(bytesPerSec), int(min(max(bytesPerSec/20, 1), 1<<30)))
	_ = limiter.WaitN(context.Background(), limiter.Burst()) // a full bucket does not wait
	return limiter
}

// A capped reader keeps to both of its caps. The bytes that it holds back wait
// in the sockets, as they would before a slow link.
type capped struct {
	ctx  context.Context
	from io.Reader
	caps [2]*rate.Limiter
}

func (c capped) Read(buffer []byte) (int, error) {
	for _, limiter := range c.caps {
		if limiter != nil {
			buffer = buffer[:min(len(buffer), max(1, limiter.Burst()/16))]
		}
	}
	n, err := c.from.Read(buffer)
	for _, limiter := range c.caps {
		if limiter != nil && err == nil {
			err = limiter.WaitN(c.ctx, n)
		}
	}
	return n, err
}
