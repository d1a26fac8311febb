package jobs

import (
	"flag"

	"github.com/sluice/sluice/operators"
)

// All returns every built-in job.
func All() []operators.Definition { return []operators.Definition{WordCount(), Iterate()} }

func outputFlag(flags *flag.FlagSet) *string {
	return flags.String("output", "", "write part files and _SUCCESS into this `folder`, in place of standard output")
}

func write[T any](results operators.Stream[T], output string) {
	if output == "" {
		operators.Print(results)
	} else {
		operators.WriteLines(results, output)
	}
}
