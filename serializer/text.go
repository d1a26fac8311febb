package serializer

import (
	"bytes"
	"unsafe"
)

// String returns the codec whose payload is the string's bytes, valid UTF-8 or not.
func String() BorrowingCodec[string] { return stringCodec{} }

// Bytes returns the codec whose payload is the slice itself. A nil slice
// arrives as an empty one.
func Bytes() BorrowingCodec[[]byte] { return bytesCodec{} }

// A verbatim codec's values already are their payload, so that they need no
// scratch space however long they are.
type verbatim[T any] interface {
	// payload returns v's own bytes, which must not be changed.
	payload(v T) []byte
}

type stringCodec struct{}

func (stringCodec) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (stringCodec) Decode(src []byte) (string, error)           { return string(src), nil }
func (stringCodec) payload(v string) []byte                     { return unsafe.Slice(unsafe.StringData(v), len(v)) }

func (stringCodec) Borrow(src []byte) (string, error) {
	return unsafe.String(unsafe.SliceData(src), len(src)), nil
}

type bytesCodec struct{}

func (bytesCodec) Append(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }
func (bytesCodec) Decode(src []byte) ([]byte, error)    { return bytes.Clone(src), nil }
func (bytesCodec) Borrow(src []byte) ([]byte, error)    { return src, nil }
func (bytesCodec) payload(v []byte) []byte              { return v }
