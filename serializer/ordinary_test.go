package serializer_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/big"
	"net/netip"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

type link struct {
	Value uint8
	Next  *link
}

type tree struct {
	Name     string
	Children []tree
	ByName   map[string]*tree
	Order    *order
	Home     url.URL
	Flags    []bool
}

// words has only MarshalBinary, keeps its input and trusts it.
type words struct{ joined *[]byte }

var errNoWords = errors.New("no words")

func (w words) MarshalBinary() ([]byte, error) {
	if w.joined == nil {
		return nil, errNoWords
	}
	return *w.joined, nil
}

func (w *words) UnmarshalBinary(data []byte) error {
	_ = data[0]
	w.joined = &data
	return nil
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func sampleTree() tree {
	return tree{
		Name: "root", Children: []tree{{Name: "leaf", Children: []tree{}}}, ByName: map[string]*tree{"none": nil},
		Order: &sampleOrder, Home: url.URL{Path: "/" + strings.Repeat("long", 100)}, Flags: []bool{true, false},
	}
}

func TestOrdinaryRecordsRoundTrip(t *testing.T) {
	type stamp time.Time
	type host netip.Addr
	automaticRoundTrip(t, order{})
	automaticRoundTrip(t, sampleTree())
	automaticRoundTrip(t, stamp(sampleOrder.At))
	automaticRoundTrip(t, *big.NewInt(-1 << 62))
	automaticRoundTrip(t, []words{{new([]byte("to be"))}})
	automaticRoundTrip(t, map[item][]*int{{SKU: "a"}: {nil, new(1)}, {SKU: "b"}: {}})

	addr := host(netip.MustParseAddr("fe80::1%eth0"))
	got, err := automatic[host](t).Decode(automaticRoundTrip(t, addr))
	require.NoError(t, err)
	require.True(t, got == addr, "an address is still equal under ==")
}

func TestAnEmbeddedMarshalerDoesNotHideTheOtherFields(t *testing.T) {
	automaticRoundTrip(t, struct {
		time.Time
		Name string
	}{sampleOrder.At, "kept"})
	automaticRoundTrip(t, struct {
		*url.URL
		Name string
	}{nil, "kept"})
}

func TestATimeKeepsItsInstantAndOffset(t *testing.T) {
	codec := automatic[time.Time](t)
	for _, at := range []time.Time{{}, time.Now(), time.Unix(-1, 1), time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)} {
		for _, offset := range []int{0, -60, 1172, 5*3600 + 45*60, 14 * 3600, -14 * 3600, 15 * 3600} {
			at := at.In(time.FixedZone("somewhere", offset))
			data, err := codec.Append(nil, at)
			require.NoError(t, err)
			got, err := codec.Decode(data)
			require.NoError(t, err)
			_, gotOffset := got.Zone()
			require.True(t, got.Equal(at), "%v is not %v", got, at)
			require.Equal(t, offset, gotOffset)
		}
	}
}

func TestAMarshalersFailureIsAnError(t *testing.T) {
	_, err := automatic[words](t).Append(nil, words{})
	require.ErrorIs(t, err, errNoWords)
	_, err = automatic[words](t).Decode([]byte{0})
	require.ErrorContains(t, err, "UnmarshalBinary panics")
	_, err = automatic[netip.Addr](t).Decode([]byte{1, 1})
	require.ErrorContains(t, err, "does not unmarshal")
}

func TestACycleIsFoundBeforeItFillsMemory(t *testing.T) {
	name := strings.Repeat("x", 64<<10)
	bySlice := make([]tree, 1)
	bySlice[0] = tree{Name: name, Children: bySlice}
	byMap := &tree{Name: name, ByName: map[string]*tree{}}
	byMap.ByName["self"] = byMap
	codec, room := automatic[tree](t), make([]byte, 0, 1<<20)
	for _, v := range []tree{bySlice[0], *byMap} {
		var err error
		require.Less(t, allocated(func() { _, err = codec.Append(room, v) }), uint64(64<<10))
		require.ErrorContains(t, err, "cycle")
	}
	ring := &link{}
	ring.Next = &link{Next: &link{Next: ring}}
	_, err := automatic[*link](t).Append(nil, &link{Next: ring})
	require.ErrorContains(t, err, "cycle")

	// The same memory twice is no cycle.
	shared := make([]tree, 2)
	shared[1].Children = shared[:1]
	automaticRoundTrip(t, tree{Children: []tree{{Children: shared}, {Children: shared}}})
}

func TestBothSidesHaveTheSameDepthLimit(t *testing.T) {
	codec := automatic[*link](t)
	var list *link
	for range 10_000 {
		list = &link{Next: list}
	}
	data, err := codec.Append(nil, list)
	require.NoError(t, err)
	_, err = codec.Decode(data)
	require.NoError(t, err)

	_, err = codec.Append(nil, &link{Next: list})
	require.ErrorContains(t, err, "more than 10000 deep")
	_, err = codec.Decode(append([]byte{1, 0}, data...))
	require.ErrorContains(t, err, "more than 10000 deep")
}

func refusedCheaply[T any](t *testing.T, data []byte) {
	t.Helper()
	codec := automatic[T](t)
	var err error
	require.Less(t, allocated(func() { _, err = codec.Decode(data) }), uint64(64<<10+32*len(data)))
	require.Error(t, err)
}

func TestACountThatTheRecordCannotHoldAllocatesNothing(t *testing.T) {
	for _, count := range []uint64{1 << 20, 1 << 40, 1 << 61, 1<<64 - 1} {
		claim := append(binary.AppendUvarint(nil, count), "some bytes"...)
		refusedCheaply[[]int64](t, claim)
		refusedCheaply[[]string](t, claim)
		refusedCheaply[[]struct{ _ int64 }](t, claim)
		refusedCheaply[map[string]int64](t, claim)
		refusedCheaply[map[struct{}]struct{}](t, claim)
		refusedCheaply[url.URL](t, claim)
	}
	refusedCheaply[*[1 << 20]byte](t, []byte{1, 0})

	// Each level alone could hold its count.
	type nest []nest
	refusedCheaply[nest](t, bytes.Repeat(binary.AppendUvarint(nil, 10_000), 10_000))
}

func TestARepeatedKeyIsRefused(t *testing.T) {
	_, err := automatic[map[string]string](t).Decode([]byte{3, 0, 0, 0, 0})
	require.ErrorContains(t, err, "same key twice")
	_, err = automatic[map[uint8]bool](t).Decode([]byte{3, 7, 0, 7, 1})
	require.ErrorContains(t, err, "same key twice")
}

func TestFunc(t *testing.T) {
	codec := serializer.Func(
		func(dst []byte, v int) ([]byte, error) { return strconv.AppendInt(dst, int64(v), 10), nil },
		func(src []byte) (int, error) { return strconv.Atoi(string(src)) })
	requireEncoding(t, codec, 42, "3432")
	_, err := codec.Decode([]byte("x"))
	require.ErrorIs(t, err, strconv.ErrSyntax)
	_, err = serializer.Func[int](nil, nil).Append(nil, 1)
	require.ErrorContains(t, err, "nil function")
}

func FuzzFor(f *testing.F) {
	codec, err := serializer.For[tree]()
	require.NoError(f, err)
	for _, v := range []tree{{}, sampleTree()} {
		data, err := codec.Append(nil, v)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			v   tree
			err error
		)
		require.Less(t, allocated(func() { v, err = codec.Decode(data) }), uint64(1<<20+256*len(data)))
		if err == nil {
			_, err = codec.Append(nil, v)
			require.NoError(t, err)
		}
	})
}
