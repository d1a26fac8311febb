package operators_test

import (
	"iter"
	"math"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

// groupSizes counts the keys on enough subtasks to part any two that hash differently.
func groupSizes[K comparable](t *testing.T, keys ...K) (sizes []int) {
	t.Helper()
	for _, pair := range mustCollect(t, parallel(7), func(job *operators.Job) operators.Stream[operators.Pair[K, int]] {
		indices := operators.Sequence(job, 0, int64(len(keys)))
		return operators.FinalSum(operators.KeyBy(indices, func(i int64) K { return keys[i] }), func(int64) int { return 1 })
	}) {
		sizes = append(sizes, pair.Value)
	}
	return sizes
}

func TestBothZerosAndAllNaNsAreOneKeyEach(t *testing.T) {
	minusZero, otherNaN := math.Round(-0.3), math.Float64frombits(0xfff8000000000123)
	assert.ElementsMatch(t, []int{2, 3, 1}, groupSizes(t, minusZero, math.Round(0.2), math.NaN(), otherNaN, -otherNaN, 1))
	type cell struct {
		Name string
		At   [2]float32
	}
	assert.ElementsMatch(t, []int{2, 1}, groupSizes(t,
		cell{"a", [2]float32{float32(otherNaN), float32(minusZero)}}, cell{"a", [2]float32{float32(math.NaN()), 0}}, cell{"a", [2]float32{}}))
}

func TestTimesAreKeysByTheirInstant(t *testing.T) {
	now := time.Now()
	elsewhere := now.In(time.FixedZone("east", 5*3600))
	assert.ElementsMatch(t, []int{3, 1, 1}, groupSizes(t, now, now.UTC(), elsewhere, now.Add(1), time.Time{}))
	type visit struct {
		From netip.Addr
		At   time.Time
	}
	v4, v6 := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("::ffff:192.0.2.1")
	assert.ElementsMatch(t, []int{2, 1, 1}, groupSizes(t, visit{v4, now}, visit{v4, elsewhere}, visit{v6, now}, visit{At: now}))

	type linked struct{ At *time.Time }
	_, err := collect(t, parallel(1), func(job *operators.Job) numbers {
		return operators.KeyBy(operators.Sequence(job, 0, 1), func(int64) linked { return linked{} }).Stream()
	})
	require.ErrorContains(t, err, "linked.At is a pointer")
}

// shouting shows that it was used.
type shouting struct{}

func (shouting) Append(dst []byte, v *string) ([]byte, error) { return append(dst, *v...), nil }
func (shouting) Decode(src []byte) (*string, error)           { return new(strings.ToUpper(string(src))), nil }

func TestAJobsCodecWinsForEveryStreamOfATypeThatIsNotPlain(t *testing.T) {
	got := mustCollect(t, parallel(1), func(job *operators.Job) operators.Stream[*string] {
		given := operators.FromSlice(job, []*string{new("a")}).Codec(shouting{})
		return operators.Map(given, func(v *string) (*string, error) { return v, nil }).Rebalance()
	})
	assert.Equal(t, []*string{new("A")}, got)
}

func TestASecondLoopAfterABreakFailsInsteadOfGoingOn(t *testing.T) {
	peekThenLoop := func(values iter.Seq[int64]) error {
		for range values {
			break
		}
		for range values {
			continue
		}
		return nil
	}
	one := func(int64) int { return 1 }
	for name, add := range map[string]func(numbers) numbers{
		"MapPartition": func(s numbers) numbers {
			return operators.MapPartition(s, func(_ task, values iter.Seq[int64], _ operators.Collector[int64]) error { return peekThenLoop(values) })
		},
		"GroupReduce": func(s numbers) numbers {
			return operators.GroupReduce(operators.KeyBy(s, one), func(_ int, values iter.Seq[int64], _ operators.Collector[int64]) error { return peekThenLoop(values) })
		},
		"CoGroup": func(s numbers) numbers {
			keyed := operators.KeyBy(s, one)
			return operators.CoGroup(keyed, keyed, func(_ int, _, right iter.Seq[int64], _ operators.Collector[int64]) error { return peekThenLoop(right) })
		},
	} {
		_, err := collect(t, parallel(1), func(job *operators.Job) numbers { return add(operators.Sequence(job, 0, 3)) })
		assert.ErrorContains(t, err, "only once", name)
	}
}

type aliasing struct{}

func (aliasing) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (aliasing) Decode(src []byte) (string, error) {
	return unsafe.String(unsafe.SliceData(src), len(src)), nil
}

func TestACodecThatPointsIntoItsInputGivesValuesThatLast(t *testing.T) {
	words := []string{"alpha", "beta", "gamma"}
	assert.ElementsMatch(t, words, mustCollect(t, parallel(2), func(job *operators.Job) lines {
		keyed := operators.KeyBy(operators.FromSlice(job, words).Codec(aliasing{}), same[string])
		return operators.GroupReduce(keyed, func(_ string, values iter.Seq[string], out operators.Collector[string]) error {
			for v := range values {
				_ = out.Collect(v)
			}
			return nil
		})
	}))
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestFinalReduceStaysWithinTheSortMemory(t *testing.T) {
	const keys, lineBytes = 500, 100 << 10 // 50 MB
	type record struct {
		Key  int
		Text string
	}
	line := func() string { return strings.Repeat("x", lineBytes) }
	for name, texts := range map[string]func() []string{
		"substrings of long lines":  func() []string { return []string{line()[:8]} },
		"a later substring is kept": func() []string { return []string{"a", line()[:8]} },
		"a longer value is kept":    func() []string { return []string{"a", line()} },
	} {
		t.Run(name, func(t *testing.T) {
			job, before := operators.NewJob(name), liveHeap()
			var held int64
			records := operators.Generate(job, func(_ task, out operators.Collector[record]) error {
				for key := range keys {
					for _, text := range texts() {
						_ = out.Collect(record{key, text})
					}
				}
				held = liveHeap() - before
				return nil
			})
			longest := operators.FinalReduce(operators.KeyBy(records, func(r record) int { return r.Key }), func(a, b record) (record, error) {
				if len(b.Text) > len(a.Text) {
					return b, nil
				}
				return a, nil
			})
			var lengths []int
			operators.Collect(operators.Map(longest, func(r record) (int, error) { return len(r.Text), nil }), &lengths)
			cfg := parallel(1)
			cfg.Environment.SortMemory, cfg.Transport.Memory = 4<<20, 1<<20
			_, err := operators.Run(t.Context(), job, cfg)
			require.NoError(t, err)
			assert.Less(t, held, int64(8<<20))
			require.Len(t, lengths, keys)
			want := texts()
			for _, length := range lengths {
				require.Equal(t, len(want[len(want)-1]), length)
			}
		})
	}
}
