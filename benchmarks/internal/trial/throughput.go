package trial

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/netstack"
)

// A Side is the writers or the readers of a trial, with the methods of load.Side.
type Side interface {
	Sample() (load.State, error)
	Finish() (load.State, error)
}

// Throughput runs w as fast as it goes. Once the load has started it prints a
// summary, however the trial ends.
func Throughput(ctx context.Context, site Site, schedule Schedule, w load.Workload, out *report.Printer) error {
	life, cancel := Outlive(ctx)
	defer cancel()
	if site.Server != "" {
		return throughputWithServer(ctx, life, site, schedule, w, out)
	}
	bed, err := site.open()
	if err != nil {
		return err
	}
	defer bed.close()
	sender, err := load.Send(life, bed.senders, "", w)
	if err != nil {
		return err
	}
	defer sender.Close()
	receiver, err := load.Receive(life, bed.receivers, bed.sources, "", w)
	if err != nil {
		return err
	}
	defer receiver.Close()
	return Measure(ctx, schedule, sender, receiver, out)
}

func throughputWithServer(ctx, life context.Context, site Site, schedule Schedule, w load.Workload, out *report.Printer) error {
	server, err := dial(ctx, life, site, request{Schedule: schedule, Workload: w, Reverse: site.Reverse})
	if err != nil {
		return err
	}
	defer server.close()
	here, err := server.startSide(life, w, !site.Reverse)
	if err != nil {
		return err
	}
	defer here.Close()
	if site.Reverse {
		return Measure(ctx, schedule, server, here, out)
	}
	return Measure(ctx, schedule, here, server, out)
}

// A snapshot is both sides at about one moment.
type snapshot struct {
	sent, received load.State
	allocations    uint64
}

func take(sender, receiver func() (load.State, error)) (snapshot, error) {
	sent, sendErr := sender()
	received, receiveErr := receiver()
	// A failure reaches both sides. The one that only heard of it knows less.
	if _, heard := errors.AsType[*netstack.RemoteError](sendErr); heard && receiveErr != nil {
		sendErr = nil
	}
	return snapshot{sent, received, Allocations()}, cmp.Or(sendErr, receiveErr)
}

func (s snapshot) since(before snapshot) (seconds float64, rates report.Rates) {
	seconds = (s.received.Clock - before.received.Clock).Seconds()
	return seconds, report.Rates{
		RecordsPerSec:   report.Per(s.received.Records-before.received.Records, seconds),
		BytesPerSec:     report.Per(s.received.Bytes-before.received.Bytes, seconds),
		WireBytesPerSec: report.Per(s.received.WireBytes-before.received.WireBytes, seconds),
		Backpressure:    min(1, report.Per(s.sent.Backpressure-before.sent.Backpressure, s.sent.Clock-before.sent.Clock)),
	}
}

func (s snapshot) interval(start, previous snapshot) report.Interval {
	elapsed, _ := s.since(start)
	_, rates := s.since(previous)
	return report.NewInterval(elapsed, rates)
}

func (s snapshot) summary(start snapshot) (summary report.Summary) {
	summary.Seconds, summary.Rates = s.since(start)
	summary.AllocsPerRecord = report.Per(s.allocations-start.allocations, s.received.Records-start.received.Records)
	return summary
}

// Measure follows two running sides, finishes them, checks that they agree, and
// prints the intervals and the summary.
func Measure(ctx context.Context, schedule Schedule, sender, receiver Side, out *report.Printer) error {
	var start, last, final snapshot
	err := schedule.Follow(ctx, func(first bool) (err error) {
		if final, err = take(sender.Sample, receiver.Sample); err != nil {
			return err
		}
		if first {
			start = final
		} else {
			out.Print(final.interval(start, last))
		}
		last = final
		return nil
	})
	if err == nil {
		final, err = take(sender.Finish, receiver.Finish)
	}
	if err == nil {
		err = load.Verify(final.sent.Tally, final.received.Tally)
	}
	summary := last.summary(start)
	summary.RecordsSent, summary.RecordsReceived = final.sent.Records, final.received.Records
	summary.Reconnects = max(final.sent.Reconnects, final.received.Reconnects)
	summary.Conclude(err)
	out.Print(summary)
	return err
}
