package netstack_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func (n *node) group(memory int64) *netstack.Group {
	g, err := n.NewGroup(netstack.GroupConfig{Memory: memory})
	require.NoError(n.r, err)
	n.r.Cleanup(func() { _ = g.Close() })
	return g
}

// query is a group on each end of a route.
type query struct {
	route
	writers, readers *netstack.Group
}

func (rt route) query(memory int64) query {
	g := rt.from.group(memory)
	if rt.from == rt.to {
		return query{rt, g, g}
	}
	return query{rt, g, rt.to.group(memory)}
}

func (q query) open(id string, channels int) *exchange {
	r, cfg := q.from.r, q.sources(id, upTo(channels)...)
	cfg.Group = q.readers
	x := newExchange(r, id, channels)
	x.part, x.gate = q.from.partition(r.ctx, netstack.PartitionConfig{ID: id, Subpartitions: channels, Group: q.writers}), q.to.gate(r.ctx, cfg)
	return x
}

func TestNarrowGroupGetsItsShareOfTheLink(t *testing.T) {
	heavy(t)
	// The network's buffer stands for a socket's, where a wide group's bytes would queue.
	for _, c := range []struct{ queued, recordBytes int }{{128 << 10, 1000}, {4 << 20, 2000}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			on(t, []path{simulated}, func(r *rig) {
				r.network.Delay, r.network.BytesPerSecond, r.network.BufferBytes = 100*time.Microsecond, 50_000_000, c.queued
				rt := r.route(netstack.Config{})
				both := []*exchange{rt.query(0).open("wide", 32), rt.query(0).open("narrow", 1)}
				var ends, drains []func() error
				for _, x := range both {
					x.recordBytes = c.recordBytes
					ends, drains = append(ends, x.flood()), append(drains, r.start(x.drain))
				}
				time.Sleep(1500 * time.Millisecond)
				wide, narrow := both[0].total.Load(), both[1].total.Load()
				time.Sleep(time.Second)
				wide, narrow = both[0].total.Load()-wide, both[1].total.Load()-narrow
				// By channel it would be 0.03. It exceeds a half when the wide group's writer waits to be scheduled.
				require.InDelta(r, 0.6, float64(narrow)/float64(wide+narrow), 0.2)
				r.all(append(ends, drains...)...)
			})
		})
	}
}

func TestGroupKeepsToItsMemory(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		const memory = 256 << 10
		rt := r.route(netstack.Config{})
		q := rt.query(memory)
		x := q.open("p", 8)
		end := x.flood()
		for range 20 {
			require.NoError(r, x.read(scaled(300)))
			require.LessOrEqual(r, max(q.writers.Stats().MemoryUsed, q.readers.Stats().MemoryUsed), int64(memory))
		}
		_, err := rt.from.NewResultPartition(r.ctx, netstack.PartitionConfig{ID: "wide", Subpartitions: 60, Group: q.writers})
		require.ErrorContains(r, err, "group")
		require.Equal(r, &netstack.BudgetError{Need: 68 * 4 << 10, Budget: memory, Channels: 60}, requireAs[*netstack.BudgetError](r, err))
		rt.open("ungrouped", 60).mustTransfer(1)
		require.NoError(r, x.complete(end))
	})
}

func TestClosingAGroupAbortsOnlyWhatIsInIt(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		q := rt.query(0)
		x, bystander := q.open("p", 2).attach(), rt.query(0).open("other", 2).attach()
		stored := rt.store(netstack.PartitionConfig{ID: "stored", Subpartitions: 1, Group: q.writers})
		require.NoError(r, cmp.Or(stored.write(1), stored.finish()))
		written := x.stall()
		require.Len(r, q.writers.Stats().Outputs, 3)

		require.NoError(r, q.writers.Close())
		require.ErrorIs(r, written(), netstack.ErrClosed)
		require.ErrorContains(r, x.drain(), "group is closed")
		require.ErrorContains(r, rt.reread(stored, "stored").drain(), "group is closed")
		require.Zero(r, q.writers.Stats().MemoryUsed)
		bystander.mustTransfer(100)

		_, err := rt.from.NewResultPartition(r.ctx, netstack.PartitionConfig{ID: "late", Subpartitions: 1, Group: q.writers})
		require.ErrorContains(r, err, "group is closed")
		_, err = rt.from.NewInputGate(r.ctx, netstack.GateConfig{MoreSources: true, Group: q.writers})
		require.ErrorIs(r, err, netstack.ErrClosed)
	})
}

func TestBadGroup(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		rt := r.route(netstack.Config{})
		for _, memory := range []int64{-1, 100} {
			_, err := rt.from.NewGroup(netstack.GroupConfig{Memory: memory})
			require.ErrorAs(r, err, new(*netstack.BudgetError))
		}
		_, err := rt.from.NewResultPartition(r.ctx, netstack.PartitionConfig{ID: "p", Subpartitions: 1, Group: rt.to.group(0)})
		require.ErrorContains(r, err, "another endpoint")
		require.NoError(r, rt.from.Close())
		_, err = rt.from.NewGroup(netstack.GroupConfig{})
		require.ErrorIs(r, err, netstack.ErrClosed)
	})
}

func TestTotalsOutliveTheirChannels(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		q := rt.query(0)
		x := q.open("grouped", 2)
		require.NoError(r, x.complete(x.stall()))
		rt.open("ungrouped", 1).mustTransfer(7)
		require.NoError(r, q.writers.Close())

		records, written, read := x.total.Load(), q.writers.Stats().Totals, q.readers.Stats().Totals
		require.Equal(r, []int64{records, records * 1005}, []int64{written.RecordsWritten, written.BytesWritten})
		require.Equal(r, []int64{records, records * 1005}, []int64{read.RecordsRead, read.BytesRead})
		require.Positive(r, written.Backpressure)
		require.Equal(r, records+7, rt.from.Stats().Totals.RecordsWritten)
		require.Equal(r, records+7, rt.to.Stats().Totals.RecordsRead)
		if r.path != local {
			require.Greater(r, rt.from.Stats().Peers[0].BytesSent, (records+7)*1005)
			require.Greater(r, rt.to.Stats().Peers[0].BytesReceived, (records+7)*1005)
		}
	})
}
