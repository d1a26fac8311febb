package netstack_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/netstack"
)

func (w *simWriter) run(a actor) error {
	if a.oneIn(5) {
		if err := w.awaitRequest(a); err != nil {
			return err
		}
	}
	cfg := w.cfg
	cfg.Group = a.job.groups[w.host]
	part, err := w.host.NewResultPartition(a.ctx, cfg)
	if err != nil {
		return err
	}
	defer part.Close()
	a.maybeAbort(part.Abort)
	for n, step := range w.steps {
		if a.oneIn(8) {
			time.Sleep(a.pause())
		}
		err := w.write(a, part, n)
		if errors.Is(err, netstack.ErrNoReaders) {
			if slices.ContainsFunc(w.channels, func(c *simChannel) bool { return !c.reader.stopped.Load() }) {
				return fmt.Errorf("%w: %w, though one has not stopped", errModel, err)
			}
			return part.Wait()
		}
		if err = cmp.Or(err, w.count(step)); err != nil {
			return err
		}
		flushed := step.Flush || w.cfg.FlushInterval != netstack.FlushNever
		if flushed && a.oneIn(10) {
			w.awaitReaders(a.ctx)
		}
	}
	w.finished.Store(true)
	if err := cmp.Or(part.Finish(), part.Wait()); err != nil {
		return err
	}
	for sub, c := range w.channels {
		if w.cfg.StoreDir != "" {
			<-c.reader.over // Close would cut it off
		} else if c.received.Load() != c.sent && !c.reader.stopped.Load() {
			return fmt.Errorf("%w: Wait returned before subpartition %d was read", errModel, sub)
		}
	}
	return nil
}

// awaitRequest makes the partition only on demand, unless its readers are gone.
func (w *simWriter) awaitRequest(a actor) error {
	select {
	case <-w.wanted:
	case <-w.channels[0].reader.over:
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
	return nil
}

// write makes a step's call, which must not wait if the partition is stored or Writable has said so.
func (w *simWriter) write(a actor, part *netstack.ResultPartition, n int) error {
	step, prompt := w.steps[n], w.cfg.StoreDir != ""
	if step.Size <= simSmallWriteBytes && a.oneIn(2) {
		<-part.Writable(step.Channel)
		prompt = true
	}
	start := time.Now()
	err := step.write(part, w.stream, n)
	if prompt && time.Since(start) > 0 {
		return fmt.Errorf("%w: step %d waited", errModel, n)
	}
	return err
}

// simSmallWriteBytes is small for the smallest segments.
const simSmallWriteBytes = 64 - 5

// count notes a write, and checks the budget both by the endpoint's word and by how far the writer is ahead.
func (w *simWriter) count(step step) error {
	for sub, c := range w.channels {
		if step.Channel != sub && step.Channel != netstack.AllChannels {
			continue
		}
		c.sent++
		c.sentBytes += int64(step.Size)
		ahead := c.sentBytes - c.receivedBytes.Load()
		if ahead > w.host.memory+c.reader.host.memory+1<<simMaxRecordBits && !c.reader.stopped.Load() && w.cfg.StoreDir == "" {
			return fmt.Errorf("%w: %d bytes are queued, more than both budgets", errModel, ahead)
		}
	}
	return w.host.checkBudget()
}

func (h *simHost) checkBudget() error {
	if err := h.withinBudget(); err != nil {
		return fmt.Errorf("%w: %w", errModel, err)
	}
	return nil
}

// awaitReaders waits, as a request waits for its reply, until what was flushed has arrived with no further write.
func (w *simWriter) awaitReaders(ctx context.Context) {
	for _, c := range w.channels {
		for reading := true; reading && c.received.Load() < c.sent; {
			select {
			case <-c.progress:
			case <-c.reader.over:
				reading = false
			case <-ctx.Done():
				return
			}
		}
	}
}
