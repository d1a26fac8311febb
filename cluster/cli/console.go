package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unicode"

	"golang.org/x/term"
)

// A console keeps results and logs from being mixed up with the progress line.
type console struct {
	brokenPipe   atomic.Bool
	stopProgress func() // only the command's goroutine uses it

	mu    sync.Mutex // held while writing to the terminal
	shown int        // the width of the progress line, if one is showing
}

func newConsole() *console { return &console{stopProgress: func() {}} }

func (c *console) stdout() io.Writer { return c.stream(os.Stdout) }
func (c *console) stderr() io.Writer { return c.stream(os.Stderr) }

func (c *console) stream(file *os.File) io.Writer { return stream{c, file, isTerminal(file)} }

// readerLeft reports whether the output went to a pipe that was closed, as
// by head. That needs no error message.
func (c *console) readerLeft() bool { return c.brokenPipe.Load() }

type stream struct {
	console  *console
	file     *os.File
	terminal bool
}

func (s stream) Write(data []byte) (int, error) {
	if s.terminal {
		s.console.mu.Lock()
		defer s.console.mu.Unlock()
		s.console.draw("")
	}
	n, err := s.file.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		s.console.brokenPipe.Store(true)
	}
	return n, err
}

// draw replaces the progress line. It uses no escape codes, which not every
// terminal has. The caller holds mu.
func (c *console) draw(line string) {
	if c.shown > 0 || line != "" {
		_, _ = os.Stderr.WriteString("\r" + strings.Repeat(" ", c.shown) + "\r" + line) // nowhere to report a failure
	}
	c.shown = len(line)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// printable keeps text from a file or a peer from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
