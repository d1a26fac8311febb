package operators

import (
	"io"
	"sync/atomic"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

func recordWriter[T any](s Stream[T], selector func() netstack.ChannelSelector[T]) (newWriter, error) {
	if selector == nil {
		selector = netstack.RoundRobin[T]
	}
	codec, err := s.codec()
	return func(part *netstack.ResultPartition, _ int) any {
		return netstack.NewRecordWriter(part, codec, selector()).Emit
	}, err
}

// gateReader is a task's input, still encoded: an Input[[]byte] whose records
// are valid until the next call. It belongs to the task's goroutine.
//
// In an iteration, an event on each channel ends a superstep. A channel that
// has sent it is paused until all have. That cannot deadlock: a writer sends
// the event on all of its outputs before it starts the next superstep, so the
// tasks of the earliest superstep never wait for a paused channel.
type gateReader struct {
	gate     *netstack.InputGate // nil in a source
	batches  *netstack.RecordReader[[]byte]
	op       *TaskContext
	channels int
	paused   []int
	records  int64
	wanted   *atomic.Bool // the task's
	watch    int          // reads that still go through attend; not 0 while err is set
	err      error        // io.EOF, until the next superstep
}

func (r *gateReader) Next() ([]byte, error) {
	for r.plain() || r.attend() {
		record, err := r.gate.Next()
		if err == nil && record.Kind == netstack.KindData {
			r.records++
			return record.Data, nil
		}
		if err == nil {
			err = r.onEvent(record)
		}
		r.end(err)
	}
	return nil, r.err
}

// nextBatch is Next for as many records as have come, and fit in records.
func (r *gateReader) nextBatch(records [][]byte) (int, error) {
	if r.batches == nil {
		r.batches = netstack.NewRecordReader(r.gate, serializer.Borrowed(serializer.Bytes()))
		r.batches.OnEvent(r.onEvent)
	}
	if r.plain() || r.attend() {
		n, err := r.batches.NextBatch(records)
		if err == nil {
			r.records += int64(n)
			return n, nil
		}
		r.end(err)
	}
	return 0, r.err
}

// plain reports whether the next read needs no attend.
func (r *gateReader) plain() bool { return r.watch == 0 && !r.wanted.Load() }

// attend polls if that is due, and reports whether the input goes on. For some
// records after each request it also publishes before a wait, so that a slow
// stream's counts are exact and a fast one does not pay for that.
func (r *gateReader) attend() bool {
	switch {
	case r.err != nil:
		return false
	case r.wanted.Load():
		r.watch = pollRecords
		r.end(r.op.task.poll())
	default:
		r.watch--
		if !r.gate.Ready() {
			r.op.task.publish()
		}
	}
	return r.err == nil
}

func (r *gateReader) onEvent(event netstack.Record) error {
	if len(r.paused) == r.channels-1 {
		return io.EOF
	}
	r.paused = append(r.paused, event.Channel)
	return r.gate.Pause(event.Channel)
}

// end makes an error, or io.EOF, the answer to all further reads.
func (r *gateReader) end(err error) {
	if err == nil {
		return
	}
	if r.err, r.watch = err, pollRecords; exceptEOF(err) != nil {
		r.err = r.op.fail(exchangeError(err))
	}
}

// drain reads what the driver left, so that the writers can finish.
func (r *gateReader) drain() error {
	return each(r, func([]byte) error { return nil })
}

func (r *gateReader) nextSuperstep() error {
	for _, channel := range r.paused {
		if err := r.gate.Resume(channel); err != nil {
			return exchangeError(err)
		}
	}
	r.paused, r.err = r.paused[:0], nil
	return nil
}

// encoded is the input of an operator that does its own decoding.
func encoded(r *gateReader) (Input[[]byte], error) { return r, nil }

// input is the input of an operator that reads s.
func (s Stream[T]) input(r *gateReader) (Input[T], error) {
	codec, err := s.codec()
	if err != nil {
		return nil, err
	}
	reader := netstack.NewRecordReader(r.gate, codec)
	reader.OnEvent(r.onEvent)
	return &decodingInput[T]{r, reader}, nil
}

type decodingInput[T any] struct {
	gate   *gateReader
	reader *netstack.RecordReader[T]
}

func (in *decodingInput[T]) Next() (v T, err error) {
	r := in.gate
	if r.plain() || r.attend() {
		if v, err = in.reader.Next(); err == nil {
			r.records++
			return v, nil
		}
		r.end(err)
	}
	return v, r.err
}
