package operators_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/formats"
	"github.com/sluice/sluice/operators/window"
)

func atSecond(v int64) time.Time { return time.Unix(v, 0) }

func sumWindows(s numbers, keys int64, w window.Windows) numbers {
	sums, _ := window.Reduce(operators.KeyBy(s, func(v int64) int64 { return v % keys }), atSecond, w, same[int64], func(a, b int64) (int64, error) { return a + b, nil })
	return operators.Map(sums, func(r window.Result[int64, int64]) (int64, error) { return r.Value*1009 + r.End.Unix(), nil })
}

// sumByTimers needs both kinds of timer to survive for its result to be whole.
func sumByTimers(k keyedNumbers) numbers {
	return operators.Process(k, func(k *operators.KeyState[int64, int64], v int64, _ operators.Collector[int64]) error {
		*k.Value() += v
		k.SetClockTimer(atSecond(1e11))
		k.SetTimer(atSecond(1e11 + v%3))
		return nil
	}, func(k *operators.KeyState[int64, int64], at time.Time, out operators.Collector[int64]) error {
		return out.Collect(*k.Value() + at.Unix()%10)
	})
}

func withEventTime(job *operators.Job, th *throttle) []string {
	shards := operators.AddSource(job, "shards", func() operators.Source[int64] { return &shardReader{count: 3000} })
	timed := operators.Watermarks(throttled(shards, th), atSecond, operators.WatermarkConfig{})
	operators.WriteLines(sumWindows(timed, 7, window.Sliding(50*time.Second, 20*time.Second)), "sliding")
	operators.WriteLines(sumWindows(timed, 7, window.Sessions(8*time.Second)), "sessions")
	operators.WriteLines(sumByTimers(operators.KeyBy(timed, func(v int64) int64 { return v % 40 })), "timers")
	return []string{"sliding", "sessions", "timers"}
}

func TestGoldenCheckpointOfEventTimeStillOpens(t *testing.T) {
	requireGolden(t, "v1-event-time", 900, withEventTime)
}

// fedSplits delivers each value that it is fed on the split of its last digit.
type fedSplits struct {
	shardReader
	feed <-chan int64
}

func (*fedSplits) Splits(*operators.TaskContext) ([]operators.Split, error) {
	return []operators.Split{{Name: "0"}, {Name: "1"}}, nil
}

func (f *fedSplits) Poll(ctx context.Context, out func(string) operators.Collector[int64]) error {
	select {
	case v, ok := <-f.feed:
		if !ok {
			return io.EOF
		}
		return out(fmt.Sprint(v % 10)).Collect(v)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestASplitHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	for _, chained := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			job, feed := operators.NewJob("idle"), make(chan int64)
			if !chained {
				job.DisableChaining()
			}
			source := operators.AddSource(job, "fed", func() operators.Source[int64] { return &fedSplits{feed: feed} }).Parallelism(1)
			timed := operators.Watermarks(operators.Map(source, plusOne).Parallelism(1), atSecond, operators.WatermarkConfig{Idle: time.Minute})
			slow := operators.MapAsync(timed, 4, func(_ context.Context, v int64) (int64, error) { time.Sleep(time.Second); return v, nil })
			operators.ForEach(sumWindows(slow, 1, window.Tumbling(time.Second)), func(int64) error { return nil })
			var stats func() []operators.TaskStats
			go func() {
				defer close(feed)
				expect := func(after time.Duration, want time.Time, values ...int64) {
					for _, v := range values {
						feed <- v
					}
					time.Sleep(after)
					all := stats()
					if last := all[len(all)-1]; !last.Watermark.Equal(want) {
						t.Errorf("after %v the watermark is %v, not %v", values, last.Watermark, want)
					}
				}
				expect(5*time.Second, time.Time{}, 1000)
				expect(5*time.Second, atSecond(22), 11, 21)
				expect(40*time.Second, atSecond(22), 2000)
				expect(25*time.Second, atSecond(2001), 2000)
			}()
			result, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 2, Started: func(s func() []operators.TaskStats) { stats = s }})
			require.NoError(t, err)
			require.Zero(t, result.Counters["late_records"])
		})
	}
}

