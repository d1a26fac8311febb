package operators

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice/sluice/operators/internal/checkpoint"
)

// A Restarter decides whether and when a job that has failed goes back to its last
// checkpoint. [Run] and package cluster are built on it.
type Restarter struct {
	limit, restarts int
	pauses          backoff.ExponentialBackOff
}

// NewRestarter allows a number of restarts in all.
func NewRestarter(limit int) *Restarter {
	return &Restarter{limit: limit, pauses: backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second}}
}

// Restarts counts those that Next has allowed.
func (r *Restarter) Restarts() int { return r.restarts }

// Next takes the outcome of an attempt. The pause doubles, from 0.1 to 10 seconds,
// until an attempt completes a checkpoint.
func (r *Restarter) Next(err error, attempt CheckpointStats) (pause time.Duration, again bool) {
	f, _ := errors.AsType[*Failure](err)
	if err == nil || r.restarts >= r.limit || errors.Is(err, checkpoint.ErrRefused) || f != nil && (f.Cancelled || f.Permanent) {
		return 0, false
	}
	if r.restarts++; attempt.Completed > 0 {
		r.pauses.Reset()
	}
	return r.pauses.NextBackOff(), true
}
