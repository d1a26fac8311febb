package netstack

import (
	"fmt"
	"io"

	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/serializer"
)

// A Record is one thing read from a gate.
type Record struct {
	// Data is the payload. It is valid until the next read from the gate.
	Data []byte
	// Channel is the index into GateConfig.Sources.
	Channel int
	Kind    Kind
}

// Kind says what a Record is.
type Kind uint8

// The kinds of Record.
const (
	KindData  Kind = iota // from WriteRecord or a RecordWriter
	KindEvent             // from WriteEvent
	KindEnd               // the channel has ended; only with GateConfig.ReportEnds
)

// Next returns the next record of any channel that is not paused, and waits for
// one if need be. Channels take turns of at most one buffer. It returns io.EOF
// once all have ended. Any other error is final too, and comes ahead of records
// that have not been read.
func (g *InputGate) Next() (Record, error) {
	if c := g.current; c.hold.Load() == 0 {
		if data, ok := serializer.ReadShort(&c.cursor); ok {
			return Record{Data: data, Channel: c.index}, nil
		}
		if rec, ok := g.readInPlace(c); ok {
			return rec, nil
		}
	}
	return g.nextTurn()
}

func (g *InputGate) readInPlace(c *InputChannel) (Record, bool) {
	data, event, ok := serializer.ReadInPlace(&c.cursor, g.maxRecordSize)
	return c.record(data, event), ok
}

func (c *InputChannel) record(data []byte, event bool) Record {
	if event {
		return Record{Data: data, Channel: c.index, Kind: KindEvent}
	}
	return Record{Data: data, Channel: c.index}
}

// nextTurn sends the current channel to the back of the queue, and reads the
// first in it that has a record.
func (g *InputGate) nextTurn() (Record, error) {
	g.spanning.Trim()
	if c := g.current; !c.ended {
		if view := c.refill(); view.Available > 0 || view.Ended {
			g.ready.Push(&c.ticket)
		}
	}
	for {
		if err := g.failure(); err != nil {
			return Record{}, err
		}
		c, ok := g.ready.Pop()
		if !ok {
			<-g.wake
			continue
		}
		if c.ended || c.hold.Load() != 0 {
			continue
		}
		g.current = c
		if rec, ok := g.read(c); ok {
			return rec, nil
		}
	}
}

// NextFrom is like Next for one channel, paused or not, and returns io.EOF once
// that has ended. The others are as if paused meanwhile: see [InputGate.Pause]
// for when that is safe.
func (g *InputGate) NextFrom(channel int) (Record, error) {
	c, err := g.channel(channel)
	if err != nil {
		return Record{}, err
	}
	if c != g.current {
		g.ready.Push(&g.current.ticket)
		g.current = c
	}
	if c.hold.Load()&holdEnded == 0 {
		if rec, ok := g.readInPlace(c); ok {
			return rec, nil
		}
	}
	g.spanning.Trim()
	defer g.awaited.Store(nil)
	for {
		if err := g.failure(); err != nil {
			return Record{}, err
		}
		if c.ended {
			return Record{}, io.EOF
		}
		g.awaited.Store(c)
		if rec, ok := g.read(c); ok {
			return rec, nil
		}
		if !c.ended && c.hold.Load()&holdEnded == 0 {
			<-g.wake
		}
	}
}

// read returns c's next record if it has one. It waits only inside a record
// that cannot arrive in full until it is read.
func (g *InputGate) read(c *InputChannel) (Record, bool) {
	if rec, ok := g.readInPlace(c); ok {
		return rec, true
	}
	view := c.refill()
	if rec, ok := g.readInPlace(c); ok {
		return rec, true
	}
	if view.Available == 0 {
		if view.Ended {
			g.endChannel(c)
		}
		return Record{Channel: c.index, Kind: KindEnd}, view.Ended && g.reportEnds
	}
	// The gate has scratch space for one record. So leave this one in the
	// channel's buffers, and serve the others, for as long as it fits there.
	if h := view.Header(); h.Total() > view.Available && h.Total() <= view.Reach && !view.Ended && h.Payload <= int64(g.maxRecordSize) {
		return Record{}, false
	}
	return g.reassemble(c)
}

// reassemble copies a record out of the buffers that it spans. It returns
// false only if the gate has failed.
func (g *InputGate) reassemble(c *InputChannel) (Record, bool) {
	g.awaited.Store(c)
	defer g.awaited.Store(nil)
	for g.spanning.Begin(); g.failure() == nil; {
		data, event, done, err := g.spanning.Gather(&c.cursor, g.maxRecordSize)
		if err != nil {
			g.fail(fmt.Errorf("%s: %w", describe(c.inbox.Key()), err))
			break
		}
		if done {
			return c.record(data, event), true
		}
		switch view := c.refill(); {
		case view.Available > 0:
		case view.Ended:
			g.fail(fmt.Errorf("%s: the stream ends inside a record: %w", describe(c.inbox.Key()), io.ErrUnexpectedEOF))
		default:
			<-g.wake
		}
	}
	return Record{}, false
}

func (g *InputGate) endChannel(c *InputChannel) {
	c.ended = true
	c.inbox.Close(channel.Done)
	if g.unended--; g.unended == 0 {
		g.end(io.EOF, channel.Done)
	}
}

// Ready reports whether Next would return without waiting. When it would not,
// a task should flush its own output. Ready leaves the last Record's Data valid.
// Do not poll it: a writer may be unable to go on until Next is called.
func (g *InputGate) Ready() bool {
	current := g.current
	if h, ok := serializer.ParseHeader(current.cursor.Rest()); ok && h.Total() <= int64(len(current.cursor.Rest())) && current.hold.Load() == 0 {
		return true
	}
	// Look at the channels in the order in which Next would.
	for {
		c, ok := g.ready.Front()
		if !ok {
			break
		}
		if ready, hasTurn := g.inspect(c); hasTurn {
			return ready
		}
		// News that came before the Pop did not queue the channel again.
		g.ready.Pop()
		if c != current && !c.ended {
			// NextFrom may have left it with bytes read but not given up, and its
			// sender waiting for that. The last Record is in the current channel.
			c.refill()
		}
		if _, hasTurn := g.inspect(c); hasTurn {
			g.ready.Push(&c.ticket)
		}
	}
	ready, _ := g.inspect(current)
	return ready || g.failure() != nil
}

// inspect reports whether Next would stop at c, and if so whether it would have a record at once.
func (g *InputGate) inspect(c *InputChannel) (ready, hasTurn bool) {
	if c.ended || c.hold.Load() != 0 {
		return false, false
	}
	view := c.inbox.Peek(c.offset())
	if view.Available == 0 && view.Ended && !g.reportEnds {
		g.endChannel(c)
		return false, false
	}
	h := view.Header()
	ready = view.Ended || h.Total() <= view.Available
	return ready, ready || view.Available > 0 && h.Total() > view.Reach
}
