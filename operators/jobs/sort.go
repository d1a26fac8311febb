package jobs

import (
	"errors"
	"flag"

	"github.com/sluice/sluice/operators"
)

// Sort sorts the lines of files or standard input by their bytes.
func Sort() operators.Definition {
	return operators.Definition{
		Name:    "sort",
		Summary: "Sort the lines of files or standard input by their bytes",
		Example: "--input lines.txt --output sorted",
		Flags: func(flags *flag.FlagSet) func(*operators.Job) error {
			inputs, output := inputFlag(flags), outputFlag(flags)
			return func(job *operators.Job) error {
				if len(*inputs) == 0 {
					return errors.New("sort needs --input")
				}
				sorted := operators.SortBy(readLines(job, *inputs, ""), func(line string) string { return line })
				if *output == "" {
					sorted.Parallelism(1) // standard output is one file
				}
				write(sorted, *output)
				return nil
			}
		},
	}
}
