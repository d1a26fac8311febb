package sorter

import (
	"bufio"
	"fmt"
	"io"

	"github.com/sluice/sluice/operators/internal/folder"
)

const writeBufferBytes = 64 << 10

// runFile holds sorted runs end to end, so a Sorter needs one descriptor.
type runFile struct {
	file         *folder.Scratch
	w            *bufio.Writer // keeps the first error for endRun
	start, end   int64         // of the run being written
	runs         []*io.SectionReader
	largestBytes int // of a record
}

func newRunFile(scratch func() (*folder.Scratch, error)) (*runFile, error) {
	file, err := scratch()
	if err != nil {
		return nil, fmt.Errorf("spill to disk: %w", err)
	}
	return &runFile{file: file, w: bufio.NewWriterSize(file, writeBufferBytes)}, nil
}

func (f *runFile) write(key, value []byte) {
	_, _ = f.w.Write(appendHeader(f.w.AvailableBuffer(), key, value))
	_, _ = f.w.Write(key)
	_, _ = f.w.Write(value)
	size := headerBytes + len(key) + len(value)
	f.end += int64(size)
	f.largestBytes = max(f.largestBytes, size)
}

func (f *runFile) endRun() error {
	if f.end > f.start {
		f.runs = append(f.runs, io.NewSectionReader(f.file, f.start, f.end-f.start))
		f.start = f.end
	}
	if err := f.w.Flush(); err != nil {
		return fmt.Errorf("spill to disk: %w", err)
	}
	return nil
}

// runReader reads one run through a buffer that it is lent.
type runReader struct {
	run         *io.SectionReader
	order       int   // earlier runs win ties
	offset      int64 // of the first byte not yet buffered
	buf, unread []byte
	key, value  []byte
}

func (r *runReader) next() (bool, error) {
	if len(r.unread) == 0 && r.offset == r.run.Size() {
		return false, nil
	}
	if err := r.need(headerBytes); err != nil {
		return false, err
	}
	keyBytes, valueBytes := parseHeader(r.unread)
	size := headerBytes + keyBytes + valueBytes
	if err := r.need(size); err != nil {
		return false, err
	}
	r.key, r.value = r.unread[headerBytes:size-valueBytes], r.unread[size-valueBytes:size]
	r.unread = r.unread[size:]
	return true, nil
}

func (r *runReader) need(size int) error {
	if len(r.unread) >= size {
		return nil
	}
	buf := r.buf
	if size > len(buf) {
		buf = make([]byte, size)
	}
	kept := copy(buf, r.unread)
	n, err := r.run.ReadAt(buf[kept:], r.offset)
	r.offset += int64(n)
	r.unread = buf[:kept+n]
	if len(r.unread) < size {
		return fmt.Errorf("a spill file is cut short: %w", err)
	}
	return nil
}
