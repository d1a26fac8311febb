package operators

import (
	"sync"
	"time"
)

const printDelay = 10 * time.Millisecond

// Print adds a sink that writes each record as a line to standard output,
// within a few milliseconds. A byte slice is written as it is, and anything
// else as by fmt's %v.
func Print[T any](in Stream[T]) Stream[struct{}] {
	return AddSink(in, "print", func() Sink[T] { return &printSink[T]{} })
}

// printSink flushes from a timer, since the task may block in a source for
// any length of time after a record.
type printSink[T any] struct {
	task *TaskContext

	mu     sync.Mutex
	buffer lineBuffer[T]
	timer  *time.Timer
}

func (s *printSink[T]) Setup(task *TaskContext) error {
	s.task = task
	s.timer = time.AfterFunc(printDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.buffer.flushTo(task.Stdout()); err != nil {
			_ = task.fail(err)
		}
	})
	return nil
}

func (s *printSink[T]) Collect(v T) error {
	s.mu.Lock()
	defer s.mu.Unlock() // a String method may panic
	if len(s.buffer.lines) == 0 {
		s.timer.Reset(printDelay)
	}
	if s.buffer.add(v) {
		return s.buffer.flushTo(s.task.Stdout())
	}
	return nil
}

func (s *printSink[T]) Finish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffer.flushTo(s.task.Stdout())
}

// Cleanup leaves nothing for a timer that has already fired.
func (s *printSink[T]) Cleanup() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	s.buffer.lines = nil
	return nil
}
