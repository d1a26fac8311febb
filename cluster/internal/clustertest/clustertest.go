// Package clustertest holds what the tests of cluster and the packages below it share.
package clustertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/cluster"
)

// Patience bounds every wait, so that a hang fails the test that has it.
const Patience = time.Minute

// Main runs a package's tests, and fails if they leave a goroutine.
func Main(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

// Eventually polls until check passes, for state that has no event to wait on.
func Eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 25*time.Millisecond)
}

// Lacking skips the test, or fails it in CI, where nothing may be missing.
func Lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need makes sure that programs are on the PATH.
func Need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacking(t, program+" on the PATH")
		}
	}
}

// Addrs returns n loopback addresses for a program to listen on. Their ports lie
// below those that the system picks by itself, so no other socket takes one
// meanwhile. Holding the same UDP port keeps each from tests in other processes.
func Addrs(t *testing.T, n int) (addrs []string) {
	for tries := 0; len(addrs) < n; tries++ {
		require.Less(t, tries, 1000, "no port is free")
		addr := fmt.Sprintf("127.0.0.1:%d", 10_000+rand.IntN(20_000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if canListen(addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func canListen(addr string) bool {
	// A child forked meanwhile would keep the socket open until its exec. On
	// some other systems Listen takes this lock itself, and it is not reentrant.
	if runtime.GOOS == "linux" {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	l, err := net.Listen("tcp", addr)
	return err == nil && l.Close() == nil
}

// StartNode starts a standing node that has [Jobs], for the rest of the test.
func StartNode(t *testing.T, cfg cluster.NodeConfig) *cluster.Node {
	t.Helper()
	cfg.Jobs = append(cfg.Jobs, Jobs()...)
	node, err := cluster.Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	return node
}

// StartNodes starts n nodes like cfg, and waits until all are ready.
func StartNodes(t *testing.T, n int, cfg cluster.NodeConfig) []*cluster.Node {
	t.Helper()
	cfg.Peers = Addrs(t, n)
	nodes := make([]*cluster.Node, n)
	for cfg.Rank = range nodes {
		nodes[cfg.Rank] = StartNode(t, cfg)
	}
	AwaitReady(t, nodes...)
	return nodes
}

// AwaitReady waits until the nodes are ready.
func AwaitReady(t *testing.T, nodes ...*cluster.Node) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) {
		for _, node := range nodes {
			assert.NoError(c, node.Ready())
		}
	})
}

// Results returns the lines of an output folder's parts, sorted.
func Results(t *testing.T, dir string) (lines []string) {
	t.Helper()
	parts, err := filepath.Glob(filepath.Join(dir, "part-*"))
	require.NoError(t, err)
	for _, part := range parts {
		text, err := os.ReadFile(part)
		require.NoError(t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	slices.Sort(lines)
	return lines
}
