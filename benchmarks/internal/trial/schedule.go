// Package trial runs one timed measurement, with both sides in this process or
// one of them on a server.
//
// Cancelling a trial's context ends it early but in order: the writers stop,
// the readers drain, and the result is checked as usual.
package trial

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"time"
)

// drainTimeout bounds the wait for records in flight once a trial is interrupted.
const drainTimeout = 5 * time.Second

// A Schedule is the timing of a trial.
type Schedule struct {
	Warmup   time.Duration
	Duration time.Duration // zero if only a number of bytes ends the trial
	Interval time.Duration `json:"-"` // between samples; zero means a second
}

// Follow calls sample when the warm-up is over, at every interval after that,
// and at the end. It returns early, after a last sample, if ctx is cancelled.
func (s Schedule) Follow(ctx context.Context, sample func(first bool) error) error {
	sleep(ctx, s.Warmup)
	start, step, end := time.Now(), cmp.Or(s.Interval, time.Second), cmp.Or(s.Duration, math.MaxInt64)
	err := sample(true)
	for elapsed := time.Duration(0); err == nil && elapsed < end && ctx.Err() == nil; {
		// A sample that was held up is not followed by a burst of empty ones.
		elapsed = min(end, max(elapsed, time.Since(start).Truncate(step))+step)
		sleep(ctx, elapsed-time.Since(start))
		err = sample(false)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Outlive returns the context for a trial's exchanges, which ends a while after ctx.
func Outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(life, drainTimeout)
		cancel(errors.New("interrupted, and the records in flight did not arrive within " + drainTimeout.String()))
	})
	return life, func() {
		stop()
		cancel(nil)
	}
}

// Allocations returns how many heap objects this process has allocated.
func Allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
