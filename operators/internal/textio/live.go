package textio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/sluice/sluice/operators/internal/task"
)

// After a drain, what was already on its way is still read: until the input has
// been silent for drainTick, and for at most drainTicks of them.
const drainTick, drainTicks = 50 * time.Millisecond, 10

var errDrained = errors.New("drained")

// Live is a stream of text that may be silent for any length of time.
type Live struct {
	Name     string
	Open     func() (io.ReadCloser, error)
	Operator *task.Operator // the head of the task that reads
	Drain    <-chan struct{}
	Logger   *slog.Logger
}

// Read emits the stream's lines until it ends or is drained.
func (l Live) Read(ctx context.Context, emit func([]string) error) error {
	return l.Text(ctx, func(text io.Reader) error { return ReadLines(text, l.Name, MaxLineBytes, emit) })
}

// Text gives read the stream's text. A drain is an error that read hands back. It opens and reads
// on another goroutine, since a terminal or a pipe may block in a way that no
// context ends, and the task must keep to its loop.
func (l Live) Text(ctx context.Context, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &liveReader{op: l.Operator, chunks: make(chan chunk), last: '\n'}
	// The Environment's Dial and Stdin are a user's code.
	go l.Operator.Protect(func() error {
		r.pump(ctx, l.Open)
		return nil
	})
	go r.tick(ctx, l.Drain)

	text, err := Decode(r)
	if err != nil {
		err = fmt.Errorf("%s: %w", l.Name, err)
	} else {
		err = read(text)
	}
	if !errors.Is(err, errDrained) {
		return err
	}
	if r.last != '\n' && r.last != '\r' {
		l.Logger.Warn("the drain has cut the input off inside a line, which is left out", "input", l.Name)
	}
	return nil
}

// A chunk is what one read of the stream gave, or else a tick of a drain.
type chunk struct {
	data []byte
	err  error
	tick bool
}

type liveReader struct {
	op     *task.Operator
	chunks chan chunk

	// These belong to the task's goroutine.
	chunk
	last   byte
	ticks  int
	silent bool // since the last tick
}

func (r *liveReader) send(ctx context.Context, c chunk) bool {
	select {
	case r.chunks <- c:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *liveReader) pump(ctx context.Context, open func() (io.ReadCloser, error)) {
	stream, err := open()
	if err != nil {
		// Wrapped, since a bare io.EOF would pass for an empty input.
		r.send(ctx, chunk{err: fmt.Errorf("%w", err)})
		return
	}
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	// The task is done with one buffer when it takes the other.
	buf, other := make([]byte, readBytes), make([]byte, readBytes)
	for ; err == nil; buf, other = other, buf {
		var n int
		if n, err = stream.Read(buf); !r.send(ctx, chunk{data: buf[:n], err: err}) {
			return
		}
	}
}

func (r *liveReader) tick(ctx context.Context, drain <-chan struct{}) {
	select {
	case <-drain:
	case <-ctx.Done():
		return
	}
	for r.send(ctx, chunk{tick: true}) {
		select {
		case <-time.After(drainTick):
		case <-ctx.Done():
		}
	}
}

func (r *liveReader) Read(p []byte) (int, error) {
	for len(r.data) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var err error
		if r.chunk, err = task.Receive(r.op, r.chunks); err != nil {
			return 0, err
		}
		if r.chunk.tick {
			if r.ticks++; r.silent || r.ticks > drainTicks {
				r.err = errDrained
			}
		}
		r.silent = r.chunk.tick
	}
	n := copy(p, r.data)
	r.last, r.data = r.data[max(n, 1)-1], r.data[n:]
	return n, nil
}
