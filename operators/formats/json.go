package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/sluice/sluice/operators"
)

// JSONLines adds a source of files with one JSON value on each line, which fills a
// T as by [encoding/json]. Blank lines are left out. A number with the tag decimal
// or thousands may be a string.
//
// If no operator reads bad, the first bad row fails the job.
func JSONLines[T any](job *operators.Job, paths ...string) (records operators.Stream[T], bad operators.Stream[BadRow]) {
	shape, err := shapeOf(reflect.TypeFor[T]())
	if err != nil {
		job.Refuse(fmt.Errorf("JSONLines: %w", err))
	}
	return operators.ReadFiles(job, operators.InputFormat[T]{
		Name: "jsonLines",
		Open: func(text io.Reader) (operators.RowReader[T], error) {
			return &jsonReader[T]{rows: newRows(text, ""), shape: shape}, nil
		},
	}, paths...)
}

type jsonReader[T any] struct {
	rows  *rows
	shape *shape
}

func (r *jsonReader[T]) Next() (int64, error) {
	for {
		if err := r.rows.next(); err != nil || len(bytes.TrimSpace(r.rows.text)) > 0 {
			return r.rows.offset, err
		}
	}
}

func (r *jsonReader[T]) Parse() (T, *BadRow) {
	v, err := r.parse()
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("the line is not one whole JSON value: %w", err)
	}
	return outcome(r.rows, v, err)
}

func (r *jsonReader[T]) parse() (v T, err error) {
	text := bytes.TrimSpace(r.rows.text)
	if err := r.rows.check(); err != nil {
		return v, err
	} else if string(text) == "null" {
		return v, errors.New("it is null")
	}
	// Most lines need no respelling, which would parse them twice more.
	if !r.shape.hasTags {
		if err = json.Unmarshal(text, &v); err == nil || !r.shape.hasTimes {
			return v, err
		}
	}
	if text, err = r.shape.root.respell(text, standardJSON); err != nil {
		return v, err
	}
	var fresh T
	err = json.Unmarshal(text, &fresh)
	return fresh, err
}

func standardJSON(s spelling, text string) (json.RawMessage, error) {
	standard, err := s.standard(text)
	switch {
	case err != nil:
		return nil, err
	case s.kind == kindTime && standard != "":
		return json.Marshal(standard)
	case !json.Valid([]byte(standard)):
		return nil, s.mismatch(text)
	}
	return json.RawMessage(standard), nil
}

// WriteJSONLines adds a sink that writes each record as a line of JSON, into a
// folder as [operators.WriteLines] does.
func WriteJSONLines[T any](in operators.Stream[T], dir string) operators.Stream[struct{}] {
	shape, err := shapeOf(reflect.TypeFor[T]())
	if err != nil {
		in.Job().Refuse(fmt.Errorf("WriteJSONLines: %w", err))
	}
	return operators.WriteFiles(in, operators.OutputFormat[T]{
		Name: "writeJSONLines",
		NewEncoder: func(w io.Writer) func(T) error {
			encoder, record := json.NewEncoder(w), new(T)
			encoder.SetEscapeHTML(false)
			return func(v T) error {
				if *record = v; !shape.hasTags {
					return encoder.Encode(record)
				}
				text, err := json.Marshal(record)
				if err == nil {
					text, err = shape.root.respell(text, spelledJSON)
				}
				if err != nil {
					return err
				}
				return encoder.Encode(json.RawMessage(text))
			}
		},
	}, dir)
}

func spelledJSON(s spelling, text string) (json.RawMessage, error) {
	return json.Marshal(s.spelled(text))
}
