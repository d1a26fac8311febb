package load

import (
	"errors"
	"io"
	"sync"
	"time"
)

// A reader that never read would keep its first, small window. One that stalls
// after running fast holds a large one, which is the hard case. Over a slow path
// a window is full grown long before so many bytes have come, so time ends it too.
const (
	runUpBytes     = 8 << 20
	runUpTimeout   = time.Second
	allRunUpsLimit = time.Minute
)

// startReaders lets each stalled reader run at speed, alone, and then starts the
// healthy ones. Once those have ended, the stalled ones read the rest.
func startReaders(side *Side, healthy, stalled []reader) {
	var measured sync.WaitGroup
	measured.Add(len(healthy))
	turn := make(chan struct{})
	close(turn)
	for i := range stalled {
		r, mine, next := &stalled[i], turn, make(chan struct{})
		turn = next
		side.spawn(func() error {
			<-mine
			err := r.runUp(min(runUpTimeout, allRunUpsLimit/time.Duration(len(stalled))))
			close(next)
			if err != nil {
				return err
			}
			measured.Wait()
			return r.run()
		}, r.abort)
	}
	side.ready = turn
	for i := range healthy {
		r := &healthy[i]
		side.spawn(func() error {
			defer measured.Done()
			<-side.ready
			return r.run()
		}, r.abort)
	}
}

func (r *reader) runUp(timeout time.Duration) error {
	chunk := int64(Chunk(max(NumberSize, r.recordBytes())))
	for start, total := time.Now(), 0; total < runUpBytes && time.Since(start) < timeout; {
		tally, bytes, err := r.read(chunk)
		r.side.publish(tally, bytes)
		if total += bytes; errors.Is(err, io.EOF) {
			break // run meets the end again
		} else if err != nil {
			return err
		}
	}
	return nil
}
