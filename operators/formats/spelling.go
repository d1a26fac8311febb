package formats

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

type kind int

const (
	kindOther kind = iota // such as text, which is taken as it is
	kindBool
	kindNumber
	kindTime
)

// A spelling is how a field's values are written in a file.
type spelling struct {
	kind                       kind
	layout, decimal, thousands string
}

func spellingOf(typ reflect.Type, tag reflect.StructTag) spelling {
	s := spelling{layout: tag.Get("layout"), decimal: tag.Get("decimal"), thousands: tag.Get("thousands")}
	typ = pointedTo(typ)
	switch zero := reflect.Zero(typ); {
	case typ == reflect.TypeFor[time.Time]():
		s.kind = kindTime
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if s.decimal != "" || s.thousands != "" { // a type for money, say
			s.kind = kindNumber
		}
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		s.kind = kindNumber
	case typ.Kind() == reflect.Bool:
		s.kind = kindBool
	}
	return s
}

func pointedTo(typ reflect.Type) reflect.Type {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	return typ
}

func (s spelling) check() error {
	switch {
	case s.layout != "" && s.kind != kindTime:
		return fmt.Errorf("the tag layout:%q is for a time.Time", s.layout)
	case s.decimal+s.thousands != "" && s.kind != kindNumber:
		return fmt.Errorf("the tags decimal:%q and thousands:%q are for a number", s.decimal, s.thousands)
	case s.thousands == cmp.Or(s.decimal, "."):
		return fmt.Errorf("%q cannot separate both thousands and decimals: set the tag decimal", s.thousands)
	}
	return nil
}

// standard returns text as Go's parsers take it.
func (s spelling) standard(text string) (string, error) {
	if s.kind == kindOther {
		return text, nil
	}
	switch text = strings.TrimSpace(text); {
	case text == "" || s.kind == kindBool:
		return text, nil
	case s.kind == kindTime:
		t, err := s.parseTime(text)
		return t.Format(time.RFC3339Nano), err
	case s.decimal == "" && s.thousands == "":
		return text, nil
	}
	whole, fraction, hasFraction := strings.Cut(text, cmp.Or(s.decimal, "."))
	if s.thousands != "" {
		groups := strings.Split(whole, s.thousands)
		// 0.125 and 1234.567 have a decimal point, whatever the tag says.
		first := strings.TrimLeft(groups[0], "+-")
		for _, group := range groups[1:] {
			if len(group) != 3 || first == "" || first[0] == '0' || len(first) > 3 {
				return "", s.mismatch(text)
			}
		}
		whole = strings.Join(groups, "")
	}
	if strings.Contains(whole, ".") {
		return "", s.mismatch(text)
	} else if hasFraction {
		whole += "." + fraction
	}
	return whole, nil
}

// isoLayouts are for a text with the T. A fraction may follow the seconds of any.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 UTC",
}

func (s spelling) parseTime(text string) (time.Time, error) {
	layouts, iso := isoLayouts, text
	if date := len(time.DateOnly); s.layout != "" {
		layouts = []string{s.layout}
	} else if len(text) > date && text[date] == ' ' {
		iso = text[:date] + "T" + text[date+1:]
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, iso); err == nil {
			return t, nil
		}
	}
	return time.Time{}, s.mismatch(text)
}

// mismatch says which tag would have text read.
func (s spelling) mismatch(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty: make the field a pointer if it may be")
	case s.kind == kindTime && s.layout != "":
		return fmt.Errorf("%.60q is not a date in the layout %q", text, s.layout)
	case s.kind == kindTime:
		return fmt.Errorf(`%.60q is not an ISO date: for another spelling, give the field a tag such as layout:"02/01/2006"`, text)
	case s.decimal != "" || s.thousands != "":
		return fmt.Errorf("%.60q is not a number that the field can hold, with the tags decimal:%q and thousands:%q", text, cmp.Or(s.decimal, "."), s.thousands)
	case s.kind == kindBool:
		return fmt.Errorf("%.60q is not true, false, 1 or 0", text)
	}
	return fmt.Errorf(`%.60q is not a number that the field can hold: for another spelling, give it tags such as decimal:"," or thousands:"."`, text)
}

// spelled is the reverse of standard, without separators of thousands.
func (s spelling) spelled(text string) string {
	if s.decimal != "" {
		return strings.Replace(text, ".", s.decimal, 1)
	} else if s.layout == "" {
		return text
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.Format(s.layout)
	}
	return text // of a nil pointer
}
