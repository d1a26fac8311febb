package values

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"time"
	"unsafe"

	"github.com/sluice/sluice/serializer"
)

// KeyCodec returns a codec that gives equal keys equal bytes: both zeros are
// one key, so are all NaNs, and so are the times of one instant.
func KeyCodec[K comparable]() (serializer.Codec[K], error) {
	typ := reflect.TypeFor[K]()
	var c canonical[K]
	if err := c.find(typ, 0, typ.String()); err != nil {
		return nil, err
	}
	codec, err := serializer.For[K]()
	if err != nil || len(c.floats32)+len(c.floats64)+len(c.times) == 0 {
		return codec, err
	}
	c.Codec = codec
	return &c, nil
}

// canonical encodes the one value that stands for all that are equal to a key.
type canonical[K any] struct {
	serializer.Codec[K]
	floats32, floats64, times []uintptr // offsets in a K
}

func (c *canonical[K]) find(typ reflect.Type, offset uintptr, path string) (err error) {
	switch kind := typ.Kind(); {
	case typ == reflect.TypeFor[time.Time]():
		c.times = append(c.times, offset)
	case kind == reflect.Float32:
		c.floats32 = append(c.floats32, offset)
	case kind == reflect.Float64:
		c.floats64 = append(c.floats64, offset)
	case typ == reflect.TypeFor[netip.Addr](), isScalar(typ), kind == reflect.String:
	case kind == reflect.Array:
		for i := 0; i < typ.Len() && err == nil; i++ {
			err = c.find(typ.Elem(), offset+uintptr(i)*typ.Elem().Size(), path+"[]")
		}
	case kind == reflect.Struct:
		for i := 0; i < typ.NumField() && err == nil; i++ {
			if f := typ.Field(i); f.Name != "_" {
				err = c.find(f.Type, offset+f.Offset, path+"."+f.Name)
			}
		}
	case kind == reflect.Pointer:
		err = fmt.Errorf("%s is a pointer (%v)", path, typ)
	default:
		err = fmt.Errorf("%s has the type %v", path, typ)
	}
	return err
}

func (c *canonical[K]) Append(dst []byte, key K) ([]byte, error) {
	for _, offset := range c.floats32 {
		canonicalFloat((*float32)(unsafe.Add(unsafe.Pointer(&key), offset)))
	}
	for _, offset := range c.floats64 {
		canonicalFloat((*float64)(unsafe.Add(unsafe.Pointer(&key), offset)))
	}
	for _, offset := range c.times {
		t := (*time.Time)(unsafe.Add(unsafe.Pointer(&key), offset))
		*t = t.UTC()
	}
	return c.Codec.Append(dst, key)
}

func canonicalFloat[F float32 | float64](f *F) {
	if *f == 0 {
		*f = 0
	} else if math.IsNaN(float64(*f)) {
		*f = F(math.NaN())
	}
}
