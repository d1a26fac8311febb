package netstack_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestBadConfig(t *testing.T) {
	checkGoroutines(t)
	for _, c := range []struct {
		want string
		cfg  netstack.Config
	}{
		{"memory budget", netstack.Config{Memory: -1}},
		{"memory budget", netstack.Config{Memory: 100}},
		{"segment size", netstack.Config{SegmentSize: 1000}},
		{"segment size", netstack.Config{SegmentSize: 32}},
		{"segment size", netstack.Config{SegmentSize: 2 << 20}},
		{"MaxRecordSize", netstack.Config{MaxRecordSize: -1}},
		{"AttachTimeout", netstack.Config{AttachTimeout: -time.Second}},
		{"PeerTimeout", netstack.Config{PeerTimeout: -time.Second}},
		{"Link", netstack.Config{Link: 99}},
		{"name", netstack.Config{Name: strings.Repeat("n", 1<<20)}},
	} {
		_, err := netstack.Listen("127.0.0.1:0", c.cfg)
		require.ErrorContains(t, err, c.want)
	}
	for _, addr := range []string{"127.0.0.1", "127.0.0.1:99999", "unix:"} {
		_, err := netstack.Listen(addr, netstack.Config{})
		require.Error(t, err, addr)
	}
}

func TestBadPartitionOrGateConfig(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		long := strings.Repeat("x", 1<<20)
		for _, c := range []struct {
			want string
			cfg  netstack.PartitionConfig
		}{
			{"ID", netstack.PartitionConfig{Subpartitions: 1}},
			{"ID", netstack.PartitionConfig{ID: long, Subpartitions: 1}},
			{"ubpartitions", netstack.PartitionConfig{ID: "p"}},
			{"ubpartitions", netstack.PartitionConfig{ID: "p", Subpartitions: -1}},
			{"FlushInterval", netstack.PartitionConfig{ID: "p", Subpartitions: 1, FlushInterval: -time.Second}},
			{"ompression", netstack.PartitionConfig{ID: "p", Subpartitions: 1, Compression: 99}},
		} {
			_, err := rt.from.NewResultPartition(r.ctx, c.cfg)
			require.ErrorContains(r, err, c.want)
		}
		for _, c := range []struct {
			want   string
			source netstack.Source
		}{
			{"ID", netstack.Source{}},
			{"ID", netstack.Source{Partition: long}},
			{"-1", netstack.Source{Partition: "p", Subpartition: -1}},
			{"port", netstack.Source{Partition: "p", Addr: "127.0.0.1"}},
			{"both", netstack.Source{Partition: "p", Addr: rt.from.addr, Peer: "name"}},
		} {
			// A good source comes first, and must not be claimed by a gate that never opened.
			_, err := rt.to.NewInputGate(r.ctx, netstack.GateConfig{Sources: append(rt.sources("p", 0).Sources, c.source)})
			require.ErrorContains(r, err, c.want)
		}
		_, err := rt.to.NewInputGate(r.ctx, netstack.GateConfig{})
		require.ErrorContains(r, err, "0 sources")
		rt.open("p", 1).mustTransfer(1)
	})
}

func TestRefusedCallsLeaveTheExchangeIntact(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{MaxRecordSize: 1000}).open("p", 2).attach()
		for _, write := range []func(int, []byte) error{x.part.WriteRecord, x.part.WriteEvent} {
			err := write(0, make([]byte, 1001))
			require.ErrorIs(r, err, netstack.ErrRecordTooLarge)
			require.ErrorContains(r, err, "1000")
			require.ErrorContains(r, write(2, nil), "2")
			require.ErrorContains(r, write(-7, nil), "-7")
		}
		for _, ch := range []int{-1, 2} {
			require.Error(r, x.gate.Pause(ch))
			require.Error(r, x.gate.Resume(ch))
			_, err := x.gate.NextFrom(ch)
			require.Error(r, err)
		}
		require.NoError(r, cmp.Or(x.write(1), x.part.Finish()))
		require.ErrorContains(r, x.part.WriteRecord(0, nil), "Finish")
		require.ErrorContains(r, x.part.WriteEvent(0, nil), "Finish")
		require.NoError(r, x.complete(x.part.Wait))
	})
}

func TestRecordTooLargeForTheReader(t *testing.T) {
	on(t, links, func(r *rig) {
		rt := between(r.listen(netstack.Config{}), r.listen(netstack.Config{MaxRecordSize: 1000}))
		for id, size := range map[string]int{"in place": 1001, "spanning": 1 << 20} {
			x := rt.open(id, 1)
			x.recordBytes = size
			end := x.flood()
			require.ErrorIs(r, x.drain(), netstack.ErrRecordTooLarge)
			require.ErrorContains(r, end(), "1000")
		}
		rt.open("fits", 1).mustTransfer(10)
	})
}

func TestDuplicatesAreRefused(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		x := rt.open("orders", 1).attach()
		requireRefusals := func() {
			_, err := rt.from.NewResultPartition(r.ctx, netstack.PartitionConfig{ID: "orders", Subpartitions: 1})
			require.ErrorIs(r, err, netstack.ErrDuplicate)
			require.ErrorContains(r, err, "orders")
			require.ErrorIs(r, nextError(rt.gate("orders", 0)), netstack.ErrDuplicate)
		}
		requireRefusals()
		x.mustTransfer(10)
		requireRefusals()
	})
}

func TestGateAsksForASubpartitionOutOfRange(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		early := rt.gate("orders", 77)
		x := rt.open("orders", 2)
		require.ErrorContains(r, nextError(early), "77")
		require.ErrorContains(r, nextError(rt.gate("orders", 88)), "88")
		x.mustTransfer(10)
	})
}
