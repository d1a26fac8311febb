package kafka_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/kafka"
)

var errPlanned = errors.New("planned")

// sinkOne runs a job of one record, of which f makes the messages.
func (b *broker) sinkOne(t *testing.T, dir, topic string, f func(out operators.Collector[kafka.Message]) error) error {
	return run(t, config(1, dir), func(job *operators.Job) {
		messages := operators.FlatMap(operators.Sequence(job, 0, 1), func(_ int64, out operators.Collector[kafka.Message]) error { return f(out) })
		kafka.Sink(messages, kafka.SinkConfig{Brokers: b.addrs, Topic: topic})
	})
}

// awaitWritten waits for the first message of a topic, committed or not.
func (b *broker) awaitWritten(t *testing.T, topic string) {
	assert.Eventually(t, func() bool {
		ends, _ := b.admin.ListEndOffsets(t.Context(), topic)
		return ends[topic][0].Offset > 0
	}, time.Minute, 20*time.Millisecond)
}

func aReplacedRunAbortsNothingOfItsSuccessor(t *testing.T, b *broker) {
	topic, dir := b.topic(t, 1), t.TempDir()
	paused, woken, replaced := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		replaced <- b.sinkOne(t, dir, topic, func(out operators.Collector[kafka.Message]) error {
			close(paused)
			<-woken
			return out.Collect(kafka.Message{Value: []byte("replaced")})
		})
	}()
	<-paused
	require.NoError(t, b.sinkOne(t, dir, topic, func(out operators.Collector[kafka.Message]) error {
		err := out.Collect(kafka.Message{Value: []byte("successor")})
		b.awaitWritten(t, topic)
		close(woken)
		assert.Error(t, <-replaced)
		return err
	}))
	// The replaced run has left a transaction open, which would hold this message back.
	write(t, b.client, topic, 0, "later")
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, []string{"successor", "later"}, b.committed(t, topic)) })
}

func aBoundedReadDoesNotGoOnAsAnEndlessOne(t *testing.T, b *broker) {
	topic, dir := b.topic(t, 2), t.TempDir()
	for range 100 {
		write(t, b.client, topic, 0, "only the other partition is at its end")
	}
	source := b.whole(topic)
	source.Options = []kgo.Opt{kgo.FetchMaxPartitionBytes(100)}
	read := func(f func(kafka.Message) error) error {
		return run(t, config(1, dir), func(job *operators.Job) { operators.ForEach(kafka.Source(job, source), f) })
	}
	require.ErrorIs(t, read(func(m kafka.Message) error {
		if time.Sleep(20 * time.Millisecond); m.Offset == 99 {
			return errPlanned
		}
		return nil
	}), errPlanned)
	source.UntilEnd = false
	require.ErrorContains(t, read(func(kafka.Message) error { return errPlanned }), "UntilEnd")
}
