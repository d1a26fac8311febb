package formats

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A shape says where the JSON of a type has times and tagged numbers, which
// encoding/json takes in one spelling only.
type shape struct {
	root              *place
	hasTimes, hasTags bool

	structs map[reflect.Type]*place
	err     error
}

// A place is a value with a spelling, or else a struct or a collection. It is nil for any other.
type place struct {
	spelling *spelling
	fields   map[string]*place // by name in lower case
	elements *place
}

// maxNesting ends the walk through a type that is a collection of itself.
const maxNesting = 32

func shapeOf(typ reflect.Type) (*shape, error) {
	s := &shape{structs: map[reflect.Type]*place{}}
	s.root = s.find(typ, "", 0)
	return s, s.err
}

func (s *shape) find(typ reflect.Type, tag reflect.StructTag, nesting int) *place {
	typ = pointedTo(typ)
	spelled := spellingOf(typ, tag)
	tagged := spelled.layout+spelled.decimal+spelled.thousands != ""
	switch kind := typ.Kind(); {
	case nesting > maxNesting:
		return nil
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		return &place{elements: s.find(typ.Elem(), tag, nesting+1)}
	case tagged || spelled.kind == kindTime:
		s.hasTags, s.hasTimes = s.hasTags || tagged, s.hasTimes || spelled.kind == kindTime
		s.err = errors.Join(s.err, spelled.check())
		return &place{spelling: &spelled}
	case kind != reflect.Struct || reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return nil
	case s.structs[typ] != nil:
		return s.structs[typ]
	}
	p := &place{fields: map[string]*place{}}
	s.structs[typ] = p
	for _, f := range reflect.VisibleFields(typ) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && name != "-" {
			p.fields[strings.ToLower(cmp.Or(name, f.Name))] = s.find(f.Type, f.Tag, 0)
		}
	}
	return p
}

// respell has change replace each string that has a spelling. What does not fit
// the type is left for json.Unmarshal to report.
func (p *place) respell(value json.RawMessage, change func(spelling, string) (json.RawMessage, error)) (_ json.RawMessage, err error) {
	switch {
	case p == nil:
	case p.spelling != nil && value[0] == '"':
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return nil, err
		}
		return change(*p.spelling, text)
	case value[0] == '[' && p.elements != nil:
		var elements []json.RawMessage
		err = json.Unmarshal(value, &elements)
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = p.elements.respell(elements[i], change)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(elements)
	case value[0] == '{':
		var members map[string]json.RawMessage
		if err := json.Unmarshal(value, &members); err != nil {
			return nil, err
		}
		for name, member := range members {
			if members[name], err = cmp.Or(p.fields[strings.ToLower(name)], p.elements).respell(member, change); err != nil {
				return nil, fmt.Errorf("field %q: %w", name, err)
			}
		}
		return json.Marshal(members)
	}
	return value, nil
}
