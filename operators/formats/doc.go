// Package formats reads and writes CSV and JSON lines, as structs.
//
// The readers take files as people save them: with any line ends, a byte-order
// mark, as UTF-16, or packed; see [operators.TextLines], which also says what a
// path may be. Large files are divided among the subtasks, and all four functions
// take part in checkpoints. A row may be up to 64 MiB long.
//
// Dates are ISO 8601, with or without the time, the T and the zone, which is UTC
// if there is none. Numbers have a point and no separator of thousands. Any other
// spelling is ambiguous, so the field has to name it in a tag:
//
//	Placed time.Time `csv:"placed" layout:"02/01/2006 15:04"` // as for time.Parse
//	Amount float64   `csv:"amount" decimal:"," thousands:"."`
//
// The writers follow layout, and WriteCSV follows decimal too.
package formats

import "github.com/sluice/sluice/operators"

// BadRow is a row that could not be parsed: its File, Line, Text and Cause.
type BadRow = operators.BadRow
