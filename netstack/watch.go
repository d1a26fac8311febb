package netstack

import (
	"context"
	"sync"
	"time"
)

// A watch guards the life of a partition or gate: its context, and the time
// that it may wait for its other ends.
type watch struct {
	mu      sync.Mutex // a leaf
	stopped bool
	detach  func() bool
	timer   *time.Timer
}

// start arms the watch, unless it has been stopped already.
func (w *watch) start(ctx context.Context, fail func(error), attachTimeout time.Duration, checkAttached func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.detach = context.AfterFunc(ctx, func() { fail(contextError(ctx)) })
		w.timer = time.AfterFunc(attachTimeout, checkAttached)
	}
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.detach()
		w.timer.Stop()
	}
}
