package operators_test

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// row is the record of the random graphs. Its padding makes some records span
// segments and outgrow the smallest sorter.
type row struct {
	Key, Value int64
	Padding    string
}

type (
	rows   = operators.Stream[row]
	rowOut = operators.Collector[row]
)

// A step is one operator twice over: in a job, and as a function of slices.
// None depends on the order of records.
type step struct {
	job   func(a, b rows) rows
	model func(a, b []row) []row
}

func byKey(s rows) operators.Keyed[int64, row] {
	return operators.KeyBy(s, func(r row) int64 { return r.Key })
}

func valueOf(r row) int64 { return r.Value }

func shifted(r row) row { return row{(r.Key + r.Value) % 23, r.Value + 1, r.Padding} }

func merged(a, b row) (row, error) {
	return row{a.Key, a.Value + b.Value, max(a.Padding, b.Padding)}, nil
}

func total(values iter.Seq[row]) (sum row) {
	for r := range values {
		sum, _ = merged(r, sum)
	}
	return sum
}

func reduceGroup(_ int64, values iter.Seq[row], out rowOut) error { return out.Collect(total(values)) }

func joined(l, r *row) (row, error) {
	missing := &row{Value: -1}
	l, r = cmp.Or(l, missing), cmp.Or(r, missing)
	return row{Key: max(l.Key, r.Key), Value: 3*l.Value + r.Value}, nil
}

func fromPairs(s operators.Stream[operators.Pair[int64, int64]]) rows {
	return operators.Map(s, func(p operators.Pair[int64, int64]) (row, error) { return row{Key: p.Key, Value: p.Value}, nil })
}

func flatModel(f func(row) []row) func(a, _ []row) []row {
	return func(a, _ []row) (out []row) {
		for _, r := range a {
			out = append(out, f(r)...)
		}
		return out
	}
}

func groupModel(f func(key int64, a, b []row) []row) func(a, b []row) []row {
	return func(a, b []row) (out []row) {
		groups := map[int64][2][]row{}
		for side, records := range [][]row{a, b} {
			for _, r := range records {
				group := groups[r.Key]
				group[side] = append(group[side], r)
				groups[r.Key] = group
			}
		}
		for key, group := range groups {
			out = append(out, f(key, group[0], group[1])...)
		}
		return out
	}
}

func totalModel(padded bool) func(a, b []row) []row {
	return groupModel(func(_ int64, a, _ []row) []row {
		sum := total(slices.Values(a))
		if !padded {
			sum.Padding = ""
		}
		return []row{sum}[:min(len(a), 1)]
	})
}

func joinModel(keepLeft, keepRight bool) func(a, b []row) []row {
	return groupModel(func(_ int64, a, b []row) (out []row) {
		add := func(l, r *row) {
			pair, _ := joined(l, r)
			out = append(out, pair)
		}
		for _, l := range a {
			for _, r := range b {
				add(&l, &r)
			}
			if keepLeft && len(b) == 0 {
				add(&l, nil)
			}
		}
		for _, r := range b {
			if keepRight && len(a) == 0 {
				add(nil, &r)
			}
		}
		return out
	})
}

var (
	shiftModel = flatModel(func(r row) []row { return []row{shifted(r)} })
	rankModel  = groupModel(func(key int64, a, _ []row) (out []row) {
		for i := range a {
			out = append(out, row{Key: key, Value: int64(i + 1)})
		}
		return out
	})
)

var steps = map[string]step{
	"map": {func(a, _ rows) rows {
		return operators.Map(a, func(r row) (row, error) { return shifted(r), nil })
	}, shiftModel},
	"mapPartition": {func(a, _ rows) rows {
		return operators.MapPartition(a, func(_ task, values iter.Seq[row], out rowOut) error {
			for r := range values {
				_ = out.Collect(shifted(r))
			}
			return nil
		})
	}, shiftModel},
	"flatMap": {func(a, _ rows) rows {
		return operators.FlatMap(a, func(r row, out rowOut) error { return cmp.Or(out.Collect(r), out.Collect(shifted(r))) })
	}, flatModel(func(r row) []row { return []row{r, shifted(r)} })},
	"filter": {func(a, _ rows) rows {
		return operators.Filter(byKey(a).Stream(), func(r row) (bool, error) { return r.Key%3 > 0, nil })
	}, func(a, _ []row) []row {
		return slices.DeleteFunc(slices.Clone(a), func(r row) bool { return r.Key%3 <= 0 })
	}},
	"broadcast": {func(a, _ rows) rows {
		return operators.Map(operators.Map(a.Broadcast(), func(r row) (row, error) { return r, nil }).Parallelism(2),
			func(r row) (row, error) { return r, nil })
	}, func(a, _ []row) []row { return slices.Concat(a, a) }},
	"union": {func(a, b rows) rows {
		return operators.Filter(a.Union(b.Rebalance()), func(row) (bool, error) { return true, nil })
	}, func(a, b []row) []row { return slices.Concat(a, b) }},
	"sum": {func(a, _ rows) rows { return fromPairs(operators.Sum(byKey(a), func(row) int64 { return 1 })) }, rankModel},
	"reduce": {func(a, _ rows) rows {
		ones := operators.Map(a, func(r row) (row, error) { return row{Key: r.Key, Value: 1}, nil })
		return operators.Reduce(byKey(ones), merged)
	}, rankModel},
	"finalSum": {func(a, b rows) rows { return fromPairs(operators.FinalSum(byKey(a.Union(b)), valueOf)) },
		func(a, b []row) []row { return totalModel(false)(slices.Concat(a, b), nil) }},
	"finalReduce": {func(a, _ rows) rows { return operators.FinalReduce(byKey(a), merged) }, totalModel(true)},
	"groupReduce": {func(a, _ rows) rows { return operators.GroupReduce(byKey(a), reduceGroup) }, totalModel(true)},
	"combine": {func(a, _ rows) rows {
		return operators.GroupReduce(operators.Combine(byKey(a), reduceGroup), reduceGroup)
	}, totalModel(true)},
	"coGroup": {func(a, b rows) rows {
		return operators.CoGroup(byKey(a), byKey(b), func(key int64, l, r iter.Seq[row], out rowOut) error {
			if key%2 == 0 { // leaves the left side unread
				return out.Collect(row{Key: key, Value: total(r).Value})
			}
			return out.Collect(row{Key: key, Value: total(r).Value - total(l).Value})
		})
	}, groupModel(func(key int64, a, b []row) []row {
		if key%2 == 0 {
			a = nil
		}
		return []row{{Key: key, Value: total(slices.Values(b)).Value - total(slices.Values(a)).Value}}
	})},
	"join": {func(a, b rows) rows {
		return operators.Join(byKey(a), byKey(b), func(l, r row) (row, error) { return joined(&l, &r) })
	}, joinModel(false, false)},
	"leftJoin": {func(a, b rows) rows {
		return operators.LeftJoin(byKey(a), byKey(b), func(l row, r *row) (row, error) { return joined(&l, r) })
	}, joinModel(true, false)},
	"fullJoin": {func(a, b rows) rows { return operators.FullJoin(byKey(a), byKey(b), joined) }, joinModel(true, true)},
}

