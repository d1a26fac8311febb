package load

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// A pace decides when a writer writes its next chunk, and when it ends.
type pace struct {
	chunk   uint64
	total   uint64        // records in all
	limiter *rate.Limiter // of records; nil for full speed
}

// paceOf gives a writer its share of the rate and the bytes. Stalled writers have neither.
func (w *Workload) paceOf(writer int) pace {
	copies := w.copies(w.channelsOf(writer))
	p := pace{chunk: uint64(max(1, w.chunk()/copies)), total: math.MaxUint64}
	if w.Batch && w.Rate == 0 {
		p.chunk = max(p.chunk, batchLength)
	}
	if writer >= w.Writers {
		return p
	}
	cost := int64(w.recordBytes()) * int64(copies)
	if w.Bytes > 0 {
		records := uint64((w.Bytes-1)/cost + 1)
		p.total = (records + uint64(w.Writers-1-writer)) / uint64(w.Writers)
	}
	if w.Rate > 0 {
		// A writer that was held up may catch up by 100 ms, and starts with nothing saved.
		perSecond := float64(w.Rate) / float64(cost) / float64(w.Writers)
		p.limiter = rate.NewLimiter(rate.Limit(perSecond), int(p.chunk)+int(min(perSecond/10, 1<<30)))
		p.limiter.AllowN(time.Now(), p.limiter.Burst())
	}
	return p
}

// next waits until the records after the first count are due, and returns where
// their chunk ends. It returns count at the end.
func (p pace) next(count uint64, stopped <-chan struct{}) (end uint64) {
	end = count + min(p.chunk, p.total-count)
	if p.limiter != nil {
		if wait := p.limiter.ReserveN(time.Now(), int(end-count)).Delay(); wait > 0 {
			select {
			case <-time.After(wait):
			case <-stopped:
			}
		}
	}
	select {
	case <-stopped:
		if count > 0 { // a run with no records would verify nothing
			return count
		}
	default:
	}
	return end
}
