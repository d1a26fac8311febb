package memsegment_test

import (
	"encoding/binary"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/memsegment"
)

// BenchmarkCommit shows what a Cursor saves over an atomic store per record,
// when records go to many channels in turn and so miss the cache.
func BenchmarkCommit(b *testing.B) {
	type lane struct {
		memsegment.Cursor
		segment   []byte
		committed atomic.Int64
	}
	for name, fenced := range map[string]bool{"cursor": false, "atomic": true} {
		b.Run(name, func(b *testing.B) {
			lanes := make([]lane, 1024)
			for i := range lanes {
				lanes[i].segment = make([]byte, 8<<10)
			}
			for i := 0; b.Loop(); i++ {
				l := &lanes[i%1024]
				if len(l.Rest()) < 8 {
					l.Reset(l.segment)
				}
				binary.LittleEndian.PutUint64(l.Rest(), uint64(i))
				if l.Advance(8, 1); fenced {
					l.committed.Store(l.Position())
				}
			}
		})
	}
}
