package serializer_test

import (
	"encoding/hex"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

func requireEncoding[T any](t *testing.T, codec serializer.Codec[T], v T, want string) {
	t.Helper()
	encoded, err := codec.Append([]byte{0xee}, v)
	require.NoError(t, err)
	require.Equal(t, "ee"+want, hex.EncodeToString(encoded))
	decoded, err := codec.Decode(encoded[1:])
	require.NoError(t, err)
	clear(encoded)
	require.Equal(t, v, decoded, "the value owns its memory")
}

func TestEncodingsDoNotChange(t *testing.T) {
	requireEncoding(t, serializer.Int64(), -2, "feffffffffffffff")
	requireEncoding(t, serializer.Uint64(), 0x0102030405060708, "0807060504030201")
	requireEncoding(t, serializer.Float64(), math.Inf(-1), "000000000000f0ff")
	requireEncoding(t, serializer.Number[float32](), 1, "0000803f")
	requireEncoding(t, serializer.Number[int16](), -256, "00ff")
	requireEncoding(t, serializer.Number[uint8](), 200, "c8")
	requireEncoding(t, serializer.Number[time.Duration](), 1, "0100000000000000")
	requireEncoding(t, serializer.Bool(), true, "01")
	requireEncoding(t, serializer.Bool(), false, "00")
	requireEncoding(t, serializer.String(), "é\xff", "c3a9ff")
	requireEncoding(t, serializer.String(), "", "")
	requireEncoding(t, serializer.Bytes(), []byte{0, 1}, "0001")
}

func TestPayloadOfAnotherTypeIsRefused(t *testing.T) {
	for _, size := range []int{0, 7, 9} {
		_, err := serializer.Int64().Decode(make([]byte, size))
		require.ErrorContains(t, err, "int64, which has 8")
	}
	for _, payload := range [][]byte{nil, {2}, {0, 0}} {
		_, err := serializer.Bool().Decode(payload)
		require.ErrorContains(t, err, "not a bool")
	}
}

func TestBorrowedValuesPointIntoThePayload(t *testing.T) {
	payload := []byte("abc")
	text, err := serializer.Borrowed(serializer.String()).Decode(payload)
	require.NoError(t, err)
	raw, err := serializer.Borrowed(serializer.Bytes()).Decode(payload)
	require.NoError(t, err)
	payload[0] = 'x'
	require.Equal(t, "xbc", text)
	require.Equal(t, "xbc", string(raw))
}
