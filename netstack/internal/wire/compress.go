package wire

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A compressed payload is the size that it expands to, then one S2 block or
// one zstd frame.
const sizePrefix = 4

// minCompressBytes is the smallest payload that is worth trying to compress.
const minCompressBytes = 128

// A compressor or expander belongs to one link, so that no link waits for
// another. The zero value is ready for use, and holds no memory until then.
// The zstd coders start no goroutines, and fail to build only on a bad option.
type (
	compressor struct {
		joined, packed []byte
		zstd           *zstd.Encoder
	}
	expander struct {
		expanded []byte
		zstd     *zstd.Decoder
	}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// compress returns the compressed payload for parts. It is valid until the next call.
func (c *compressor) compress(parts [][]byte, method Flags) []byte {
	c.joined = c.joined[:0]
	for _, part := range parts {
		c.joined = append(c.joined, part...)
	}
	c.packed = slices.Grow(c.packed[:0], sizePrefix+s2.MaxEncodedLen(len(c.joined)))
	c.packed = binary.LittleEndian.AppendUint32(c.packed, uint32(len(c.joined)))
	if method&FlagZstd == 0 {
		return c.packed[:sizePrefix+len(s2.Encode(c.packed[sizePrefix:cap(c.packed)], c.joined))]
	}
	if c.zstd == nil {
		c.zstd = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxDataPayload)))
	}
	return c.zstd.EncodeAll(c.joined, c.packed)
}

func expandedSize(payload []byte) (int, error) {
	if len(payload) < sizePrefix {
		return 0, Violationf("a compressed frame has no size")
	}
	size := binary.LittleEndian.Uint32(payload)
	if size > MaxDataPayload {
		return 0, Violationf("a compressed frame expands to %d bytes; the limit is %d", size, MaxDataPayload)
	}
	return int(size), nil
}

// expand returns the size bytes that payload stands for, and never allocates
// more on the payload's word. They are valid until the next call.
func (e *expander) expand(payload []byte, size int, method Flags) (_ []byte, err error) {
	e.expanded = slices.Grow(e.expanded[:0], size)
	dst, block := e.expanded[:size:size], payload[sizePrefix:]
	var actual int
	if method&FlagZstd != 0 {
		if e.zstd == nil {
			e.zstd = must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxDataPayload)))
		}
		dst, err = e.zstd.DecodeAll(block, dst[:0])
		actual = len(dst)
	} else if actual, err = s2.DecodedLen(block); err == nil && actual == size {
		dst, err = s2.Decode(dst, block)
	}
	switch {
	case err != nil:
		return nil, Violationf("a compressed frame does not expand to its %d bytes: %v", size, err)
	case actual != size:
		return nil, Violationf("a compressed frame expands to %d bytes, not its %d", actual, size)
	}
	return dst, nil
}
