package operators

import (
	"bytes"
	"fmt"
	"io"
)

// An OutputFormat makes bytes of records, for [WriteFiles].
type OutputFormat[T any] struct {
	Name string
	// Header begins every part, also one without records.
	Header []byte
	// NewEncoder is called by each subtask. The function that it returns writes all
	// of one record to w, which is a buffer, and holds nothing back.
	NewEncoder func(w io.Writer) func(v T) error
}

// WriteFiles is [WriteLines] in another format.
func WriteFiles[T any](in Stream[T], format OutputFormat[T], dir string) Stream[struct{}] {
	state := fmt.Sprintf("pieces of files as %s with the header %q", format.Name, format.Header)
	return addPartSink(in, "WriteFiles", format.Name, state, dir, func() Sink[T] { return &formatSink[T]{format: format} })
}

type formatSink[T any] struct {
	partSink
	format OutputFormat[T]
	encode func(T) error
	buffer bytes.Buffer
}

func (s *formatSink[T]) Setup(t *TaskContext) error {
	s.buffer.Write(s.format.Header)
	s.encode = s.format.NewEncoder(&s.buffer)
	return s.open(t, len(s.format.Header), func() error {
		_, err := s.buffer.WriteTo(&s.out)
		return err
	})
}

func (s *formatSink[T]) Collect(v T) error {
	if err := s.encode(v); err != nil || s.buffer.Len() < lineBufferBytes {
		return err
	}
	return s.flush()
}
