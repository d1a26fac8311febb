package operators_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

func TestEachRunReportsItsOwnCounts(t *testing.T) {
	job := operators.NewJob("count")
	odd, level := job.Counter("odd"), job.Gauge("level")
	require.Same(t, odd, job.Counter("odd"))
	operators.ForEach(operators.Sequence(job, 0, 100), func(v int64) error {
		odd.Add(v % 2)
		level.Set(7)
		return nil
	})
	for range 2 {
		result, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 4, LocalNodes: 2})
		require.NoError(t, err)
		assert.Equal(t, map[string]int64{"odd": 50}, result.Counters)
		assert.Equal(t, map[string]int64{"level": 7}, result.Gauges)
	}
}

func TestACounterNeedsANameThatCanBeShown(t *testing.T) {
	for _, name := range []string{"", "a\nb", "\xff", strings.Repeat("x", 129)} {
		job := operators.NewJob("count")
		job.Counter(name).Add(1)
		_, err := job.Plan(1, 1)
		assert.ErrorContains(t, err, "the name of a counter")
	}
}

func TestAJobWithoutASinkGetsOneWarning(t *testing.T) {
	for warnings, end := range []func(numbers){
		func(s numbers) { operators.ForEach(s, func(int64) error { return nil }) },
		func(s numbers) { operators.Map(s, plusOne) },
	} {
		job, log := operators.NewJob("lost"), new(writes)
		end(operators.Sequence(job, 0, 1))
		_, err := operators.Run(t.Context(), job, operators.RunConfig{LocalNodes: 2, Environment: operators.Environment{Logger: slog.New(slog.NewTextHandler(log, nil))}})
		require.NoError(t, err)
		assert.Equal(t, warnings, strings.Count(strings.Join(log.each, ""), "has no sink"))
	}
}
