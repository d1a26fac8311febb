// Package values looks into the Go types that jobs use as records and keys.
package values

import (
	"reflect"
	"slices"
)

// all reports whether ok holds for every type in typ other than structs and arrays.
func all(typ reflect.Type, ok func(reflect.Type) bool) bool {
	switch typ.Kind() {
	case reflect.Array:
		return all(typ.Elem(), ok)
	case reflect.Struct:
		return !slices.ContainsFunc(slices.Collect(typ.Fields()), func(f reflect.StructField) bool { return f.Name != "_" && !all(f.Type, ok) })
	}
	return ok(typ)
}

func isScalar(typ reflect.Type) bool {
	return typ.Kind() >= reflect.Bool && typ.Kind() <= reflect.Float64 && typ.Kind() != reflect.Uintptr
}

// IsFlat reports whether a T points to no other memory.
func IsFlat[T any]() bool { return all(reflect.TypeFor[T](), isScalar) }
