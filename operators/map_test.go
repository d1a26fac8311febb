package operators_test

import (
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

func TestMapIsCalledPerRecordAndMapPartitionPerSubtask(t *testing.T) {
	for _, chained := range []bool{true, false} {
		var mapCalls, partitionCalls atomic.Int64
		got := mustCollect(t, parallel(6), func(job *operators.Job) numbers {
			if !chained {
				job.DisableChaining()
			}
			mapped := operators.Map(operators.Sequence(job, 0, 60), func(v int64) (int64, error) {
				mapCalls.Add(1)
				return v, nil
			})
			return operators.MapPartition(mapped, func(_ task, values iter.Seq[int64], out operators.Collector[int64]) error {
				partitionCalls.Add(1)
				return out.Collect(int64(len(slices.Collect(values))))
			})
		})
		assert.EqualValues(t, 60, mapCalls.Load())
		assert.EqualValues(t, 6, partitionCalls.Load())
		assert.Equal(t, []int64{10, 10, 10, 10, 10, 10}, got)
	}
}

func TestMapPartitionMayStopEarly(t *testing.T) {
	cfg := parallel(2)
	cfg.Transport.Memory = 1 << 20
	got := mustCollect(t, cfg, func(job *operators.Job) numbers {
		return operators.MapPartition(operators.Sequence(job, 0, 400_000), func(_ task, values iter.Seq[int64], out operators.Collector[int64]) error {
			next, stop := iter.Pull(values)
			defer stop()
			first, _ := next()
			return out.Collect(first)
		})
	})
	assert.Equal(t, []int64{0, 200_000}, got)
}

func TestEachOperatorCountsItsRecords(t *testing.T) {
	job := operators.NewJob("counts")
	odd := operators.Filter(operators.Sequence(job, 0, 100), func(v int64) (bool, error) { return v%2 == 1, nil })
	looped := operators.Iterate(odd, 3, func(step numbers) numbers { return operators.Map(step, plusOne) })
	operators.ForEach(looped.Broadcast(), func(int64) error { return nil })
	result, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 2, LocalNodes: 2})
	require.NoError(t, err)

	got := map[string][2]int64{}
	var bytesIn, bytesOut int64
	for _, task := range result.Tasks {
		assert.Equal(t, operators.TaskFinished, task.State)
		bytesIn, bytesOut = bytesIn+task.BytesIn, bytesOut+task.BytesOut
		for _, op := range task.Operators {
			got[op.Name] = [2]int64{got[op.Name][0] + op.RecordsIn, got[op.Name][1] + op.RecordsOut}
		}
	}
	assert.Equal(t, map[string][2]int64{
		"sequence": {0, 100}, "filter": {100, 50}, "iterationHead": {50, 150},
		"map": {150, 150}, "iterationTail": {150, 50}, "forEach": {100, 0},
	}, got)
	assert.GreaterOrEqual(t, bytesOut, int64(150*8))
	assert.Equal(t, bytesOut, bytesIn)
}

func TestRecordsCostNoAllocations(t *testing.T) {
	const records = 200_000
	job := operators.NewJob("lean")
	mapped := operators.Map(operators.Map(operators.Sequence(job, 0, records), plusOne).Rebalance(), plusOne)
	keyed := operators.KeyBy(mapped, func(v int64) string { return "some words"[v%5:] })
	operators.ForEach(operators.Sum(keyed, same[int64]), func(operators.Pair[string, int64]) error { return nil })
	assert.Less(t, testing.AllocsPerRun(1, func() {
		_, err := operators.Run(t.Context(), job, parallel(2))
		require.NoError(t, err)
	}), float64(records/50))
}

func TestRebalanceSpreadsOneRecordOfEachSubtask(t *testing.T) {
	for _, readers := range []int{3, 6} {
		got := mustCollect(t, operators.RunConfig{Parallelism: 6, LocalNodes: 2}, func(job *operators.Job) operators.Stream[int] {
			return operators.MapPartition(operators.Sequence(job, 0, 6).Rebalance(), func(_ task, values iter.Seq[int64], out operators.Collector[int]) error {
				return out.Collect(len(slices.Collect(values)))
			}).Parallelism(readers)
		})
		assert.Equal(t, slices.Repeat([]int{6 / readers}, readers), got)
	}
}
