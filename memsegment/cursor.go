package memsegment

import "sync/atomic"

// A Cursor moves through a run of bytes and counts the records that it passes.
// One goroutine moves it. Any may read its position and count.
type Cursor struct {
	data    []byte
	pos     atomic.Int64
	records atomic.Int64
}

// Reset puts the Cursor at the start of data. The count carries on.
func (c *Cursor) Reset(data []byte) {
	c.data = data
	publish(&c.pos, 0)
}

// Rest returns the bytes ahead of the Cursor.
func (c *Cursor) Rest() []byte { return c.data[c.pos.Load():] }

// Advance moves past n bytes, which complete the given number of records.
func (c *Cursor) Advance(n, records int) {
	publish(&c.records, c.records.Load()+int64(records))
	publish(&c.pos, c.pos.Load()+int64(n))
}

// Position returns the bytes passed since Reset.
func (c *Cursor) Position() int64 { return c.pos.Load() }

// Records returns the records passed in all.
func (c *Cursor) Records() int64 { return c.records.Load() }
