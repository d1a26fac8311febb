package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/operators"
)

const (
	// A subtask holds up to two fetches from each broker. A larger message still comes.
	fetchBytes, partitionFetchBytes = 4 << 20, 1 << 20
	fetchWait                       = 500 * time.Millisecond
	messageBatch                    = 256
)

// A reader is one subtask of a source.
type reader struct {
	cfg     SourceConfig
	task    *operators.TaskContext
	client  *client
	monitor *monitor
	own     map[partitionID]*operators.Split
	known   map[partitionID]bool // those of all subtasks
	lag     lagMeter
	batch   []Message
	heard   time.Time // when a message last came
}

func (*reader) Read(*operators.TaskContext, operators.Split, operators.Collector[Message]) error {
	return errors.New("a Kafka source is polled")
}

func (r *reader) Open(task *operators.TaskContext, splits []operators.Split) (err error) {
	r.task, r.own, r.known, r.heard = task, map[partitionID]*operators.Split{}, map[partitionID]bool{}, time.Now()
	r.lag.unread = map[partitionID]offsetRange{}
	defaults := []kgo.Opt{kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(partitionFetchBytes), kgo.FetchMaxWait(fetchWait)}
	// A transaction's marker takes an offset, which may be the last.
	r.client, err = r.cfg.access().connect(task, defaults, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	if err != nil {
		return err
	}
	for _, split := range slices.Concat(task.ListedSplits(), splits) {
		r.known[idOf(split)] = true
	}
	if len(splits) > 0 {
		if err := r.locate(splits); err != nil {
			return err
		}
	}
	for _, split := range splits {
		r.take(split)
	}
	r.monitor = startMonitor(r.client, r.cfg, &r.lag)
	return nil
}

func (r *reader) take(split operators.Split) {
	id := idOf(split)
	r.lag.set(id, split.Start, split.End)
	if r.own[id] = &split; split.Start < split.End {
		r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{id.topic: {id.number: kgo.NewOffset().At(split.Start)}})
	}
}

func (r *reader) Poll(ctx context.Context, out func(string) operators.Collector[Message]) error {
	if r.isOver() {
		return io.EOF
	}
	if err := r.hearMonitor(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, monitorInterval)
	defer cancel()
	for _, fetch := range r.client.PollFetches(ctx) {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				if err := r.deliver(partitionID{topic.Topic, p.Partition}, p, out); err != nil {
					return err
				}
			}
		}
	}
	if r.cfg.UntilEnd && time.Since(r.heard) > monitorInterval {
		r.passGaps()
	}
	return nil
}

func (r *reader) isOver() bool {
	if r.cfg.UntilEnd {
		return len(r.Remaining()) == 0
	}
	select {
	case <-r.task.Draining():
		return true
	default:
		return false
	}
}

func (r *reader) passGaps() {
	ctx, cancel := context.WithTimeout(r.task.Context(), monitorInterval)
	defer cancel()
	for id, split := range r.own {
		if split.Start < split.End {
			split.Start = min(r.client.passGap(ctx, id, split.Start), split.End)
			r.lag.set(id, split.Start, split.End)
		}
	}
	r.heard = time.Now()
}

func (r *reader) deliver(id partitionID, p kgo.FetchPartition, out func(string) operators.Collector[Message]) error {
	split := r.own[id]
	switch {
	case errors.Is(p.Err, context.Canceled) || errors.Is(p.Err, context.DeadlineExceeded) || split != nil && split.Start >= split.End:
		return nil
	case errors.Is(p.Err, kerr.OffsetOutOfRange) && split != nil:
		return r.client.explain(fmt.Errorf("offset %d of %s was removed before it was read: %w", split.Start, split.Name, p.Err))
	case p.Err != nil && !kerr.IsRetriable(p.Err):
		return r.client.explain(fmt.Errorf("reading %s: %w", id.name(), p.Err))
	case split == nil || len(p.Records) == 0:
		return nil
	}
	collector := out(split.Name)
	for records := range slices.Chunk(p.Records, messageBatch) {
		for _, record := range records {
			if record.Offset < split.End && !record.Attrs.IsControl() {
				r.batch = append(r.batch, messageOf(record))
			}
		}
		err := operators.CollectAll(collector, r.batch)
		clear(r.batch)
		if r.batch = r.batch[:0]; err != nil {
			return err
		}
		r.lag.set(id, records[len(records)-1].Offset+1, split.End)
	}
	if split.Start, r.heard = min(p.Records[len(p.Records)-1].Offset+1, split.End), time.Now(); split.Start == split.End {
		r.client.PauseFetchPartitions(map[string][]int32{id.topic: {id.number}})
	}
	return nil
}

func messageOf(record *kgo.Record) Message {
	m := Message{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Time: record.Timestamp.UTC(), Key: record.Key, Value: record.Value}
	for _, h := range record.Headers {
		m.Headers = append(m.Headers, Header(h))
	}
	return m
}

// hearMonitor takes up this subtask's share of new partitions.
func (r *reader) hearMonitor() error {
	select {
	case err := <-r.monitor.failed:
		return err
	case ends := <-r.monitor.ends:
		for topic, partitions := range ends {
			for number := range partitions {
				id := partitionID{topic, number}
				owner := (xxhash.Sum64String(topic)>>1 + uint64(number)) % uint64(r.task.Parallelism())
				if !r.known[id] && !r.cfg.UntilEnd && int(owner) == r.task.Subtask() {
					r.known[id] = true
					r.take(operators.Split{Name: id.name(), End: endless})
				}
			}
		}
	default:
	}
	return nil
}

func (r *reader) Remaining() (splits []operators.Split) {
	for _, split := range r.own {
		if split.Start < split.End {
			splits = append(splits, *split)
		}
	}
	slices.SortFunc(splits, func(a, b operators.Split) int { return strings.Compare(a.Name, b.Name) })
	return splits
}

// Checkpointed hands the offsets to the monitor, so that the task never waits for the group.
func (r *reader) Checkpointed(remaining []operators.Split) error {
	if r.cfg.Group == "" {
		return nil
	}
	open := map[string]bool{}
	for _, split := range remaining {
		open[split.Name] = true
	}
	remaining = slices.Clone(remaining)
	for _, split := range r.own {
		if split.Start >= split.End && !open[split.Name] {
			remaining = append(remaining, *split)
		}
	}
	replace(r.monitor.positions, remaining)
	return nil
}

func (r *reader) Close() error {
	if r.monitor != nil {
		r.monitor.close()
	}
	if r.client != nil {
		r.client.Close()
		r.task.ReportLag(0)
	}
	return nil
}
