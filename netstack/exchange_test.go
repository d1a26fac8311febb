package netstack_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

const noiseStarts = 1 << 20

var noise = func() []byte {
	b := make([]byte, noiseStarts+3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// payload is the content of a stream's nth record, so that a lost, repeated or misrouted record shows.
func payload(stream, n, size int) []byte {
	return noise[uint(stream*7919+n*131)%noiseStarts:][:size:size]
}

// exchange is a partition whose every subpartition goes to one gate, which checks each record.
type exchange struct {
	r    *rig
	part *netstack.ResultPartition
	gate *netstack.InputGate

	recordBytes int
	stream      int
	sent        []int // the writer's, by channel
	received    []int // the reader's
	total       atomic.Int64
}

func (rt route) open(id string, channels int) *exchange {
	return rt.openWith(netstack.PartitionConfig{ID: id, Subpartitions: channels})
}

func (rt route) openWith(cfg netstack.PartitionConfig) *exchange {
	r := rt.from.r
	r.Helper()
	cfg.Subpartitions = cmp.Or(cfg.Subpartitions, 1)
	x := newExchange(r, cfg.ID, cfg.Subpartitions)
	x.part, x.gate = rt.from.partition(r.ctx, cfg), rt.gate(cfg.ID, upTo(cfg.Subpartitions)...)
	return x
}

func newExchange(r *rig, id string, channels int) *exchange {
	return &exchange{
		r: r, recordBytes: 1000, stream: int(xxhash.Sum64String(id) >> 48),
		sent: make([]int, channels), received: make([]int, channels),
	}
}

// write sends n records on each channel.
func (x *exchange) write(n int) error {
	for range n {
		for ch := range x.sent {
			if err := x.writeTo(ch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exchange) writeTo(ch int) error {
	err := x.part.WriteRecord(ch, payload(x.stream+ch, x.sent[ch], x.recordBytes))
	if err == nil {
		x.sent[ch]++
	}
	return err
}

func (x *exchange) finish() error {
	if err := x.part.Finish(); err != nil {
		return err
	}
	return x.part.Wait()
}

func (x *exchange) check(rec netstack.Record, err error) error {
	if err != nil {
		return err
	}
	n := x.received[rec.Channel]
	if rec.Kind != netstack.KindData || !bytes.Equal(rec.Data, payload(x.stream+rec.Channel, n, x.recordBytes)) {
		return fmt.Errorf("%w: record %d of channel %d", errWrongRecord, n, rec.Channel)
	}
	x.received[rec.Channel]++
	x.total.Add(1)
	return nil
}

var errWrongRecord = errors.New("the reader got something that was not written")

func (x *exchange) read(n int) error {
	for range n {
		if err := x.check(x.gate.Next()); err != nil {
			return err
		}
	}
	return nil
}

// drain reads to the end.
func (x *exchange) drain() error {
	for {
		if err := x.read(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// complete reads to the end beside a writer that finishes the partition, and compares their counts.
func (x *exchange) complete(writer func() error) error {
	written := x.r.start(writer)
	err := x.drain()
	if err != nil {
		x.gate.Abort(err)
	}
	if err = errors.Join(err, written()); err == nil && !slices.Equal(x.sent, x.received) {
		return fmt.Errorf("%w: sent %v, received %v", errWrongRecord, x.sent, x.received)
	}
	return err
}

// transfer moves n more records per channel and ends the exchange.
func (x *exchange) transfer(n int) error {
	return x.complete(func() error { return cmp.Or(x.write(n), x.finish()) })
}

func (x *exchange) mustTransfer(n int) {
	x.r.Helper()
	require.NoError(x.r, x.transfer(n))
}

// attach moves one record on each channel, which shows that both sides know each other.
func (x *exchange) attach() *exchange {
	x.r.Helper()
	x.r.all(
		func() error { return cmp.Or(x.write(1), x.part.Flush()) },
		func() error { return x.read(len(x.sent)) })
	return x
}

// flood writes in the background until an error, or until the returned function finishes the partition.
func (x *exchange) flood() (end func() error) {
	var stop atomic.Bool
	wait := x.r.start(func() error {
		for !stop.Load() {
			if err := x.write(1); err != nil {
				return err
			}
		}
		return x.finish()
	})
	return func() error {
		stop.Store(true)
		return wait()
	}
}

// stall floods until the writer is held up by its reader.
func (x *exchange) stall() (end func() error) {
	x.r.Helper()
	end = x.flood()
	var last netstack.ChannelStats
	x.r.eventually("the writer blocks", func() bool {
		previous := last
		last = sum(x.part.Stats())
		return last.Bytes == previous.Bytes && last.Backlog > 0 && last.Backpressure > previous.Backpressure
	})
	return end
}

func sum(channels []netstack.ChannelStats) (total netstack.ChannelStats) {
	for _, c := range channels {
		total.Bytes += c.Bytes
		total.Records += c.Records
		total.Credit += c.Credit
		total.Backlog += c.Backlog
		total.Backpressure += c.Backpressure
	}
	return total
}

func requireNext(t require.TestingT, gate *netstack.InputGate, channel int, kind netstack.Kind, data string) {
	rec, err := gate.Next()
	require.NoError(t, err)
	require.Equal(t, data, string(rec.Data))
	require.Equal(t, channel, rec.Channel)
	require.Equal(t, kind, rec.Kind)
}

func nextError(gate *netstack.InputGate) error {
	_, err := gate.Next()
	return err
}
