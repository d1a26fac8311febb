package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/operators"
)

const monitorInterval, reportTimeout = time.Second, 5 * time.Second

// A monitor makes a reader's other requests, beside the task. The client fetches
// from a lost broker for ever, so it is the monitor that notices one.
type monitor struct {
	ends      chan kadm.ListedOffsets // the latest
	failed    chan error
	positions chan []operators.Split // the latest, to be told to the group

	client  *client
	group   string
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// replace puts v into a channel of one, which has no other sender.
func replace[T any](c chan T, v T) {
	select {
	case <-c:
	default:
	}
	c <- v
}

func startMonitor(c *client, cfg SourceConfig, lag *lagMeter) *monitor {
	ctx, stop := context.WithCancel(c.task.Context())
	m := &monitor{
		ends: make(chan kadm.ListedOffsets, 1), failed: make(chan error, 1), positions: make(chan []operators.Split, 1),
		client: c, group: cfg.Group, stop: stop,
	}
	m.workers.Go(func() {
		for ctx.Err() == nil {
			ends, err := c.offsets(ctx, c.admin.ListCommittedOffsets, cfg.Topics)
			if err != nil {
				m.failed <- err
				return
			}
			c.task.ReportLag(lag.behind(ends))
			replace(m.ends, ends)
			select {
			case <-time.After(monitorInterval):
			case <-ctx.Done():
			}
		}
	})
	m.workers.Go(func() {
		for positions := range m.positions {
			m.report(positions)
		}
	})
	return m
}

// report only warns of a failure, since the offsets that count are the checkpoint's.
func (m *monitor) report(positions []operators.Split) {
	if len(positions) == 0 {
		return
	}
	// The last report follows the end of the job.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.client.task.Context()), reportTimeout)
	defer cancel()
	var offsets kadm.Offsets
	for _, split := range positions {
		id := idOf(split)
		offsets.AddOffset(id.topic, id.number, split.Start, -1)
	}
	if err := m.client.admin.CommitAllOffsets(ctx, m.group, offsets); err != nil {
		m.client.task.Logger().Warn("could not report offsets to the consumer group", "group", m.group, "error", err)
	}
}

func (m *monitor) close() {
	m.stop()
	close(m.positions)
	m.workers.Wait()
}
