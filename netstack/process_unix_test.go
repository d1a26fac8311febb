//go:build unix

package netstack_test

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func cpuTime(r *rig) time.Duration {
	var usage syscall.Rusage
	require.NoError(r, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestIdleChannelsCostAlmostNoCPU(t *testing.T) {
	heavy(t)
	alone(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{}).openWith(netstack.PartitionConfig{ID: "p", Subpartitions: 10_000, FlushInterval: time.Millisecond})
		x.recordBytes = 8
		x.attach()
		runtime.GC()
		period := 100 * time.Millisecond
		if r.virtual {
			period = time.Second
		}
		r.eventually("a quiet period", func() bool {
			before := cpuTime(r)
			time.Sleep(period)
			return cpuTime(r)-before < 5*time.Millisecond
		})
		x.mustTransfer(0)
	})
}

func tinyBuffers(_, _ string, c syscall.RawConn) error {
	var err error
	return errors.Join(c.Control(func(fd uintptr) {
		err = errors.Join(
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, 4096),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096))
	}), err)
}

func TestBothDirectionsFullWithTinySocketBuffers(t *testing.T) {
	on(t, links, func(r *rig) {
		r.network.BufferBytes = 100
		l, dial := r.network.Listen(), r.dial
		if !r.virtual {
			var err error
			l, err = (&net.ListenConfig{Control: tinyBuffers}).Listen(r.ctx, "tcp", "127.0.0.1:0")
			require.NoError(r, err)
			dial = (&net.Dialer{Control: tinyBuffers}).DialContext
		}
		a, b := r.dialOnly(netstack.Config{}).serve(l), r.dialOnly(netstack.Config{Name: "b", Dial: dial})
		down, up := between(a, b).open("down", 4), route{b, a, netstack.Source{Peer: "b"}}.open("up", 4)
		r.all(func() error { return down.transfer(100) }, func() error { return up.transfer(100) })
		require.Zero(r, a.Stats().Reconnects)
	})
}

// failureListener counts the accepts that fail.
type failureListener struct {
	net.Listener
	failures *atomic.Int64
}

func (l failureListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		l.failures.Add(1)
	}
	return c, err
}

// exhaustDescriptors uses up all of the process's file descriptors but the spare ones.
func exhaustDescriptors(r *rig, spare int) (restore func()) {
	var limit syscall.Rlimit
	require.NoError(r, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	lowered := limit
	lowered.Cur = 256
	require.NoError(r, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &lowered))
	var files []*os.File
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		files = append(files, f)
	}
	for _, f := range files[:spare] {
		require.NoError(r, f.Close())
	}
	restore = func() {
		require.NoError(r, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
		for _, f := range files {
			_ = f.Close()
		}
	}
	r.Cleanup(restore)
	return restore
}

func TestAcceptsAgainAfterRunningOutOfDescriptors(t *testing.T) {
	alone(t, sockets, func(r *rig) {
		var failures atomic.Int64
		from := r.dialOnly(netstack.Config{}).serve(failureListener{r.newListener(), &failures})
		to := r.dialOnly(netstack.Config{})
		restore := exhaustDescriptors(r, 1) // for the dial
		x := between(from, to).open("p", 1)
		r.eventually("accepting fails more than once", func() bool { return failures.Load() > 2 })
		restore()
		x.mustTransfer(10)
	})
}

// A link takes several descriptors, one after another, and can run out at any of them.
func TestRunningOutOfDescriptorsAfterTheHandshake(t *testing.T) {
	alone(t, sockets, func(r *rig) {
		for spare := 2; spare < 12; spare++ {
			var dials atomic.Int64
			rt := r.route(netstack.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
				dials.Add(1)
				return r.dial(ctx, network, address)
			}})
			restore := exhaustDescriptors(r, spare)
			x := rt.open("p", 1)
			transferred := r.start(func() error { return x.transfer(10) })
			r.eventually("the link works or fails", func() bool { return x.total.Load() > 0 || dials.Load() > 1 })
			restore()
			require.NoError(r, transferred())
			r.all(rt.from.Close, rt.to.Close)
		}
	})
}
