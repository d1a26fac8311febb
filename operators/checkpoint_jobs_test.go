package operators_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/window"
)

// A recipe makes the same random job each time. The set of its results does not
// depend on its parallelism or on timing.
type recipe struct {
	seed uint64
	text string // a file of numbers
}

// build adds the job. pace is called for each record that leaves a source or a keyed operator.
func (r recipe) build(job *operators.Job, pace func()) numbers {
	random := rand.New(rand.NewPCG(r.seed, 2))
	paced := func(s numbers) numbers {
		return operators.Map(s, func(v int64) (int64, error) { pace(); return v, nil })
	}
	s := paced(r.source(job, random))
	if random.IntN(3) == 0 { // its subtasks finish early
		s = s.Union(operators.Sequence(job, -5, 3))
	}
	for range random.IntN(4) {
		keys := int64(1 + random.IntN(200))
		s = paced(simStages[random.IntN(len(simStages))](s, operators.KeyBy(s, func(v int64) int64 { return v % keys })))
	}
	return s
}

func (r recipe) source(job *operators.Job, random *rand.Rand) numbers {
	switch count := int64(random.IntN(1200)); random.IntN(4) {
	case 0:
		return operators.Sequence(job, 7, count)
	case 1:
		return operators.FromSlice(job, slices.Repeat([]int64{3, 1, 4}, int(count)/3))
	case 2:
		return operators.Map(operators.TextLines(job, r.text, r.text), func(line string) (int64, error) { return strconv.ParseInt(line, 10, 64) })
	default:
		return operators.AddSource(job, "shards", func() operators.Source[int64] { return &shardReader{count: count / 4} })
	}
}

// shardReader reads shards of different lengths side by side, and lists one for each subtask.
type shardReader struct {
	count int64
	left  []operators.Split
}

func (s *shardReader) Splits(task *operators.TaskContext) (splits []operators.Split, _ error) {
	n := int64(task.Parallelism())
	for i := range n {
		splits = append(splits, operators.Split{Name: fmt.Sprint("shard \xff", i), Start: s.count * i * i / (n * n), End: s.count * (i + 1) * (i + 1) / (n * n)})
	}
	return splits, nil
}

func (*shardReader) Read(*operators.TaskContext, operators.Split, operators.Collector[int64]) error {
	panic("a SplitReader is polled")
}

func (s *shardReader) Open(_ *operators.TaskContext, splits []operators.Split) error {
	s.left = splits
	return nil
}

func (s *shardReader) Poll(_ context.Context, out func(string) operators.Collector[int64]) error {
	if s.left = slices.DeleteFunc(s.left, func(split operators.Split) bool { return split.Start == split.End }); len(s.left) == 0 {
		return io.EOF
	}
	for i := range s.left {
		if err := out(s.left[i].Name).Collect(s.left[i].Start); err != nil {
			return err
		}
		s.left[i].Start++
	}
	return nil
}

func (s *shardReader) Remaining() []operators.Split { return s.left }
func (*shardReader) Close() error                   { return nil }

type keyedNumbers = operators.Keyed[int64, int64]

func flatten(pairs operators.Stream[operators.Pair[int64, int64]]) numbers {
	return operators.Map(pairs, func(p operators.Pair[int64, int64]) (int64, error) { return p.Value*1009 + p.Key, nil })
}

func sumOf(values iter.Seq[int64]) (sum int64) {
	for v := range values {
		sum += v
	}
	return sum
}

