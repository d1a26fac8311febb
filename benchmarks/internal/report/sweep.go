package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// A Sweep is the last line of a series of runs.
type Sweep struct {
	Type string     `json:"type"`
	Runs []SweepRun `json:"runs"`
}

// A SweepRun is one row of a Sweep.
type SweepRun struct {
	Size     int `json:"size,omitzero"` // 0 for the lines of a file
	Channels int `json:"channels"`
	Summary
}

// Text implements Line.
func (s Sweep) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\nsize\tchannels\trecords/s\tbytes/s\tbits/s\tsender CPU\treceiver CPU\tlimited by\t\n")
	for _, run := range s.Runs {
		size := "lines"
		if run.Size > 0 {
			size = humanize.IBytes(uint64(run.Size))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s/s\t%s\t%s\t%s\t%s\t\n", size, run.Channels, count(run.RecordsPerSec),
			byteCount(run.BytesPerSec), bitRate(run.BytesPerSec), percent(run.SenderCPU), percent(run.ReceiverCPU), run.LimitedBy)
	}
	_ = table.Flush() // a Builder takes everything
	return strings.TrimSuffix(text.String(), "\n")
}
