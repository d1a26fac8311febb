package serializer

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"
)

// For returns the codec for a plain type: a number, bool, string or byte
// slice, or a struct or array of those, with unexported fields included. For
// any other type the error names the field that stands in the way.
//
// Fields are written in order, without names, so both sides must declare the
// same type. Numbers are little-endian, with int and uint as 64 bits. A string
// or byte slice follows its length as a uvarint, unless it is the last field.
// An empty byte slice in a struct decodes as nil.
func For[T any]() (Codec[T], error) {
	builtIns := []any{Int64(), Uint64(), Float64(), String(), Bytes()}
	if bits.UintSize == 64 {
		builtIns = append(builtIns, Number[int]())
	}
	for _, builtIn := range builtIns {
		if codec, ok := builtIn.(Codec[T]); ok {
			return codec, nil
		}
	}
	typ := reflect.TypeFor[T]()
	fields, err := appendFields(nil, typ, 0, typ.String())
	if err != nil {
		return nil, fmt.Errorf("serializer: no automatic codec for %v: %w", typ, err)
	}
	size, fixed := 0, len(fields) > 0
	for _, f := range fields {
		size += f.size
		fixed = fixed && f.size > 0
	}
	if fixed {
		return &fixedStructCodec[T]{structCodec[T]{fields}, size}, nil
	}
	return &structCodec[T]{fields}, nil
}

// structCodec reaches fields by offset. Going through reflect.Value instead
// would move every record to the heap.
type structCodec[T any] struct{ fields []field }

type fixedStructCodec[T any] struct {
	structCodec[T]
	size int
}

func (c *fixedStructCodec[T]) Size() int { return c.size }

func (c *structCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	for i, f := range c.fields {
		p := unsafe.Add(unsafe.Pointer(&v), f.offset)
		switch f.kind {
		case fieldRaw, fieldBool:
			dst = append(dst, unsafe.Slice((*byte)(p), f.size)...)
		case field16:
			dst = binary.LittleEndian.AppendUint16(dst, *(*uint16)(p))
		case field32:
			dst = binary.LittleEndian.AppendUint32(dst, *(*uint32)(p))
		case field64:
			dst = binary.LittleEndian.AppendUint64(dst, *(*uint64)(p))
		case fieldInt:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(*(*int)(p)))
		case fieldUint:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(*(*uint)(p)))
		case fieldString:
			dst = appendVariable(dst, *(*string)(p), i == len(c.fields)-1)
		case fieldBytes:
			dst = appendVariable(dst, *(*[]byte)(p), i == len(c.fields)-1)
		}
	}
	return dst, nil
}

func appendVariable[S string | []byte](dst []byte, data S, last bool) []byte {
	if !last {
		dst = binary.AppendUvarint(dst, uint64(len(data)))
	}
	return append(dst, data...)
}

func (c *structCodec[T]) Decode(src []byte) (T, error) {
	var v, zero T
	for i, f := range c.fields {
		size := uint64(f.size)
		if size == 0 {
			size = uint64(len(src))
			if i < len(c.fields)-1 {
				var n int
				if size, n = binary.Uvarint(src); n <= 0 {
					return zero, c.malformed("has no valid length")
				}
				src = src[n:]
			}
		}
		if size > uint64(len(src)) {
			return zero, c.malformed("is cut short")
		}
		data, p := src[:size], unsafe.Add(unsafe.Pointer(&v), f.offset)
		src = src[size:]
		switch f.kind {
		case fieldRaw:
			copy(unsafe.Slice((*byte)(p), f.size), data)
		case fieldBool:
			*(*bool)(p) = data[0] != 0
		case field16:
			*(*uint16)(p) = binary.LittleEndian.Uint16(data)
		case field32:
			*(*uint32)(p) = binary.LittleEndian.Uint32(data)
		case field64:
			*(*uint64)(p) = binary.LittleEndian.Uint64(data)
		case fieldInt:
			*(*int)(p) = int(binary.LittleEndian.Uint64(data))
		case fieldUint:
			*(*uint)(p) = uint(binary.LittleEndian.Uint64(data))
		case fieldString:
			*(*string)(p) = string(data)
		case fieldBytes:
			*(*[]byte)(p) = append([]byte(nil), data...)
		}
	}
	if len(src) > 0 {
		return zero, c.malformed("has bytes left over")
	}
	return v, nil
}

func (c *structCodec[T]) malformed(why string) error {
	return fmt.Errorf("serializer: a record of %v %s", reflect.TypeFor[T](), why)
}
