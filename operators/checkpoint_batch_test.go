package operators_test

import (
	"testing"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/formats"
)

// batchKinds has each kind of state of the batch operators. Its throttle is behind
// the source, or behind the sort.
func batchKinds(job *operators.Job, atSource, atEnd *throttle) (outputs []string) {
	type row struct {
		Name string
		Real float64
		N    int64
	}
	read, _ := formats.JSONLines[int64](job, "input")
	in := throttled(read.UID("input"), atSource)
	operators.WriteLines(operators.MapWith(in, operators.Sequence(job, 1, 10), addAll), "early")
	operators.WriteLines(operators.MapWith(in, in, addAll), "late")
	rowOf := func(v int64) row { return row{"ab"[:v%3], float64(v%7) - 3, -v} }
	sorted := throttled(operators.SortBy(in, rowOf).Parallelism(2), atEnd)
	formats.WriteCSV(operators.Map(sorted, func(v int64) (row, error) { return rowOf(v), nil }), "sorted")
	return []string{"early", "late", "sorted"}
}

func TestGoldenCheckpointsOfBatchOperatorsStillOpen(t *testing.T) {
	requireGolden(t, "v1-batch-reading", 500, func(job *operators.Job, th *throttle) []string { return batchKinds(job, th, &throttle{}) })
	requireGolden(t, "v1-batch-emitting", 300, func(job *operators.Job, th *throttle) []string { return batchKinds(job, &throttle{}, th) })
}
