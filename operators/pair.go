package operators

import (
	"fmt"
	"strconv"
)

// Pair is a key and its value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// String returns the key, a tab and the value.
func (p Pair[K, V]) String() string { return string(p.appendText(nil)) }

func (p *Pair[K, V]) appendText(dst []byte) []byte {
	return appendText(append(appendText(dst, &p.Key), '\t'), &p.Value)
}

func (p *Pair[K, V]) self() any { return p }

// appendText writes a byte slice as it is and anything else as fmt's %v does.
// It takes a pointer so that the common types need no allocation.
func appendText[T any](dst []byte, v *T) []byte {
	switch p := any(v).(type) {
	case *string:
		return append(dst, *p...)
	case *[]byte:
		return append(dst, *p...)
	case *int64:
		return strconv.AppendInt(dst, *p, 10)
	case *int:
		return strconv.AppendInt(dst, int64(*p), 10)
	case interface {
		appendText([]byte) []byte
		self() any
	}:
		// A type that embeds a Pair has these methods too, and may print otherwise.
		if p.self() == any(v) {
			return p.appendText(dst)
		}
	}
	return fmt.Append(dst, *v)
}
