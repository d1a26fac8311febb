package operators

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/sluice/sluice/operators/internal/folder"
	"github.com/sluice/sluice/operators/internal/textio"
)

const (
	maxLineBytes = 256 << 20
	// A split is large enough to be worth opening the file for, and small
	// enough for the subtasks to end at about the same time.
	minSplitBytes, maxSplitBytes = 64 << 10, 32 << 20
)

// TextLines adds a source of the lines of files. A folder stands for all files
// below it, except those whose names begin with a dot. Symbolic links are
// followed. Large files are divided among the subtasks.
//
// Lines end with LF, CRLF or CR, and may be up to 256 MiB long. A byte-order
// mark is dropped, UTF-16 with one is converted, and gzip is unpacked, whatever
// the file's name. Bytes that are not valid UTF-8 pass through unchanged.
func TextLines(job *Job, paths ...string) Stream[string] {
	if len(paths) == 0 {
		job.refuse("TextLines needs at least one path")
	}
	source := fileSource(slices.Clone(paths))
	return AddSource(job, "files", func() Source[string] { return source })
}

// fileSource gives a split the End 0 where the size says nothing, as for a pipe.
type fileSource []string

func (paths fileSource) Splits(task *TaskContext) ([]Split, error) {
	var files, splits []Split
	var totalBytes int64
	for _, path := range paths {
		err := folder.Walk(task.ctx, task.files(), path, func(path string, info fs.FileInfo) error {
			file := Split{Name: path}
			if info.Mode().IsRegular() {
				file.End = info.Size()
			}
			files, totalBytes = append(files, file), totalBytes+file.End
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	subtasks := int64(task.Parallelism())
	rounds := totalBytes/(subtasks*maxSplitBytes) + 1
	splitBytes := max(totalBytes/(subtasks*rounds)+1, minSplitBytes)
	for _, file := range files {
		if file.End > splitBytes {
			ok, err := splittable(task, file.Name)
			if err != nil {
				return nil, err
			}
			for ; ok && file.End-file.Start > splitBytes; file.Start += splitBytes {
				splits = append(splits, Split{file.Name, file.Start, file.Start + splitBytes})
			}
		}
		splits = append(splits, file)
	}
	return splits, nil
}

func splittable(task *TaskContext, path string) (bool, error) {
	file, err := task.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return textio.Splittable(file)
}

func (fileSource) Read(task *TaskContext, split Split, out Collector[string]) error {
	open := func() (io.ReadCloser, error) { return task.OpenFile(split.Name, os.O_RDONLY, 0) }
	if split.End == 0 {
		return streamLines(task, split.Name, open, out)
	}
	file, err := task.OpenFile(split.Name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := textio.Range(file, split.Start, split.End, maxLineBytes)
	if err != nil {
		return fmt.Errorf("%s: %w", split.Name, err)
	}
	return textio.ReadLines(text, split.Name, maxLineBytes, out.Collect)
}

// StdinLines adds a source of the lines of standard input, read as by
// [TextLines]. It has one subtask.
func StdinLines(job *Job) Stream[string] {
	const name = "standard input"
	job.claim(name)
	return serial(Generate(job, func(task *TaskContext, out Collector[string]) error {
		return streamLines(task, name, func() (io.ReadCloser, error) { return io.NopCloser(task.Stdin()), nil }, out)
	}).Name("stdin"))
}

// SocketLines adds a source that connects to a TCP address and reads lines, as
// [TextLines] does, until the other side closes. It has one subtask.
func SocketLines(job *Job, addr string) Stream[string] {
	return serial(Generate(job, func(task *TaskContext, out Collector[string]) error {
		return streamLines(task, "socket "+addr, func() (io.ReadCloser, error) { return task.Dial("tcp", addr) }, out)
	}).Name("socket"))
}

func serial(s Stream[string]) Stream[string] {
	return s.Parallelism(1).set(func(n *node) { n.serial = true })
}

// streamLines opens and reads on a goroutine of its own, since a terminal or a
// pipe may block in a way that no context ends.
func streamLines(task *TaskContext, name string, open func() (io.ReadCloser, error), out Collector[string]) error {
	ctx, cancel := context.WithCancel(task.ctx)
	defer cancel()
	pipe, feed := io.Pipe()
	context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer func() { // the Environment's Dial and Stdin are a user's code
			if value := recover(); value != nil {
				feed.CloseWithError(task.failWith(task.panicError(value)))
			}
		}()
		stream, err := open()
		if err != nil {
			// Wrapped, since a bare io.EOF would pass for an empty input.
			feed.CloseWithError(fmt.Errorf("%w", err))
			return
		}
		context.AfterFunc(ctx, func() { _ = stream.Close() })
		_, err = io.Copy(feed, stream)
		feed.CloseWithError(err)
	}()
	text, err := textio.Decode(publishingReader{pipe, task.task})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return textio.ReadLines(text, name, maxLineBytes, out.Collect)
}

// publishingReader makes a task's counts exact before it waits for input.
type publishingReader struct {
	r    io.Reader
	task *task
}

func (p publishingReader) Read(buf []byte) (int, error) {
	p.task.publish()
	return p.r.Read(buf)
}
