//go:build unix

package netstack_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestOwnPauseIsNotCountedAgainstPeers(t *testing.T) {
	const timeout, childFlag = 1500 * time.Millisecond, "SLUICE_TEST_PAUSED_CHILD"
	if os.Getenv(childFlag) != "" {
		eventLoop.run(t, func(r *rig) {
			rt := r.route(netstack.Config{PeerTimeout: timeout, AttachTimeout: timeout})
			var pairs []*exchange
			for i := range 8 { // each pair of endpoints races its timers against its sockets
				pairs = append(pairs, r.route(netstack.Config{PeerTimeout: timeout}).open(fmt.Sprint(i), 1).attach())
			}
			late := newExchange(r, "late", 1)
			late.gate = rt.gate("late", 0)
			fmt.Println("ready")
			_, _ = io.Copy(io.Discard, os.Stdin) // until the parent has let this process go on
			time.Sleep(timeout / 8)
			late.part = rt.partition("late", 1)
			for _, x := range append(pairs, late) {
				x.mustTransfer(10)
			}
		})
		return
	}
	heavy(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childFlag+"=1")
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	output := bufio.NewReader(stdout)
	line, _ := output.ReadString('\n')
	require.Equal(t, "ready\n", line)

	require.NoError(t, child.Process.Signal(syscall.SIGSTOP))
	time.Sleep(timeout * 3 / 2) // the pause under test
	require.NoError(t, child.Process.Signal(syscall.SIGCONT))
	require.NoError(t, stdin.Close())
	rest, _ := io.ReadAll(output)
	require.NoError(t, child.Wait(), "%s", rest)
}
