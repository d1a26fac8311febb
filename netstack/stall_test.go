package netstack_test

import (
	"cmp"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

// stallAtSpeed opens a channel, reads some bytes from it as fast as they come, and leaves it.
func (rt route) stallAtSpeed(id string, bytes, recordBytes int) error {
	x := rt.open(id, 1)
	x.recordBytes = recordBytes
	x.flood()
	return x.read(bytes / recordBytes)
}

// perTrip reads for a number of round trips, and returns the bytes that came in each.
// Time is virtual and the network has no rate limit, so that is the channel's window.
func (x *exchange) perTrip(trips int) (int, error) {
	roundTrip, before := 2*x.r.network.Delay, x.total.Load()
	for end := time.Now().Add(time.Duration(trips) * roundTrip); time.Now().Before(end); {
		if err := x.read(1); err != nil {
			return 0, err
		}
	}
	return int(x.total.Load()-before) * x.recordBytes / trips, nil
}

// reach reads until the window is at least want bytes, and fails if that takes longer than limit.
func (x *exchange) reach(want int, limit time.Duration) error {
	for start := time.Now(); ; {
		got, err := x.perTrip(4)
		if err != nil || got >= want {
			return err
		}
		if time.Since(start) > limit {
			return fmt.Errorf("after %v a healthy channel moves %d bytes a round trip, not %d", limit, got, want)
		}
	}
}

func TestReadersThatStallAtSpeedLeaveAUsefulWindow(t *testing.T) {
	heavy(t)
	for _, c := range []struct {
		stalled, bytes, atOnce int
		delay                  time.Duration
	}{{30, 8 << 20, 192 << 10, time.Millisecond}, {30, 8 << 20, 192 << 10, 5 * time.Millisecond}, {200, 1 << 20, 24 << 10, time.Millisecond}} {
		t.Run(fmt.Sprint(c.stalled, " at ", c.delay), func(t *testing.T) {
			on(t, []path{simulated}, func(r *rig) {
				r.network.Delay, r.network.BufferBytes = c.delay, 64<<20
				rt := r.route(netstack.Config{})
				for i := range c.stalled {
					require.NoError(r, rt.stallAtSpeed(strconv.Itoa(i), c.bytes, 4<<10))
				}
				healthy := rt.open("healthy", 1)
				end := healthy.flood()
				require.NoError(r, healthy.reach(c.atOnce, 50*c.delay))
				require.NoError(r, healthy.reach(2<<20, 2000*c.delay))
				require.NoError(r, healthy.complete(end))
			})
		})
	}
}

// eventWait writes flat out for a while to a reader that takes a record each pause,
// then writes an event, and returns how long that took to arrive.
func (x *exchange) eventWait(pause, writing time.Duration) (time.Duration, error) {
	sentAt := make(chan time.Time, 1)
	written := x.r.start(func() error {
		for end := time.Now().Add(writing); time.Now().Before(end); {
			if err := x.write(1); err != nil {
				return err
			}
		}
		sentAt <- time.Now()
		return cmp.Or(x.part.WriteEvent(0, nil), x.finish())
	})
	for {
		rec, err := x.gate.Next()
		if err == nil && rec.Kind == netstack.KindEvent {
			return time.Since(<-sentAt), cmp.Or(x.drain(), written())
		}
		if err := x.check(rec, err); err != nil {
			return 0, err
		}
		time.Sleep(pause)
	}
}

func TestEventDoesNotQueueBehindASlowReadersBacklog(t *testing.T) {
	on(t, virtual, func(r *rig) {
		r.network.Delay = 100 * time.Microsecond
		rt := r.route(netstack.Config{})
		for _, writing := range []time.Duration{5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second, 20 * time.Second} {
			x := rt.open(writing.String(), 1)
			x.recordBytes = 8
			wait, err := x.eventWait(time.Millisecond, writing)
			require.NoError(r, err)
			require.Less(r, wait, time.Second, "after writing for %v", writing)
		}
	})
}

func TestOneGoroutineMayWriteBeforeItReads(t *testing.T) {
	on(t, virtual, func(r *rig) {
		rt := r.route(netstack.Config{})
		for _, gateFirst := range []bool{false, true} {
			id, start := strconv.FormatBool(gateFirst), time.Now()
			x := newExchange(r, id, 8)
			if x.part = rt.partition(id, 8); gateFirst {
				x.gate = rt.gate(id, upTo(8)...)
			}
			require.NoError(r, x.write(200))
			if !gateFirst {
				x.gate = rt.gate(id, upTo(8)...)
			}
			for range 3 {
				require.NoError(r, cmp.Or(x.part.Flush(), x.read(8*200), x.write(200)))
			}
			x.mustTransfer(0)
			require.Less(r, time.Since(start), 2*time.Second)
		}
	})
}

func TestUnreadStreamThatHasEndedKeepsOnlyItsBytes(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		r.network.Delay = 5 * time.Millisecond
		rt := r.route(netstack.Config{})
		x := rt.open("p", 1)
		written := r.start(func() error { return cmp.Or(x.write(5100), x.part.Finish()) })
		require.NoError(r, cmp.Or(x.read(5000), written()))
		time.Sleep(100 * time.Millisecond)
		require.Less(r, rt.from.Stats().MemoryUsed, int64(64<<10))
		require.Less(r, rt.to.Stats().MemoryUsed, int64(200<<10))
		x.mustTransfer(0)
	})
}
