package operators_test

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

// endlessReader reads the even and the odd numbers. At a drain the odd ones go on to a limit.
type endlessReader struct {
	shardReader
	task *operators.TaskContext
	read *[2]atomic.Int64
}

const oddsInADrain = 500

func (*endlessReader) Splits(*operators.TaskContext) ([]operators.Split, error) {
	return []operators.Split{{Name: "even"}, {Name: "odd", Start: 1}}, nil
}

func (r *endlessReader) Open(task *operators.TaskContext, splits []operators.Split) error {
	r.task, r.left = task, splits
	return nil
}

func (r *endlessReader) Poll(_ context.Context, out func(string) operators.Collector[int64]) error {
	time.Sleep(time.Millisecond)
	select {
	case <-r.task.Draining():
		if !slices.ContainsFunc(r.left, func(s operators.Split) bool { return s.Name == "odd" && s.Start/2 < oddsInADrain }) {
			return io.EOF
		}
	default:
	}
	for i, split := range r.left {
		if err := out(split.Name).Collect(split.Start); err != nil {
			return err
		}
		r.left[i].Start += 2
		r.read[split.Start%2].Store(split.Start/2 + 1)
	}
	return nil
}

func TestADrainOutlivesFailures(t *testing.T) {
	for _, subtasks := range [][]int{{2, 2, 2}, {2, 1, 3}} {
		dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
		synctest.Test(t, func(t *testing.T) {
			var read [2]atomic.Int64
			for attempt, failAt := range []int64{401, 701, -1} {
				cfg, drain := withCheckpoints(dir, subtasks[attempt]), make(chan struct{})
				if cfg.Environment.Drain = drain; attempt == 0 {
					time.AfterFunc(50*time.Millisecond, func() { close(drain) })
				}
				job := operators.NewJob("test")
				source := operators.AddSource(job, "endless", func() operators.Source[int64] { return &endlessReader{read: &read} })
				operators.WriteLines(operators.Map(source, func(v int64) (string, error) {
					if v == failAt {
						return "", errInterrupted
					}
					return fmt.Sprint(v), nil
				}), out)
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				_, err := operators.Run(ctx, job, cfg)
				if cancel(); failAt > 0 {
					require.ErrorIs(t, err, errInterrupted)
				} else {
					require.NoError(t, err, "it went on without the even numbers")
				}
			}
			var want []string
			for parity := range int64(2) {
				for i := range read[parity].Load() {
					want = append(want, fmt.Sprintln(2*i+parity))
				}
			}
			assert.EqualValues(t, oddsInADrain, read[1].Load())
			assert.ElementsMatch(t, want, partLines(t, out))
		})
	}
}
