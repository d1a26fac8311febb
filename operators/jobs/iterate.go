package jobs

import (
	"flag"
	"fmt"
	"iter"

	"github.com/sluice/sluice/operators"
)

// Iterate sends the numbers from 1 up through an iteration whose body is a map
// that adds 1, or a mapPartition that adds 2.
func Iterate() operators.Definition {
	return operators.Definition{
		Name:    "iterate",
		Summary: "Add to a few numbers again and again, in supersteps",
		Example: "--iterations 10 --operator mapPartition",
		Flags: func(flags *flag.FlagSet) func(*operators.Job) error {
			iterations := flags.Uint("iterations", 10, "the number of supersteps")
			count := flags.Uint("count", 3, "start with the numbers from 1 to this one")
			operator := flags.String("operator", "map", "the `body`: map, which adds 1, or mapPartition, which adds 2")
			output := outputFlag(flags)
			return func(job *operators.Job) error {
				body, ok := bodies[*operator]
				if !ok {
					return fmt.Errorf("--operator is %q, but must be map or mapPartition", *operator)
				}
				write(operators.Iterate(operators.Sequence(job, 1, int64(*count)), int(*iterations), body), *output)
				return nil
			}
		},
	}
}

var bodies = map[string]func(operators.Stream[int64]) operators.Stream[int64]{
	"map": func(step operators.Stream[int64]) operators.Stream[int64] {
		return operators.Map(step, func(v int64) (int64, error) { return v + 1, nil })
	},
	"mapPartition": func(step operators.Stream[int64]) operators.Stream[int64] {
		return operators.MapPartition(step, func(_ *operators.TaskContext, values iter.Seq[int64], out operators.Collector[int64]) error {
			for v := range values {
				if err := out.Collect(v + 2); err != nil {
					return err
				}
			}
			return nil
		})
	},
}
