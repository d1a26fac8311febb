package benchmarks_test

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/benchmarks/internal/faultproxy"
	"github.com/sluice/sluice/benchmarks/internal/report"
)

// firstRelease is the commit whose binary every later one must keep talking to.
const firstRelease = "76057722d857e498a7f0fb3ee55d62cd32cd180e"

// buildFirstRelease builds it from the repository's history.
func buildFirstRelease(t *testing.T) string {
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "sluice.exe")
	if complaint, err := exec.Command("git", "-C", "..", "archive", "--output", archive, firstRelease).CombinedOutput(); err != nil {
		lacking := t.Skipf
		if os.Getenv("CI") == "true" {
			lacking = t.Fatalf
		}
		lacking("this test needs git, and a clone with commit %s (git fetch --unshallow): %v: %s", firstRelease, err, complaint)
	}
	for _, step := range [][]string{{"tar", "-xf", archive}, {"go", "build", "-buildvcs=false", "-o", binary, "./cmd/sluice"}} {
		cmd := exec.CommandContext(t.Context(), step[0], step[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return binary
}

func serveWith(t *testing.T, binary string) (addr string) {
	server := exec.CommandContext(t.Context(), binary, "bench", "serve", "--listen", "127.0.0.1:0")
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	first, err := bufio.NewReader(log).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, log) }()
	t.Cleanup(func() { _ = server.Wait() }) // it has been killed
	require.NoError(t, err)
	return regexp.MustCompile(`addr=(\S+)`).FindStringSubmatch(first)[1]
}

func TestTheFirstReleaseAndThisOneTalkThroughResets(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a binary")
	}
	binary := buildFirstRelease(t)
	oldServer := serveWith(t, binary)
	newServer, _ := serve(t, "")
	clients := map[string]func(line string, out io.Writer) error{
		oldServer: func(line string, out io.Writer) error { return execute(t.Context(), line, out, t.Output()) },
		newServer: func(line string, out io.Writer) error {
			client := exec.CommandContext(t.Context(), binary, strings.Fields("bench "+line)...)
			client.Stdout, client.Stderr = out, t.Output()
			return client.Run()
		},
	}
	lines := "throughput --channels 16 --memory 4MiB --input " + writeInput(t)
	for server, run := range clients {
		for command, resetEvery := range map[string]int64{
			lines: 1e6, lines + " --reverse": 1e6, lines + " --compress zstd --link conn": 1e5, "throughput --size 8 --batch --channels 3 --reverse": 1e6,
			"throughput --size 300KiB --stalled 1": 4e6, "latency": 8e3,
		} {
			// A slow machine needs more runs before it has passed several resets.
			proxy, addr := proxyTo(t, faultproxy.Faults{ResetEvery: resetEvery}, server)
			for reconnects := int64(0); reconnects < 2; {
				var out bytes.Buffer
				require.NoError(t, run(command+brief+"--duration 200ms --server "+addr, &out), "%s, old server: %v", command, server == oldServer)
				summary := lastLine[report.Summary](t, &out)
				require.True(t, summary.Verified)
				reconnects += summary.Reconnects
				require.Less(t, proxy.Resets.Load(), reconnects*10+100, "resets are not counted")
			}
		}
	}
	for _, option := range []string{"--bidir", "--beside 2", "--connections 2", "--rate 1MB", "--bytes 1MB"} {
		err := execute(t.Context(), "throughput "+option+" --server "+oldServer, io.Discard, io.Discard)
		require.ErrorContains(t, err, "older release, which does not support "+strings.Fields(option)[0])
	}
}
