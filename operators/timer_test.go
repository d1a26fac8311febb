package operators_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

// tallying emits, on a timer and at the end, how many records have come since it last did.
type tallying struct {
	every time.Duration
	late  bool // it sets its timer at the first record
	task  task
	out   operators.Collector[int64]
	count int64
}

func (d *tallying) Setup(task task, out operators.Collector[int64]) error {
	if d.task, d.out = task, out; !d.late {
		task.Every(d.every, d.Finish)
	}
	return nil
}

func (d *tallying) Collect(int64) error {
	if d.count++; d.late {
		d.late = false
		d.task.Every(d.every, d.Finish)
	}
	return nil
}

func (d *tallying) Finish() error {
	count := d.count
	d.count = 0
	return d.out.Collect(count)
}

func (d *tallying) Cleanup() error { return nil }

func tally(in numbers, every time.Duration, late bool) numbers {
	return operators.Apply(in, operators.Operator[int64, int64]{
		Name: "tally", Chained: func() operators.ChainedDriver[int64, int64] { return &tallying{every: every, late: late} },
	})
}

// heads are the kinds of task in which a chained operator can find itself.
var heads = map[string]func(numbers) numbers{
	"a source":    same[numbers],
	"an exchange": numbers.Rebalance,
	"a map":       func(s numbers) numbers { return operators.Map(s.Rebalance(), plusOne) },
	"a sum": func(s numbers) numbers {
		return operators.Map(operators.Sum(operators.KeyBy(s, func(int64) bool { return true }), same[int64]),
			func(p operators.Pair[bool, int64]) (int64, error) { return p.Value, nil })
	},
	"a driver": func(s numbers) numbers {
		return operators.MapPartition(s, func(task task, values iter.Seq[int64], out operators.Collector[int64]) error {
			task.Every(time.Millisecond, func() error { return operators.CollectAll(out, nil) })
			for v := range values {
				_ = out.Collect(v)
			}
			return nil
		})
	},
}

func TestTimersFireWhileTheInputIsQuiet(t *testing.T) {
	for name, head := range heads {
		for _, late := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				got := mustCollect(t, parallel(1), func(job *operators.Job) numbers {
					return tally(head(operators.Generate(job, func(_ task, out operators.Collector[int64]) error {
						_ = operators.CollectAll(out, []int64{1, 2, 3})
						time.Sleep(2500 * time.Millisecond)
						return out.Collect(4)
					})), time.Second, late)
				})
				assert.Equal(t, []int64{3, 0, 1}, got, "behind %s", name)
			})
		}
	}
}

// The race detector judges this one.
func TestTimersNeverRunBesideARecord(t *testing.T) {
	for name, head := range heads {
		for _, late := range []bool{false, true} {
			job := operators.NewJob(name)
			var sent, counted, ticks atomic.Int64
			source := operators.Generate(job, func(task task, out operators.Collector[int64]) error {
				for ticks.Load() < 20 && task.Context().Err() == nil {
					sent.Add(3)
					_ = errors.Join(out.Collect(1), operators.CollectAll(out, []int64{2, 3}))
				}
				return nil
			})
			operators.ForEach(tally(head(source), 50*time.Microsecond, late), func(count int64) error {
				counted.Add(count)
				ticks.Add(1)
				return nil
			})
			_, err := operators.Run(t.Context(), job, parallel(1))
			require.NoError(t, err)
			assert.Equal(t, sent.Load(), counted.Load(), "behind %s", name)
		}
	}
}

func TestASourcesOwnTimerMayCollect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []int64{0, 0, 1}, mustCollect(t, parallel(1), func(job *operators.Job) numbers {
			return operators.Generate(job, func(task task, out operators.Collector[int64]) error {
				task.Every(time.Second, func() error { return out.Collect(0) })
				time.Sleep(2500 * time.Millisecond)
				return out.Collect(1)
			})
		}))
	})
}

func TestATimersFaultFailsItsOperator(t *testing.T) {
	for want, f := range map[string]func() error{"boom": func() error { return errors.New("boom") }, "panic: bang": func() error { panic("bang") }} {
		_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
			return operators.MapPartition(endless(job), func(task task, values iter.Seq[int64], _ operators.Collector[int64]) error {
				task.Every(time.Millisecond, f)
				for range values {
					continue
				}
				return nil
			})
		})
		require.ErrorContains(t, err, `operator "mapPartition", subtask 0: `+want)
	}
	_, err := collect(t, parallel(1), func(job *operators.Job) numbers { return tally(operators.Sequence(job, 0, 1), 0, false) })
	require.ErrorContains(t, err, "must be above zero")
}

func TestExchangesAddNoDelayToAQuietStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := mustCollect(t, parallel(2), func(job *operators.Job) operators.Stream[time.Duration] {
			stamps := operators.Generate(job, func(_ task, out operators.Collector[int64]) error {
				for range 10 {
					_ = out.Collect(time.Now().UnixNano())
					time.Sleep(time.Second / 7)
				}
				return nil
			})
			for range 4 {
				stamps = operators.Map(stamps.Rebalance(), plusOne)
			}
			return operators.Map(stamps.Rebalance(), func(stamp int64) (time.Duration, error) { return time.Since(time.Unix(0, stamp)), nil })
		})
		require.Len(t, delays, 20)
		assert.Less(t, slices.Max(delays), 15*time.Millisecond, "only the source, which sleeps in its own code, needs the flush timer")
	})
}

func TestPrintWritesWhileItsSourceIsBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, stdout := operators.NewJob("print"), new(writes)
		operators.Print(operators.Generate(job, func(_ task, out operators.Collector[int]) error {
			for round := 1; round <= 2; round++ {
				_ = operators.CollectAll(out, make([]int, 100))
				time.Sleep(50 * time.Millisecond)
				stdout.Lock()
				assert.Equal(t, strings.Repeat("0\n", 100*round), strings.Join(stdout.each, ""))
				stdout.Unlock()
			}
			return nil
		}))
		_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{Stdout: stdout}})
		require.NoError(t, err)
	})
}

func TestPrintWritesAFewLinesThoughAFunctionBeforeItBlocks(t *testing.T) {
	job, stdout := operators.NewJob("print"), new(writes)
	operators.Print(operators.FlatMap(operators.Sequence(job, 0, 1), func(_ int64, out operators.Collector[int]) error {
		err := operators.CollectAll(out, []int{1, 2, 3})
		assert.Equal(t, "1\n2\n3\n", strings.Join(stdout.each, ""))
		return err
	}))
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{Stdout: stdout}})
	require.NoError(t, err)
}

func TestMapAsyncOverlapsCallsAndKeepsTheOrder(t *testing.T) {
	for name, head := range map[string]func(numbers) numbers{"a source": same[numbers], "an exchange": numbers.Rebalance} {
		synctest.Test(t, func(t *testing.T) {
			var running, most atomic.Int64
			start := time.Now()
			got := mustCollect(t, parallel(1), func(job *operators.Job) numbers {
				calls := operators.MapAsync(head(operators.Sequence(job, 0, 80)), 8, func(_ context.Context, v int64) (int64, error) {
					if running.Add(1) == 8 {
						most.CompareAndSwap(0, 8)
					} else if running.Load() > 8 {
						most.Store(9)
					}
					defer running.Add(-1)
					time.Sleep(time.Second - time.Duration(v%8)*time.Millisecond)
					return v, nil
				})
				return operators.MapAsync(calls, 1, func(_ context.Context, v int64) (int64, error) { return v, nil })
			})
			require.Len(t, got, 80, name)
			assert.True(t, slices.IsSorted(got))
			assert.EqualValues(t, 8, most.Load())
			assert.InDelta(t, 10, time.Since(start).Seconds(), 0.1)
		})
	}
}

func TestMapAsyncPassesAResultOnWhileItsSourceIsBlocked(t *testing.T) {
	job, arrived := operators.NewJob("async"), make(chan int64)
	source := operators.Generate(job, func(_ task, out operators.Collector[int64]) error {
		for v := range int64(3) {
			_ = out.Collect(v)
			assert.Equal(t, v+1, <-arrived)
		}
		return nil
	})
	results := operators.MapAsync(source, 4, func(_ context.Context, v int64) (int64, error) { return v + 1, nil })
	operators.ForEach(results.Rebalance(), func(v int64) error { arrived <- v; return nil })
	_, err := operators.Run(t.Context(), job, parallel(1))
	require.NoError(t, err)
}

func TestOneFailedAsyncCallEndsTheOthers(t *testing.T) {
	for want, fault := range map[string]func() error{"boom": func() error { return errors.New("boom") }, "panic: bang": func() error { panic("bang") }} {
		_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
			return operators.MapAsync(endless(job), 4, func(ctx context.Context, v int64) (int64, error) {
				if v == 3 {
					return 0, fault()
				}
				<-ctx.Done()
				return 0, ctx.Err()
			})
		})
		require.ErrorContains(t, err, `operator "mapAsync", subtask 0: `+want)
	}
	_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
		return operators.MapAsync(endless(job), 0, func(context.Context, int64) (int64, error) { return 0, nil })
	})
	require.ErrorContains(t, err, "must be from 1 to 65536")
}
