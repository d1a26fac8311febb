package operators

import (
	"io"
	"time"

	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/operators/internal/textio"
)

// In each printDelay, the first promptLines are written one by one. So a slow stream
// needs no timer, which a function that blocks earlier in the chain would hold up.
const printDelay, promptLines = 10 * time.Millisecond, 32

// Print adds a sink that writes each record as a line to standard output,
// within a few milliseconds. A byte slice is written as it is, and anything
// else as by fmt's %v. Processes that share a pipe do not cut into each other's
// lines of up to 4 KiB. After a restart from a checkpoint, lines may be repeated.
func Print[T any](in Stream[T]) Stream[struct{}] {
	return addOwnSink(in, "print", "", func() Sink[T] { return &printSink[T]{} })
}

type printSink[T any] struct {
	stdout io.Writer
	buffer lineBuffer[T]
	timer  *task.Mail
	lines  int // since the timer was set
}

func (s *printSink[T]) Setup(t *TaskContext) error {
	s.stdout = textio.WholeLines{Writer: t.Stdout()}
	s.timer = t.op.NewMail(func() error {
		s.lines = 0
		return s.Finish()
	})
	t.op.BeforeWait(s.Finish)
	t.beforeBarrier(s.Finish)
	return nil
}

func (s *printSink[T]) Collect(v T) error {
	if s.lines++; s.lines == 1 {
		s.timer.PostAfter(printDelay)
	}
	if full := s.buffer.add(v); full || s.lines <= promptLines {
		return s.Finish()
	}
	return nil
}

func (s *printSink[T]) Finish() error  { return s.buffer.flushTo(s.stdout) }
func (s *printSink[T]) Cleanup() error { return nil }

// lineBuffer gathers records as lines.
type lineBuffer[T any] struct {
	lines   []byte
	current T
}

const lineBufferBytes = 64 << 10

// add reports whether the buffer is now worth writing.
func (b *lineBuffer[T]) add(v T) (full bool) {
	b.current = v
	b.lines = append(appendText(b.lines, &b.current), '\n')
	return len(b.lines) >= lineBufferBytes
}

func (b *lineBuffer[T]) flushTo(w io.Writer) (err error) {
	if len(b.lines) > 0 {
		_, err = w.Write(b.lines)
	}
	b.lines = b.lines[:0]
	return err
}
