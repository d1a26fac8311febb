package clustertest

import (
	"context"
	"net"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddrsAreFreeWhileOtherTestsStartProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does Addrs hold off a fork")
	}
	var spawner sync.WaitGroup
	defer spawner.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spawner.Go(func() {
		for ctx.Err() == nil {
			_ = exec.CommandContext(ctx, "true").Run()
		}
	})
	for range 300 {
		l, err := net.Listen("tcp", Addrs(t, 1)[0])
		require.NoError(t, err)
		t.Cleanup(func() { _ = l.Close() })
	}
}
