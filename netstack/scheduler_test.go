package netstack_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestFailureNamesItsChannel(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		rt.partition("broken", 1).Abort(errPlanned)
		for id, want := range map[string]string{"broken": errPlanned.Error(), "absent": "not found within 50ms"} {
			cfg := netstack.GateConfig{MoreSources: true, AttachTimeout: time.Hour}
			if id == "absent" {
				cfg.AttachTimeout = 50 * time.Millisecond
			}
			gate, source := rt.to.gate(r.ctx, cfg), rt.sources(id, 0).Sources[0]
			rt.to.partition(r.ctx, netstack.PartitionConfig{ID: "beside " + id, Subpartitions: 1})
			for _, s := range []netstack.Source{{Partition: "beside " + id}, source} {
				_, err := gate.AddSource(s)
				require.NoError(r, err)
			}
			err := nextError(gate)
			failed := requireAs[*netstack.ChannelError](r, err)
			require.Equal(r, 1, failed.Channel)
			require.Equal(r, source, failed.Source)
			require.ErrorContains(r, err, want)
			require.Equal(r, failed.Err.Error(), err.Error())
		}
	})
}

func TestAttachTimeoutsOfTheirOwn(t *testing.T) {
	on(t, virtual, func(r *rig) {
		rt, start := r.route(netstack.Config{AttachTimeout: time.Second}), time.Now()
		part := rt.from.partition(r.ctx, netstack.PartitionConfig{ID: "p", Subpartitions: 1, AttachTimeout: time.Minute})
		require.ErrorContains(r, part.Wait(), "no reader came within 1m0s")

		gate := rt.to.gate(r.ctx, netstack.GateConfig{MoreSources: true, AttachTimeout: 10 * time.Second})
		time.Sleep(time.Minute)
		_, err := gate.AddSource(rt.sources("absent", 0).Sources[0])
		require.NoError(r, err)
		require.ErrorIs(r, nextError(gate), netstack.ErrNotFound)
		require.Equal(r, 130*time.Second, time.Since(start))
	})
}

func TestDroppedPeerFailsAtOnceAndCanReturn(t *testing.T) {
	on(t, links, func(r *rig) {
		cfg := netstack.Config{PeerTimeout: time.Hour, Connections: 2}
		rt, proxy := r.proxiedRoute(cfg)
		x, y := rt.open("x", 1).attach(), rt.open("y", 1).attach()
		bystander := between(r.listen(cfg), rt.to).open("p", 1).attach()
		proxy.Swallow()
		rt.to.DropPeer(proxy.Addr(), netstack.ErrClosed)
		for _, lost := range []*exchange{x, y} {
			failure := requireAs[*netstack.PeerError](r, lost.drain())
			require.Equal(r, proxy.Addr(), failure.Addr)
			require.ErrorIs(r, failure, netstack.ErrClosed)
		}

		waiting := rt.gate("never reached", 0)
		rt.to.DropPeer(proxy.Addr(), errPlanned)
		require.ErrorIs(r, nextError(waiting), errPlanned)

		bystander.mustTransfer(10)
		proxy.Reset()
		rt.open("again", 2).mustTransfer(10)
		require.ErrorAs(r, x.part.Wait(), new(*netstack.PeerError))
	})
}

func TestProducerDropsAReaderByName(t *testing.T) {
	on(t, links, func(r *rig) {
		from := r.listen(netstack.Config{})
		x := between(from, r.dialOnly(netstack.Config{Name: "worker"})).open("p", 1).attach()
		from.DropPeer("worker", errPlanned)
		require.ErrorIs(r, x.part.Wait(), errPlanned)
		require.ErrorAs(r, x.drain(), new(*netstack.PeerError))
	})
}

func TestRefusedRedialsMeanDeath(t *testing.T) {
	on(t, links, func(r *rig) {
		const timeout = 200 * time.Millisecond
		rt, proxy := r.proxiedRoute(netstack.Config{PeerTimeout: time.Hour, RefusedTimeout: timeout})
		x := rt.open("p", 1).attach()
		start := time.Now()
		proxy.Close()
		require.ErrorContains(r, requireAs[*netstack.PeerError](r, x.drain()), "refused connections for 200ms")
		require.GreaterOrEqual(r, time.Since(start), timeout)
		require.True(r, !r.virtual || time.Since(start) < 2*timeout)
	})
}

func TestOnRequestMakesPartitionsOnDemand(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		asked := make(chan string, 10)
		rt := r.route(netstack.Config{
			Name:      "node",
			OnRequest: func(peer netstack.PeerInfo, id string) { asked <- peer.Name + " wants " + id },
			Authorize: func(_ netstack.PeerInfo, id string) error { return map[string]error{"secret": errPlanned}[id] },
		})
		if r.path != local {
			require.ErrorIs(r, nextError(rt.gate("secret", 0)), netstack.ErrDenied)
		}
		rt.open("exists", 1).mustTransfer(1)
		x := newExchange(r, "lazy", 50)
		x.gate = rt.gate("lazy", upTo(50)...)
		require.Equal(r, "node wants lazy", <-asked)
		x.part = rt.partition("lazy", 50)
		x.mustTransfer(1)
		require.Empty(r, asked)
	})
}

func TestStuckOnRequestIsBoundedAndHoldsUpNothing(t *testing.T) {
	on(t, virtual, func(r *rig) {
		var calls atomic.Int64
		release := make(chan struct{})
		rt := r.route(netstack.Config{OnRequest: func(netstack.PeerInfo, string) {
			calls.Add(1)
			<-release
		}})
		var gates []*netstack.InputGate
		for i := range 100 {
			gates = append(gates, rt.gate(strconv.Itoa(i), 0))
		}
		rt.open("healthy", 1).mustTransfer(100)
		synctest.Wait()
		require.EqualValues(r, 16, calls.Load())
		for _, gate := range gates[50:] {
			gate.Stop()
		}
		synctest.Wait()
		close(release)
		synctest.Wait()
		require.EqualValues(r, 50, calls.Load())
	})
}
