package trial

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/netstack"
)

// A stamp is a record's number, when it was due and when it was written.
const stampBytes = 24

// Latency sends a record about every gap and times its way: one way in this
// process, there and back with a server.
func Latency(ctx context.Context, site Site, schedule Schedule, gap, flush time.Duration, out *report.Printer) error {
	life, cancel := Outlive(ctx)
	defer cancel()
	p := &probe{epoch: time.Now(), interval: newHistogram(), written: newHistogram(), due: newHistogram()}
	var receiver counterpart
	var server *remote
	var err error
	if site.Server != "" {
		if server, err = dial(ctx, life, site, request{Schedule: schedule, Echo: true, Workload: load.Workload{Flush: flush}}); err != nil {
			return err
		}
		defer server.close()
		receiver = server.counterpart
		p.path, err = server.open(life, netstack.PartitionConfig{ID: ping, FlushInterval: flush}, pong)
	} else {
		var bed *testbed
		if bed, err = site.open(); err != nil {
			return err
		}
		defer bed.close()
		receiver = counterpart{endpoint: bed.receivers[0], source: bed.sources[0]}
		p.path, err = receiver.openFrom(life, bed.senders[0], netstack.PartitionConfig{ID: ping, FlushInterval: flush}, ping)
	}
	if err != nil {
		return err
	}
	parameters := site.parameters(schedule, load.Workload{Size: stampBytes, Writers: 1, Readers: 1, Channels: 1, Flush: flush})
	parameters.RecordsPerSec = 1 / gap.Seconds()
	out.Print(site.start("latency", parameters, server))
	summary, err := p.run(ctx, schedule, gap, receiver.endpoint, out)
	summary.RoundTrip = site.Server != ""
	summary.Conclude(err)
	out.Print(summary)
	if server != nil {
		res := resultOf(summary.Summary)
		res.P50, res.P99 = summary.P50, summary.P99
		server.tell(res)
	}
	return err
}

type probe struct {
	path           duplex
	epoch          time.Time
	sent, received int64 // each belongs to its goroutine until the end

	mu                     sync.Mutex // guards the histograms
	interval, written, due *hdrhistogram.Histogram
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(24*time.Hour), 3) }

func (p *probe) run(ctx context.Context, schedule Schedule, gap time.Duration, receiver *netstack.Endpoint, out *report.Printer) (s report.LatencySummary, err error) {
	ctx, stop := context.WithCancel(ctx)
	var tasks errgroup.Group
	for _, task := range []func() error{func() error { return p.send(ctx, gap) }, p.receive} {
		tasks.Go(func() error {
			err := task()
			if err != nil {
				p.path.abort(err)
				stop()
			}
			return err
		})
	}
	var start, last moment
	_ = schedule.Follow(ctx, func(first bool) error { // failures come from the tasks
		now := moment{allocations: Allocations(), flows: []snapshot{{received: load.State{WireBytes: receiver.Stats().BytesReceived}}}}
		got := &now.flows[0].received
		p.mu.Lock()
		if first {
			p.written.Reset()
			p.due.Reset()
		}
		got.Clock, got.Records = time.Since(p.epoch), p.written.TotalCount()
		got.Bytes = got.Records * stampBytes
		line := report.LatencyInterval{P50: micros(p.interval, 50), P99: micros(p.interval, 99), Max: micros(p.interval, 100)}
		p.interval.Reset()
		p.mu.Unlock()
		if first {
			start = now
		} else {
			line.Interval = now.interval(start, last)
			out.Print(line)
		}
		last = now
		return nil
	})
	stop()
	if err = tasks.Wait(); err == nil {
		err = load.Verify(load.Tally{Records: p.sent}, load.Tally{Records: p.received})
	}
	s.Summary = last.summary(start)
	s.RecordsSent, s.RecordsReceived, s.Reconnects = p.sent, p.received, receiver.Stats().Reconnects
	s.P50, s.P90, s.P99, s.P999, s.Max = percentiles(p.written)
	s.DueP50, s.DueP90, s.DueP99, s.DueP999, s.DueMax = percentiles(p.due)
	return s, err
}

// send keeps to a timetable, so a write that blocks makes the records behind it
// late too. A sleep that overruns by less than a gap moves the timetable instead:
// catching up would send records in pairs, and the second finds everything awake.
func (p *probe) send(ctx context.Context, gap time.Duration) error {
	var stamp [stampBytes]byte
	for due := time.Since(p.epoch) + gap; p.sent == 0 || ctx.Err() == nil; p.sent++ {
		wait := due - time.Since(p.epoch)
		time.Sleep(wait)
		now := time.Since(p.epoch)
		binary.LittleEndian.PutUint64(stamp[0:], uint64(p.sent))
		binary.LittleEndian.PutUint64(stamp[8:], uint64(due))
		binary.LittleEndian.PutUint64(stamp[16:], uint64(now))
		if err := p.path.out.WriteRecord(0, stamp[:]); err != nil {
			return err
		}
		if wait > 0 && now-due < gap {
			due = now
		}
		due += gap
	}
	return p.path.out.Finish()
}

func (p *probe) receive() error {
	for ; ; p.received++ {
		record, err := p.path.in.Next()
		now := int64(time.Since(p.epoch))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		stamp := record.Data
		if len(stamp) != stampBytes || binary.LittleEndian.Uint64(stamp) != uint64(p.received) {
			return fmt.Errorf("%w: another record arrived in place of record %d", load.ErrCheck, p.received)
		}
		sinceDue, sinceWritten := now-int64(binary.LittleEndian.Uint64(stamp[8:])), now-int64(binary.LittleEndian.Uint64(stamp[16:]))
		p.mu.Lock()
		err = errors.Join(p.due.RecordValue(sinceDue), p.written.RecordValue(sinceWritten), p.interval.RecordValue(sinceWritten))
		p.mu.Unlock()
		if err != nil {
			return fmt.Errorf("%w: record %d has an impossible time: %w", load.ErrCheck, p.received, err)
		}
	}
}

func micros(h *hdrhistogram.Histogram, percentile float64) float64 {
	return float64(h.ValueAtPercentile(percentile)) / 1e3
}

func percentiles(h *hdrhistogram.Histogram) (p50, p90, p99, p999, worst float64) {
	return micros(h, 50), micros(h, 90), micros(h, 99), micros(h, 99.9), micros(h, 100)
}
