package values

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Describe says what [serializer.For] makes of T: two types with the same text have
// the same bytes and field names. Checkpoints store it, so it may never change.
func Describe[T any]() string { return describe(reflect.TypeFor[T](), nil) }

func describe(typ reflect.Type, within []reflect.Type) string {
	if i := slices.Index(within, typ); i >= 0 {
		return fmt.Sprint("^", len(within)-i)
	}
	if reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) && !all(typ, isPlain) {
		return typ.String()
	}
	switch within = append(within, typ); typ.Kind() {
	case reflect.Pointer:
		return "*" + describe(typ.Elem(), within)
	case reflect.Slice:
		return "[]" + describe(typ.Elem(), within)
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", typ.Len(), describe(typ.Elem(), within))
	case reflect.Map:
		return fmt.Sprintf("map[%s]%s", describe(typ.Key(), within), describe(typ.Elem(), within))
	case reflect.Struct:
		var fields []string
		for field := range typ.Fields() {
			fields = append(fields, field.Name+" "+describe(field.Type, within))
		}
		return "{" + strings.Join(fields, "; ") + "}"
	}
	return typ.Kind().String()
}

func isPlain(typ reflect.Type) bool { return isScalar(typ) || typ.Kind() == reflect.String }