func TestWatermarksPassWhatMapsRecordByRecord(t *testing.T) {
	for name, pass := range map[string]func(numbers) numbers{
		"MapWith": func(in numbers) numbers {
			slow := operators.Map(operators.Sequence(in.Job(), 0, 1), func(v int64) (int64, error) { time.Sleep(time.Second); return v, nil })
			return operators.MapWith(in, slow, func([]int64) (func(int64) (int64, error), error) { return plusOne, nil })
		},
		"MapPartition": func(in numbers) numbers {
			return operators.MapPartition(in, func(_ *operators.TaskContext, values iter.Seq[int64], out operators.Collector[int64]) error {
				for v := range values {
					_ = out.Collect(v + 1) // the first error sticks
				}
				return nil
			})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			job, feed := operators.NewJob("passing"), make(chan int64)
			source := operators.AddSource(job, "fed", func() operators.Source[int64] { return &fedSplits{feed: feed} }).Parallelism(1)
			timed := operators.Watermarks(source, atSecond, operators.WatermarkConfig{})
			var windows atomic.Int64
			operators.ForEach(sumWindows(pass(timed), 1, window.Tumbling(10*time.Second)), func(int64) error { windows.Add(1); return nil })
			go func() {
				defer close(feed)
				for v := int64(0); v < 200; v += 10 { // the side ends halfway
					feed <- v
					feed <- v + 1
					time.Sleep(100 * time.Millisecond)
				}
				time.Sleep(time.Second)
				assert.EqualValues(t, 19, windows.Load(), name)
			}()
			ran, err := operators.Run(t.Context(), job, parallel(2))
			require.NoError(t, err)
			require.Zero(t, ran.Counters["late_records"], name)
		})
	}
}

func TestAJobDoesNotGoOnWithOtherWindows(t *testing.T) {
	with := func(w window.Windows) func(*operators.Job, *throttle) {
		return summing{sum: func(k keyedNumbers) numbers { return sumWindows(k.Stream(), 7, w) }}.build
	}
	for before, others := range map[window.Windows][]window.Windows{
		window.Tumbling(time.Hour): {window.Tumbling(time.Minute), window.Sliding(time.Hour, time.Minute)},
		window.Sessions(time.Hour): {window.Sessions(time.Minute)},
	} {
		cfg := withCheckpoints(t.TempDir(), 2)
		mustSuspend(t, cfg, with(before))
		for _, other := range others {
			requireRefusal(t, "1h0m0s\", which is now", cfg, with(other))
		}
		mustSuspend(t, cfg, with(before))
	}
}

// The subtasks of the first windows wake at different moments, and the second must wait for all.
func TestResultsAreNotLateInFurtherWindowsAfterAnIdleSpell(t *testing.T) {
	for _, chained := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			job, feed := operators.NewJob("waking"), make(chan int64)
			if !chained {
				job.DisableChaining()
			}
			source := operators.AddSource(job, "fed", func() operators.Source[int64] { return &fedSplits{feed: feed} }).Parallelism(1)
			timed := operators.Watermarks(source, atSecond, operators.WatermarkConfig{Idle: time.Second})
			type result = window.Result[int64, int64]
			add := func(a, b int64) (int64, error) { return a + b, nil }
			counts, _ := window.Reduce(operators.KeyBy(timed, same[int64]), atSecond, window.Tumbling(100*time.Second), func(int64) int64 { return 1 }, add)
			slow := operators.Map(counts, func(r result) (result, error) { time.Sleep(time.Duration(r.Key) * time.Millisecond); return r, nil })
			totals, _ := window.Reduce(operators.KeyBy(slow, func(result) bool { return true }), result.Time, window.Tumbling(100*time.Second), func(r result) int64 { return r.Value }, add)
			var emitted atomic.Int64
			operators.ForEach(totals, func(r window.Result[bool, int64]) error { emitted.Add(r.Value); return nil })
			go func() {
				defer close(feed)
				for v := int64(0); v < 100; v += 10 {
					feed <- v
				}
				time.Sleep(5 * time.Second)
				feed <- 1000
				time.Sleep(5 * time.Second)
				assert.EqualValues(t, 10, emitted.Load())
			}()
			ran, err := operators.Run(t.Context(), job, parallel(3))
			require.NoError(t, err)
			require.Zero(t, ran.Counters["late_records"])
		})
	}
}

