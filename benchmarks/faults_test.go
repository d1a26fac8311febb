package benchmarks_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/benchmarks/internal/faultproxy"
	"github.com/sluice/sluice/benchmarks/internal/report"
)

// serveBehind starts a server behind a proxy, and returns the proxy's address.
func serveBehind(t *testing.T, faults faultproxy.Faults) string {
	_, addr := proxyTo(t, faults, "")
	return addr
}

// proxyTo starts a proxy for target or, if that is empty, for a new server.
func proxyTo(t *testing.T, faults faultproxy.Faults, target string) (*faultproxy.Proxy, string) {
	proxy := &faultproxy.Proxy{Faults: faults, Target: target}
	if target == "" {
		proxy.Target, _ = serve(t, "--peer-timeout 5s")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	done := make(chan error)
	go func() { done <- proxy.Serve(t.Context(), listener) }()
	t.Cleanup(func() { require.NoError(t, <-done) })
	return proxy, listener.Addr().String()
}

func TestRunSurvivesABadLink(t *testing.T) {
	for name, faults := range map[string]faultproxy.Faults{"resets": {ResetEvery: 2e6}, "flipped bits": {FlipEvery: 2e6}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The run ends once enough has passed for several faults, however slow the machine.
			ctx, interrupt := context.WithCancel(t.Context())
			var out bytes.Buffer
			var passed float64
			watch := tap(func(text string) {
				if passed += lastLine[report.Interval](t, bytes.NewBufferString(text)).BytesPerSec; passed > 8e6 {
					interrupt()
				}
			})
			line := "throughput" + brief + "--duration 1m --channels 16 --memory 4MiB --input " + writeInput(t) + " --server " + serveBehind(t, faults)
			require.NoError(t, execute(ctx, line, io.MultiWriter(&out, watch), t.Output()))
			summary := lastLine[report.Summary](t, &out)
			require.True(t, summary.Verified)
			require.Positive(t, summary.Reconnects)
		})
	}
}

func TestSilentServerIsNamed(t *testing.T) {
	for name, test := range map[string]struct {
		after   int64
		command string
	}{
		"at once":  {1, "throughput"},
		"writing":  {1e6, "throughput"},
		"reading":  {1e6, "throughput --reverse"},
		"for echo": {5e3, "latency"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := serveBehind(t, faultproxy.Faults{SwallowAfter: test.after})
			var out bytes.Buffer
			err := execute(t.Context(), test.command+brief+"--duration 1m --peer-timeout 700ms --server "+addr, &out, t.Output())
			require.ErrorContains(t, err, addr)
			require.False(t, lastLine[report.Summary](t, &out).Verified)
		})
	}
}

func TestProxyAddsARoundTrip(t *testing.T) {
	addr := serveBehind(t, faultproxy.Faults{RoundTrip: 20 * time.Millisecond})
	require.GreaterOrEqual(t, verified(t, "latency"+brief+"--duration 200ms --server "+addr).P50, 20_000.0)
	require.Positive(t, verified(t, "throughput"+brief+"--duration 200ms --server "+addr).RecordsReceived)
}
