package netstack_test

import (
	"io"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/netstack/internal/peer"
)

func TestBlockedLoggerHoldsUpNoLink(t *testing.T) {
	on(t, links, func(r *rig) {
		unread, blocked := io.Pipe()
		defer unread.Close()
		reader := r.dialOnly(netstack.Config{Logger: slog.New(slog.NewTextHandler(blocked, &slog.HandlerOptions{Level: slog.LevelDebug}))})
		leaving, staying := r.listen(netstack.Config{}), r.listen(netstack.Config{})
		proxy := r.proxy(staying.addr)
		lost := between(leaving, reader).open("p", 1).attach()
		healthy := between(staying, reader).via(proxy.Addr()).open("p", 1).attach()

		require.NoError(r, leaving.Close())
		require.ErrorAs(r, lost.drain(), new(*netstack.PeerError))
		proxy.Reset()
		healthy.mustTransfer(1000)
	})
}

func TestCleanEndLogsNoLostPeer(t *testing.T) {
	on(t, []path{simulated}, func(r *rig) {
		r.network.Delay = 2 * time.Second // so the last frames of a channel are still on their way
		unread, log := io.Pipe()
		var all []byte
		text := r.start(func() (err error) {
			all, err = io.ReadAll(unread)
			return err
		})
		from := r.listen(netstack.Config{PeerTimeout: time.Minute})
		to := r.dialOnly(netstack.Config{PeerTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(log, nil))})
		x := between(from, to).open("p", 1).attach()
		require.NoError(r, x.part.Finish())
		require.NoError(r, from.Close())
		r.eventually("the peer has gone", func() bool { return len(to.Stats().Peers) == 0 })
		require.NoError(r, x.drain())
		r.all(to.Close, func() error { time.Sleep(time.Minute); return log.Close() }, text)
		require.NotContains(r, string(all), "lost a peer")
	})
}

func TestSocketFileOfADeadProcessIsReplaced(t *testing.T) {
	on(t, []path{{name: "unix", unix: true}}, func(r *rig) {
		addr := r.freeAddr()
		_, file := peer.SplitAddr(addr)
		dead, err := net.Listen("unix", file)
		require.NoError(r, err)
		dead.(*net.UnixListener).SetUnlinkOnClose(false)
		require.NoError(r, dead.Close())

		live := r.adopt(netstack.Listen(addr, netstack.Config{}))
		live.addr = addr
		_, err = netstack.Listen(addr, netstack.Config{})
		require.ErrorContains(r, err, "in use")
		between(live, r.dialOnly(netstack.Config{})).open("p", 1).mustTransfer(1)

		addr = r.freeAddr()
		_, file = peer.SplitAddr(addr)
		require.NoError(r, os.WriteFile(file, []byte("not a socket"), 0o600))
		_, err = netstack.Listen(addr, netstack.Config{})
		require.Error(r, err)
		require.FileExists(r, file)
	})
}

func TestRedialThatReachesAnotherServerNamesBothCauses(t *testing.T) {
	on(t, links, func(r *rig) {
		first, second := r.listen(netstack.Config{}), r.listen(netstack.Config{})
		balancer, move := r.proxyForRestart(first, second)
		x := between(first, r.dialOnly(netstack.Config{})).via(balancer.Addr()).open("p", 1).attach()
		move()
		err := x.drain()
		require.ErrorContains(r, err, "restarted")
		require.ErrorContains(r, err, "load balancer")
	})
}
