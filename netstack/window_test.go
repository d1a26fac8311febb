package netstack_test

import (
	"errors"
	"fmt"
	"io"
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

// Each channel is idle for most of the time, and a wait for one holds up them all.
func TestOneWriterFillsALongPathThroughManyChannels(t *testing.T) {
	heavy(t)
	const linkBytesPerSecond = 20_000_000
	for _, c := range []struct {
		channels, recordBytes int
		inTurn                bool
	}{{32, 2000, false}, {32, 100_000, false}, {500, 10_000, false}, {32, 10_000, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			on(t, []path{simulated}, func(r *rig) {
				r.network.Delay, r.network.BytesPerSecond, r.network.BufferBytes = 10*time.Millisecond, linkBytesPerSecond, 4<<20
				x := r.route(netstack.Config{}).open("p", c.channels)
				x.recordBytes = c.recordBytes
				end, drained := x.flood(), r.start(func() error {
					for i := 0; c.inTurn && i < 10_000; i++ {
						if err := x.check(x.gate.NextFrom(i % c.channels)); errors.Is(err, io.EOF) {
							break
						} else if err != nil {
							return err
						}
					}
					return x.drain()
				})
				time.Sleep(2 * time.Second)
				before := x.total.Load()
				time.Sleep(time.Second)
				require.Greater(r, int(x.total.Load()-before)*c.recordBytes, linkBytesPerSecond/2)
				r.all(end, drained)
			})
		})
	}
}
