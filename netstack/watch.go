package netstack

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/netstack/internal/channel"
)

// A watch guards the life of a partition or gate: its context, and the time
// that it may wait for its other ends. Once stopped, it arms nothing.
type watch struct {
	mu         sync.Mutex // a leaf
	stopped    bool
	detach     func() bool
	countdowns map[*channel.Countdown]struct{}
}

// start calls fail when ctx ends.
func (w *watch) start(ctx context.Context, fail func(error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.detach = context.AfterFunc(ctx, func() { fail(contextError(ctx)) })
	}
}

// after calls check when timeout has passed.
func (w *watch) after(timeout time.Duration, check func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	if w.countdowns == nil {
		w.countdowns = map[*channel.Countdown]struct{}{}
	}
	var c *channel.Countdown
	c = channel.NewCountdown(timeout, func() {
		w.mu.Lock()
		delete(w.countdowns, c)
		w.mu.Unlock()
		check()
	})
	w.countdowns[c] = struct{}{}
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.detach != nil {
		w.detach()
	}
	for c := range w.countdowns {
		c.Stop()
	}
	w.countdowns = nil
}
