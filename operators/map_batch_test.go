package operators_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/operators"
)

// batchSizes is a sink that notes how its records came.
type batchSizes struct{ sizes *[]int }

func (batchSizes) Setup(task) error        { return nil }
func (s batchSizes) Collect(v int64) error { return s.CollectBatch([]int64{v}) }
func (s batchSizes) CollectBatch(values []int64) error {
	*s.sizes = append(*s.sizes, len(values))
	return nil
}
func (batchSizes) Finish() error  { return nil }
func (batchSizes) Cleanup() error { return nil }

func copyBatch[T any](dst, src []T) ([]T, error) { return append(dst, src...), nil }

func TestABatchReachesASinkThatTakesBatches(t *testing.T) {
	for name, between := range map[string]func(numbers) numbers{
		"directly":    same[numbers],
		"MapBatch":    func(s numbers) numbers { return operators.MapBatch(s, copyBatch) },
		"Map":         func(s numbers) numbers { return operators.Map(operators.Map(s, plusOne), plusOne) },
		"a fork":      func(s numbers) numbers { operators.Map(s, plusOne); return s },
		"an exchange": numbers.Rebalance,
	} {
		job, sizes := operators.NewJob(name), []int{}
		source := operators.Generate(job, func(_ task, out operators.Collector[int64]) error {
			return operators.CollectAll(out, make([]int64, 50))
		})
		operators.AddSink(between(source), "sizes", func() operators.Sink[int64] { return batchSizes{&sizes} })
		result, err := operators.Run(t.Context(), job, parallel(1))
		require.NoError(t, err)
		// On an exchange, the record that opens a buffer may go ahead of the rest.
		if name != "an exchange" || !slices.Equal(sizes, []int{1, 49}) {
			assert.Equal(t, []int{50}, sizes, name)
		}
		last := result.Tasks[len(result.Tasks)-1].Operators
		assert.EqualValues(t, 50, last[len(last)-1].RecordsIn, name)
	}
}

func TestBatchesKeepTheOrderOfPerRecordCallsAndHoldNothingBack(t *testing.T) {
	var calls []string
	note := func(name string) func(int64) (int64, error) {
		return func(v int64) (int64, error) { calls = append(calls, fmt.Sprint(name, v)); return v, nil }
	}
	mustCollect(t, parallel(1), func(job *operators.Job) numbers {
		source := operators.Generate(job, func(_ task, out operators.Collector[int64]) error {
			_ = operators.CollectAll(out, []int64{1, 2})
			calls = append(calls, "returned")
			_ = out.Collect(3)
			calls = append(calls, "returned")
			return nil
		})
		return operators.MapBatch(operators.Map(operators.Map(source, note("f")), note("g")), func(dst, src []int64) ([]int64, error) {
			calls = append(calls, fmt.Sprint(src))
			return dst, nil
		})
	})
	assert.Equal(t, "f1 g1 f2 g2 [1 2] returned f3 g3 [3] returned", strings.Join(calls, " "))
}

func TestAnyMixOfBatchAndRecordOperatorsKeepsEveryRecordInOrder(t *testing.T) {
	type step struct {
		add   func(numbers) numbers
		model func(int64) []int64
	}
	one, twice := func(v int64) []int64 { return []int64{v} }, func(v int64) []int64 { return []int64{v, -v} }
	steps := []step{
		{numbers.Rebalance, one},
		{func(s numbers) numbers { return operators.KeyBy(s, same[int64]).Stream() }, one},
		{func(s numbers) numbers { return operators.Map(s, plusOne) }, func(v int64) []int64 { return []int64{v + 1} }},
		{func(s numbers) numbers {
			return operators.MapBatch(s, func(_, src []int64) ([]int64, error) { return src, nil })
		}, one},
		{func(s numbers) numbers {
			return operators.MapBatch(s, func(dst, src []int64) ([]int64, error) {
				for _, v := range src {
					dst = append(dst, twice(v)...)
				}
				return dst, nil
			})
		}, twice},
		{func(s numbers) numbers {
			return operators.FlatMap(s, func(v int64, out operators.Collector[int64]) error {
				return errors.Join(out.Collect(v), operators.CollectAll(out, []int64{-v}))
			})
		}, twice},
	}
	rapid.Check(t, func(r *rapid.T) {
		count, chosen := rapid.Int64Range(0, 700).Draw(r, "count"), rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 0, 6).Draw(r, "steps")
		var want []int64
		for v := range count {
			want = append(want, v)
		}
		got := mustCollect(t, parallel(1), func(job *operators.Job) numbers {
			s := operators.Sequence(job, 0, count)
			for _, i := range chosen {
				var next []int64
				for _, v := range want {
					next = append(next, steps[i].model(v)...)
				}
				s, want = steps[i].add(s), next
			}
			return s
		})
		require.True(r, slices.Equal(want, got))
	})
}

func TestAFaultInABatchNamesItsOperator(t *testing.T) {
	for want, fault := range map[string]func() error{"boom": func() error { return errors.New("boom") }, "panic: bang": func() error { panic("bang") }} {
		for _, before := range []func(numbers) numbers{same[numbers], func(s numbers) numbers { return operators.Map(s, plusOne) }} {
			_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
				return operators.MapBatch(before(operators.Sequence(job, 0, 9)), func(dst, _ []int64) ([]int64, error) { return dst, fault() })
			})
			require.ErrorContains(t, err, `operator "mapBatch", subtask 0: `+want)
		}
	}
}

func TestRecordsThatShareABlockCanBeKeptAndAppendedTo(t *testing.T) {
	type record struct {
		Head []byte
		N    int
		Tail []byte
	}
	const count = 2000
	var want []record
	for n := range count {
		fill := []byte{byte(n)}
		want = append(want, record{bytes.Repeat(fill, 1+n%7), n, bytes.Repeat(fill, 1+n*n%6000)})
	}
	got := mustCollect(t, parallel(1), func(job *operators.Job) operators.Stream[record] { return operators.FromSlice(job, want).Rebalance() })
	for _, r := range got {
		_, _ = append(r.Head, 0xff), append(r.Tail, 0xff)
	}
	assert.Equal(t, want, got)

	job := operators.NewJob("lean")
	operators.ForEach(operators.FromSlice(job, slices.Repeat([]record{{Tail: make([]byte, 1000)}}, 20_000)).Rebalance(), func(record) error { return nil })
	assert.Less(t, testing.AllocsPerRun(1, func() {
		_, err := operators.Run(t.Context(), job, parallel(1))
		require.NoError(t, err)
	}), 20_000.0/4)
}
