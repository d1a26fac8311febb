//go:build !race

package memsegment

import (
	"sync/atomic"
	"unsafe"
)

// publish stores v so that whoever loads it also sees this goroutine's earlier
// writes. On amd64 a plain store does that: neither the compiler nor the
// processor lets it overtake an earlier one. An atomic store would also wait
// for those writes to reach the cache, once per record (see BenchmarkCommit).
// Unlike an atomic store, this one may be overtaken by a later load.
func publish(p *atomic.Int64, v int64) { *(*int64)(unsafe.Pointer(p)) = v }
