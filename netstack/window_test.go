package netstack_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

// Time is virtual here and the network has no rate limit, so bytes per round trip measure the window and nothing else.
func TestWindowFollowsTheReader(t *testing.T) {
	heavy(t)
	const roundTrip, recordBytes = 20 * time.Millisecond, 16 << 10
	on(t, []path{simulated}, func(r *rig) {
		r.network.Delay, r.network.BufferBytes = roundTrip/2, 64<<20
		rt := r.route(netstack.Config{})
		x := rt.open("p", 1)
		x.recordBytes = recordBytes
		end := x.flood()

		requireFillsThePath := func() {
			const want, trips = 4_000_000, 3 // 200 MB/s
			for start := time.Now(); ; {
				began := time.Now()
				require.NoError(r, x.read(trips*want/recordBytes))
				if time.Since(began) <= trips*roundTrip {
					return
				}
				require.Less(r, time.Since(start), 50*roundTrip, "the window does not grow")
			}
		}
		requireFillsThePath()
		require.InDelta(r, roundTrip, rt.to.Stats().Peers[0].RoundTrip, float64(roundTrip/4))

		// What is queued ahead of the reader is what an event would wait behind.
		queuedBytes := func() int64 { return sum(x.part.Stats()).Bytes - x.total.Load()*recordBytes }
		for read := 0; read < 10 || queuedBytes() > 1<<20; read++ {
			require.Less(r, read*recordBytes, 64<<20, "the window does not shrink")
			time.Sleep(roundTrip)
			require.NoError(r, x.read(1))
		}

		requireFillsThePath()
		require.NoError(r, x.complete(end))
	})
}

func TestIdleChannelsGiveMemoryBack(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		r.network.Delay = 5 * time.Millisecond
		rt := r.route(netstack.Config{})
		x := rt.open("p", 4)
		r.all(func() error { return x.write(1000) }, func() error { return x.read(4000) })
		require.Greater(r, rt.to.Stats().MemoryUsed, int64(1<<20))
		r.eventually("each side holds two segments a channel at most", func() bool {
			return max(rt.from.Stats().MemoryUsed, rt.to.Stats().MemoryUsed) <= 4*2*32<<10
		})
		x.mustTransfer(100)
	})
}
