package operators_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

type listedReader struct {
	shardReader
	splits []operators.Split
}

func (r *listedReader) Splits(*operators.TaskContext) ([]operators.Split, error) {
	return r.splits, nil
}

func addListed(job *operators.Job, splits []operators.Split) numbers {
	return operators.AddSource(job, "listed", func() operators.Source[int64] { return &listedReader{splits: splits} })
}

// passer is a Driver, which does not run again once it has finished.
type passer struct{}

func (passer) Setup(*operators.TaskContext) error { return nil }
func (passer) Cleanup() error                     { return nil }

func (passer) Run(in operators.Input[int64], out operators.Collector[int64]) error {
	for v, err := in.Next(); err == nil; v, err = in.Next() {
		if err := out.Collect(v); err != nil {
			return err
		}
	}
	return nil
}

func TestNewSplitsGoToSubtasksThatHaveNotFinished(t *testing.T) {
	cfg, out := withCheckpoints(t.TempDir(), 2), filepath.Join(t.TempDir(), "out")
	splits := []operators.Split{{Name: "long", End: 3000}, {Name: "short", Start: 3000, End: 3001}}
	build := func(job *operators.Job, th *throttle) {
		pass := operators.Operator[int64, int64]{Name: "pass", Stateless: true, Driver: func() operators.Driver[int64, int64] { return passer{} }}
		operators.WriteLines(operators.Apply(throttled(addListed(job, splits), th), pass), out)
	}
	mustSuspend(t, cfg, build)
	splits = append(splits, operators.Split{Name: "new", Start: 3001, End: 3002}, operators.Split{Name: "newer", Start: 3002, End: 3003})
	_, _, err := runFor(t, 0, false, cfg, build)
	require.NoError(t, err)
	assert.Equal(t, 3003, len(partLines(t, out)))
}

func TestASourceThatHasEndedTakesNoNewSplits(t *testing.T) {
	for _, subtasks := range []int{1, 2} {
		cfg, out := withCheckpoints(t.TempDir(), 1), filepath.Join(t.TempDir(), "out")
		splits := []operators.Split{{Name: "first", Start: 1, End: 4}}
		build := func(job *operators.Job, th *throttle) {
			sums := operators.FinalSum(operators.KeyBy(addListed(job, splits), func(int64) int64 { return 0 }), func(v int64) int64 { return v })
			operators.WriteLines(operators.Map(sums, func(p operators.Pair[int64, int64]) (string, error) { return fmt.Sprint(p.Value), nil }), out)
			operators.ForEach(throttled(operators.Sequence(job, 0, 3000), th), func(int64) error { return nil })
		}
		mustSuspend(t, cfg, build)
		splits, cfg.Parallelism = append(splits, operators.Split{Name: "new", Start: 10, End: 11}), subtasks
		_, _, err := runFor(t, 0, false, cfg, build)
		require.NoError(t, err)
		assert.Equal(t, []string{"6\n"}, partLines(t, out), "a final sum comes once")
	}
}
