package netstack_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

// roundTrip sends values over three channels and returns what each received.
func roundTrip[T any](rt route, id string, codec serializer.Codec[T], selector netstack.ChannelSelector[T], batch bool, values []T) [3][]T {
	r := rt.from.r
	x := rt.open(id, 3)
	written := r.start(func() (err error) {
		w := netstack.NewRecordWriter(x.part, codec, selector)
		for chunk := range slices.Chunk(values, 700) {
			if batch {
				err = cmp.Or(err, w.EmitBatch(chunk))
				continue
			}
			for _, v := range chunk {
				err = cmp.Or(err, w.Emit(v))
			}
		}
		return cmp.Or(err, x.finish())
	})
	var got [3][]T
	reader, buf := netstack.NewRecordReader(x.gate, codec), make([]T, 100)
	for {
		var err error
		n := 1
		if batch {
			n, err = reader.NextBatch(buf)
		} else {
			buf[0], err = reader.Next()
		}
		if errors.Is(err, io.EOF) {
			require.NoError(r, written())
			return got
		}
		require.NoError(r, err)
		got[reader.Channel()] = append(got[reader.Channel()], buf[:n]...)
	}
}

func checkSelectors[T any](rt route, codec serializer.Codec[T], value func(i int) T) {
	r := rt.from.r
	values := make([]T, scaled(1000))
	for i := range values {
		values[i] = value(i)
	}
	key := func(v T) uint64 { return uint64(len(fmt.Sprint(v))) }
	custom := netstack.SelectorFunc[T](func(v T, channels int) int {
		if key(v)%2 == 0 {
			return netstack.AllChannels
		}
		return channels - 1
	})
	even := slices.DeleteFunc(slices.Clone(values), func(v T) bool { return key(v)%2 != 0 })

	for _, batch := range []bool{false, true} {
		send := func(name string, selector netstack.ChannelSelector[T]) [3][]T {
			return roundTrip(rt, fmt.Sprintf("%s %T %v", name, values, batch), codec, selector, batch, values)
		}
		require.Equal(r, [3][]T{values}, send("forward", netstack.Forward[T]()))
		require.Equal(r, [3][]T{values, values, values}, send("broadcast", netstack.Broadcast[T]()))
		require.Equal(r, [3][]T{even, even, values}, send("custom", custom))

		var thirds [3][]T
		for i, v := range values {
			thirds[i%3] = append(thirds[i%3], v)
		}
		require.ElementsMatch(r, thirds, send("round robin", netstack.RoundRobin[T]()))

		hashed := send("hash", netstack.Hash(key))
		require.Len(r, slices.Concat(hashed[:]...), len(values))
		for _, got := range hashed {
			keys := map[uint64]bool{}
			for _, v := range got {
				keys[key(v)] = true
			}
			want := slices.DeleteFunc(slices.Clone(values), func(v T) bool { return !keys[key(v)] })
			require.Equal(r, want, append([]T{}, got...), "a key's values go to one channel, in order")
		}
	}
}

func TestSelectorsAndCodecs(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{SegmentSize: 256})
		checkSelectors(rt, serializer.Int64(), func(i int) int64 { return int64(i*i - 1000) })
		checkSelectors(rt, serializer.Number[uint16](), func(i int) uint16 { return uint16(i) })
		checkSelectors(rt, serializer.Bytes(), func(i int) []byte { return payload(0, i, i*7%300) })
		type point struct {
			X, Y int32
			Z    float64
		}
		points, err := serializer.For[point]()
		require.NoError(r, err)
		checkSelectors(rt, points, func(i int) point { return point{int32(i), -int32(i * i), float64(i) / 8} })
		checkSelectors(rt, serializer.String(), func(i int) string { return strings.Repeat(string(rune('a'+i%26)), i*7%300) })
	})
}

func TestTypedReaderAndEvents(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		rt := r.route(netstack.Config{})
		open := func(id string) *netstack.RecordReader[int64] {
			part := rt.partition(id, 1)
			w := netstack.NewRecordWriter(part, serializer.Int64(), netstack.Forward[int64]())
			// The event is as long as a value, so only its kind tells them apart.
			require.NoError(r, cmp.Or(w.EmitBatch([]int64{1, 2}), part.WriteEvent(0, []byte("barrier!")), w.Emit(3), part.Finish()))
			return netstack.NewRecordReader(rt.gate(id, 0), serializer.Int64())
		}
		readAll := func(reader *netstack.RecordReader[int64], log *[]string) error {
			for buf := make([]int64, 10); ; {
				n, err := reader.NextBatch(buf)
				for _, v := range buf[:n] {
					*log = append(*log, fmt.Sprint(v))
				}
				if err != nil {
					return err
				}
			}
		}

		var log []string
		reader := open("handled")
		reader.OnEvent(func(rec netstack.Record) error {
			log = append(log, string(rec.Data))
			return nil
		})
		require.Equal(r, io.EOF, readAll(reader, &log))
		require.Equal(r, []string{"1", "2", "barrier!", "3"}, log)

		require.ErrorContains(r, readAll(open("unhandled"), &log), "event")

		reader = open("failing")
		reader.OnEvent(func(netstack.Record) error { return errPlanned })
		require.ErrorIs(r, readAll(reader, &log), errPlanned)
	})
}

