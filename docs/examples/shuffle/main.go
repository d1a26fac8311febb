// Command shuffle sums orders by customer across several processes. Each one
// makes some of the orders, and sums those of some of the customers.
//
//	shuffle RANK ADDR ADDR...
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

type order struct {
	Customer uint64
	Item     string
	Cents    int64
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: shuffle RANK ADDR ADDR...")
	}
	addrs := os.Args[2:]
	rank, err := strconv.Atoi(os.Args[1])
	if err != nil || rank < 0 || rank >= len(addrs) {
		log.Fatalf("the rank must be from 0 to %d", len(addrs)-1)
	}
	if err := run(rank, addrs); err != nil {
		log.Fatal(err)
	}
}

func run(rank int, addrs []string) error {
	ep, err := netstack.Listen(addrs[rank], netstack.Config{})
	if err != nil {
		return err
	}
	defer ep.Close()
	codec, err := serializer.For[order]()
	if err != nil {
		return err
	}
	// Writing and reading go side by side, or backpressure would stop both.
	group, ctx := errgroup.WithContext(context.Background())
	group.Go(func() error { return produce(ctx, ep, codec, len(addrs)) })
	group.Go(func() error { return consume(ctx, ep, codec, rank, addrs) })
	return group.Wait()
}

func produce(ctx context.Context, ep *netstack.Endpoint, codec serializer.Codec[order], readers int) error {
	part, err := ep.NewResultPartition(ctx, netstack.PartitionConfig{ID: "orders", Subpartitions: readers})
	if err != nil {
		return err
	}
	defer part.Close() // aborts unless Finish came first

	w := netstack.NewRecordWriter(part, codec, netstack.Hash(func(o order) uint64 { return o.Customer }))
	for i := range uint64(100_000) {
		if err := w.Emit(order{Customer: i % 4, Item: "tea", Cents: 250}); err != nil {
			return err
		}
	}
	if err := part.Finish(); err != nil {
		return err
	}
	return part.Wait() // until every reader has had everything
}

func consume(ctx context.Context, ep *netstack.Endpoint, codec serializer.Codec[order], rank int, addrs []string) error {
	var sources []netstack.Source
	for _, addr := range addrs { // this process's own address gives a local channel
		sources = append(sources, netstack.Source{Addr: addr, Partition: "orders", Subpartition: rank})
	}
	gate, err := ep.NewInputGate(ctx, netstack.GateConfig{Sources: sources})
	if err != nil {
		return err
	}
	defer gate.Close()

	r, totals := netstack.NewRecordReader(gate, codec), map[uint64]int64{}
	for {
		o, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		totals[o.Customer] += o.Cents
	}
	for customer, cents := range totals {
		fmt.Printf("customer %d: %d cents\n", customer, cents)
	}
	return nil
}
