package jobs

import (
	"errors"
	"flag"

	"github.com/sluice/sluice/operators"
)

// All returns every built-in job.
func All() []operators.Definition { return []operators.Definition{WordCount(), Iterate(), Sort()} }

func inputFlag(flags *flag.FlagSet) *[]string {
	var inputs []string
	flags.Func("input", "read this file or folder, or standard input if the `path` is -; may be repeated", func(path string) error {
		if path == "" {
			return errors.New("the path is empty")
		}
		inputs = append(inputs, path)
		return nil
	})
	return &inputs
}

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
