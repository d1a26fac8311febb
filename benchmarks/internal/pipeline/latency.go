package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// Latency times single records from a source to a sink, across exchanges that
// each lead to the other of two nodes.
func (b Bench) Latency(ctx context.Context) error {
	life, cancel := trial.Outlive(ctx)
	defer cancel()
	var tasks atomic.Pointer[func() []operators.TaskStats]
	traffic := func() (sum netstack.Stats) {
		if stats := tasks.Load(); stats != nil {
			for _, task := range (*stats)() {
				sum.BytesReceived += task.BytesIn
			}
		}
		return sum
	}
	route := func(send func(func(trial.Stamp) error) error, arrive func(trial.Stamp) error) error {
		job := operators.NewJob("latency")
		stamps := operators.Generate(job, func(_ *operators.TaskContext, out operators.Collector[trial.Stamp]) error { return send(out.Collect) })
		for hop := 1; hop < b.Exchanges; hop++ {
			stamps = operators.Map(stamps.Rebalance(), func(s trial.Stamp) (trial.Stamp, error) { return s, nil }).Group(fmt.Sprint(hop))
		}
		operators.ForEach(stamps.Rebalance(), arrive).Group("sink")
		_, err := operators.Run(life, job, operators.RunConfig{
			Parallelism: 1, LocalNodes: 2, Transport: b.Transport, Environment: operators.Environment{FlushInterval: b.Flush},
			Started: func(stats func() []operators.TaskStats) { tasks.Store(&stats) },
		})
		return err
	}
	return trial.LatencyOver(ctx, route, traffic, b.Schedule, b.Gap, b.Out)
}
