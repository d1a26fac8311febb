package netstack_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestLoneRecordIsFlushed(t *testing.T) {
	const interval = 100 * time.Microsecond
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		var writers []func() error
		for i, flush := range []time.Duration{interval, interval, interval, netstack.FlushAlways} {
			x := rt.openWith(netstack.PartitionConfig{ID: strconv.Itoa(i), FlushInterval: flush}).attach()
			random := rand.New(rand.NewPCG(1, uint64(i)))
			writers = append(writers, func() error {
				for range scaled(500) {
					time.Sleep(time.Duration(random.IntN(4)) * interval / 2)
					start := time.Now()
					if err := cmp.Or(x.write(1), x.read(1)); err != nil {
						return err
					}
					if took := time.Since(start); r.virtual && took > max(flush, 0) {
						return fmt.Errorf("a record took %v with a flush interval of %v", took, flush)
					}
				}
				return x.transfer(0)
			})
		}
		r.all(writers...)
	})
}

func TestFlushWhilePausedOrOutOfCredit(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		// The larger count is past a new channel's credit, but not past what its writer can queue.
		for _, records := range []int{1, 20} {
			x := rt.openWith(netstack.PartitionConfig{ID: strconv.Itoa(records), FlushInterval: netstack.FlushNever}).attach()
			require.NoError(r, x.gate.Pause(0))
			require.NoError(r, x.write(records))
			require.NoError(r, x.part.Flush())
			read := r.start(func() error { return x.read(records) })
			rt.open("meanwhile"+strconv.Itoa(records), 1).mustTransfer(1)
			require.EqualValues(r, 1, x.total.Load(), "a paused channel was read")

			require.NoError(r, x.gate.Resume(0))
			require.NoError(r, read())
			x.mustTransfer(0)
		}
	})
}

func TestMostChannelsEndEmpty(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{}).open("p", 100)
		require.NoError(r, x.complete(func() error { return cmp.Or(x.writeTo(0), x.writeTo(57), x.writeTo(99), x.finish()) }))
		require.EqualValues(r, 3, x.total.Load())
	})
}

// requireTransfers opens n exchanges at once and completes them all.
func requireTransfers(rt route, n, records int) {
	var transfers []func() error
	for i := range n {
		x := rt.open("many/"+strconv.Itoa(i), 1)
		transfers = append(transfers, func() error { return x.transfer(records) })
	}
	rt.from.r.all(transfers...)
}

func TestGatesShortOfMemoryWhileAnotherCloses(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: 128 << 10, SegmentSize: 4 << 10})
		hog := rt.open("hog", 4)
		end := hog.stall()
		closed := r.start(hog.gate.Close)
		requireTransfers(rt, 8, scaled(300))
		require.NoError(r, closed())
		require.ErrorAs(r, end(), new(*netstack.RemoteError))
	})
}

func TestBusyExchangeDoesNotStarveLaterOnes(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: 1 << 20})
		busy := rt.open("busy", 8)
		end := busy.stall()
		require.NoError(r, busy.read(scaled(4000)))
		requireTransfers(rt, 100, scaled(30))
		require.NoError(r, busy.complete(end))
	})
}

func TestBacklogWithoutCreditGetsCredit(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: 64 << 10})
		x := newExchange(r, "p", 1)
		x.part = rt.partition("p", 1)
		end := x.stall()
		x.gate = rt.gate("p", 0)
		require.NoError(r, x.read(500))
		require.NoError(r, x.complete(end))
	})
}

func TestTrickleIsReadBesideFlood(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		const memory = 1 << 20
		rt := r.route(netstack.Config{Memory: memory})
		flood, trickle := newExchange(r, "flood", 1), rt.partition("trickle", 1)
		flood.part = rt.partition("flood", 1)
		flood.gate = rt.to.gate(r.ctx, netstack.GateConfig{
			Sources: append(rt.sources("flood", 0).Sources, rt.sources("trickle", 0).Sources...),
		})
		end := flood.stall()
		for range 5 {
			require.NoError(r, trickle.WriteEvent(0, []byte("drip")))
			before := flood.total.Load()
			for {
				rec, err := flood.gate.Next()
				if rec.Channel == 1 {
					break
				}
				require.NoError(r, flood.check(rec, err))
			}
			if r.path == local { // elsewhere the count depends on when the link's goroutines run
				require.Less(r, (flood.total.Load()-before)*int64(flood.recordBytes), int64(memory))
			}
		}
		require.NoError(r, trickle.Finish())
		require.NoError(r, flood.complete(end))
	})
}