var simStages = []func(numbers, keyedNumbers) numbers{
	func(_ numbers, k keyedNumbers) numbers { return sumByTimers(k) },
	func(s numbers, _ keyedNumbers) numbers { // the lag is too long for any record to be late
		bounded := operators.Map(s, func(v int64) (int64, error) { return v % 5000, nil })
		return sumWindows(operators.Watermarks(bounded, atSecond, operators.WatermarkConfig{Lag: 3 * time.Hour}), 5, window.Sliding(time.Minute, 30*time.Second))
	},
	func(s numbers, _ keyedNumbers) numbers { return s.Rebalance() },
	func(s numbers, _ keyedNumbers) numbers {
		return operators.MapAsync(s, 8, func(_ context.Context, v int64) (int64, error) {
			time.Sleep(time.Duration(v&1) * time.Millisecond)
			return v + 1, nil
		})
	},
	func(s numbers, _ keyedNumbers) numbers { return holdBack(s.Rebalance(), false) },
	func(s numbers, _ keyedNumbers) numbers { return holdBack(s, true).Parallelism(1) },
	func(_ numbers, k keyedNumbers) numbers {
		return flatten(operators.Sum(k, func(int64) int64 { return 1 }))
	},
	func(_ numbers, k keyedNumbers) numbers {
		return flatten(operators.FinalSum(k, func(v int64) int64 { return v }))
	},
	func(_ numbers, k keyedNumbers) numbers {
		return operators.FinalReduce(k, func(a, b int64) (int64, error) { return max(a, b), nil })
	},
	func(_ numbers, k keyedNumbers) numbers {
		distinct := func(_ int64, values iter.Seq[int64], out operators.Collector[int64]) error {
			return operators.CollectAll(out, slices.Compact(slices.Sorted(values)))
		}
		return operators.GroupReduce(operators.Combine(k, distinct), distinct)
	},
	func(s numbers, k keyedNumbers) numbers {
		odd := operators.KeyBy(operators.Filter(s, func(v int64) (bool, error) { return v&1 == 1, nil }), func(v int64) int64 { return v % 50 })
		return operators.CoGroup(k, odd, func(key int64, left, right iter.Seq[int64], out operators.Collector[int64]) error {
			return out.Collect(key + sumOf(left) + 3*sumOf(right))
		})
	},
	func(s numbers, k keyedNumbers) numbers {
		sums := operators.KeyBy(operators.FinalSum(k, func(v int64) int64 { return v }), func(p operators.Pair[int64, int64]) int64 { return p.Key })
		return operators.LeftJoin(operators.KeyBy(s, func(v int64) int64 { return v % 97 }), sums, func(v int64, sum *operators.Pair[int64, int64]) (int64, error) {
			if sum != nil {
				v += sum.Value
			}
			return v, nil
		})
	},
	func(s numbers, _ keyedNumbers) numbers {
		return operators.SortBy(s, func(v int64) int64 { return v % 300 }).Parallelism(3).Rebalance()
	},
	func(s numbers, k keyedNumbers) numbers {
		return operators.MapWith(s, operators.FinalReduce(k, func(a, b int64) (int64, error) { return max(a, b), nil }), addAll)
	},
	func(s numbers, _ keyedNumbers) numbers {
		return operators.MapWith(s, operators.Sequence(s.Job(), 1, 40), addAll)
	},
}

func addAll(side []int64) (func(int64) (int64, error), error) {
	sum := sumOf(slices.Values(side))
	return func(v int64) (int64, error) { return v + sum, nil }, nil
}

// holdBack adds a Snapshotter that keeps records for a while. With counts, it ends by
// saying how many it has had, which shows if it finishes twice.
func holdBack(s numbers, counts bool) numbers {
	return operators.Apply(s, operators.Operator[int64, int64]{Name: "holdBack", Chained: func() operators.ChainedDriver[int64, int64] {
		return &holder{counts: counts}
	}})
}

type holder struct {
	counts bool
	out    operators.Collector[int64]
	Held   []int64
	Seen   int64
}

func (h *holder) Setup(_ *operators.TaskContext, out operators.Collector[int64]) error {
	h.out = out
	return nil
}

func (h *holder) Collect(v int64) error {
	if h.Seen, h.Held = h.Seen+1, append(h.Held, v); len(h.Held) < 150 {
		return nil
	}
	v, h.Held = h.Held[0], h.Held[1:]
	return h.out.Collect(v)
}

func (h *holder) Finish() error {
	if h.counts {
		h.Held = append(h.Held, h.Seen)
	}
	return operators.CollectAll(h.out, h.Held)
}

func (*holder) Cleanup() error                   { return nil }
func (h *holder) Snapshot(int64) ([]byte, error) { return json.Marshal(h) }

func (h *holder) Restore(states [][]byte) error {
	for _, state := range states {
		var earlier holder
		if err := json.Unmarshal(state, &earlier); err != nil {
			return err
		}
		h.Held, h.Seen = append(h.Held, earlier.Held...), h.Seen+earlier.Seen
	}
	return nil
}