func TestAFileOfRowsThatIsNotYetOpenedHoldsTheWatermark(t *testing.T) {
	type row struct{ Second int64 }
	rows := "{\"Second\":1}\n{\"Second\":11}\n{\"Second\":21}\n"
	in := folderOf(t, map[string]string{"a": rows, "b": rows})
	for _, chained := range []bool{true, false} {
		got := mustCollect(t, parallel(1), func(job *operators.Job) numbers {
			if !chained {
				job.DisableChaining()
			}
			records, _ := formats.JSONLines[row](job, in)
			seconds := operators.Map(records, func(r row) (int64, error) { return r.Second, nil })
			return sumWindows(operators.Watermarks(seconds, atSecond, operators.WatermarkConfig{}), 1, window.Tumbling(10*time.Second))
		})
		require.Equal(t, []int64{2*1009 + 10, 22*1009 + 20, 42*1009 + 30}, got)
	}
}

func TestClockTimersFireWhileTheInputIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, start := operators.NewJob("clock"), time.Now()
		quiet := operators.Generate(job, func(_ *operators.TaskContext, out operators.Collector[int64]) error {
			defer time.Sleep(time.Minute)
			return out.Collect(1)
		})
		var got []time.Duration
		operators.Collect(operators.Process(operators.KeyBy(quiet, same[int64]), func(k *operators.KeyState[int64, int], _ int64, _ operators.Collector[time.Duration]) error {
			for _, seconds := range []int{9, 3, 3, 5, 3600} {
				k.SetClockTimer(start.Add(time.Duration(seconds) * time.Second))
			}
			k.CancelClockTimer(start.Add(5 * time.Second))
			return nil
		}, func(_ *operators.KeyState[int64, int], _ time.Time, out operators.Collector[time.Duration]) error {
			return out.Collect(time.Since(start).Truncate(time.Second))
		}), &got)
		_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1})
		require.NoError(t, err)
		require.Equal(t, []time.Duration{3 * time.Second, 9 * time.Second, time.Minute}, got)
	})
}

func TestATimerThatRepeatsForEverCannotHangTheEnd(t *testing.T) {
	job := operators.NewJob("endless")
	again := func(k *operators.KeyState[int64, int], at time.Time, _ operators.Collector[int]) error {
		k.SetTimer(at.Add(time.Second))
		return nil
	}
	operators.ForEach(operators.Process(operators.KeyBy(operators.Sequence(job, 0, 3), same[int64]), func(k *operators.KeyState[int64, int], v int64, out operators.Collector[int]) error {
		return again(k, atSecond(v), out)
	}, again), func(int) error { return nil })
	_, err := operators.Run(t.Context(), job, operators.RunConfig{})
	require.ErrorContains(t, err, "KeyState.Ended")
}

func TestClearedKeysAndCancelledTimersGiveTheirMemoryBack(t *testing.T) {
	const keys = 200_000
	job := operators.NewJob("memory")
	var heap []int64
	operators.Process(operators.KeyBy(operators.Sequence(job, 0, 2*keys+1), func(v int64) int64 { return v % keys }), func(k *operators.KeyState[int64, int64], v int64, _ operators.Collector[struct{}]) error {
		if v%keys == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap = append(heap, int64(stats.HeapAlloc))
		}
		if *k.Value() = v; v < keys {
			k.SetTimer(atSecond(v))
		} else {
			k.CancelTimer(atSecond(v - keys))
			k.Clear()
		}
		return nil
	}, nil)
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1})
	require.NoError(t, err)
	require.Less(t, heap[2]-heap[0], (heap[1]-heap[0])/4)
}