func TestRecordsAroundSegmentBoundaries(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		for _, segment := range []int{64, 2 << 10, 32 << 10} {
			if testing.Short() && segment > 64 {
				break
			}
			rt := r.route(netstack.Config{SegmentSize: segment})
			sizes := []int{0}
			for d := -16; d <= 16; d++ {
				sizes = append(sizes, segment+d, 2*segment+d)
			}
			// A channel of its own puts each size at the start of a segment; a shared one puts them anywhere.
			shared := rt.openWith(netstack.PartitionConfig{ID: "shared", FlushInterval: time.Millisecond})
			for _, size := range sizes {
				own := rt.openWith(netstack.PartitionConfig{ID: strconv.Itoa(size), FlushInterval: time.Millisecond})
				own.recordBytes, shared.recordBytes = size, size
				r.all(
					func() error { return cmp.Or(own.write(1), shared.write(1)) },
					func() error { return cmp.Or(own.read(1), shared.read(1)) })
				own.mustTransfer(0)
			}
			shared.mustTransfer(0)
		}
	})
}

func TestRecordLargerThanTheBudget(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{Memory: 64 << 10}).open("p", 2)
		x.recordBytes = 300 << 10
		x.mustTransfer(2)
	})
}

func TestStalledReaderStopsOnlyItsOwnWriter(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		const memory = 1 << 20
		rt := r.route(netstack.Config{Memory: memory})
		stalled := rt.open("stalled", 2)
		end := stalled.stall()
		rt.open("other", 2).mustTransfer(scaled(2000))

		require.LessOrEqual(r, sum(stalled.part.Stats()).Bytes, int64(2*memory))
		require.LessOrEqual(r, rt.from.Stats().MemoryUsed, int64(memory))
		require.LessOrEqual(r, rt.to.Stats().MemoryUsed, int64(memory))
		require.NoError(r, stalled.complete(end))
	})
}

func TestEitherSideEndsAtARandomMoment(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: 256 << 10, SegmentSize: 1 << 10})
		random := rand.New(rand.NewPCG(2, 0))
		for i := range scaled(70) {
			id := strconv.Itoa(i)
			partCtx, cancelPart := context.WithCancel(r.ctx)
			gateCtx, cancelGate := context.WithCancel(r.ctx)
			x := newExchange(r, id, 3)
			x.recordBytes = 8 + random.IntN(3000)
			x.part = rt.from.partition(partCtx, netstack.PartitionConfig{ID: id, Subpartitions: 3})
			x.gate = rt.to.gate(gateCtx, rt.sources(id, 0, 1, 2))
			x.attach()
			endings := []func(){
				cancelPart, cancelGate,
				func() { _ = x.part.Close() }, func() { _ = x.gate.Close() },
				func() { x.part.Abort(errPlanned) }, func() { x.gate.Abort(errPlanned) },
				func() { r.tasks.Go(cancelPart); x.gate.Abort(errPlanned) },
			}
			written := r.start(func() error { return x.write(1 << 30) })
			require.NoError(r, x.read(random.IntN(100)))
			r.tasks.Go(endings[i%len(endings)])

			err := x.drain()
			require.Error(r, err, "a cut-off stream looked complete")
			require.NotErrorIs(r, err, errWrongRecord)
			require.Error(r, written())
			require.Error(r, x.part.Wait())
			require.NoError(r, r.ctx.Err())
			cancelPart()
			cancelGate()
		}
		rt.open("afterwards", 3).mustTransfer(100)
	})
}

func TestTooManyChannelsNameTheBudgetNeeded(t *testing.T) {
	const memory, channels = 64 << 10, 100
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: memory})
		_, err := rt.from.NewResultPartition(r.ctx, netstack.PartitionConfig{ID: "p", Subpartitions: channels})
		refusal := requireAs[*netstack.BudgetError](r, err)
		require.EqualValues(r, memory, refusal.Budget)
		if r.path != local {
			_, err = rt.to.NewInputGate(r.ctx, rt.sources("p", upTo(channels)...))
			require.Equal(r, refusal.Need, requireAs[*netstack.BudgetError](r, err).Need)
		}
		rt.open("p", 2).mustTransfer(10)

		r.route(netstack.Config{Memory: refusal.Need}).open("p", channels).mustTransfer(scaled(10))
	})
}

func TestFullBudgetIsUsableAgain(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{Memory: 64 << 10})
		for i := range 5 {
			x := rt.open(strconv.Itoa(i), 16)
			x.mustTransfer(10)
			require.ErrorIs(r, nextError(x.gate), io.EOF)
		}
	})
}
