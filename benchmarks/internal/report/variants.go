package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// A Variant is one way to apply a function to every record, and what it cost.
type Variant struct {
	Type        string  `json:"type"`
	Operator    string  `json:"operator"`
	Function    string  `json:"function"`
	Records     int64   `json:"records"`
	Calls       int64   `json:"calls"`
	NsPerRecord float64 `json:"ns_per_record"`
}

// NewVariant returns the line for a variant.
func NewVariant(operator, function string, records, calls int64, elapsed time.Duration) Variant {
	return Variant{"variant", operator, function, records, calls, Per(elapsed, records)}
}

// Text implements Line.
func (v Variant) Text() string {
	return fmt.Sprintf("%-14s %-14s %13s records %13s calls %9.2f ns/record",
		v.Operator, v.Function, humanize.Comma(v.Records), humanize.Comma(v.Calls), v.NsPerRecord)
}

// A VariantSummary is the last line of a comparison of variants. Its totals are over all of them.
type VariantSummary struct {
	Summary
	Variants []Variant `json:"variants"`
}

// Text implements Line.
func (s VariantSummary) Text() string { return s.verdict() }
