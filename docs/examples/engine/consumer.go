package main

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

const halfway = "halfway"

// consume sums one subpartition of every producer. It prints only once it has
// read them all, so an attempt that dies leaves nothing to undo.
func consume(ctx context.Context, task int, hang bool) error {
	codec, err := serializer.For[sale]()
	if err != nil {
		return err
	}
	ep, err := netstack.New(netstack.Config{}) // it only dials
	if err != nil {
		return err
	}
	defer ep.Close()
	gate, err := ep.NewInputGate(ctx, netstack.GateConfig{MoreSources: true})
	if err != nil {
		return err
	}
	defer gate.Close()
	go learnOfProducers(gate, task)

	totals, count := map[int]int64{}, 0
	for s, err := range netstack.NewRecordReader(gate, codec).All() {
		if err != nil {
			return err
		}
		for _, cents := range s.Cents {
			totals[s.Shop] += cents
		}
		if count++; hang && count == producers*salesPerProducer/consumers/2 {
			fmt.Println(halfway)
			<-ctx.Done()
		}
	}
	for _, shop := range slices.Sorted(maps.Keys(totals)) {
		fmt.Printf("shop %d: %d cents\n", shop, totals[shop])
	}
	return nil
}

// learnOfProducers reads the scheduler's lines: an address and a partition in each, and then "end".
func learnOfProducers(gate *netstack.InputGate, task int) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		addr, id, more := strings.Cut(lines.Text(), " ")
		if !more {
			gate.NoMoreSources()
			return
		}
		if _, err := gate.AddSource(netstack.Source{Addr: addr, Partition: id, Subpartition: task}); err != nil {
			gate.Abort(err)
		}
	}
	gate.Abort(fmt.Errorf("the scheduler left before it had named every producer of task %d", task))
}
