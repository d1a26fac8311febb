package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/netstack"
)

// State is what one side has done since it started.
type State struct {
	Tally                      // a sender's Digest is known only after Finish
	Clock        time.Duration // this side's own, so that a rate does not include the way to it
	Bytes        int64         // of payload received
	WireBytes    int64         // received
	Backpressure time.Duration // of the average writer
	Reconnects   int64
}

// A Side is the running writers, or the running readers, of a workload.
type Side struct {
	ctx        context.Context
	cancel     context.CancelCauseFunc
	tasks      sync.WaitGroup
	stop       atomic.Bool
	start      time.Time
	endpoints  []*netstack.Endpoint
	before     State                       // the endpoints' counters at the start
	partitions []*netstack.ResultPartition // without the stalled ones

	mu    sync.Mutex // guards the rest
	tally Tally
	bytes int64
}

func newSide(ctx context.Context, endpoints []*netstack.Endpoint) *Side {
	s := &Side{start: time.Now(), endpoints: endpoints}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.before = s.linkState()
	return s
}

// spawn runs a task. Its error aborts its own exchange first, so that the other
// side learns the cause, and then ends this side.
func (s *Side) spawn(task func() error, abort func(error)) {
	s.tasks.Go(func() {
		if err := task(); err != nil {
			abort(err)
			s.cancel(err)
		}
	})
}

func (s *Side) publish(tally Tally, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Add(tally)
	s.bytes += int64(bytes)
}

func (s *Side) linkState() (state State) {
	for _, endpoint := range s.endpoints {
		stats := endpoint.Stats()
		state.WireBytes += stats.BytesReceived
		state.Reconnects += stats.Reconnects
	}
	return state
}

// Sample returns the state so far, and the error that ended the side, if any.
func (s *Side) Sample() (State, error) {
	state := s.linkState()
	state.WireBytes -= s.before.WireBytes
	state.Reconnects -= s.before.Reconnects
	s.mu.Lock()
	state.Tally, state.Bytes, state.Clock = s.tally, s.bytes, time.Since(s.start)
	s.mu.Unlock()
	for _, partition := range s.partitions {
		for _, channel := range partition.Stats() {
			state.Backpressure += channel.Backpressure / time.Duration(len(s.partitions))
		}
	}
	return state, context.Cause(s.ctx)
}

// Finish stops the writers, or lets the readers reach the end, and returns the
// final state. The sending side must be finished first.
func (s *Side) Finish() (State, error) {
	s.stop.Store(true)
	s.tasks.Wait()
	return s.Sample()
}

// Close aborts whatever still runs and waits for it.
func (s *Side) Close() {
	s.cancel(nil)
	s.tasks.Wait()
}
