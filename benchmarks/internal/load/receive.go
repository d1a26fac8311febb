package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

// Receive starts the readers of w, dealt out over endpoints. Senders says
// where each of the endpoints that Send was given is found.
func Receive(ctx context.Context, endpoints []*netstack.Endpoint, senders []netstack.Source, prefix string, w Workload) (*Side, error) {
	side := newSide(ctx, endpoints)
	readers := make([]reader, w.Readers+min(1, w.Stalled))
	for writer := range w.Writers + w.Stalled {
		source := senders[writer%len(senders)]
		source.Partition = partitionID(prefix, writer)
		for channel := range w.channelsOf(writer) {
			r := &readers[w.readerOf(writer, channel)]
			source.Subpartition = channel
			r.sources = append(r.sources, source)
			if w.Lines != nil {
				r.cursors = append(r.cursors, w.firstLine(writer, channel))
			}
		}
	}
	var unstalled sync.WaitGroup
	for index, r := range readers {
		gate, err := endpoints[index%len(endpoints)].NewInputGate(side.ctx, netstack.GateConfig{Sources: r.sources})
		if err != nil {
			side.Close()
			return nil, err
		}
		r.Workload, r.gate, r.side = w, gate, side
		if index == w.Readers {
			side.spawn(func() error { unstalled.Wait(); return r.run() }, gate.Abort)
			continue
		}
		unstalled.Add(1)
		side.spawn(func() error { defer unstalled.Done(); return r.run() }, gate.Abort)
	}
	return side, nil
}

type reader struct {
	Workload
	side    *Side
	gate    *netstack.InputGate
	sources []netstack.Source
	cursors []int    // per channel: the next line
	floors  []uint64 // per channel: the least number that may come next
	numbers *netstack.RecordReader[uint64]
	batch   []uint64
}

func (r *reader) run() error {
	defer r.gate.Close()
	// The spare capacity keeps two readers' floors off one cache line.
	r.floors = make([]uint64, len(r.sources), len(r.sources)+16)
	read := r.readNumbered
	switch {
	case r.Lines != nil:
		read = r.readLines
	case r.Batch:
		r.numbers, r.batch, read = netstack.NewRecordReader(r.gate, serializer.Uint64()), make([]uint64, batchLength), r.readBatches
	case r.typed():
		r.numbers, read = netstack.NewRecordReader(r.gate, serializer.Uint64()), r.readNumbers
	}
	for chunk := int64(r.chunk()); ; {
		tally, bytes, err := read(chunk)
		r.side.publish(tally, bytes)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *reader) readNumbers(chunk int64) (t Tally, bytes int, err error) {
	in, floors := r.numbers, r.floors
	for ; t.Records < chunk; t.Records++ {
		var n uint64
		if n, err = in.Next(); err != nil {
			break
		}
		floor := &floors[in.Channel()]
		if n < *floor {
			err = r.outOfOrder(in.Channel(), n, *floor)
			break
		}
		*floor = n + 1
		t.Digest += Weigh(n)
	}
	return t, int(t.Records) * NumberSize, err
}

func (r *reader) readBatches(chunk int64) (t Tally, bytes int, err error) {
	for t.Records < chunk && err == nil {
		var count int
		if count, err = r.numbers.NextBatch(r.batch); count == 0 {
			continue
		}
		channel := r.numbers.Channel()
		floor := r.floors[channel]
		for _, n := range r.batch[:count] {
			if n < floor {
				return t, 0, r.outOfOrder(channel, n, floor)
			}
			floor = n + 1
			t.Digest += Weigh(n)
		}
		r.floors[channel] = floor
		t.Records += int64(count)
	}
	return t, int(t.Records) * NumberSize, err
}

func (r *reader) readNumbered(chunk int64) (t Tally, bytes int, err error) {
	gate, floors, size := r.gate, r.floors, r.Size
	for ; t.Records < chunk; t.Records++ {
		record, err := gate.Next()
		if err != nil {
			return t, int(t.Records) * size, err
		}
		if len(record.Data) != size {
			return t, 0, r.failed(record.Channel, "a record of %d bytes, want %d", len(record.Data), size)
		}
		n, floor := binary.LittleEndian.Uint64(record.Data), &floors[record.Channel]
		if n < *floor {
			return t, 0, r.outOfOrder(record.Channel, n, *floor)
		}
		*floor = n + 1
		t.Digest += Weigh(n)
	}
	return t, int(t.Records) * size, nil
}

func (r *reader) readLines(chunk int64) (t Tally, total int, err error) {
	gate, lines, cursors := r.gate, r.Lines, r.cursors
	for ; t.Records < chunk; t.Records++ {
		record, err := gate.Next()
		if err != nil {
			return t, total, err
		}
		cursor := &cursors[record.Channel]
		line := *cursor
		if !bytes.Equal(record.Data, lines.take(cursor)) {
			return t, total, r.failed(record.Channel, "%.60q in place of line %d", record.Data, line+1)
		}
		total += len(record.Data)
	}
	return t, total, nil
}

func (r *reader) outOfOrder(channel int, n, floor uint64) error {
	return r.failed(channel, "record %d after record %d", n, floor-1)
}

func (r *reader) failed(channel int, format string, args ...any) error {
	source := r.sources[channel]
	return fmt.Errorf("%w: channel %d of %s delivered %s", ErrCheck, source.Subpartition, source.Partition, fmt.Sprintf(format, args...))
}
