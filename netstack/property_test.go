package netstack_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/netstack"
)

func init() {
	// Defaults, which the command line can still override.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

type step struct {
	Channel, Size int
	Event, Flush  bool
}

type scenario struct {
	Segments    [2]int // the writer's and the reader's
	Budgets     [2]int64
	Channels    int
	Flush       time.Duration
	Compression netstack.Compression
	Steps       []step
}

func drawScenario(t *rapid.T) scenario {
	s := scenario{
		Channels:    rapid.IntRange(1, 5).Draw(t, "channels"),
		Flush:       rapid.SampledFrom([]time.Duration{netstack.FlushAlways, netstack.FlushNever, 50 * time.Microsecond, 0}).Draw(t, "flush"),
		Compression: rapid.SampledFrom(append(compressions, netstack.CompressionNone)).Draw(t, "compression"),
	}
	for side := range 2 {
		s.Segments[side] = 1 << rapid.IntRange(6, 17).Draw(t, "segment bits")
		s.Budgets[side] = max(minMemory, int64(s.Channels)*memoryPerChannel) << rapid.IntRange(0, 8).Draw(t, "budget bits")
	}
	size := rapid.OneOf(
		rapid.IntRange(0, 300), rapid.IntRange(0, 100_000),
		rapid.IntRange(s.Segments[0]-8, s.Segments[0]+8), rapid.IntRange(s.Segments[1]-8, s.Segments[1]+8))
	s.Steps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			Channel: rapid.IntRange(netstack.AllChannels, s.Channels-1).Draw(t, "channel"), Size: size.Draw(t, "size"),
			Event: rapid.IntRange(0, 7).Draw(t, "event") == 7, Flush: rapid.IntRange(0, 7).Draw(t, "flush") == 7,
		}
	}), 0, 60).Draw(t, "steps")
	return s
}

const (
	minMemory        = 16 << 10
	memoryPerChannel = 4 << 10
)

// write makes the step's call. Record n of a partition has the same bytes on every channel that it goes to.
func (s step) write(part *netstack.ResultPartition, stream, n int) error {
	write := part.WriteRecord
	if s.Event {
		write = part.WriteEvent
	}
	err := write(s.Channel, payload(stream, n, s.Size))
	if err == nil && s.Flush {
		err = part.Flush()
	}
	return err
}

// model is what one channel must deliver: those of a partition's steps that went to it, in order.
type model struct {
	steps           []step
	stream, channel int
	next            int // index into steps
}

// more moves to the channel's next step, if it has one.
func (m *model) more() bool {
	for m.next < len(m.steps) && m.steps[m.next].Channel != m.channel && m.steps[m.next].Channel != netstack.AllChannels {
		m.next++
	}
	return m.next < len(m.steps)
}

func (m *model) accept(rec netstack.Record) error {
	if !m.more() {
		return fmt.Errorf("%w: a record past the end of subpartition %d", errWrongRecord, m.channel)
	}
	want := m.steps[m.next]
	if want.Event != (rec.Kind == netstack.KindEvent) || !bytes.Equal(rec.Data, payload(m.stream, m.next, want.Size)) {
		return fmt.Errorf("%w: kind %v and %d bytes in place of step %d, %+v", errWrongRecord, rec.Kind, len(rec.Data), m.next, want)
	}
	m.next++
	return nil
}

func (s scenario) play(r *rig) error {
	from := r.listen(netstack.Config{SegmentSize: s.Segments[0], Memory: s.Budgets[0]})
	defer from.Close()
	rt := route{from: from, to: from}
	if r.path != local {
		rt = between(from, r.dialOnly(netstack.Config{SegmentSize: s.Segments[1], Memory: s.Budgets[1]}))
		defer rt.to.Close()
	}
	x := rt.openWith(netstack.PartitionConfig{ID: "p", Subpartitions: s.Channels, FlushInterval: s.Flush, Compression: s.Compression})
	written := r.start(func() (err error) {
		for n, step := range s.Steps {
			err = cmp.Or(err, step.write(x.part, 0, n))
		}
		return cmp.Or(err, x.finish())
	})

	models := make([]model, s.Channels)
	for ch := range models {
		models[ch] = model{steps: s.Steps, channel: ch}
	}
	rec, err := x.gate.Next()
	for ; err == nil; rec, err = x.gate.Next() {
		if err = cmp.Or(models[rec.Channel].accept(rec), rt.from.withinBudget(), rt.to.withinBudget()); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for ch := range models {
		if models[ch].more() {
			return fmt.Errorf("channel %d ended before step %d", ch, models[ch].next)
		}
	}
	if err = written(); err == nil && (!r.poll(rt.from.idle) || !r.poll(rt.to.idle)) {
		return errors.New("memory is left over")
	}
	return err
}

func (n *node) withinBudget() error {
	if s := n.Stats(); s.MemoryUsed < 0 || s.MemoryUsed > s.MemoryBudget {
		return fmt.Errorf("%d bytes in use of a budget of %d", s.MemoryUsed, s.MemoryBudget)
	}
	return nil
}

func TestAnySizesFlushesAndBudgets(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		// Hiding Deadline keeps rapid from calling it, which a synctest bubble forbids.
		rapid.Check(struct{ rapid.TB }{r.T}, func(t *rapid.T) { require.NoError(t, drawScenario(t).play(r)) })
	})
}
