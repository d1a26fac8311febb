package serializer

import (
	"fmt"
	"reflect"
)

// maxFields bounds the plan of a type, in which arrays are laid out flat.
const maxFields = 1 << 16

type fieldKind uint8

const (
	fieldRaw fieldKind = iota // bytes that have no byte order
	fieldBool
	field16
	field32
	field64
	fieldInt
	fieldUint
	fieldString
	fieldBytes
)

// field is one leaf of a plain type.
type field struct {
	kind   fieldKind
	offset uintptr // in the value
	size   int     // when encoded; 0 if it varies
}

var leaves = map[reflect.Kind]field{
	reflect.Bool:    {kind: fieldBool, size: 1},
	reflect.Int8:    {kind: fieldRaw, size: 1},
	reflect.Uint8:   {kind: fieldRaw, size: 1},
	reflect.Int16:   {kind: field16, size: 2},
	reflect.Uint16:  {kind: field16, size: 2},
	reflect.Int32:   {kind: field32, size: 4},
	reflect.Uint32:  {kind: field32, size: 4},
	reflect.Float32: {kind: field32, size: 4},
	reflect.Int64:   {kind: field64, size: 8},
	reflect.Uint64:  {kind: field64, size: 8},
	reflect.Float64: {kind: field64, size: 8},
	reflect.Int:     {kind: fieldInt, size: 8},
	reflect.Uint:    {kind: fieldUint, size: 8},
	reflect.String:  {kind: fieldString},
}

// appendFields adds the leaves of typ, which lies at offset and goes by path in errors.
func appendFields(fields []field, typ reflect.Type, offset uintptr, path string) ([]field, error) {
	if len(fields) >= maxFields {
		return nil, fmt.Errorf("it has more than %d fields and array elements", maxFields)
	}
	kind := typ.Kind()
	if leaf, ok := leaves[kind]; ok {
		leaf.offset = offset
		return append(fields, leaf), nil
	}
	var err error
	switch {
	case kind == reflect.Slice && typ.Elem().Kind() == reflect.Uint8:
		fields = append(fields, field{kind: fieldBytes, offset: offset})
	case kind == reflect.Array && typ.Len() > 0 && typ.Elem().Kind() == reflect.Uint8:
		fields = append(fields, field{kind: fieldRaw, offset: offset, size: typ.Len()})
	case kind == reflect.Array:
		for i := 0; i < typ.Len() && err == nil; i++ {
			fields, err = appendFields(fields, typ.Elem(), offset+uintptr(i)*typ.Elem().Size(), path+"[]")
		}
	case kind == reflect.Struct:
		for i := 0; i < typ.NumField() && err == nil; i++ {
			// Go's == ignores blank fields, and equal keys must encode alike.
			if f := typ.Field(i); f.Name != "_" {
				fields, err = appendFields(fields, f.Type, offset+f.Offset, path+"."+f.Name)
			}
		}
	case kind == reflect.Pointer:
		err = fmt.Errorf("%s is a pointer (%v)", path, typ)
	default:
		err = fmt.Errorf("%s has the type %v", path, typ)
	}
	return fields, err
}
