// Command engine is a query engine with two stages, which sums sales by shop.
//
// This process is the scheduler, and runs the first stage into stored partitions.
// Then it starts a process for each task of the second stage. To show a retry, it
// kills one of those halfway and starts it again. No producer runs twice.
//
//	engine
package main

import (
	"context"
	"flag"
	"log"
	"time"
)

const (
	producers        = 3
	consumers        = 2
	shops            = 6
	salesPerProducer = 120_000
)

type sale struct {
	Shop   int
	At     time.Time
	Coupon *string
	Cents  []int64 // of each item
}

func main() {
	task := flag.Int("consumer", -1, "be this task of the second stage; the scheduler passes it")
	hang := flag.Bool("hang", false, "as a consumer, stop halfway and wait to be killed")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	run := schedule
	if *task >= 0 {
		run = func(ctx context.Context) error { return consume(ctx, *task, *hang) }
	}
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}
