package operators

import (
	"path/filepath"

	"github.com/sluice/sluice/operators/internal/folder"
)

// WriteLines adds a sink that writes the lines that [Print] would into a
// folder, one file for each subtask: part-00000, part-00001 and so on. They get
// these names when the whole job has succeeded, and an empty _SUCCESS follows.
//
// A folder that is not empty is refused before the job starts, unless
// [Environment.Overwrite] is set. Then the parts of earlier jobs stay until the
// new output is certain, and files that no job wrote stay for good.
func WriteLines[T any](in Stream[T], dir string) Stream[struct{}] {
	if dir == "" {
		in.job.refuse("WriteLines needs the name of a folder")
	}
	in.job.claim("output folder " + filepath.Clean(dir))
	return AddSink(in, "write", func() Sink[T] { return &fileSink[T]{} }).set(func(n *node) {
		if n.inLoop != nil {
			in.job.refuse("WriteLines cannot be in the body of an iteration: write the stream that Iterate returns")
		}
		n.outputDir = dir
	})
}

type fileSink[T any] struct {
	part   *folder.Part
	buffer lineBuffer[T]
}

func (s *fileSink[T]) Setup(task *TaskContext) error {
	e := task.execution
	part, err := e.outputs[task.node].Stage(e.runName(task.node), task.Subtask())
	if err != nil {
		return err
	}
	s.part = part
	task.OnCommit(part.Seal, part.Abort)
	return nil
}

func (s *fileSink[T]) Collect(v T) error {
	if s.buffer.add(v) {
		return s.buffer.flushTo(s.part)
	}
	return nil
}

func (s *fileSink[T]) Finish() error {
	if err := s.buffer.flushTo(s.part); err != nil {
		return err
	}
	return s.part.Sync()
}

func (s *fileSink[T]) Cleanup() error {
	if s.part == nil {
		return nil
	}
	return s.part.Close()
}
