package cli

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/operators"
)

func (p program) checkpointsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "checkpoints DIR",
		Short:   "Show the checkpoints that a folder holds",
		Example: p.examples("checkpoints state"),
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			found, err := operators.ReadCheckpoints(args[0])
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(p.console.stdout()).Encode(found)
			}
			return p.printCheckpoints(found)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (p program) printCheckpoints(found operators.CheckpointFolder) error {
	table := tabwriter.NewWriter(p.console.stdout(), 0, 0, 2, ' ', 0)
	switch job, n := printable(found.Job), len(found.Checkpoints); {
	case found.Done:
		fmt.Fprintf(table, "Job %s is done.\n", job)
	case n == 0:
		fmt.Fprintf(table, "Job %s has completed no checkpoint, and would start from the beginning.\n", job)
		return table.Flush()
	default:
		fmt.Fprintf(table, "Job %s would go on from checkpoint %d.\n", job, found.Checkpoints[n-1].ID)
	}
	fmt.Fprintln(table, "ID\tCOMPLETED\tTOOK\tSIZE")
	for _, c := range found.Checkpoints {
		fmt.Fprintf(table, "%d\t%s\t%v\t%s\n", c.ID, c.Completed.Local().Format(time.DateTime), c.Duration.Round(time.Millisecond), humanize.IBytes(uint64(c.Bytes)))
	}
	return table.Flush()
}
