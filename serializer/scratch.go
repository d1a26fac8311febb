package serializer

import "github.com/valyala/bytebufferpool"

// scratchPool is private because it calibrates itself on what is put back.
var scratchPool bytebufferpool.Pool

// keptScratchBytes is the most scratch space that is kept between records.
const keptScratchBytes = 64 << 10

// scratch is the space for one record that cannot be handled in place.
type scratch struct{ buffer *bytebufferpool.ByteBuffer }

// empty returns the space, with nothing in it.
func (s *scratch) empty() *bytebufferpool.ByteBuffer {
	if s.buffer == nil {
		s.buffer = scratchPool.Get()
	}
	s.buffer.Reset()
	return s.buffer
}

// trim gives the space back if a large record has grown it.
func (s *scratch) trim() {
	if s.buffer != nil && cap(s.buffer.B) > keptScratchBytes {
		scratchPool.Put(s.buffer)
		s.buffer = nil
	}
}
