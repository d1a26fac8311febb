package operators_test

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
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

// linesOfParts returns each part's lines, in the order of the parts' names.
func linesOfParts(t *testing.T, dir string) (parts [][]string) {
	t.Helper()
	files := contents(t, dir)
	require.Contains(t, files, "_SUCCESS")
	for i := range len(files) - 1 {
		parts = append(parts, strings.Fields(files[fmt.Sprintf("part-%05d", i)]))
	}
	return parts
}

func TestSortByGivesOneSortedFileInEvenParts(t *testing.T) {
	const count = 30_000
	random := rand.New(rand.NewPCG(1, 1))
	for name, line := range map[string]func(i int) string{
		"random":        func(int) string { return fmt.Sprint(random.Uint32()) },
		"sorted":        func(i int) string { return fmt.Sprintf("a/long/shared/prefix/%08d", i) },
		"all are equal": func(int) string { return "same" },
		"a fifth is equal": func(i int) string {
			if i%5 == 0 {
				return "25"
			}
			return fmt.Sprint(random.Uint32())
		},
	} {
		lines := make([]string, count)
		for i := range lines {
			lines[i] = line(i)
		}
		dir, job := filepath.Join(t.TempDir(), "out"), operators.NewJob("sort")
		// One subtask has nearly all of the input, and must count for that much in the sample.
		in := operators.FromSlice(job, lines[100:]).Parallelism(1).Union(operators.FromSlice(job, lines[:100]))
		operators.WriteLines(operators.SortBy(in, same[string]), dir)
		_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 8, LocalNodes: 3, Environment: operators.Environment{SortMemory: 16 << 10}})
		require.NoError(t, err)
		parts := linesOfParts(t, dir)
		slices.Sort(lines)
		require.True(t, slices.Equal(lines, slices.Concat(parts...)), name)
		for _, part := range parts {
			assert.InEpsilon(t, count/8, len(part), 0.2, name)
		}
	}
}

func TestSortByComparesFieldByField(t *testing.T) {
	type key struct {
		Text  string
		Small int8
		Real  float64
		At    time.Time
		Flag  bool
		Last  [1]int
	}
	random := rand.New(rand.NewPCG(2, 2))
	texts, reals := []string{"", "\x00", "a", "a\x00", "a\x00\x00b", "a\x01", "\xff"}, []float64{math.NaN(), math.Inf(-1), -2.5, math.Copysign(0, -1), 0, 1e-300, 3}
	keys := make([]key, 5000)
	for i := range keys {
		at := time.Unix(random.Int64N(3)-1, random.Int64N(2)).In(time.FixedZone("", 3600*random.IntN(3)))
		keys[i] = key{texts[random.IntN(7)], int8(random.IntN(3) - 1), reals[random.IntN(7)], at, random.IntN(2) == 0, [1]int{random.IntN(600) - 300}}
	}
	for _, subtasks := range []int{1, 3} {
		got := mustCollect(t, parallel(subtasks), func(job *operators.Job) operators.Stream[key] {
			return operators.SortBy(operators.FromSlice(job, keys), same[key])
		})
		require.Len(t, got, len(keys))
		require.True(t, slices.IsSortedFunc(got, func(a, b key) int {
			return cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(a.Small, b.Small), cmp.Compare(a.Real, b.Real), a.At.Compare(b.At),
				cmp.Compare(fmt.Sprint(a.Flag), fmt.Sprint(b.Flag)), cmp.Compare(a.Last[0], b.Last[0]))
		}))
	}
	assert.Empty(t, mustCollect(t, parallel(3), func(job *operators.Job) numbers { return operators.SortBy(operators.Sequence(job, 0, 0), same[int64]) }))
	assert.Equal(t, []string{"", "", "a"}, mustCollect(t, parallel(2), func(job *operators.Job) operators.Stream[string] {
		return operators.SortBy(operators.FromSlice(job, []string{"", "a", ""}), same[string])
	}))
}

func TestTheOrderOfASortIsKeptOrTheJobRefused(t *testing.T) {
	got := mustCollect(t, parallel(4), func(job *operators.Job) numbers {
		job.DisableChaining()
		sorted := operators.SortBy(operators.Sequence(job, 0, 2000), func(v int64) int64 { return -v }).Parallelism(3)
		return operators.MapWith(operators.Map(sorted, plusOne), operators.Sequence(job, 1, 2), addAll)
	})
	require.Len(t, got, 2000)
	for i, v := range got {
		require.EqualValues(t, 2003-i, v)
	}
	for want, after := range map[string]func(numbers){
		"set the parallelism on the sort": func(s numbers) { operators.WriteLines(s, "out").Parallelism(1) },
		"sort after the union":            func(s numbers) { operators.WriteLines(s.Union(s), "out") },
		"give the sort Parallelism(1)":    func(s numbers) { operators.Print(operators.Map(s, plusOne)) },
		"*int64, which has no order":      func(s numbers) { operators.SortBy(s, func(v int64) *int64 { return &v }) },
		"":                                func(s numbers) { operators.Print(s.Rebalance()).Parallelism(5) },
	} {
		job := operators.NewJob("job")
		after(operators.SortBy(operators.Sequence(job, 0, 9), same[int64]))
		if _, err := job.Plan(2, 1); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestASortGoesOnInOrderAfterAFailureAnywhere(t *testing.T) {
	const count = 1500
	var want []string
	for v := range count {
		want = append(want, fmt.Sprint(count-1-v))
	}
	resumed := 0
	for failAt := int64(100); failAt < 2*count; failAt += 230 {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			run := func(subtasks int, failAt int64) (operators.Result, error) {
				var calls atomic.Int64
				pace := func(v int64) (int64, error) {
					if n := calls.Add(1); n == failAt {
						return 0, errors.New("struck")
					} else if n%20 == 0 {
						time.Sleep(time.Millisecond)
					}
					return v, nil
				}
				job := operators.NewJob("sort")
				sorted := operators.SortBy(operators.Map(operators.Sequence(job, 0, count), pace), func(v int64) int64 { return -v })
				operators.WriteLines(operators.Map(sorted, pace), filepath.Join(dir, "out"))
				return operators.Run(t.Context(), job, operators.RunConfig{Parallelism: subtasks, Environment: operators.Environment{
					SortMemory: 4 << 10, Logger: slog.New(slog.DiscardHandler),
					Checkpoints: operators.Checkpoints{Dir: filepath.Join(dir, "checkpoints"), Interval: 7 * time.Millisecond},
				}})
			}
			result, err := run(2, failAt)
			require.ErrorContains(t, err, "struck")
			if result.Checkpoints.Completed > 0 {
				resumed++
				_, err = run(3, 0)
				require.ErrorContains(t, err, "its parallelism must stay")
			}
			_, err = run(2, 0)
			require.NoError(t, err)
			require.Equal(t, want, slices.Concat(linesOfParts(t, filepath.Join(dir, "out"))...))
		})
	}
	assert.Greater(t, resumed, 5)
}
