package formats

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jszwec/csvutil"

	"github.com/sluice/sluice/operators"
)

// A CSVOption changes what [WriteCSV] writes.
type CSVOption int

// EscapeFormulas puts an apostrophe before text that a spreadsheet would take for
// a formula: that which begins with =, +, - or @, also after white space, or with a
// tab or CR. Fields that are numbers stay as they are.
const EscapeFormulas CSVOption = 1

// WriteCSV adds a sink that writes structs as CSV, with commas and LF, into a
// folder as [operators.WriteLines] does. Each part begins with the header.
func WriteCSV[T any](in operators.Stream[T], dir string, options ...CSVOption) operators.Stream[struct{}] {
	c, err := columnsOf[T](marshalers)
	var header bytes.Buffer
	err = errors.Join(err, csv.NewWriter(&header).WriteAll([][]string{c.names}))
	if err != nil {
		in.Job().Refuse(fmt.Errorf("WriteCSV: %w", err))
	}
	escapes := slices.Contains(options, EscapeFormulas)
	return operators.WriteFiles(in, operators.OutputFormat[T]{
		Name: "writeCSV", Header: header.Bytes(),
		NewEncoder: func(w io.Writer) func(T) error {
			encoder := csvutil.NewEncoder(&cellWriter{csv.NewWriter(w), c.spellings, escapes})
			encoder.AutoHeader = false
			encoder.WithMarshalers(plainFloats)
			record := new(T)
			return func(v T) error {
				*record = v
				return encoder.Encode(record)
			}
		},
	}, dir)
}

// plainFloats keeps a million from being written as 1E+06.
var plainFloats = csvutil.NewMarshalers(
	csvutil.MarshalFunc(func(f float64) ([]byte, error) { return strconv.AppendFloat(nil, f, 'f', -1, 64), nil }),
	csvutil.MarshalFunc(func(f float32) ([]byte, error) { return strconv.AppendFloat(nil, float64(f), 'f', -1, 32), nil }),
)

type cellWriter struct {
	csv       *csv.Writer
	spellings []spelling
	escapes   bool
}

func (w *cellWriter) Write(cells []string) error {
	for i, s := range w.spellings {
		if cells[i] = s.spelled(cells[i]); w.escapes && s.kind == kindOther && isFormula(cells[i]) {
			cells[i] = "'" + cells[i]
		}
	}
	err := w.csv.Write(cells)
	w.csv.Flush()
	return errors.Join(err, w.csv.Error())
}

func isFormula(cell string) bool {
	trimmed := strings.TrimSpace(cell)
	return cell != "" && (cell[0] == '\t' || cell[0] == '\r') || trimmed != "" && strings.IndexByte("=+-@", trimmed[0]) >= 0
}
