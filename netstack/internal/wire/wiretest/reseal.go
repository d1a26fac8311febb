// Package wiretest helps tests to make frames that no encoder would.
package wiretest

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// Reseal splits a copy of stream into frames and corrects their checksums, which a fuzzer's mutations would otherwise
// almost never get past.
func Reseal(stream []byte) (frames [][]byte) {
	const headerSize, lengthAt, payloadSumAt, headerSumAt = 32, 20, 24, 28
	le, table := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli)
	rest := slices.Clone(stream)
	for len(rest) >= headerSize {
		end := headerSize + min(int64(le.Uint32(rest[lengthAt:])), int64(len(rest)-headerSize))
		le.PutUint32(rest[payloadSumAt:], crc32.Checksum(rest[headerSize:end], table))
		le.PutUint32(rest[headerSumAt:], crc32.Checksum(rest[:headerSumAt], table))
		frames, rest = append(frames, rest[:end]), rest[end:]
	}
	return append(frames, rest)
}
