package serializer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

type structPoint struct {
	X, y float32
	_    int64
}

type structOfAll struct {
	Name   string
	Raw    []byte
	On     bool
	Small  int8
	Port   uint16
	Count  int
	Size   uint
	Wait   time.Duration
	ID     [4]byte
	Points [2]structPoint
}

func automatic[T any](t *testing.T) serializer.Codec[T] {
	t.Helper()
	codec, err := serializer.For[T]()
	require.NoError(t, err)
	return codec
}

func automaticRoundTrip[T any](t *testing.T, v T) []byte {
	t.Helper()
	codec := automatic[T](t)
	data, err := codec.Append([]byte("before"), v)
	require.NoError(t, err)
	data = data[len("before"):]
	scratch := append([]byte(nil), data...)
	got, err := codec.Decode(scratch)
	require.NoError(t, err)
	clear(scratch) // the value must own its memory
	assert.Equal(t, v, got)
	return data
}

func TestForRoundTripsAndRefusesDamage(t *testing.T) {
	type label string
	automaticRoundTrip(t, label("a\xffb"))
	automaticRoundTrip(t, []byte{1, 2})
	automaticRoundTrip(t, -7)
	automaticRoundTrip(t, struct{}{})
	automaticRoundTrip(t, structOfAll{})
	data := automaticRoundTrip(t, structOfAll{
		"né", []byte{0, 255}, true, -3, 8080, -1 << 30, 9, time.Hour,
		[4]byte{1, 2, 3, 4}, [2]structPoint{{X: 1.5, y: -2}, {X: 3, y: 4}},
	})
	codec := automatic[structOfAll](t)
	for cut := range data {
		_, err := codec.Decode(data[:cut])
		require.Error(t, err, "cut at %d", cut)
	}
	_, err := codec.Decode(append(data, 0))
	require.ErrorContains(t, err, "left over")
}

// Key hashes are taken from these bytes, so they may never change.
func TestForKeepsItsFormat(t *testing.T) {
	data := automaticRoundTrip(t, struct {
		A string
		B int
		C uint16
		D string
	}{"hi", 1, 2, "end"})
	assert.Equal(t, "\x02hi\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00end", string(data))
}

func TestForNamesTheFieldItCannotEncode(t *testing.T) {
	_, err := serializer.For[struct{ At time.Time }]()
	require.ErrorContains(t, err, ".At.loc is a pointer")
	_, err = serializer.For[struct{ Tags []string }]()
	require.ErrorContains(t, err, ".Tags has the type []string")
	_, err = serializer.For[any]()
	require.ErrorContains(t, err, "interface {}")
	_, err = serializer.For[[1 << 17]int16]()
	require.ErrorContains(t, err, "more than 65536 fields")
}

func TestForAllocatesOnlyWhatTheValueOwns(t *testing.T) {
	codec, buf := automatic[structOfAll](t), make([]byte, 0, 256)
	assert.Equal(t, 1, int(testing.AllocsPerRun(100, func() {
		data, _ := codec.Append(buf, structOfAll{Name: "one string"})
		_, _ = codec.Decode(data)
	})))
	assert.Equal(t, 8, automatic[structPoint](t).(serializer.FixedSizeCodec[structPoint]).Size())
}
