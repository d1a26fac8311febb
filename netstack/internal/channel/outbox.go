package channel

import (
	"errors"
	"sync"

	"github.com/sluice/sluice/memsegment"
	"github.com/sluice/sluice/netstack/internal/wire"
)

// maxBacklogBytes is the most that a writer queues beyond its reader's credit.
const maxBacklogBytes = 256 << 10

// ErrOver is what a writer gets from an Outbox that has been finished, closed or aborted.
var ErrOver = errors.New("the channel is over")

// An Outbox is the sending end of a channel: the bytes that have been written
// and that the reader does not safely have yet. This file has the writer's
// side, and outbox_reader.go the reader's.
//
//	acked <= taken <= flushed <= committed
type Outbox struct {
	Writer

	mu       sync.Mutex
	buffer   memsegment.BufferConsumer
	claim    *Claim
	flushed  int64 // the reader may take bytes up to here
	taken    int64
	acked    int64
	credit   int64 // the offset that the reader has room for
	pinned   bool  // a socket is writing from the segments
	finished bool
	over     *Outcome

	lastSegmentBytes int64
	short            bool  // the pool gave less than the writer wanted
	wakeAtCredit     int64 // the credit that a waiting writer needs
	waiting          stopwatch
}

// Writer is what an Outbox knows of its partition.
type Writer struct {
	Wake        Signal         // what it waits on in Refill
	OnClose     func(*Outcome) // is told how the reader ended
	Compression wire.Flags
}

// Init readies a zero Outbox.
func (o *Outbox) Init(buffer memsegment.BufferConsumer, writer Writer) {
	o.buffer, o.Writer = buffer, writer
}

// Refill gives the writer's full builder another segment, and waits as long as
// the reader is too far behind. The writer must Flush at the end of the record.
func (o *Outbox) Refill() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.over == nil && !o.finished {
		full := o.buffer.End()
		if o.admit() {
			o.waiting.set(false)
			// A record that covers a whole segment flows while it is written.
			if full-o.flushed > 2*o.lastSegmentBytes {
				o.flushed = full
				o.notify()
			}
			return nil
		}
		o.flushed = full
		o.waiting.set(true)
		o.notify()
		o.mu.Unlock()
		<-o.Wake
		o.mu.Lock()
	}
	return ErrOver
}

// admit adds a segment if both backpressure and the pool allow one.
func (o *Outbox) admit() bool {
	b := &o.buffer
	share := b.FairShare()
	// Half of a fair share leaves the rest of the pool to channels that move.
	backlogLimit := min(max(share/2, b.Guarantee()), maxBacklogBytes)
	if b.End()-o.credit >= backlogLimit {
		o.wakeAtCredit = b.End() - backlogLimit/2
		return false
	}
	// A segment stays with its writer until it is full, however long that takes.
	// So segments start small, and stay small where channels are many.
	size := b.SegmentSize(min(2*o.lastSegmentBytes, max(share, o.credit-o.acked)/4))
	b.Reserve(b.Held()+size, 0)
	o.short, o.wakeAtCredit = b.Spare() < size, 0
	start := b.End()
	if !b.Refill(size) {
		return false
	}
	o.lastSegmentBytes = b.End() - start
	return true
}

// Flush lets the reader have all that is committed, and reports whether any of
// that is new. Any goroutine may call it.
func (o *Outbox) Flush() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	committed := o.buffer.Committed()
	if o.over != nil || committed == o.flushed {
		return false
	}
	o.flushed = committed
	o.notify()
	return true
}

// Finish flushes and ends the stream.
func (o *Outbox) Finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.over == nil {
		o.flushed, o.finished = o.buffer.Committed(), true
		o.notify()
	}
}

// Abort cuts the stream off and tells the reader why.
func (o *Outbox) Abort(why *Outcome) {
	if claim, ended := o.end(why); ended && claim != nil {
		claim.fail(why)
	}
}

// end gives up the memory, and reports whether this call was the first.
func (o *Outbox) end(why *Outcome) (claim *Claim, first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.over != nil {
		return nil, false
	}
	o.over = why
	o.buffer.Close()
	o.waiting.set(false)
	o.Wake.Raise()
	return o.claim, true
}

func (o *Outbox) notify() {
	if o.claim != nil {
		o.claim.listener.Notify()
	}
}

// Claimed reports whether a reader has come.
func (o *Outbox) Claimed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.claim != nil
}

// Outcome returns how the channel ended, or nil if it has not.
func (o *Outbox) Outcome() *Outcome {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.over
}

// Finished reports whether the writer has ended the stream.
func (o *Outbox) Finished() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.finished
}

// Stats returns a snapshot.
func (o *Outbox) Stats() Stats {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := Stats{Bytes: o.buffer.Committed(), Backpressure: o.waiting.read()}
	if o.claim != nil {
		s.Peer = o.claim.peer
	}
	if o.over == nil {
		s.Credit, s.Backlog = max(0, o.credit-o.taken), s.Bytes-o.taken
	}
	return s
}
