// Clicks counts each user's events in each minute: clicks BROKER TOPIC CHECKPOINTS OUTPUT.
// A message's key is the user. Stop it at any moment, and it goes on from there.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/kafka"
	"github.com/sluice/sluice/operators/window"
)

func clicksPerMinute(broker, topic, output string) *operators.Job {
	job := operators.NewJob("clicks")
	at := func(m kafka.Message) time.Time { return m.Time }
	clicks := kafka.Source(job, kafka.SourceConfig{Brokers: []string{broker}, Topics: []string{topic}})
	timed := operators.Watermarks(clicks, at, operators.WatermarkConfig{Lag: 5 * time.Second, Idle: time.Minute})
	users := operators.KeyBy(timed, func(m kafka.Message) string { return string(m.Key) })
	counts, _ := window.Reduce(users, at, window.Tumbling(time.Minute),
		func(kafka.Message) int { return 1 }, func(a, b int) (int, error) { return a + b, nil })
	operators.WriteRolling(operators.Map(counts, func(r window.Result[string, int]) (string, error) {
		return fmt.Sprintf("%s\t%q\t%d", r.Start.Format(time.RFC3339), r.Key, r.Value), nil
	}), output)
	return job
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: clicks BROKER TOPIC CHECKPOINTS OUTPUT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	env := operators.Environment{Checkpoints: operators.Checkpoints{Dir: os.Args[3]}}
	_, err := operators.Run(ctx, clicksPerMinute(os.Args[1], os.Args[2], os.Args[4]), operators.RunConfig{Environment: env})
	if stop(); err != nil {
		log.Fatal(err)
	}
}
