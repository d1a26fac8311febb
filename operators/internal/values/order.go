package values

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

const signBit = 1 << 63

// An orderedPart appends one field of a key, given the key's address.
type orderedPart func(dst []byte, key unsafe.Pointer) []byte

// OrderedKey returns a function that appends the key of a value as bytes that
// compare as the keys do. It is for one goroutine. Checkpoints hold these bytes,
// so they may never change.
func OrderedKey[T, K any](keyOf func(T) K) (func(dst []byte, v T) []byte, error) {
	if text, ok := any(keyOf).(func(T) string); ok {
		return func(dst []byte, v T) []byte { return append(dst, text(v)...) }, nil
	}
	typ := reflect.TypeFor[K]()
	parts, err := orderedParts(typ, 0, typ.String())
	key := new(K)
	return func(dst []byte, v T) []byte {
		*key = keyOf(v)
		for _, part := range parts {
			dst = part(dst, unsafe.Pointer(key))
		}
		return dst
	}, err
}

func orderedParts(typ reflect.Type, offset uintptr, path string) (parts []orderedPart, err error) {
	add := func(typ reflect.Type, at uintptr, name string) {
		if err == nil {
			var more []orderedPart
			more, err = orderedParts(typ, offset+at, path+name)
			parts = append(parts, more...)
		}
	}
	switch kind := typ.Kind(); {
	case kind == reflect.Struct && typ.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return partAt(offset, func(dst []byte, t time.Time) []byte {
			return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(t.Unix())^signBit), uint32(t.Nanosecond()))
		}), nil
	case kind == reflect.String:
		return partAt(offset, appendTerminated), nil
	case kind == reflect.Float32:
		return partAt(offset, func(dst []byte, f float32) []byte { return appendFloat(dst, float64(f)) }), nil
	case kind == reflect.Float64:
		return partAt(offset, appendFloat), nil
	case isScalar(typ):
		return integerAt(offset, typ), nil
	case kind == reflect.Array:
		for i := range typ.Len() {
			add(typ.Elem(), uintptr(i)*typ.Elem().Size(), "[]")
		}
	case kind == reflect.Struct:
		for f := range typ.Fields() {
			if f.Name != "_" {
				add(f.Type, f.Offset, "."+f.Name)
			}
		}
	default:
		err = fmt.Errorf("%s has the type %v, which has no order", path, typ)
	}
	return parts, err
}

func partAt[F any](offset uintptr, appendField func([]byte, F) []byte) []orderedPart {
	return []orderedPart{func(dst []byte, key unsafe.Pointer) []byte { return appendField(dst, *(*F)(unsafe.Add(key, offset))) }}
}

// integerAt gives an int eight bytes on every machine.
func integerAt(offset uintptr, typ reflect.Type) []orderedPart {
	switch typ.Kind() {
	case reflect.Int:
		return partAt(offset, func(dst []byte, n int) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)^signBit) })
	case reflect.Uint:
		return partAt(offset, func(dst []byte, n uint) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) })
	}
	var sign uint64
	if reflect.Zero(typ).CanInt() {
		sign = 1 << (typ.Bits() - 1)
	}
	switch typ.Size() {
	case 1:
		return partAt(offset, func(dst []byte, n uint8) []byte { return append(dst, n^uint8(sign)) })
	case 2:
		return partAt(offset, func(dst []byte, n uint16) []byte { return binary.BigEndian.AppendUint16(dst, n^uint16(sign)) })
	case 4:
		return partAt(offset, func(dst []byte, n uint32) []byte { return binary.BigEndian.AppendUint32(dst, n^uint32(sign)) })
	}
	return partAt(offset, func(dst []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(dst, n^sign) })
}

// appendFloat agrees with cmp.Compare: NaN comes first, and the two zeros are equal.
func appendFloat(dst []byte, f float64) []byte {
	var ordered uint64
	switch {
	case f >= 0:
		ordered = math.Float64bits(f) | signBit
	case f < 0:
		ordered = ^math.Float64bits(f)
	}
	return binary.BigEndian.AppendUint64(dst, ordered)
}

// appendTerminated ends s with 0 0, and writes a zero within it as 0 1, so that
// the next field cannot be taken for more of s.
func appendTerminated(dst []byte, s string) []byte {
	for {
		before, after, found := strings.Cut(s, "\x00")
		if !found {
			return append(append(dst, s...), 0, 0)
		}
		dst, s = append(append(dst, before...), 0, 1), after
	}
}
