package operators_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/operators"
)

type lines = operators.Stream[string]

func files(paths ...string) func(*operators.Job) lines {
	return func(job *operators.Job) lines { return operators.TextLines(job, paths...) }
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return b.String()
}

func TestTextAsPeopleSaveItGivesTheSameLines(t *testing.T) {
	want := []string{"", strings.Repeat("long ", 60_000)}
	for i := range 10_000 {
		want = append(want, fmt.Sprint("naïve 😀 line ", i))
	}
	text := strings.Join(want, "\n") + "\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"LF": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
		"no final newline": text[:len(text)-1], "byte-order mark": "\ufeff" + text,
		"UTF-16 LE": utf16(unicode.LittleEndian), "UTF-16 BE": utf16(unicode.BigEndian),
		"gzip": gzipped(t, text), "two gzips": gzipped(t, text[:99]) + gzipped(t, text[99:]), "gzip of UTF-16": gzipped(t, utf16(unicode.LittleEndian)),
	} {
		t.Run(name, func(t *testing.T) {
			cfg := parallel(5)
			cfg.Environment.Stdin = strings.NewReader(content)
			assert.Equal(t, want, mustCollect(t, cfg, files(writeFile(t, filepath.Join(t.TempDir(), "in.txt"), content))))
			cfg.Parallelism = 1
			assert.Equal(t, want, mustCollect(t, cfg, operators.StdinLines))
		})
	}
}

func TestBytesThatAreNotUTF8PassThrough(t *testing.T) {
	for _, mark := range []string{"", "\ufeff"} {
		path := writeFile(t, filepath.Join(t.TempDir(), "in"), mark+"\xf1u caf\xe9\n\xff\x00")
		assert.Equal(t, []string{"\xf1u caf\xe9", "\xff\x00"}, mustCollect(t, parallel(1), files(path)))
	}
}

func TestAFolderStandsForTheFilesBelowIt(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{"-a [1], é%d.txt": "a", "_b": "b", "deep/er/c.gz": "c", "empty": "", ".hidden": "no", ".git/x": "no"} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	writeFile(t, filepath.Join(elsewhere, "d"), "d")
	if err := os.Symlink(elsewhere, filepath.Join(dir, "link")); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "deep", "cycle")))
	assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, mustCollect(t, parallel(9), files(dir)))

	require.NoError(t, os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	_, err := collect(t, parallel(1), files(dir))
	require.ErrorContains(t, err, "dangling")
}

func TestBadInputIsNamed(t *testing.T) {
	dir := t.TempDir()
	whole := gzipped(t, strings.Repeat("text\n", 1000))
	for _, path := range []string{filepath.Join(dir, "missing.txt"), writeFile(t, filepath.Join(dir, "cut.gz"), whole[:len(whole)-9])} {
		_, err := collect(t, parallel(2), files(path))
		require.ErrorContains(t, err, path)
	}
	cfg := parallel(1)
	cfg.Environment.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("refused") }
	_, err := collect(t, cfg, func(job *operators.Job) lines { return operators.SocketLines(job, "localhost:9") })
	require.ErrorContains(t, err, "socket localhost:9: refused")
}

func TestAJobEndsWhileItsInputIsSilent(t *testing.T) {
	silent, typist := io.Pipe()
	defer typist.Close()
	go func() { _, _ = io.WriteString(typist, "a\n") }()
	job := operators.NewJob("silent")
	ctx, cancel := context.WithCancel(t.Context())
	operators.ForEach(operators.StdinLines(job), func(string) error { cancel(); return nil })
	_, err := operators.Run(ctx, job, operators.RunConfig{Parallelism: 2, Environment: operators.Environment{Stdin: silent}})
	require.ErrorIs(t, err, context.Canceled)
}

func copyLines(t *testing.T, from, to string, subtasks int, env operators.Environment) error {
	t.Helper()
	job := operators.NewJob("copy")
	operators.WriteLines(operators.TextLines(job, from), to)
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: subtasks, Environment: env})
	return err
}

