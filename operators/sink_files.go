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
// [Environment.Overwrite] is set. Then the earlier parts stay until the commit,
// and files of other names stay for good.
func WriteLines[T any](in Stream[T], dir string) Stream[struct{}] {
	if dir == "" {
		in.job.refuse("WriteLines needs the name of a folder")
	}
	in.job.claim("output folder " + filepath.Clean(dir))
	output := func(task *TaskContext) folder.Output {
		return folder.Output{FS: task.files(), Dir: dir, Overwrite: task.execution.env.Overwrite}
	}
	return AddSink(in, "write", func() Sink[T] { return &fileSink[T]{output: output} }).set(func(n *node) {
		if n.inLoop != nil {
			in.job.refuse("WriteLines cannot be in the body of an iteration: write the stream that Iterate returns")
		}
		n.prepare = func(task *TaskContext) ([]Split, error) { return nil, output(task).Check() }
		n.complete = func(task *TaskContext) error {
			task.OnCommit(nil, output(task).Retract)
			return output(task).Complete(task.Parallelism())
		}
	})
}

type fileSink[T any] struct {
	output func(*TaskContext) folder.Output
	part   *folder.Part
	buffer lineBuffer[T]
}

func (s *fileSink[T]) Setup(task *TaskContext) error {
	part, err := s.output(task).Stage(task.Subtask())
	if err != nil {
		return err
	}
	s.part = part
	task.OnCommit(part.Commit, part.Abort)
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
