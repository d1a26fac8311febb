package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/operators"
)

const (
	// A subtask waits for the brokers when it has sent so much since it last did.
	maxUnflushedMessages, maxUnflushedBytes = 50_000, 16 << 20
	// flushInterval bounds how long a failure can go unnoticed. Messages are sent at once.
	flushInterval = time.Second
)

// SinkConfig says where [Sink] writes. Brokers and Topic, which must exist, are required.
type SinkConfig struct {
	Brokers []string
	Topic   string
	// TransactionTimeout is how long a job may be down after a checkpoint before
	// the brokers drop what it had yet to commit. The default is 15 minutes, which is
	// also the most that brokers allow unless their transaction.max.timeout.ms is raised.
	TransactionTimeout time.Duration
	// These are as in [SourceConfig].
	TLS     *tls.Config
	Login   Login
	Timeout time.Duration
	Options []kgo.Opt
}

func (c SinkConfig) access() access { return access{c.Brokers, c.TLS, c.Login, c.Timeout, c.Options} }

// Sink adds a sink that writes to a topic, where a message's key decides its
// partition. With checkpoints it writes in transactions, one for each subtask and
// checkpoint, so a consumer that reads committed data sees each message once.
// Without them, messages are visible at once and stay if the job fails.
func Sink(in operators.Stream[Message], cfg SinkConfig) operators.Stream[struct{}] {
	if err := cfg.access().check(cfg.Topic); err != nil {
		in.Job().Refuse(err)
	}
	if cfg.TransactionTimeout < 0 {
		in.Job().Refuse(errors.New("the timeout of Kafka's transactions cannot be negative"))
	}
	return operators.AddSink(in.Codec(messageCodec{}), "kafkaSink", func() operators.Sink[Message] { return &writer{cfg: cfg} })
}

// A writer is one subtask of a sink.
type writer struct {
	cfg          SinkConfig
	task         *operators.TaskContext
	client       *client       // has no transactional ID
	producer     *client       // that, or the open transaction's, or nil
	transactions *transactions // nil without checkpoints

	unflushed, unflushedBytes int
	delivered                 func(*kgo.Record, error)
	failure                   atomic.Pointer[error]
}

func (w *writer) Setup(task *operators.TaskContext) (err error) {
	w.task = task
	w.delivered = func(r *kgo.Record, err error) {
		if err != nil {
			failure := fmt.Errorf("writing a message of %d bytes to %q: %w", len(r.Key)+len(r.Value), w.cfg.Topic, err)
			w.failure.CompareAndSwap(nil, &failure)
		}
	}
	if w.client, err = w.connect(); err != nil {
		return err
	}
	if task.UID() == "" {
		w.producer = w.client
	} else {
		w.transactions = newTransactions(w.client)
	}
	task.Every(flushInterval, w.flush)
	_, err = w.client.describe(w.cfg.Topic)
	return err
}

func (w *writer) connect(required ...kgo.Opt) (*client, error) {
	return w.cfg.access().connect(w.task, nil, append(required, kgo.MaxVersions(firstTransactionProtocol()), kgo.MaxBufferedRecords(2*maxUnflushedMessages))...)
}

func (w *writer) Collect(m Message) (err error) {
	if w.producer == nil {
		if w.producer, err = w.transactions.begin(w.connect, cmp.Or(w.cfg.TransactionTimeout, defaultTransactionTimeout)); err != nil {
			return err
		}
	}
	record := &kgo.Record{Topic: w.cfg.Topic, Key: m.Key, Value: m.Value, Timestamp: m.Time}
	for _, h := range m.Headers {
		record.Headers, w.unflushedBytes = append(record.Headers, kgo.RecordHeader(h)), w.unflushedBytes+len(h.Key)+len(h.Value)
	}
	w.producer.Produce(w.task.Context(), record, w.delivered)
	w.unflushed, w.unflushedBytes = w.unflushed+1, w.unflushedBytes+len(m.Key)+len(m.Value)
	if w.unflushed >= maxUnflushedMessages || w.unflushedBytes >= maxUnflushedBytes {
		return w.flush()
	}
	return nil
}

func (w *writer) flush() error {
	if w.unflushed == 0 {
		return nil
	}
	w.unflushed, w.unflushedBytes = 0, 0
	ctx, cancel := context.WithTimeout(w.task.Context(), w.client.timeout)
	defer cancel()
	err := w.producer.Flush(ctx)
	if failure := w.failure.Load(); failure != nil {
		err = *failure
	} else if err != nil {
		err = fmt.Errorf("messages to %q were not acknowledged in %v: %w", w.cfg.Topic, w.client.timeout, err)
	}
	return w.client.explain(err)
}

func (w *writer) Finish() error {
	if err := w.flush(); err != nil || w.transactions == nil {
		return err
	}
	w.transactions.swept = time.Time{}
	return w.transactions.sweep()
}

// Prepare implements [operators.Committer].
func (w *writer) Prepare(checkpoint int64) ([]byte, error) {
	if err := w.flush(); err != nil || w.transactions == nil {
		return nil, err
	}
	producer := w.producer
	w.producer = nil
	return w.transactions.prepare(checkpoint, producer)
}

// Commit implements [operators.Committer].
func (w *writer) Commit(pending []byte) error { return w.transactions.commit(pending) }

func (w *writer) Cleanup() error {
	if w.producer != nil && w.producer != w.client {
		w.transactions.abandon(w.producer)
	}
	if w.client != nil {
		w.client.Close()
	}
	return nil
}
