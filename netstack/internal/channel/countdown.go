package channel

import (
	"sync"
	"time"
)

// countdownSteps is how many parts a Countdown's time is cut into.
const countdownSteps = 8

// A Countdown is a timer for waiting on another process. It runs in steps, and
// a pause of this process, however long, uses up only one of them.
type Countdown struct {
	mu    sync.Mutex // a leaf
	steps int
	timer *time.Timer
}

// NewCountdown calls expire on a goroutine of its own after d.
func NewCountdown(d time.Duration, expire func()) *Countdown {
	c, step := &Countdown{steps: countdownSteps}, d/countdownSteps
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(d-(countdownSteps-1)*step, func() {
		c.mu.Lock()
		c.steps--
		steps := c.steps
		if steps > 0 {
			c.timer.Reset(step)
		}
		c.mu.Unlock()
		if steps == 0 {
			expire()
		}
	})
	return c
}

// Stop prevents a call that has not begun.
func (c *Countdown) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.steps = 0
	c.timer.Stop()
}
