package clustertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Process is a program that runs beside a test.
type Process struct {
	*os.Process
	t    *testing.T
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Spawn starts a program, and sends it SIGTERM when the test is over. If the
// test fails, the program's output is shown.
func Spawn(t *testing.T, name string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(name, args...), log: filepath.Join(t.TempDir(), "log"), done: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	require.NoError(t, p.cmd.Start())
	p.Process = p.cmd.Process
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // ExitCode reports it
	}()
	t.Cleanup(func() {
		if p.Signal(syscall.SIGTERM) != nil {
			_ = p.Kill() // it has ended, or this is Windows
		}
		p.ExitCode()
		if t.Failed() {
			t.Logf("%v:\n%s", p.cmd.Args, p.Output())
		}
	})
	return p
}

// ExitCode waits for the program to end.
func (p *Process) ExitCode() int {
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Errorf("%v is still running; killing it: %v", p.cmd.Args, p.Kill())
		<-p.done
	}
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the program has written so far, to either stream.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	require.NoError(p.t, err)
	return string(text)
}
