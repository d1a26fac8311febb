package operators_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

func TestARunThatWasReplacedDoesNotRestart(t *testing.T) {
	cfg := withCheckpoints(t.TempDir(), 1)
	cfg.Environment.Checkpoints.Restarts = 3
	synctest.Test(t, func(t *testing.T) {
		run := func(th *throttle) (operators.Result, error) {
			job := operators.NewJob("test")
			operators.ForEach(throttled(operators.Sequence(job, 0, 10_000), th), func(int64) error { return nil })
			return operators.Run(context.Background(), job, cfg)
		}
		paused, woken, later := make(chan struct{}), make(chan struct{}), make(chan error)
		go func() {
			<-paused
			_, err := run(&throttle{at: 2000, interrupt: func() error { close(woken); time.Sleep(time.Second); return nil }})
			later <- err
		}()
		result, err := run(&throttle{at: 1000, interrupt: func() error { close(paused); <-woken; return errInterrupted }})
		assert.ErrorContains(t, err, "goes on in the place of this one")
		assert.Zero(t, result.RestartCount)
		assert.NoError(t, <-later)
	})
}

// awayReader cannot be listed for a number of times.
type awayReader struct {
	shardReader
	away *atomic.Int64
}

func (r *awayReader) Splits(task *operators.TaskContext) ([]operators.Split, error) {
	if r.away.Add(-1) >= 0 {
		return nil, errors.New("the server is away")
	}
	return r.shardReader.Splits(task)
}

func TestRestartsRideOutASourceThatIsAway(t *testing.T) {
	cfg := withCheckpoints(t.TempDir(), 1)
	cfg.Environment.Checkpoints.Restarts = 3
	var away atomic.Int64
	_, result, err := runFor(t, 1000, false, cfg, func(job *operators.Job, th *throttle) {
		th.interrupt = func() error { away.Store(2); return errInterrupted }
		shards := operators.AddSource(job, "shards", func() operators.Source[int64] { return &awayReader{shardReader{count: 2000}, &away} })
		operators.ForEach(throttled(shards, th), func(int64) error { return nil })
	})
	require.NoError(t, err)
	assert.Equal(t, 3, result.RestartCount)
}

func TestRollingOutputGoesOnOnlyInItsOwnFolder(t *testing.T) {
	cfg, out := withCheckpoints(t.TempDir(), 2), t.TempDir()
	into := func(dir string) func(*operators.Job, *throttle) {
		return func(job *operators.Job, th *throttle) {
			operators.WriteRolling(throttled(operators.Sequence(job, 0, 3000), th), dir)
		}
	}
	mustSuspend(t, cfg, into(out))
	_, _, err := runFor(t, 0, false, cfg, into(t.TempDir()))
	require.ErrorContains(t, err, "in an output folder other than")

	// A reader may take the published files away.
	lines := partLines(t, out)
	parts, _ := filepath.Glob(filepath.Join(out, "part-*"))
	for _, part := range parts {
		require.NoError(t, os.Remove(part))
	}
	_, _, err = runFor(t, 0, false, cfg, into(out))
	require.NoError(t, err)
	assert.ElementsMatch(t, numberLines(0, 3000), append(lines, partLines(t, out)...))
}

func TestARestartDoesNotOverwriteARivalsOutputUnasked(t *testing.T) {
	cfg, out := withCheckpoints(t.TempDir(), 1), t.TempDir()
	cfg.Environment.Checkpoints.Restarts = 2
	_, _, err := runFor(t, 50, false, cfg, func(job *operators.Job, th *throttle) {
		th.interrupt = func() error {
			rival := operators.NewJob("rival")
			operators.WriteLines(operators.Sequence(rival, 1000, 3), out)
			_, err := operators.Run(context.Background(), rival, parallel(1))
			return err
		}
		operators.WriteLines(throttled(operators.Sequence(job, 0, 100), th), out)
	})
	assert.Equal(t, numberLines(1000, 1003), partLines(t, out))
	require.ErrorContains(t, err, "is not empty")
}

func TestAJobGoesOnThoughItsOutputFolderHoldsItsOtherFolders(t *testing.T) {
	out := t.TempDir()
	cfg := withCheckpoints(filepath.Join(out, "_state"), 1)
	build := func(job *operators.Job, th *throttle) {
		all := throttled(operators.Sequence(job, 0, 3000), th)
		operators.WriteLines(all, out)
		operators.WriteLines(all, filepath.Join(out, "copy"))
	}
	mustSuspend(t, cfg, build)
	_, _, err := runFor(t, 0, false, cfg, build)
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(out, "_SUCCESS"))
	assert.Equal(t, numberLines(0, 3000), partLines(t, filepath.Join(out, "copy")))
}

func TestARunThatWasReplacedCannotChangeThePublishedOutput(t *testing.T) {
	cfg, out := withCheckpoints(t.TempDir(), 1), t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		run := func(feed <-chan int64) error {
			job := operators.NewJob("test")
			operators.WriteLines(operators.AddSource(job, "fed", func() operators.Source[int64] { return &fedSplits{feed: feed} }), out)
			_, err := operators.Run(context.Background(), job, cfg)
			return err
		}
		feed, drained, earlier := make(chan int64), make(chan int64), make(chan error)
		go func() { earlier <- run(feed) }()
		feed <- 0
		time.Sleep(30 * time.Millisecond) // between two checkpoints
		close(drained)
		assert.NoError(t, run(drained))
		feed <- 1
		assert.ErrorContains(t, <-earlier, "goes on in the place of this one")
	})
	assert.Equal(t, map[string]string{"part-00000": "0\n", "_SUCCESS": ""}, contents(t, out))
}
