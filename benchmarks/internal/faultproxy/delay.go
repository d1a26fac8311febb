package faultproxy

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// With 20 ms of round trip, this much in flight each way carries over 3 GB/s.
	flightBytes  = 32 << 20
	flightPieces = 1 << 14
)

// A delayLine passes bytes from one goroutine to another, a fixed time late.
// They wait in a ring, so that the proxy's own garbage does not slow a run.
type delayLine struct {
	delay  time.Duration
	ring   []byte
	tail   int // belongs to add
	room   *semaphore.Weighted
	pieces chan piece
}

type piece struct {
	data []byte
	due  time.Time
}

func newDelayLine(delay time.Duration) *delayLine {
	size := flightBytes
	if delay == 0 {
		size = 2 * pieceBytes // a reset then loses about as much as on a short path
	}
	return &delayLine{delay: delay, ring: make([]byte, size), room: semaphore.NewWeighted(int64(size)), pieces: make(chan piece, flightPieces)}
}

// add copies data into the line, and waits while the line is full.
func (l *delayLine) add(ctx context.Context, data []byte) error {
	if err := l.room.Acquire(ctx, int64(len(data))); err != nil {
		return err
	}
	for due := time.Now().Add(l.delay); len(data) > 0; {
		n := copy(l.ring[l.tail:], data)
		select {
		case l.pieces <- piece{l.ring[l.tail : l.tail+n], due}:
		case <-ctx.Done():
			return ctx.Err()
		}
		data, l.tail = data[n:], (l.tail+n)%len(l.ring)
	}
	return nil
}

func (l *delayLine) close() { close(l.pieces) }

// drain writes each piece when it is due, until the line is closed and empty.
func (l *delayLine) drain(to io.Writer) error {
	for piece := range l.pieces {
		time.Sleep(time.Until(piece.due))
		if _, err := to.Write(piece.data); err != nil {
			return err
		}
		l.room.Release(int64(len(piece.data)))
	}
	return nil
}