// pickyCodec refuses one value, after it has begun to write it.
type pickyCodec struct{ serializer.Codec[string] }

func (c pickyCodec) Append(dst []byte, v string) ([]byte, error) {
	if v == "refused" {
		return append(dst, "junk"...), errPlanned
	}
	return c.Codec.Append(dst, v)
}

func TestRefusedValueLeavesNoTrace(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{MaxRecordSize: 100}).open("p", 1)
		w := netstack.NewRecordWriter(x.part, pickyCodec{serializer.String()}, netstack.SelectorFunc[string](func(v string, _ int) int {
			return 9 * strings.Count(v, "astray")
		}))
		require.NoError(r, w.Emit("first"))
		require.ErrorIs(r, w.Emit("refused"), errPlanned)
		require.ErrorIs(r, w.Emit(strings.Repeat("x", 101)), netstack.ErrRecordTooLarge)
		require.ErrorContains(r, w.Emit("astray"), "9")
		require.NoError(r, cmp.Or(w.Emit("not a number"), x.part.Finish()))
		require.ErrorContains(r, w.Emit("late"), "Finish")

		requireNext(r, x.gate, 0, netstack.KindData, "first")
		_, err := netstack.NewRecordReader(x.gate, serializer.Int64()).Next()
		require.ErrorContains(r, err, "12")
	})
}

func TestNoAllocationPerRecord(t *testing.T) {
	heavy(t)
	const records = 100_000
	alone(t, []path{eventLoop, plainConn, local}, func(r *rig) {
		rt := r.route(netstack.Config{})
		measure := func(name string, x *exchange, write, read func() error) {
			repeat := func(f func() error) func() error {
				return func() (err error) {
					for i := 0; i < records && err == nil; i++ {
						err = f()
					}
					return err
				}
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			r.all(func() error { return cmp.Or(repeat(write)(), x.part.Flush()) }, repeat(read))
			runtime.ReadMemStats(&after)
			require.Less(r, float64(after.Mallocs-before.Mallocs)/records, 0.01, name)
		}

		raw := rt.open("raw", 1).attach()
		measure("raw", raw, func() error { return raw.part.WriteRecord(0, noise[:30]) }, func() error { return nextError(raw.gate) })

		numbers := rt.open("numbers", 4).attach()
		numberWriter := netstack.NewRecordWriter(numbers.part, serializer.Int64(), netstack.RoundRobin[int64]())
		numberReader := netstack.NewRecordReader(numbers.gate, serializer.Int64())
		measure("numbers", numbers, func() error { return numberWriter.Emit(1 << 40) }, func() error {
			_, err := numberReader.Next()
			return err
		})

		words := rt.open("words", 1).attach()
		wordWriter := netstack.NewRecordWriter(words.part, serializer.String(), netstack.Forward[string]())
		wordReader := netstack.NewRecordReader(words.gate, serializer.Borrowed(serializer.String()))
		measure("words", words, func() error { return wordWriter.Emit("a borrowed string") }, func() error {
			_, err := wordReader.Next()
			return err
		})
	})
}

func TestBuiltInSelectorsCanBeComposed(t *testing.T) {
	picks := func(selector netstack.ChannelSelector[uint64], channels int) (picked []int) {
		for v := range uint64(5) {
			picked = append(picked, selector.Select(v, channels))
		}
		return picked
	}
	require.Equal(t, []int{0, 0, 0, 0, 0}, picks(netstack.Forward[uint64](), 3))
	require.Equal(t, []int{0, 1, 2, 0, 1}, picks(netstack.RoundRobin[uint64](), 3))
	// Releases must agree on where a key goes: here, the fractional part of v over the golden ratio.
	require.Equal(t, []int{0, 618, 236, 854, 472}, picks(netstack.Hash(func(v uint64) uint64 { return v }), 1000))
}
