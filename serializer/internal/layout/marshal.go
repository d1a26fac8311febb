package layout

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"unsafe"
)

func hasMarshaler(typ reflect.Type) bool {
	return typ.Implements(reflect.TypeFor[encoding.BinaryAppender]()) || typ.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

// marshalsItself reports whether typ has both methods, and they can be trusted
// to cover all of it: those promoted from an embedded field cover only that.
func marshalsItself(typ reflect.Type) bool {
	if p := reflect.PointerTo(typ); !hasMarshaler(p) || !p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) {
		return false
	}
	if typ.Kind() == reflect.Struct {
		for f := range typ.Fields() {
			if f.Anonymous && (hasMarshaler(f.Type) || hasMarshaler(reflect.PointerTo(f.Type))) {
				return false
			}
		}
	}
	return true
}

// marshal gives user code a copy of the value, because that code may keep its address.
func (in *inner) marshal(dst []byte, p unsafe.Pointer) (_ []byte, err error) {
	c := in.takeCell()
	defer in.returnCell(c)
	c.whole.Set(valueAt(in.typ, p))
	start := len(dst)
	switch m := c.whole.Addr().Interface().(type) {
	case encoding.BinaryAppender:
		dst, err = m.AppendBinary(append(dst, 0))
	case encoding.BinaryMarshaler:
		var data []byte
		data, err = m.MarshalBinary()
		dst = append(append(dst, 0), data...)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("has a %v that does not marshal: %w", in.typ, err)
	case len(dst) <= start:
		return nil, fmt.Errorf("has a %v whose AppendBinary drops what it is given", in.typ)
	}
	return fillLength(dst, start), nil
}

// fillLength turns the spare byte at dst[at] into the length of what follows it.
func fillLength(dst []byte, at int) []byte {
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(len(dst)-at-1))
	if dst[at] = length[0]; n > 1 {
		dst = slices.Insert(dst, at+1, length[1:n]...)
	}
	return dst
}

// unmarshal does not count on user code to copy its input, or to check it.
func (in *inner) unmarshal(src []byte, p unsafe.Pointer) (rest []byte, err error) {
	data, rest, err := cutCounted(src)
	if err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("has a %v whose UnmarshalBinary panics: %v", in.typ, cause)
		}
	}()
	fresh := reflect.New(in.typ)
	if err := fresh.Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(bytes.Clone(data)); err != nil {
		return nil, fmt.Errorf("has a %v that does not unmarshal: %w", in.typ, err)
	}
	valueAt(in.typ, p).Set(fresh.Elem())
	return rest, nil
}

// An address has the bytes of any other marshaler, and needs none of the care.

func appendAddr(dst []byte, addr *netip.Addr) ([]byte, error) {
	out, err := addr.AppendBinary(append(dst, 0))
	return fillLength(out, len(dst)), err
}

func decodeAddr(src []byte, addr *netip.Addr) ([]byte, error) {
	data, rest, err := cutCounted(src)
	if err != nil {
		return nil, err
	}
	if err := addr.UnmarshalBinary(data); err != nil {
		return nil, fmt.Errorf("has an address that does not unmarshal: %w", err)
	}
	return rest, nil
}
