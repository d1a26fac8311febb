package channel

import "time"

// Stats is a snapshot of one end of a channel.
type Stats struct {
	Peer                   string
	Bytes, Credit, Backlog int64
	Backpressure           time.Duration
}

// A stopwatch adds up the time that a writer is held back.
type stopwatch struct {
	total time.Duration
	since time.Time // zero while stopped
}

func (s *stopwatch) running() bool { return !s.since.IsZero() }

func (s *stopwatch) set(running bool) {
	switch {
	case running && !s.running():
		s.since = time.Now()
	case !running && s.running():
		*s = stopwatch{total: s.read()}
	}
}

func (s *stopwatch) read() time.Duration {
	if s.running() {
		return s.total + time.Since(s.since)
	}
	return s.total
}
