package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxInputBytes = 1 << 30

// Lines is a text whose lines, without their endings, serve as records.
type Lines struct {
	text   []byte   // ends in a newline
	starts []uint32 // of each line, and then the length of text
}

// Decode drops a byte order mark, and turns UTF-16 that has one into UTF-8.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// ReadLines reads a file of lines that end in LF or CRLF.
func ReadLines(path string) (*Lines, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(Decode(file), maxInputBytes+1))
	if err != nil {
		return nil, err
	}
	lines, err := NewLines(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}

// NewLines splits text, which it keeps, at each LF.
func NewLines(text []byte) (*Lines, error) {
	switch {
	case len(text) == 0:
		return nil, errors.New("the input is empty")
	case len(text) > maxInputBytes:
		return nil, fmt.Errorf("the input is over the limit of %s", humanize.IBytes(maxInputBytes))
	case text[len(text)-1] != '\n':
		text = append(text, '\n')
	}
	starts := make([]uint32, 1, bytes.Count(text, []byte("\n"))+1)
	for line := range bytes.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+uint32(len(line)))
	}
	return &Lines{text, starts}, nil
}

// Text returns what NewLines needs to make the same Lines again.
func (l *Lines) Text() []byte { return l.text }

func (l *Lines) count() int { return len(l.starts) - 1 }

// take returns the line at cursor and moves cursor on, around the end.
func (l *Lines) take(cursor *int) []byte {
	at := *cursor
	if *cursor++; *cursor == l.count() {
		*cursor = 0
	}
	return l.text[l.starts[at] : l.starts[at+1]-1]
}
