package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

// produce stores one task's sales by shop. They stay readable until the query is closed.
func produce(ctx context.Context, ep *netstack.Endpoint, query *netstack.Group, id, dir string) error {
	codec, err := serializer.For[sale]()
	if err != nil {
		return err
	}
	part, err := ep.NewResultPartition(ctx, netstack.PartitionConfig{ID: id, Subpartitions: consumers, StoreDir: dir, Group: query})
	if err != nil {
		return err
	}
	fmt.Println("running", id)
	w := netstack.NewRecordWriter(part, codec, netstack.SelectorFunc[sale](func(s sale, n int) int { return s.Shop % n }))
	for i := range salesPerProducer {
		s := sale{Shop: i % shops, At: time.Now(), Cents: []int64{100, int64(i)}}
		if i%10 == 0 {
			s.Coupon = new("SPRING")
		}
		if err := w.Emit(s); err != nil {
			return err
		}
	}
	return part.Finish() // it waits for no reader
}
