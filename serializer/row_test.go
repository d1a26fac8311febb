package serializer_test

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

type item struct {
	SKU   string
	Count int32
	Cents int64
}

type order struct {
	ID     int64
	At     time.Time
	Coupon *string
	Items  []item
	Attrs  map[string]int64
	From   netip.Addr
}

var sampleOrder = order{
	ID: 7, At: time.Unix(1_700_000_000, 5).UTC(), Coupon: new("SPRING"),
	Items: []item{{"green tea", 2, 450}, {"teapot", 1, 2999}, {"cup", 4, 350}},
	Attrs: map[string]int64{"warehouse": 3, "priority": 1},
	From:  netip.MustParseAddr("192.0.2.1"),
}

// byHand is the codec that a careful programmer would write for an order.
type byHand struct{}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendCount(dst []byte, count int, isNil bool) []byte {
	if isNil {
		return append(dst, 0)
	}
	return binary.AppendUvarint(dst, uint64(count)+1)
}

func (byHand) Append(dst []byte, o order) ([]byte, error) {
	le := binary.LittleEndian
	_, offset := o.At.Zone()
	dst = le.AppendUint64(le.AppendUint64(dst, uint64(o.ID)), uint64(o.At.Unix()))
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(o.At.Nanosecond())), uint32(offset))
	if dst = appendCount(dst, 0, o.Coupon == nil); o.Coupon != nil {
		dst = appendText(dst, *o.Coupon)
	}
	dst = appendCount(dst, len(o.Items), o.Items == nil)
	for i := range o.Items {
		it := &o.Items[i]
		dst = le.AppendUint64(le.AppendUint32(appendText(dst, it.SKU), uint32(it.Count)), uint64(it.Cents))
	}
	dst = appendCount(dst, len(o.Attrs), o.Attrs == nil)
	for name, value := range o.Attrs {
		dst = le.AppendUint64(appendText(dst, name), uint64(value))
	}
	return o.From.AppendBinary(append(dst, byte(o.From.BitLen()/8+len(o.From.Zone()))))
}

type rowReader struct {
	rest []byte
	bad  bool
}

var zeros [16]byte

func (r *rowReader) fixed(n int) (data []byte) {
	if n > len(r.rest) {
		r.bad = true
		return zeros[:]
	}
	data, r.rest = r.rest[:n], r.rest[n:]
	return data
}

func (r *rowReader) count() int {
	count, n := binary.Uvarint(r.rest)
	if n <= 0 || count > uint64(len(r.rest)) {
		r.bad = true
		return 0
	}
	r.rest = r.rest[n:]
	return int(count)
}

func (byHand) Decode(src []byte) (o order, err error) {
	le, r := binary.LittleEndian, rowReader{rest: src}
	o.ID = int64(le.Uint64(r.fixed(8)))
	at := r.fixed(16)
	o.At = time.Unix(int64(le.Uint64(at)), int64(le.Uint32(at[8:]))).UTC()
	if offset := int32(le.Uint32(at[12:])); offset != 0 {
		o.At = o.At.In(time.FixedZone("", int(offset)))
	}
	if r.count() > 0 {
		o.Coupon = new(string(r.fixed(r.count())))
	}
	if n := r.count() - 1; n >= 0 {
		o.Items = make([]item, n)
		for i := range o.Items {
			sku, numbers := string(r.fixed(r.count())), r.fixed(12)
			o.Items[i] = item{sku, int32(le.Uint32(numbers)), int64(le.Uint64(numbers[4:]))}
		}
	}
	if n := r.count() - 1; n >= 0 {
		o.Attrs = make(map[string]int64, n)
		for range n {
			name := string(r.fixed(r.count()))
			o.Attrs[name] = int64(le.Uint64(r.fixed(8)))
		}
	}
	if err = o.From.UnmarshalBinary(r.fixed(r.count())); r.bad || len(r.rest) > 0 {
		err = errors.New("not an order")
	}
	return o, err
}

func TestForAllocatesNoMoreThanACodecWrittenByHand(t *testing.T) {
	derived, room := automatic[order](t), make([]byte, 0, 256)
	for _, pair := range [][2]serializer.Codec[order]{{derived, byHand{}}, {byHand{}, derived}} {
		data, err := pair[0].Append(nil, sampleOrder)
		require.NoError(t, err)
		got, err := pair[1].Decode(data)
		require.NoError(t, err)
		require.Equal(t, sampleOrder, got)
	}
	roundTrip := func(codec serializer.Codec[order]) float64 {
		return testing.AllocsPerRun(100, func() {
			data, _ := codec.Append(room, sampleOrder)
			_, _ = codec.Decode(data)
		})
	}
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = derived.Append(room, sampleOrder) }))
	require.Equal(t, roundTrip(byHand{}), roundTrip(derived))
}

// BenchmarkRow encodes and decodes a row. For should take at most 1.5 times as long as ByHand.
func BenchmarkRow(b *testing.B) {
	derived, err := serializer.For[order]()
	require.NoError(b, err)
	for i, codec := range []serializer.Codec[order]{derived, byHand{}} {
		b.Run([]string{"For", "ByHand"}[i], func(b *testing.B) {
			b.ReportAllocs()
			for data := []byte(nil); b.Loop(); {
				data, _ = codec.Append(data[:0], sampleOrder)
				_, _ = codec.Decode(data)
			}
		})
	}
}

// BenchmarkFixedStruct moves 1,024 structs through bytes and back.
func BenchmarkFixedStruct(b *testing.B) {
	type pair struct{ Key, Value int64 }
	derived, err := serializer.For[pair]()
	require.NoError(b, err)
	codec, values, data := derived.(serializer.BatchCodec[pair]), make([]pair, 1024), make([]byte, 17*1024)
	b.Run("Batch", func(b *testing.B) {
		for b.Loop() {
			codec.EncodeBatch(data, 17, values)
			codec.DecodeBatch(values, data, 17)
		}
	})
	b.Run("Single", func(b *testing.B) {
		for b.Loop() {
			for i := range values {
				record, _ := codec.Append(data[17*i:17*i], values[i])
				values[i], _ = codec.Decode(record)
			}
		}
	})
}
