package clustertest

import (
	"context"
	"net"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddrsAreFreeWhileOtherTestsStartProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does Addrs hold off a fork")
	}
	require.NoError(t, exec.CommandContext(t.Context(), "true").Run())
	var spawned atomic.Int64
	var spawner sync.WaitGroup
	defer spawner.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spawner.Go(func() {
		for ctx.Err() == nil {
			if exec.CommandContext(ctx, "true").Run() == nil {
				spawned.Add(1)
			}
		}
	})
	// The test shows something only if children were forked between the probes.
	for probes := 0; probes < 300 || spawned.Load() < 10; probes++ {
		require.Less(t, probes, 5000, "only %d processes have run meanwhile", spawned.Load())
		l, err := net.Listen("tcp", Addrs(t, 1)[0])
		require.NoError(t, err)
		t.Cleanup(func() { _ = l.Close() })
	}
}
