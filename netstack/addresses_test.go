package netstack_test

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestDialOnlyEndpointSendsAndReceives(t *testing.T) {
	on(t, links, func(r *rig) {
		hub, edge := r.listen(netstack.Config{}), r.dialOnly(netstack.Config{Name: "edge"})
		require.Nil(r, edge.Addr())
		proxy := r.proxy(hub.addr)
		up := route{edge, hub, netstack.Source{Peer: "edge"}}.open("up", 2)
		require.NoError(r, edge.Connect(r.ctx, proxy.Addr()))
		between(hub, edge).via(proxy.Addr()).open("down", 2).mustTransfer(100)
		up.attach()
		require.Equal(r, 1, proxy.Counts().Accepted)

		proxy.Reset()
		up.mustTransfer(100)
	})
}

func TestConnectKeepsALinkUp(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		hub, edge := r.listen(netstack.Config{}), r.dialOnly(netstack.Config{Name: "edge"})
		proxy := r.proxy(hub.addr)
		ctx, cancel := context.WithCancel(r.ctx)
		require.NoError(r, edge.Connect(ctx, proxy.Addr()))
		cancel()

		proxy.Swallow()
		time.Sleep(3 * time.Minute)
		proxy.Reset()
		route{edge, hub, netstack.Source{Peer: "edge"}}.open("p", 1).mustTransfer(10)
	})
}

func TestConnectGivesUp(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		n := r.dialOnly(netstack.Config{Dial: r.dialAfter(nil, nil)})
		addr := r.listen(netstack.Config{}).addr
		require.ErrorIs(r, n.Connect(ctx, addr), context.DeadlineExceeded)

		err := n.Connect(r.ctx, addr)
		require.ErrorContains(r, err, "within 2m0s")
		require.ErrorContains(r, err, errPlanned.Error())
		require.ErrorContains(r, n.Connect(r.ctx, "no port"), "host:port")
	})
}

func TestUnknownPeerNameIsNotFound(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		err := nextError(route{to: r.listen(netstack.Config{}), source: netstack.Source{Peer: "nobody"}}.gate("p", 0))
		require.ErrorIs(r, err, netstack.ErrNotFound)
		require.ErrorContains(r, err, "nobody")
	})
}

func TestHostsOwnListener(t *testing.T) {
	on(t, sockets, func(r *rig) {
		l := r.newListener()
		from := r.dialOnly(netstack.Config{}).serve(l)
		between(from, r.dialOnly(netstack.Config{Dial: r.dial})).open("p", 2).mustTransfer(100)
		require.NoError(r, from.Close())
		_, err := l.Accept()
		require.ErrorIs(r, err, net.ErrClosed)
		require.ErrorIs(r, r.dialOnly(netstack.Config{}).Serve(l), net.ErrClosed)
	})
}

func TestTheTwoLinksTalkToEachOther(t *testing.T) {
	on(t, []path{eventLoop}, func(r *rig) {
		loop := r.listen(netstack.Config{})
		r.link = netstack.LinkConn
		conn := r.listen(netstack.Config{})
		between(loop, conn).open("p", 2).mustTransfer(500)
		between(conn, loop).open("p", 2).mustTransfer(500)
	})
}

func TestUnixSocket(t *testing.T) {
	on(t, sockets, func(r *rig) {
		r.unix = true
		from := r.listen(netstack.Config{})
		file := strings.TrimPrefix(from.addr, "unix:")
		between(from, r.dialOnly(netstack.Config{})).open("p", 2).mustTransfer(500)
		require.NoError(r, from.Close())
		require.NoFileExists(r, file)

		require.NoError(r, os.WriteFile(file, []byte("not a socket"), 0o600))
		_, err := netstack.Listen(from.addr, r.configure(netstack.Config{}))
		require.Error(r, err)
		require.FileExists(r, file)
	})
}

func TestIPv6(t *testing.T) {
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback:", err)
	}
	require.NoError(t, l.Close())
	on(t, sockets, func(r *rig) {
		from := r.adopt(netstack.Listen("[::1]:0", r.configure(netstack.Config{})))
		from.addr = from.Addr().String()
		between(from, r.dialOnly(netstack.Config{})).open("p", 2).mustTransfer(100)
	})
}
