package channel

import "time"

const (
	// windowSpan is about how much of the reader's time a window holds, beyond
	// the round trip. It bounds how long an event queues behind data.
	windowSpan = 20 * time.Millisecond
	// shortPathWindowBytes is the largest window on a path with no delay. More
	// would only push the data out of the processor's caches.
	shortPathWindowBytes = 2 << 20
	// pathBytesPerNanosecond is the fastest path that a window grows to fill.
	pathBytesPerNanosecond = 4
	maxWindowBytes         = 256 << 20
)

// A window decides how far a sender may run ahead of its reader. It is judged
// once a lap: the time that the reader takes to consume one window.
type window struct {
	bytes int64
	rtt   time.Duration

	lapStart time.Time
	lapBytes int64
	limited  bool // in this lap the sender has run out of credit
	starved  bool // ... and the reader has had to wait for that
}

// observe notes the state of the two ends.
func (w *window) observe(senderBlocked, readerDry bool) {
	w.limited = w.limited || senderBlocked
	w.starved = w.starved || senderBlocked && readerDry
}

// consume notes that the reader is done with n more bytes.
func (w *window) consume(n int64, now time.Time) {
	if w.lapStart.IsZero() {
		w.lapStart = now
	}
	w.lapBytes += n
	elapsed, span := now.Sub(w.lapStart), windowSpan+2*w.rtt
	lapped, slow := w.lapBytes >= w.bytes, elapsed >= 4*span
	switch {
	case lapped && (w.starved || w.limited && elapsed < span):
		ceiling := min(shortPathWindowBytes+pathBytesPerNanosecond*int64(w.rtt), maxWindowBytes)
		w.bytes = min(2*w.bytes, ceiling)
	case slow && !w.starved:
		w.bytes = min(w.bytes, w.lapBytes*2*int64(span/time.Millisecond)/int64(elapsed/time.Millisecond))
	case !lapped && !slow:
		return
	}
	*w = window{bytes: w.bytes, rtt: w.rtt, lapStart: now}
}
