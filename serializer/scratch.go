package serializer

import (
	"math/bits"
	"sync"
)

// keptScratchBytes is the most scratch space that is kept between records.
const keptScratchBytes = 64 << 10

// spares holds the space of larger records, by size class. A record takes only
// from its own class, so small ones never inherit what large ones needed.
var spares [bits.UintSize + 1]sync.Pool

// sizeClass is the same for sizes that are within one doubling.
func sizeClass(size int) int { return bits.Len(uint(size)) }

// scratch is the space for one record that cannot be handled in place.
type scratch struct {
	data      []byte
	box       *[]byte // data came from spares in it, and goes back in it
	lastClass int     // of the space that was given back last
}

// reset empties the space for a new record.
func (s *scratch) reset() {
	s.trim()
	s.data = s.data[:0]
}

// trim gives the space back if a large record has grown it.
func (s *scratch) trim() {
	if cap(s.data) <= keptScratchBytes {
		return
	}
	if s.box == nil {
		s.box = new([]byte)
	}
	*s.box, s.lastClass = s.data, sizeClass(cap(s.data))
	spares[s.lastClass].Put(s.box)
	s.data, s.box = nil, nil
}

// reuse moves the data to a spare of that class with room for size bytes, if
// there is one. A spare that is too short is dropped, for a longer one to follow.
func (s *scratch) reuse(class, size int) bool {
	box, _ := spares[class].Get().(*[]byte)
	if box == nil || cap(*box) < size {
		return false
	}
	s.data, s.box = append((*box)[:0], s.data...), box
	*box = nil
	return true
}

// grow makes room for more bytes of a record that claims to have total. The
// claim may choose a spare, but only bytes that have come cause an allocation.
func (s *scratch) grow(more, total int) {
	if total > keptScratchBytes && s.reuse(sizeClass(total), total) {
		return
	}
	size := min(total, max(4*len(s.data)+more, 2*cap(s.data)))
	if size < keptScratchBytes {
		size = max(size, min(2*cap(s.data), keptScratchBytes))
	}
	s.data = append(make([]byte, 0, size), s.data...)
}

// fit moves data that turned out small out of a large record's space.
func (s *scratch) fit() {
	if cap(s.data) > keptScratchBytes && len(s.data) < cap(s.data)/4 {
		small := append([]byte(nil), s.data...)
		s.trim()
		s.data = small
	}
}
