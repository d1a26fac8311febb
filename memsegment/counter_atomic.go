//go:build !amd64 || race || go1.27

package memsegment

import "sync/atomic"

// A counter has one writer. Whoever loads a value also sees what the writer
// wrote before it stored that.
type counter struct{ v atomic.Int64 }

func (c *counter) own() int64    { return c.v.Load() }
func (c *counter) add(n int)     { c.v.Store(c.v.Load() + int64(n)) }
func (c *counter) store(v int64) { c.v.Store(v) }
func (c *counter) load() int64   { return c.v.Load() }
