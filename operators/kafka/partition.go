package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/operators"
)

// A split is named topic/partition. Its Start is the next offset to read, and its
// End the first not to. Both are unknown when listed, as all nodes must list the same.
const unknown, endless = -1, math.MaxInt64

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) name() string { return fmt.Sprint(id.topic, "/", id.number) }

func idOf(split operators.Split) partitionID {
	topic, text, _ := strings.Cut(split.Name, "/") // no topic has a slash
	number, _ := strconv.ParseInt(text, 10, 32)
	return partitionID{topic, int32(number)}
}

func (id partitionID) in(offsets kadm.ListedOffsets) int64 {
	return offsets[id.topic][id.number].Offset
}

// Splits implements [operators.Source].
func (r *reader) Splits(task *operators.TaskContext) (splits []operators.Split, _ error) {
	c, err := r.cfg.access().connect(task, nil)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	topics, err := c.describe(r.cfg.Topics...)
	for _, topic := range topics.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			splits = append(splits, operators.Split{Name: partitionID{p.Topic, p.Partition}.name(), Start: unknown, End: unknown})
		}
	}
	return splits, err
}

// locate gives the splits their offsets, and checks that those of a checkpoint still exist.
func (r *reader) locate(splits []operators.Split) (err error) {
	c, ctx := r.client, r.task.Context()
	var first, stable, last, chosen kadm.ListedOffsets
	lists := []struct {
		into *kadm.ListedOffsets
		list listing
	}{{&first, c.admin.ListStartOffsets}, {&chosen, r.chosenStart}, {&stable, c.admin.ListCommittedOffsets}, {&last, c.admin.ListEndOffsets}}
	for _, l := range lists {
		if *l.into, err = c.offsets(ctx, l.list, r.cfg.Topics); err != nil {
			return err
		}
	}
	for i := range splits {
		split, id := &splits[i], idOf(splits[i])
		if split.Start == unknown {
			split.Start = max(id.in(chosen), 0)
			if !r.cfg.Start.group {
				split.Start = max(split.Start, id.in(first))
			}
		}
		switch bounded := split.End != unknown && split.End != endless; {
		case bounded && !r.cfg.UntilEnd:
			return errors.New("the checkpoint was taken with UntilEnd (--until-end), so it has no offsets for the partitions that had ended: set that again")
		case !r.cfg.UntilEnd:
			split.End = endless
		case !bounded:
			split.End = id.in(stable)
		}
		if split.Start < id.in(first) && split.Start < split.End {
			return c.explain(fmt.Errorf("offsets %d to %d of %s were removed before they were read", split.Start, id.in(first)-1, split.Name))
		} else if split.Start > id.in(last) {
			return c.explain(fmt.Errorf("%s has been read to offset %d, but now ends at %d: it was cut or made anew", split.Name, split.Start, id.in(last)))
		}
	}
	return nil
}

func (r *reader) chosenStart(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	admin, start := r.client.admin, r.cfg.Start
	switch {
	case r.task.Resumed() || !start.latest && !start.group && start.at.UnixMilli() <= 0:
		return admin.ListStartOffsets(ctx, topics...)
	case start.latest:
		return admin.ListCommittedOffsets(ctx, topics...)
	case !start.group:
		return admin.ListOffsetsAfterMilli(ctx, start.at.UnixMilli(), topics...)
	}
	listed, err := admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	committed, err := admin.FetchOffsets(ctx, r.cfg.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return listed, nil
	}
	listed.Each(func(o kadm.ListedOffset) {
		if own, ok := committed.Lookup(o.Topic, o.Partition); ok && own.At >= 0 {
			o.Offset = own.At
			listed[o.Topic][o.Partition] = o
		}
	})
	if err == nil {
		err = committed.Error()
	}
	return listed, err
}

// passGap returns the next offset from which there may be something to read. The
// client passes over what was aborted or compacted away without a word, so a
// partition that ends that way would be waited for.
func (c *client) passGap(ctx context.Context, id partitionID, offset int64) int64 {
	metadata, err := c.admin.Metadata(ctx, id.topic)
	if err != nil {
		return offset
	}
	topic, wanted, request := metadata.Topics[id.topic], kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = id.number, offset, partitionFetchBytes
	request.IsolationLevel, request.Topics = 1, []kmsg.FetchRequestTopic{{Topic: id.topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, c.Broker(int(topic.Partitions[id.number].Leader)))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return offset
	}
	raw := &response.Topics[0].Partitions[0]
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: id.topic, Partition: id.number}
	switch fetched, next := kgo.ProcessFetchPartition(options, raw, kgo.DefaultDecompressor(), nil); {
	case fetched.Err != nil:
		return offset
	case len(fetched.Records) > 0:
		return fetched.Records[0].Offset
	case len(raw.RecordBatches) == 0:
		return max(offset, raw.LastStableOffset)
	default:
		return max(offset, next)
	}
}
