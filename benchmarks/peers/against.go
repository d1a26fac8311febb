package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// otherSluice is the tool that stands for the binary given with --against.
const otherSluice = "other"

// compareAll runs each of Sluice's commands in turn with another binary of it,
// and prints a table. Nothing is stored.
func compareAll(ctx context.Context, s settings, tools toolbox, chosen []benchCase, out io.Writer) (err error) {
	rows := [][]string{{"Command", "Unit", "This tree", "The other", "This ÷ the other"}}
	for _, c := range chosen {
		for _, ours := range c.entrants {
			args, isBinary := strings.CutPrefix(ours.command, "sluice ")
			if !isBinary || c.metric.of == nil || ctx.Err() != nil {
				continue
			}
			theirs := ours
			theirs.label, theirs.command = ours.label+", the other", otherSluice+" "+args
			duel := c
			duel.entrants = []entrant{ours, theirs}
			samples, failure := measureCase(ctx, tools, duel, *s.paces[c.section])
			if r := (result{Samples: samples}); failure == nil {
				rows = append(rows, []string{
					ours.code(), c.metric.unit, r.series(ours.label, c.metric).withSpread(), r.series(theirs.label, c.metric).withSpread(),
					r.ratios(ours.label, theirs.label, c.metric).withSpread(),
				})
			}
			err = errors.Join(err, failure)
		}
	}
	_, printErr := fmt.Fprint(out, table(rows))
	return errors.Join(err, printErr)
}

// adHoc makes a case of the arguments of a bench command.
func adHoc(args string) benchCase {
	c := benchCase{section: peersSection, name: "command", metric: recordRate, entrants: []entrant{sluice(args, args)}}
	if strings.Contains(args, "latency") {
		c.metric = medianLatency
	}
	return c
}
