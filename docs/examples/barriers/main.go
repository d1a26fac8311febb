// Command barriers takes consistent checkpoints of a sum over three streams, by
// aligning the barriers that their writers send.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

func main() {
	ep, err := netstack.New(netstack.Config{})
	if err != nil {
		log.Fatal(err)
	}
	group, ctx := errgroup.WithContext(context.Background())
	var sources []netstack.Source
	for i := range 3 {
		id := fmt.Sprint("ones/", i)
		sources = append(sources, netstack.Source{Partition: id})
		group.Go(func() error { return produce(ctx, ep, id) })
	}
	group.Go(func() error { return consume(ctx, ep, sources) })
	if err := errors.Join(group.Wait(), ep.Close()); err != nil {
		log.Fatal(err)
	}
}

func produce(ctx context.Context, ep *netstack.Endpoint, id string) error {
	part, err := ep.NewResultPartition(ctx, netstack.PartitionConfig{ID: id, Subpartitions: 1})
	if err != nil {
		return err
	}
	defer part.Close()
	w := netstack.NewRecordWriter(part, serializer.Int64(), netstack.Forward[int64]())
	for checkpoint := 1; checkpoint <= 3; checkpoint++ {
		for range 100_000 {
			if err := w.Emit(1); err != nil {
				return err
			}
		}
		if err := part.WriteEvent(netstack.AllChannels, fmt.Append(nil, "checkpoint ", checkpoint)); err != nil {
			return err
		}
	}
	if err := part.Finish(); err != nil {
		return err
	}
	return part.Wait()
}

func consume(ctx context.Context, ep *netstack.Endpoint, sources []netstack.Source) error {
	gate, err := ep.NewInputGate(ctx, netstack.GateConfig{Sources: sources})
	if err != nil {
		return err
	}
	defer gate.Close()

	r, sum, arrived := netstack.NewRecordReader(gate, serializer.Int64()), int64(0), 0
	r.OnEvent(func(barrier netstack.Record) error {
		if arrived++; arrived < len(sources) {
			return gate.Pause(barrier.Channel) // what follows belongs to the next checkpoint
		}
		fmt.Printf("%s: %d\n", barrier.Data, sum)
		arrived = 0
		for channel := range sources {
			if err := gate.Resume(channel); err != nil {
				return err
			}
		}
		return nil
	})
	for {
		n, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sum += n
	}
}
