package memsegment

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// A Pool hands out segments within a hard byte budget. It allocates them on
// first use and recycles them. It is safe for concurrent use.
type Pool struct {
	budget       int64
	small, large int64 // segment sizes
	buffers      atomic.Int64

	mu        sync.Mutex
	borrowed  int64 // reserved by Buffers beyond their guarantees
	allocated int64 // in Buffers and free lists
	free      [21]*MemorySegment
}

// NewPool returns a Pool of budget bytes. Its largest segments have
// segmentSize bytes, a power of two from MinSegmentSize to MaxSegmentSize.
func NewPool(budget int64, segmentSize int) (*Pool, error) {
	if segmentSize < MinSegmentSize || segmentSize > MaxSegmentSize || segmentSize&(segmentSize-1) != 0 {
		return nil, fmt.Errorf("segment size %d is not a power of two from %d to %d", segmentSize, MinSegmentSize, MaxSegmentSize)
	}
	large := int64(segmentSize)
	return &Pool{budget: budget, small: min(smallSegmentSize, large), large: large}, nil
}

// Budget returns the most bytes that the Pool will hand out.
func (p *Pool) Budget() int64 { return p.budget }

// Used returns the bytes that open Buffers have reserved.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.buffers.Load()*p.guarantee() + p.borrowed
}

// Need returns the smallest budget that could guarantee n more Buffers.
func (p *Pool) Need(n int) int64 {
	return 2 * (p.buffers.Load() + int64(n)) * p.guarantee()
}

// Open reserves the guarantees of n Buffers, all or none. If they do not fit,
// it returns no Buffers and the budget that would do.
func (p *Pool) Open(n int) (buffers []Buffer, need int64) {
	p.mu.Lock()
	if need = p.Need(n); need > p.budget && n > 0 {
		p.mu.Unlock()
		return nil, need
	}
	p.buffers.Add(int64(n))
	p.mu.Unlock()

	buffers = make([]Buffer, n)
	for i := range buffers {
		buffers[i] = Buffer{pool: p, reserved: p.guarantee()}
	}
	return buffers, 0
}

// guarantee is two segments, so that one can fill while the other drains.
func (p *Pool) guarantee() int64 { return 2 * p.small }

func (p *Pool) floating() int64 { return p.budget / 2 }

// lend changes a Buffer's loan from had bytes to as near want as it may be,
// and at least keep. A borrower gets no more than it leaves for the others,
// so that busy Buffers converge on equal shares.
func (p *Pool) lend(had, keep, want int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	available := p.floating() - p.borrowed + had
	loan := max(keep, min(want, available/2)&^(p.small-1))
	p.borrowed += loan - had
	return loan
}

// take returns a segment for which the caller holds a reservation.
func (p *Pool) take(class int) *MemorySegment {
	p.mu.Lock()
	if s := p.free[class]; s != nil {
		p.free[class], s.next = s.next, nil
		p.mu.Unlock()
		return s
	}
	p.allocated += 1 << class
	// Reservations fit the budget, so any excess is in the free lists.
	for c := range p.free {
		for p.allocated > p.budget && p.free[c] != nil {
			p.free[c] = p.free[c].next
			p.allocated -= 1 << c
		}
	}
	p.mu.Unlock()
	return &MemorySegment{data: make([]byte, 1<<class)}
}

// recycle takes back the chain of segments from first up to, not including, stop.
func (p *Pool) recycle(first, stop *MemorySegment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := first; s != stop; {
		poison(s.data)
		next, class := s.next, sizeClass(int64(len(s.data)))
		s.next, p.free[class] = p.free[class], s
		s = next
	}
}

// forget takes a closed Buffer off the books.
func (p *Pool) forget(reserved, allocated int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffers.Add(-1)
	p.borrowed -= reserved - p.guarantee()
	p.allocated -= allocated
}
