package wire

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A compressed payload is the size that it expands to, then one S2 block or
// one zstd frame.
const sizePrefix = 4

// minCompressBytes is the smallest payload that is worth trying to compress.
const minCompressBytes = 128

// The zstd coders are shared: EncodeAll and DecodeAll are safe for concurrent
// use and start no goroutines. Their constructors fail only on a bad option.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxDataPayload)))
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxDataPayload)))
	})
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// compress returns the compressed payload for src, reusing dst's memory.
func compress(dst, src []byte, method Flags) []byte {
	if need := sizePrefix + s2.MaxEncodedLen(len(src)); cap(dst) < need {
		dst = make([]byte, 0, 2*need)
	}
	dst = binary.LittleEndian.AppendUint32(dst[:0], uint32(len(src)))
	if method&FlagZstd != 0 {
		return zstdEncoder().EncodeAll(src, dst)
	}
	return dst[:sizePrefix+len(s2.Encode(dst[sizePrefix:cap(dst)], src))]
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

// decompress fills dst exactly, and allocates nothing on the payload's word.
func decompress(dst, payload []byte, method Flags) (err error) {
	block, size := payload[sizePrefix:], 0
	if method&FlagZstd != 0 {
		var out []byte
		out, err = zstdDecoder().DecodeAll(block, dst[:0:len(dst)])
		size = len(out)
	} else if size, err = s2.DecodedLen(block); err == nil && size == len(dst) {
		_, err = s2.Decode(dst, block)
	}
	switch {
	case err != nil:
		return Violationf("a compressed frame does not expand to its %d bytes: %v", len(dst), err)
	case size != len(dst):
		return Violationf("a compressed frame expands to %d bytes, not its %d", size, len(dst))
	}
	return nil
}
