// Command peers runs Sluice in turn with other transports and with Flink, sweeps
// its settings, and writes the results into docs/performance.md.
//
//	go -C benchmarks/peers run . [flags] [SECTION|CASE]...
//
// With no names it runs everything. Cases that are not run keep their stored
// results. Nothing here is promised to other programs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// root is the repository, seen from this module.
const root = "../.."

// A pace says how often and how long the runs of a section go.
type pace struct {
	Rounds   int           `json:"rounds"`
	Duration time.Duration `json:"duration_ns"`
}

type settings struct {
	paces    map[string]*pace // by section
	docs     string
	input    string
	flinkLib string
	flinkFor time.Duration
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	s := settings{paces: map[string]*pace{
		peersSection: {5, 1200 * time.Millisecond}, flinkSection: {3, 2 * time.Second},
		sweepSection: {3, 600 * time.Millisecond}, mapSection: {1, 3 * time.Second},
	}}
	for section, p := range s.paces {
		pflag.IntVar(&p.Rounds, section+"-rounds", p.Rounds, "rounds of each case in section "+section)
		pflag.DurationVar(&p.Duration, section+"-duration", p.Duration, "measured time of each Go run in section "+section)
	}
	pflag.DurationVar(&s.flinkFor, "jvm-duration", 5*time.Second, "how long Flink warms up, and then how long it is measured")
	pflag.StringVar(&s.docs, "docs", filepath.Join(root, "docs"), "`folder` with performance.md; results and charts go below it")
	pflag.StringVar(&s.input, "input", "", "text `file` to use in place of "+dictionary)
	pflag.StringVar(&s.flinkLib, "flink-lib", "", "`folder` with Flink's jars (default: fetched once with micromamba)")
	list := pflag.Bool("list", false, "list the sections and cases")
	renderOnly := pflag.Bool("render", false, "run nothing, and write the page from the stored results")
	pflag.Parse()

	chosen, err := choose(pflag.Args())
	if err != nil {
		return err
	}
	if *list {
		for _, c := range chosen {
			fmt.Printf("%-7s %-16s %s\n", c.section, c.name, c.title)
		}
		return nil
	}
	for section, p := range s.paces {
		if p.Rounds < 1 || p.Duration <= 0 {
			return fmt.Errorf("--%s-rounds and --%[1]s-duration must be above zero", section)
		}
	}
	stored, err := loadResults(s.docs)
	if err != nil {
		return err
	}
	// Rendering first shows a broken page before the long wait.
	if err := render(s.docs, stored); err != nil || *renderOnly {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = measureAll(ctx, s, chosen, stored)
	return errors.Join(err, render(s.docs, stored))
}
