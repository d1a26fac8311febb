package trial

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/benchmarks/internal/process"
	"github.com/sluice/sluice/benchmarks/internal/report"
)

const (
	descriptorPoll  = 50 * time.Millisecond
	plainPieceBytes = 1 << 20
)

// measureStore writes all of w into stored partitions, reads them back, and then
// does the same with a plain file.
func measureStore(ctx, life context.Context, bed *testbed, schedule Schedule, w load.Workload, out *report.Printer) (report.Summary, error) {
	store, allocations, cpu := new(report.Store), Allocations(), process.CPU()
	sender, err := load.Send(life, bed.senders, "", w)
	if err != nil {
		return report.Summary{}, err
	}
	writing := ctx
	if schedule.Duration > 0 {
		var cancel context.CancelFunc
		writing, cancel = context.WithTimeout(ctx, schedule.Duration)
		defer cancel()
	}
	var received load.State
	sent, err := await(writing, sender, store)
	if err == nil {
		var receiver *load.Side
		if receiver, err = load.Receive(life, bed.receivers, bed.sources, "", w); err == nil {
			received, err = await(life, receiver, store)
			receiver.Close()
		}
	}
	elapsed := sent.Clock + received.Clock
	cores := report.Per(process.CPU()-cpu, elapsed)
	sender.Close() // which frees the disk for the plain file
	if err == nil {
		err = load.Verify(sent.Tally, received.Tally)
	}
	store.Bytes, store.WriteSeconds, store.ReadSeconds = received.Bytes, sent.Clock.Seconds(), received.Clock.Seconds()
	store.PeakMemoryBytes = process.PeakMemoryBytes()
	summary := report.Summary{
		Seconds: elapsed.Seconds(), Store: store, RecordsSent: sent.Records, RecordsReceived: received.Records, Reconnects: received.Reconnects,
		Usage: report.Usage{SenderCPU: cores, ReceiverCPU: cores, OneProcess: true}, AllocsPerRecord: report.Per(Allocations()-allocations, received.Records),
	}
	summary.RecordsPerSec, summary.BytesPerSec = report.Per(received.Records, summary.Seconds), report.Per(received.Bytes, summary.Seconds)
	summary.WireBytesPerSec = report.Per(received.WireBytes, summary.Seconds)
	if err == nil {
		err = timePlainFile(life, w.StoreDir, store)
	}
	summary.Conclude(err)
	out.Print(summary)
	return summary, err
}

// await finishes side once it is done or ctx ends, and counts descriptors meanwhile.
func await(ctx context.Context, side *load.Side, store *report.Store) (load.State, error) {
	for {
		store.PeakDescriptors = max(store.PeakDescriptors, process.Descriptors())
		select {
		case <-time.After(descriptorPoll):
			continue
		case <-side.Done():
		case <-ctx.Done():
		}
		return side.Finish()
	}
}

// timePlainFile does not sync, since a stored partition does not either.
func timePlainFile(ctx context.Context, dir string, store *report.Store) (err error) {
	file, err := os.CreateTemp(dir, "sluice-plain")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	piece := make([]byte, plainPieceBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(piece) // never fails
	pass := func(move func([]byte, int64) (int, error)) float64 {
		start := time.Now()
		for at := int64(0); at < store.Bytes && err == nil; at += plainPieceBytes {
			if err = context.Cause(ctx); err == nil {
				_, err = move(piece[:min(plainPieceBytes, store.Bytes-at)], at)
			}
		}
		return time.Since(start).Seconds()
	}
	store.PlainWriteSeconds = pass(file.WriteAt)
	store.PlainReadSeconds = pass(file.ReadAt)
	store.TimesPlain = report.Per(store.WriteSeconds+store.ReadSeconds, store.PlainWriteSeconds+store.PlainReadSeconds)
	return err
}
