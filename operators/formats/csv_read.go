package formats

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jszwec/csvutil"

	"github.com/sluice/sluice/operators"
)

const (
	separators = ",;\t|"
	// maxTitleRows is how many rows with text may stand above the header.
	maxTitleRows = 100
)

// CSV adds a source of the rows of CSV files. T is a struct, whose fields are
// filled as by [csvutil]: a tag such as `csv:"order_id"` names the column, and an
// empty cell is a nil pointer, or the zero of a field with omitempty.
//
// The header is the first row that names all of T's columns, in any order, letter
// case and spacing. It also tells the separator: a comma, semicolon, tab or |.
// Rows above it, rows of empty cells and other columns are left out. A file that
// lacks a column fails the job.
//
// If no operator reads bad, the first bad row fails the job.
func CSV[T any](job *operators.Job, paths ...string) (records operators.Stream[T], bad operators.Stream[BadRow]) {
	c, err := columnsOf[T](unmarshalers)
	if err != nil {
		job.Refuse(fmt.Errorf("CSV: %w", err))
	}
	return operators.ReadFiles(job, operators.InputFormat[T]{
		Name: "csv",
		Open: func(text io.Reader) (operators.RowReader[T], error) { return openCSV[T](text, c) },
	}, paths...)
}

type csvReader[T any] struct {
	columns
	header
	rows     *rows
	minCells int // the header's, without empty ones at its end

	row     bytes.Buffer // what parser reads
	parser  *csv.Reader
	picked  pickedCells // what decoder reads
	decoder *csvutil.Decoder
	record  T
}

// pickedCells are a row's, in the order and the spelling that the decoder takes.
type pickedCells []string

func (p pickedCells) Read() ([]string, error) { return p, nil }

func openCSV[T any](text io.Reader, c columns) (_ *csvReader[T], err error) {
	r := &csvReader[T]{columns: c, rows: newRows(text, separators), picked: make(pickedCells, len(c.names))}
	if err := r.findHeader(); err != nil {
		return nil, err
	}
	for r.minCells = len(r.cells); r.minCells > 0 && isBlank(r.cells[r.minCells-1]); {
		r.minCells--
	}
	r.rows.separators = string(r.separator)
	r.newParser(r.separator)
	// A header written as "a, b, c" shows that the spaces belong to the separator.
	r.rows.padded = r.separator != '\t' && r.minCells > 1 &&
		!slices.ContainsFunc(r.cells[1:r.minCells], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	r.parser.TrimLeadingSpace = r.rows.padded
	r.decoder, err = csvutil.NewDecoder(r.picked, c.names...)
	return r, err
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (r *csvReader[T]) findHeader() error {
	var line int64
	for range maxTitleRows + 1 {
		if _, err := r.Next(); err == io.EOF { //nolint:errorlint // an error that only wraps it is a failure
			break
		} else if err != nil {
			return err
		}
		for _, separator := range separators {
			// A parser with the wrong separator may leave part of the row unread.
			r.newParser(separator)
			if cells, err := r.split(); err == nil {
				if h := r.match(separator, cells); h.isBetterThan(r.header) {
					r.header, line = h, r.rows.line
				}
			}
		}
		if r.cells != nil && r.missing == nil {
			break
		}
	}
	switch {
	case len(r.missing) == len(r.names):
		return fmt.Errorf("none of the first %d rows is a header with the columns %q", maxTitleRows, r.names)
	case r.missing != nil:
		return fmt.Errorf("the header on line %d lacks the columns %q: it has %.40q", line, r.missing, r.cells[:min(len(r.cells), 50)])
	case r.twice != "":
		return fmt.Errorf("the header on line %d has the column %q twice", line, r.twice)
	}
	return nil // also for a file without any text
}

func (r *csvReader[T]) newParser(separator rune) {
	r.parser = csv.NewReader(&r.row)
	// The quotes that LazyQuotes would misread have been refused by rows.
	r.parser.Comma, r.parser.LazyQuotes, r.parser.FieldsPerRecord, r.parser.ReuseRecord = separator, true, -1, true
}

func (r *csvReader[T]) split() ([]string, error) {
	r.row.Reset()
	r.row.Write(r.rows.text)
	r.row.WriteByte('\n')
	return r.parser.Read()
}

// Next passes over rows of empty cells.
func (r *csvReader[T]) Next() (int64, error) {
	for {
		if err := r.rows.next(); err != nil || !r.isEmpty() {
			return r.rows.offset, err
		}
	}
}

func (r *csvReader[T]) isEmpty() bool {
	text := r.rows.text
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == ' ' || b == '\t' || strings.IndexByte(r.rows.separators, b) >= 0:
		case bytes.HasPrefix(text[i:], []byte(`""`)) && !bytes.HasPrefix(text[i:], []byte(`"""`)):
			i++
		default:
			return false
		}
	}
	return true
}

func (r *csvReader[T]) Parse() (T, *BadRow) {
	err := r.parse()
	return outcome(r.rows, r.record, err)
}

func (r *csvReader[T]) parse() error {
	if err := r.rows.check(); err != nil {
		return err
	}
	cells, err := r.split()
	if err != nil {
		return err
	}
	if len(cells) < r.minCells || len(cells) > len(r.cells) && !isBlank(strings.Join(cells[len(r.cells):], "")) {
		return fmt.Errorf("it has %d cells, and the header has %d", len(cells), r.minCells)
	}
	for i, place := range r.places {
		if r.picked[i], err = r.spellings[i].standard(cells[place]); err != nil {
			return fmt.Errorf("column %q: %w", r.names[i], err)
		}
	}
	var zero T
	r.record = zero
	err = r.decoder.Decode(&r.record)
	if failure, ok := errors.AsType[*csvutil.DecodeError](err); ok {
		if i := slices.Index(r.names, failure.Field); i >= 0 && r.spellings[i].kind != kindOther {
			failure.Err = r.spellings[i].mismatch(cells[r.places[i]])
		}
		return fmt.Errorf("column %q: %w", failure.Field, failure.Err)
	}
	return err
}
