package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	maxRowBytes = 64 << 20
	readBytes   = 64 << 10
)

var (
	errNotUTF8       = errors.New("the text is not UTF-8: save the file as that")
	errUnclosedQuote = errors.New("a quote is never closed")
	errAfterQuote    = errors.New(`text follows a closing quote: a quote within a quoted cell is written ""`)
)

// rows finds where the rows of a text begin and end, which is much less work than
// parsing them. A line ends with LF, CRLF or CR.
type rows struct {
	scanner *bufio.Scanner
	// separators, if there are any, say that a cell may be quoted and then span lines.
	separators string
	padded     bool // white space may come before a cell

	// These describe the current row.
	text         []byte
	offset, line int64
	malformed    error

	nextOffset, nextLine int64
	afterCR              bool
	failed               error // the text's own failure, after which its end is not that of a row
}

func newRows(text io.Reader, separators string) *rows {
	r := &rows{separators: separators, nextLine: 1}
	r.scanner = bufio.NewScanner(readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if err != io.EOF {
			r.failed = err
		}
		return n, err
	}))
	r.scanner.Buffer(make([]byte, readBytes), maxRowBytes)
	r.scanner.Split(r.split)
	return r
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// next moves to the next row, or returns io.EOF.
func (r *rows) next() error {
	if r.scanner.Scan() {
		r.text = r.scanner.Bytes()
		return nil
	}
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the row on line %d is longer than the limit of %d bytes, or has a quote that is never closed", r.nextLine, maxRowBytes)
	}
	return cmp.Or(r.scanner.Err(), io.EOF)
}

func (r *rows) split(data []byte, atEOF bool) (advance int, row []byte, _ error) {
	start := 0
	if r.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	data = data[start:]
	end, breaks := lineEnd(data), 0
	if r.malformed = nil; r.separators != "" && bytes.IndexByte(data[:end], '"') >= 0 {
		end = r.quotedEnd(data, end)
		breaks = bytes.Count(data[:end], []byte("\n")) + bytes.Count(data[:end], []byte("\r")) - bytes.Count(data[:end], []byte("\r\n"))
	}
	if end == len(data) && (!atEOF || end == 0 || r.failed != nil) {
		return 0, nil, nil
	}
	advance = start + min(end+1, len(data))
	r.offset, r.line, r.afterCR = r.nextOffset+int64(start), r.nextLine, end < len(data) && data[end] == '\r'
	r.nextOffset, r.nextLine = r.nextOffset+int64(advance), r.nextLine+int64(breaks)+1
	return advance, data[:end], nil
}

// lineEnd returns the index of the first LF or CR, or else the length. It looks
// at a stretch at a time, since a text may have none of one kind.
func lineEnd(data []byte) int {
	const stretchBytes = 512
	for start := 0; start < len(data); start += stretchBytes {
		stretch := data[start:min(start+stretchBytes, len(data))]
		end := bytes.IndexByte(stretch, '\n')
		if end >= 0 {
			stretch = stretch[:end]
		}
		if cr := bytes.IndexByte(stretch, '\r'); cr >= 0 {
			return start + cr
		} else if end >= 0 {
			return start + end
		}
	}
	return len(data)
}

// quotedEnd is lineEnd for the first one outside quotes, given the first of all.
// A quote opens only at the start of a cell, so 5" is a cell like any other.
func (r *rows) quotedEnd(data []byte, end int) int {
	separates := func(b byte) bool { return strings.IndexByte(r.separators, b) >= 0 }
	for at := 0; ; {
		quote := bytes.IndexByte(data[at:end], '"')
		if quote < 0 {
			return end
		}
		before := data[:at+quote]
		if r.padded {
			before = bytes.TrimSpace(before)
		}
		if at += quote + 1; len(before) > 0 && !separates(before[len(before)-1]) {
			continue
		}
		for doubled := true; doubled; {
			if quote = bytes.IndexByte(data[at:], '"'); quote < 0 {
				r.malformed = errUnclosedQuote
				return len(data)
			}
			at += quote + 1
			if doubled = at < len(data) && data[at] == '"'; doubled {
				at++
			}
		}
		if at > end {
			end = at + lineEnd(data[at:])
		}
		if at < end && !separates(data[at]) {
			r.malformed = errAfterQuote
		}
	}
}

// check says what is wrong with the row in any format.
func (r *rows) check() error {
	if r.malformed == nil && !utf8.Valid(r.text) {
		return errNotUTF8
	}
	return r.malformed
}

// outcome is what a RowReader's Parse returns.
func outcome[T any](r *rows, v T, err error) (zero T, _ *BadRow) {
	if err != nil {
		return zero, &BadRow{Line: r.line, Text: string(r.text), Cause: err.Error()}
	}
	return v, nil
}
