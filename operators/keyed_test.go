package operators_test

import (
	"iter"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// Nodes of different releases must agree on these.
func TestKeysKeepTheirSubtasks(t *testing.T) {
	owners := mustCollect(t, parallel(16), func(job *operators.Job) operators.Stream[operators.Pair[string, int]] {
		words := operators.KeyBy(operators.FromSlice(job, []string{"", "a", "abc"}), same[string])
		return operators.MapPartition(words.Stream(), func(task task, values iter.Seq[string], out operators.Collector[operators.Pair[string, int]]) error {
			for word := range values {
				_ = out.Collect(operators.Pair[string, int]{Key: word, Value: task.Subtask()})
			}
			return nil
		})
	})
	// The first hex digits of XXH64: ef46db37..., d24ec4f1... and 44bc2cf5...
	assert.ElementsMatch(t, []operators.Pair[string, int]{{"", 0xe}, {"a", 0xd}, {"abc", 0x4}}, owners)
}

func TestJoinsLargerThanEveryBudgetFinish(t *testing.T) {
	const records = 150_000 // 3 MB on each side
	for name, sides := range map[string]func(numbers) (left, right numbers){
		"self-join": func(s numbers) (left, right numbers) { return s, s },
		"diamond": func(s numbers) (left, right numbers) {
			return operators.Map(s, plusOne), operators.Map(s.Rebalance(), plusOne)
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := operators.NewJob(name)
			left, right := sides(operators.Sequence(job, 0, records))
			var matches atomic.Int64
			operators.ForEach(
				operators.Join(operators.KeyBy(left, same[int64]), operators.KeyBy(right, same[int64]), func(l, r int64) (int64, error) { return l - r + 1, nil }),
				func(one int64) error { matches.Add(one); return nil })
			cfg := operators.RunConfig{
				Parallelism: 2, LocalNodes: 2, Transport: netstack.Config{Memory: 256 << 10, SegmentSize: 4 << 10},
				Environment: operators.Environment{SortMemory: 256 << 10, TempDir: t.TempDir()},
			}
			_, err := operators.Run(t.Context(), job, cfg)
			require.NoError(t, err)
			assert.EqualValues(t, records, matches.Load())
			assert.Empty(t, contents(t, cfg.Environment.TempDir))

			cfg.Environment.TempDir = filepath.Join(cfg.Environment.TempDir, "absent")
			_, err = operators.Run(t.Context(), job, cfg)
			require.ErrorContains(t, err, "spill to disk")
			require.ErrorContains(t, err, "absent")
		})
	}
}

func TestACombinerShrinksTheShuffle(t *testing.T) {
	job := operators.NewJob("combine")
	operators.FinalSum(operators.KeyBy(operators.Sequence(job, 0, 1000), func(v int64) bool { return v%2 == 0 }), same[int64])
	result, err := operators.Run(t.Context(), job, parallel(1))
	require.NoError(t, err)
	assert.Equal(t, "sequence -> combine", result.Tasks[0].Name)
	assert.EqualValues(t, 2, result.Tasks[1].Operators[0].RecordsIn)
}

func TestRangingTwiceFailsInsteadOfLosingRecords(t *testing.T) {
	twice := func(values iter.Seq[int64]) error {
		for range 2 {
			for range values {
				continue
			}
		}
		return nil
	}
	for _, add := range []func(numbers) numbers{
		func(s numbers) numbers {
			return operators.MapPartition(s, func(_ task, values iter.Seq[int64], _ operators.Collector[int64]) error { return twice(values) })
		},
		func(s numbers) numbers {
			return operators.GroupReduce(operators.KeyBy(s, same[int64]), func(_ int64, values iter.Seq[int64], _ operators.Collector[int64]) error { return twice(values) })
		},
	} {
		_, err := collect(t, parallel(1), func(job *operators.Job) numbers { return add(operators.Sequence(job, 0, 3)) })
		require.ErrorContains(t, err, "only once")
	}
}
