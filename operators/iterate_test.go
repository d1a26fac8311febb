package operators_test

import (
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

func TestMapWithASideFromItsOwnInputDoesNotDeadlock(t *testing.T) {
	const count = 100_000 // more than the exchanges and the sort memory hold
	cfg := operators.RunConfig{Parallelism: 3, LocalNodes: 2, Environment: operators.Environment{SortMemory: 8 << 10}}
	got := mustCollect(t, cfg, func(job *operators.Job) numbers {
		in := operators.Sequence(job, 0, count)
		return operators.MapWith(in, in, addAll)
	})
	require.Len(t, got, count)
	slices.Sort(got)
	for i, v := range got {
		if v != int64(i)+count*(count-1)/2 {
			t.Fatalf("record %d is %d", i, v)
		}
	}
}

func TestMapWithAnEmptySideOrAFailingOne(t *testing.T) {
	assert.Equal(t, []int64{1, 2}, mustCollect(t, parallel(2), func(job *operators.Job) numbers {
		return operators.MapWith(operators.Sequence(job, 1, 2), operators.Sequence(job, 0, 0), addAll)
	}))
	_, err := collect(t, parallel(2), func(job *operators.Job) numbers {
		return operators.MapWith(endless(job), operators.Sequence(job, 0, 1), func([]int64) (func(int64) (int64, error), error) {
			return nil, errors.New("no table")
		})
	})
	assert.ErrorContains(t, err, "no table")
}

func TestIterateUntilRunsNoSuperstepTooMany(t *testing.T) {
	for _, c := range []struct {
		limit, supersteps int
		cfg               operators.RunConfig
	}{{100, 6, parallel(1)}, {100, 6, operators.RunConfig{Parallelism: 3, LocalNodes: 2}}, {6, 6, parallel(2)}, {3, 3, parallel(2)}, {1, 1, parallel(2)}, {0, 0, parallel(2)}} {
		for _, chained := range []bool{true, false} {
			var calls atomic.Int64
			got := mustCollect(t, c.cfg, func(job *operators.Job) numbers {
				if !chained {
					job.DisableChaining()
				}
				ones := operators.FromSlice(job, []int64{1}).Parallelism(1).Group("elsewhere")
				return operators.IterateUntil(operators.Sequence(job, 0, 4), c.limit, func(step numbers) (numbers, numbers) {
					counted := operators.MapPartition(step.Rebalance(), func(_ task, values iter.Seq[int64], out operators.Collector[int64]) error {
						calls.Add(1)
						return operators.CollectAll(out, slices.Collect(values))
					})
					next := operators.MapWith(counted, ones, addAll)
					return next, operators.Filter(next, func(v int64) (bool, error) { return v < 6, nil })
				})
			})
			n := int64(c.supersteps)
			assert.ElementsMatch(t, []int64{n, n + 1, n + 2, n + 3}, got)
			assert.EqualValues(t, c.supersteps*c.cfg.Parallelism, calls.Load())
		}
	}
}

func TestIterateUntilFailsAndIsRefusedCleanly(t *testing.T) {
	_, err := collect(t, parallel(3), func(job *operators.Job) numbers {
		return operators.IterateUntil(operators.Sequence(job, 0, 4), 100, func(step numbers) (numbers, numbers) {
			next := operators.Map(step, func(v int64) (int64, error) { return v + 1 + 0/(9-v), nil })
			return next, next
		})
	})
	require.ErrorContains(t, err, "divide by zero")
	_, err = collect(t, parallel(1), func(job *operators.Job) numbers {
		return operators.Iterate(operators.Sequence(job, 0, 4), 2, func(step numbers) numbers {
			return operators.IterateUntil(step, 2, func(step numbers) (numbers, numbers) { return step, step })
		})
	})
	require.ErrorContains(t, err, "cannot be in the body of another")
}

func TestAStaticSideOfAJoinIsShuffledOnce(t *testing.T) {
	const keys, perKey, supersteps = 50, 40, 5
	for _, staticIsLeft := range []bool{true, false} {
		var shuffled atomic.Int64
		cfg := operators.RunConfig{Parallelism: 3, Environment: operators.Environment{SortMemory: 4 << 10}}
		got := mustCollect(t, cfg, func(job *operators.Job) numbers {
			static := operators.KeyBy(operators.Sequence(job, 0, keys*perKey), func(v int64) int64 { shuffled.Add(1); return v % keys })
			byKey := func(s numbers) keyedNumbers { return operators.KeyBy(s, func(v int64) int64 { return v % keys }) }
			return operators.Iterate(operators.Sequence(job, 0, keys), supersteps, func(step numbers) numbers {
				var joined numbers
				if staticIsLeft {
					joined = operators.Join(static, byKey(step), func(s, v int64) (int64, error) { return v + s/keys*keys, nil })
				} else {
					joined = operators.Join(byKey(step), static, func(v, s int64) (int64, error) { return v + s/keys*keys, nil })
				}
				return operators.FinalReduce(byKey(joined), func(a, b int64) (int64, error) { return max(a, b), nil })
			})
		})
		require.Len(t, got, keys)
		slices.Sort(got)
		for key, v := range got {
			require.EqualValues(t, key+supersteps*(perKey-1)*keys, v)
		}
		assert.EqualValues(t, keys*perKey, shuffled.Load())
	}
}
