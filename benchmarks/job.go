package benchmarks

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/pipeline"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/cluster/cli/options"
)

// Records that wait in an exchange each cost a set-up after the source has
// stopped, so a long set-up would overrun the duration by minutes.
const maxSetup = 10 * time.Microsecond

func jobCommand() *cobra.Command {
	var (
		run      runFlags
		endpoint options.Endpoint
		bench    pipeline.Bench
		size     = options.Size(load.NumberSize)
	)
	job := func(use, short, example string, measure func(pipeline.Bench, context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Example: "  sluice bench job " + use + example, Args: noArgs}
		cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
			if err := load.CheckSize(int64(size)); err != nil {
				return usage(err)
			}
			if bench.Setup <= 0 || bench.Setup > maxSetup {
				return options.Usagef("--setup is %v: want above 0 and at most %v", bench.Setup, maxSetup)
			}
			if cmd.Flags().Lookup("input") != nil && bench.Input == "" {
				return options.Usagef("%s needs --input FILE", use)
			}
			if bench.Transport, err = endpoint.Config(); err != nil {
				return err
			}
			return run.measure(cmd, func(out *report.Printer) error {
				bench.Schedule, bench.Size, bench.Out = run.schedule, int(size), out
				return measure(bench, cmd.Context())
			})
		}
		run.register(cmd.Flags())
		endpoint.Register(cmd.Flags())
		return cmd
	}
	remote := job("remote", "A source on one node and a sink on another, over TCP", " --size 1KiB", pipeline.Bench.Remote)
	shuffle := job("shuffle", "A source and a sink on each of two nodes, all to all", "", pipeline.Bench.Shuffle)
	chain := job("chain", "A source, three maps and a sink in one task", "", pipeline.Bench.Chain)
	words := job("wordcount", "Running word counts on two nodes, with every word shuffled", " --input book.txt", pipeline.Bench.WordCount)
	maps := job("map", "Compare unchained map, chained map and mapPartition", " --setup 2us", pipeline.Bench.Map)
	for _, cmd := range []*cobra.Command{remote, shuffle} {
		cmd.Flags().Var(&size, "size", "size of a record")
	}
	words.Flags().StringVar(&bench.Input, "input", "", "text `file` to count")
	maps.Flags().DurationVar(&bench.Setup, "setup", time.Microsecond, "what each call costs in the second half of the experiment")
	return group("job", "Measure whole jobs, built with the operators API", remote, shuffle, chain, words, maps)
}
