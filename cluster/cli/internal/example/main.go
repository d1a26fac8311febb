// Command example is a binary with a job of its own.
package main

import (
	"flag"
	"unicode/utf8"

	"github.com/sluice/sluice/cluster/cli"
	"github.com/sluice/sluice/operators"
)

func main() {
	cli.Main(cli.App{Jobs: []operators.Definition{{
		Name:    "lengths",
		Summary: "Count the lines of each length",
		Example: "--input book.txt",
		Flags:   lengths,
	}}})
}

func lengths(flags *flag.FlagSet) func(*operators.Job) error {
	input := flags.String("input", "book.txt", "`file` or folder to read")
	return func(job *operators.Job) error {
		byLength := operators.KeyBy(operators.TextLines(job, *input), utf8.RuneCountInString)
		operators.Print(operators.FinalSum(byLength, func(string) int { return 1 }))
		return nil
	}
}
