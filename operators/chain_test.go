package operators_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

func TestALongChainStartsInLinearSpace(t *testing.T) {
	allocated := func(maps int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := mustCollect(t, parallel(1), func(job *operators.Job) numbers {
			s := operators.Sequence(job, 0, 1)
			for range maps {
				s = operators.Map(s, plusOne)
			}
			return s
		})
		runtime.ReadMemStats(&after)
		require.Equal(t, []int64{int64(maps)}, got)
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, allocated(10_000), 20*allocated(1000))
}

func TestAnErrorSaysWhereItsOperatorWasAdded(t *testing.T) {
	for _, name := range []string{"", "twice"} {
		var line int
		_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
			good := operators.Map(operators.Sequence(job, 0, 1), plusOne)
			_, _, line, _ = runtime.Caller(0)
			bad := operators.Map(good, func(int64) (int64, error) { return 0, errors.New("boom") })
			if name != "" {
				good.Union(bad).Name(name)
			}
			return bad
		})
		assert.ErrorContains(t, err, fmt.Sprintf("operators/chain_test.go:%d", line+1))
	}
}