func TestEarlierOutputIsReplacedOnlyOnRequestAndOnSuccess(t *testing.T) {
	in, out := filepath.Join(t.TempDir(), "in"), t.TempDir()
	writeFile(t, filepath.Join(out, ".part-00007.KILLED.tmp"), "left by a killed run")
	require.NoError(t, copyLines(t, writeFile(t, in, "old"), out, 2, operators.Environment{}))
	writeFile(t, filepath.Join(out, "notes"), "mine")
	old := map[string]string{"part-00000": "old\n", "part-00001": "", "_SUCCESS": "", "notes": "mine"}

	overwrite := operators.Environment{Overwrite: true}
	require.ErrorContains(t, copyLines(t, in, out, 1, operators.Environment{}), out+" is not empty")
	require.ErrorContains(t, copyLines(t, in, in, 1, overwrite), "is not a folder")
	require.Error(t, copyLines(t, writeFile(t, in, "\x1f\x8b, but no gzip"), out, 1, overwrite))
	assert.Equal(t, old, contents(t, out))

	require.NoError(t, copyLines(t, writeFile(t, in, "new"), out, 1, overwrite))
	assert.Equal(t, map[string]string{"part-00000": "new\n", "_SUCCESS": "", "notes": "mine"}, contents(t, out))
}

func TestARootConfinesFiles(t *testing.T) {
	parent := t.TempDir()
	outside := writeFile(t, filepath.Join(parent, "outside"), "outside")
	root, err := os.OpenRoot(filepath.Dir(writeFile(t, filepath.Join(parent, "root", "in"), "inside")))
	require.NoError(t, err)
	defer root.Close()
	cfg := operators.RunConfig{Parallelism: 1, Environment: operators.Environment{Root: root, SortMemory: 1}}
	env := cfg.Environment

	require.NoError(t, copyLines(t, "in", "a/b", 1, env))
	assert.Equal(t, "inside\n", contents(t, filepath.Join(root.Name(), "a", "b"))["part-00000"])
	require.ErrorContains(t, copyLines(t, "../outside", "c", 1, env), "escapes")
	require.ErrorContains(t, copyLines(t, outside, "c", 1, env), "escapes")
	require.ErrorContains(t, copyLines(t, "in", "../c", 1, env), "escapes")

	spilling := func(job *operators.Job) numbers {
		return operators.Iterate(operators.Sequence(job, 0, 100), 2, same[numbers])
	}
	assert.Len(t, mustCollect(t, cfg, spilling), 100)
	cfg.Environment.TempDir = parent
	_, err = collect(t, cfg, spilling)
	require.ErrorContains(t, err, "escapes")
}

type ranked struct{ operators.Pair[string, int] }

func (r ranked) String() string { return fmt.Sprint(r.Value, ". ", r.Key) }

func TestPrintFormatsValues(t *testing.T) {
	pair := operators.Pair[string, int]{Key: "a", Value: 1}
	job := operators.NewJob("print")
	operators.Print(operators.FromSlice(job, []operators.Pair[[]byte, float64]{{[]byte("raw"), 1.5}}))
	operators.Print(operators.FromSlice(job, []ranked{{pair}}))
	operators.Print(operators.FromSlice(job, []*operators.Pair[string, int]{&pair}))
	var out strings.Builder
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Environment: operators.Environment{Stdout: &out}})
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"raw\t1.5", "1. a", "a\t1", ""}, strings.Split(out.String(), "\n"))

	closed, broken := io.Pipe()
	require.NoError(t, closed.Close())
	_, err = operators.Run(t.Context(), job, operators.RunConfig{Environment: operators.Environment{Stdout: broken}})
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

// A handshake that the other side cuts off ends with io.EOF.
func TestADialThatFailsWithEOFIsNotAnEmptyInput(t *testing.T) {
	for _, cause := range []error{io.EOF, fmt.Errorf("handshake: %w", io.EOF)} {
		env := operators.Environment{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, cause }}
		_, err := collect(t, operators.RunConfig{Environment: env}, func(job *operators.Job) lines {
			return operators.SocketLines(job, "127.0.0.1:1")
		})
		assert.ErrorContains(t, err, "socket 127.0.0.1:1")
	}
}

func TestAReadErrorThatWrapsEOFIsNotTheEnd(t *testing.T) {
	for _, before := range []string{"", "a\nhalf a li"} {
		lost := fmt.Errorf("connection lost: %w", io.EOF)
		env := operators.Environment{Stdin: io.MultiReader(strings.NewReader(before), iotest.ErrReader(lost))}
		_, err := collect(t, operators.RunConfig{Environment: env}, operators.StdinLines)
		assert.ErrorIs(t, err, lost)
	}
}

func TestAFileCutWhileItIsReadFailsTheJob(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "rotated.log"), strings.Repeat("line\n", 100_000))
	cut := sync.OnceValue(func() error { return os.Truncate(path, 0) })
	_, err := collect(t, parallel(1), func(job *operators.Job) lines {
		return operators.Map(operators.TextLines(job, path), func(line string) (string, error) { return line, cut() })
	})
	require.ErrorContains(t, err, "rotated.log: the file has become shorter")
}
