package benchmarks

import (
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/cluster/cli/options"
	"github.com/sluice/sluice/netstack"
)

const maxEndpoints = 128

type throughputFlags struct {
	runFlags
	where     siteFlags
	shape     load.Workload
	size      options.Size
	flush     flushFlag
	input     string
	compress  string
	endpoints int
	reverse   bool
}

func throughputCommand() *cobra.Command {
	f := &throughputFlags{size: 1 << 10, flush: flushFlag(10 * time.Millisecond)}
	cmd := &cobra.Command{
		Use:     "throughput",
		Short:   "Send records as fast as they go, and check that each arrives",
		Example: "  sluice bench throughput --size 8 --writers 4 --channels 1000 --flush 1ms\n  sluice bench throughput --server 127.0.0.1 --reverse",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.register(flags)
	f.where.register(flags)
	flags.Var(&f.size, "size", "size of a record")
	flags.IntVar(&f.shape.Writers, "writers", 1, "number of writing goroutines")
	flags.IntVar(&f.shape.Readers, "readers", 1, "number of reading goroutines")
	flags.IntVar(&f.shape.Channels, "channels", 1, "number of channels per writer")
	flags.IntVar(&f.shape.Stalled, "stalled", 0, "number of further channels on the same connection that nobody reads until the end")
	flags.StringVar((*string)(&f.shape.Pattern), "pattern", string(load.Rebalance), "how a writer picks a channel: rebalance, hash, broadcast or skew")
	flags.BoolVar(&f.shape.Batch, "batch", false, "write and read in batches (needs --size 8)")
	flags.StringVar(&f.input, "input", "", "send the lines of this `file`, over and over, and check every byte")
	flags.Var(&f.flush, "flush", flushUsage)
	flags.StringVar(&f.compress, "compress", "none", "compression: none, s2 or zstd")
	flags.IntVar(&f.endpoints, "endpoints", 2, "number of endpoints in this process: half write and half read")
	flags.BoolVar(&f.reverse, "reverse", false, "let the server write and the client read")
	return cmd
}

func (f *throughputFlags) run(cmd *cobra.Command) error {
	if f.input != "" && cmd.Flags().Changed("size") {
		return options.Usagef("--size and --input exclude each other: the lines are the records")
	}
	w, err := f.workload()
	if err != nil {
		return err
	}
	site, err := f.where.site()
	if err != nil {
		return err
	}
	site.Endpoints, site.Reverse = f.endpoints, f.reverse
	switch n := f.endpoints; {
	case f.reverse && site.Server == "":
		return options.Usagef("--reverse needs --server")
	case n < 2 || n > maxEndpoints || n%2 != 0:
		return options.Usagef("--endpoints is %d: want an even number from 2 to %d", n, maxEndpoints)
	case n > 2 && (site.Local || site.Server != ""):
		return options.Usagef("--endpoints goes with neither --server nor --link local")
	case min(w.Writers, w.Readers) < n/2:
		return options.Usagef("--endpoints %d needs at least %d --writers and %[2]d --readers", n, n/2)
	}
	return f.measure(cmd, func(out *report.Printer) error {
		return trial.Throughput(cmd.Context(), site, f.schedule, w, out)
	})
}

func (f *throughputFlags) workload() (w load.Workload, err error) {
	w = f.shape
	w.Size, w.Flush = int(min(f.size, math.MaxInt)), time.Duration(f.flush)
	switch f.compress {
	case "none":
	case "s2":
		w.Compression = netstack.CompressionS2
	case "zstd":
		w.Compression = netstack.CompressionZstd
	default:
		return w, options.Usagef("--compress is %q: want none, s2 or zstd", f.compress)
	}
	if err := w.Validate(); err != nil || f.input == "" {
		return w, usage(err)
	}
	w.Lines, err = load.ReadLines(f.input)
	return w, err
}
