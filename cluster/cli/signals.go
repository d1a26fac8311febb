package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// stopTimeout is how long a command has to clean up after a signal. It is
// within the 30 seconds that Kubernetes and Slurm allow.
const stopTimeout = 20 * time.Second

// signals says what Ctrl-C and SIGTERM do.
type signals struct {
	drainFirst atomic.Bool // the next one only closes drain
	drain      chan struct{}
}

// watchSignals returns a context that ends when the command is to stop. The
// signal after that one ends the process.
func (p program) watchSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	// Nothing here may wait for a standard error that nobody reads.
	say := func(format string, args ...any) {
		go fmt.Fprintf(p.console.stderr(), "%s: %s\n", p.Name, fmt.Sprintf(format, args...))
	}
	go func() {
		last := <-received
		if p.signals.drainFirst.Load() {
			close(p.signals.drain)
			say("draining; another signal cancels the job")
			last = <-received
		}
		signal.Stop(received)
		cancel(interruption{last})
		time.Sleep(stopTimeout)
		say("still not stopped after %v", stopTimeout)
		time.Sleep(time.Second / 10)
		os.Exit(exitFailed)
	}()
	return ctx
}

type interruption struct{ os.Signal }

func (i interruption) Error() string { return i.String() + " signal received" }
func (interruption) Unwrap() error   { return context.Canceled }
