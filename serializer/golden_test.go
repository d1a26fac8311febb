package serializer_test

import (
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

func golden[T any](t *testing.T, v T, want string) {
	t.Helper()
	requireEncoding(t, automatic[T](t), v, want)
}

// version is plain, so For has always ignored its methods.
type version struct{ Major, Minor uint8 }

func (version) MarshalBinary() ([]byte, error) { return []byte("unused"), nil }
func (*version) UnmarshalBinary([]byte) error  { return nil }

func TestPlainKindsKeepTheirBytes(t *testing.T) {
	golden(t, true, "01")
	golden(t, int8(-2), "fe")
	golden(t, uint16(0x0102), "0201")
	golden(t, int32(-2), "feffffff")
	golden(t, float32(1), "0000803f")
	golden(t, uint(1), "0100000000000000")
	golden(t, struct{}{}, "")
	golden(t, [3]byte{1, 2, 3}, "010203")
	golden(t, [2]string{"a", "bc"}, "01616263")
	golden(t, [2][]byte{{1}, {2, 3}}, "01010203")
	golden(t, version{1, 2}, "0102")
	golden(t, structOfAll{
		"né", []byte{0, 255}, true, -3, 8080, -2, 9, 1, [4]byte{1, 2, 3, 4}, [2]structPoint{{X: 1, y: -2}},
	}, "036ec3a9"+"0200ff"+"01"+"fd"+"901f"+"feffffffffffffff"+"0900000000000000"+"0100000000000000"+"01020304"+"0000803f000000c0"+"0000000000000000")
}

func TestOtherKindsKeepTheirBytes(t *testing.T) {
	golden(t, (*int16)(nil), "00")
	golden(t, new(int16(7)), "010700")
	golden(t, new(new("a")), "01010161")
	golden(t, []int16(nil), "00")
	golden(t, []int16{}, "01")
	golden(t, []int16{1, 2}, "0301000200")
	golden(t, []string{"a", ""}, "03016100")
	golden(t, [][]byte{nil, {}, {9}}, "0400010209")
	golden(t, []struct{}{{}, {}}, "030000")
	golden(t, []version{{1, 2}}, "020102")
	golden(t, map[string]int64(nil), "00")
	golden(t, map[string]int64{}, "01")
	golden(t, map[string]int64{"a": 1}, "0201610100000000000000")
	golden(t, map[string]time.Duration{"a": 1}, "0201610100000000000000")
	golden(t, map[uint8]struct{}{5: {}}, "0205")
	golden(t, complex64(complex(1, -2)), "0000803f000000c0")
	golden(t, time.Time{}, "00096e88f1ffffff0000000000000000")
	golden(t, time.Unix(1, 2).In(time.FixedZone("", -3600)), "010000000000000002000000f0f1ffff")
	golden(t, netip.Addr{}, "00")
	golden(t, netip.MustParseAddr("192.0.2.1"), "04c0000201")
	golden(t, url.URL{Path: "/a"}, "022f61")
	golden(t, &link{1, &link{2, nil}}, "01"+"01"+"01"+"02"+"00")
	golden(t, struct {
		Flag *bool
		Last string
	}{new(true), "z"}, "0101017a")

	require.True(t, serializer.IsPlain[structOfAll]())
	require.False(t, serializer.IsPlain[order]())
}
