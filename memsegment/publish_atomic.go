//go:build !amd64 || race

package memsegment

import "sync/atomic"

// publish stores v so that whoever loads it also sees this goroutine's earlier writes.
func publish(p *atomic.Int64, v int64) { p.Store(v) }