// maxRows keeps joins of joins from growing without end.
const maxRows = 1500

// drawStep returns an operator with random settings, or an iteration of two.
func drawStep(t *rapid.T, depth int) step {
	if depth < 2 && rapid.IntRange(0, 4).Draw(t, "iterate") == 0 {
		first, second, supersteps := drawStep(t, depth+1), drawStep(t, depth+1), rapid.IntRange(0, 3).Draw(t, "supersteps")
		return step{
			func(a, b rows) rows {
				return operators.Iterate(a, supersteps, func(a rows) rows { return second.job(first.job(a, b), a) })
			},
			func(a, b []row) []row {
				for range supersteps {
					a = second.model(first.model(a, b), a)
				}
				return a
			},
		}
	}
	s := steps[rapid.SampledFrom(slices.Sorted(maps.Keys(steps))).Draw(t, "operator")]
	parallelism, group := rapid.IntRange(0, 3).Draw(t, "parallelism"), rapid.SampledFrom([]string{"", "", "other"}).Draw(t, "group")
	return step{
		func(a, b rows) rows {
			out := s.job(a, b).Group(group)
			if parallelism > 0 {
				out.Parallelism(parallelism)
			}
			return out
		},
		func(a, b []row) []row {
			out := s.model(a, b)
			if len(out) > maxRows {
				t.Skip("too large")
			}
			return out
		},
	}
}

func drawRows(t *rapid.T) []row {
	records := make([]row, rapid.SampledFrom([]int{60, 25, 3, 0}).Draw(t, "rows"))
	keys := rapid.Int64Range(1, 40).Draw(t, "keys")
	for i := range records {
		records[i] = row{int64(i*i) % keys, int64(i), strings.Repeat("x", i%7*i%11*60)}
	}
	return records
}

func sorted(records []row) []row {
	return slices.SortedFunc(slices.Values(records), func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Padding, b.Padding))
	})
}

func TestRandomGraphsMatchTheModel(t *testing.T) {
	ctx, spills := t.Context(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		job := operators.NewJob("random")
		want := [][]row{drawRows(t), drawRows(t)}
		streams := []rows{operators.FromSlice(job, want[0]), operators.FromSlice(job, want[1])}
		for range rapid.IntRange(1, 6).Draw(t, "operators") {
			input := rapid.IntRange(0, len(streams)-1)
			s, a, b := drawStep(t, 0), len(streams)-1-input.Draw(t, "a"), input.Draw(t, "b")
			streams, want = append(streams, s.job(streams[a], streams[b])), append(want, s.model(want[a], want[b]))
		}
		got := make([][]row, len(streams))
		for i, s := range streams {
			operators.Collect(s, &got[i])
		}
		cfg := operators.RunConfig{
			Parallelism: rapid.IntRange(1, 3).Draw(t, "default parallelism"), LocalNodes: rapid.IntRange(1, 3).Draw(t, "nodes"),
			Environment: operators.Environment{TempDir: spills, SortMemory: rapid.SampledFrom([]int64{1 << 10, 8 << 10, 1 << 20}).Draw(t, "memory")},
			Transport:   netstack.Config{SegmentSize: 256},
		}
		for range 2 {
			clear(got)
			_, err := operators.Run(ctx, job, cfg)
			require.NoError(t, err)
			for i := range want {
				require.Equal(t, sorted(want[i]), sorted(got[i]), "stream %d", i)
			}
			job.DisableChaining()
		}
	})
	require.Empty(t, contents(t, spills))
}
