package jobs_test

import (
	"bufio"
	"compress/gzip"
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/jobs"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

func build(def operators.Definition, args ...string) (*operators.Job, error) {
	flags := flag.NewFlagSet(def.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	job, buildJob := operators.NewJob(def.Name), def.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return job, buildJob(job)
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func run(t *testing.T, cfg operators.RunConfig, def operators.Definition, args ...string) []string {
	t.Helper()
	job, err := build(def, args...)
	require.NoError(t, err)
	var out strings.Builder
	cfg.Environment.Stdout = &out
	_, err = operators.Run(t.Context(), job, cfg)
	require.NoError(t, err)
	return sortedLines(out.String())
}

func TestIterate(t *testing.T) {
	for _, cfg := range []operators.RunConfig{{Parallelism: 1}, {Parallelism: 4, LocalNodes: 2}} {
		assert.Equal(t, []string{"11\n", "12\n", "13\n"}, run(t, cfg, jobs.Iterate()))
		assert.Equal(t, []string{"21\n", "22\n", "23\n"}, run(t, cfg, jobs.Iterate(), "--operator", "mapPartition"))
	}
}

func TestExamplesBuildAndWrongFlagsDoNot(t *testing.T) {
	for _, def := range jobs.All() {
		job, err := build(def, strings.Fields(def.Example)...)
		require.NoError(t, err)
		_, err = job.Plan(2, 1)
		require.NoError(t, err)
	}
	for _, args := range [][]string{nil, {"--input", "a", "--socket", "b:1"}, {"--input", ""}} {
		_, err := build(jobs.WordCount(), args...)
		require.ErrorContains(t, err, "-input")
	}
	_, err := build(jobs.Iterate(), "--operator", "fold")
	require.ErrorContains(t, err, `"fold"`)
}

func TestWordCountSplitsAtUnicodeSpace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in")
	require.NoError(t, os.WriteFile(path, []byte(" a\u00a0à\u3000\u2028a\t\v\fb\xa0\x85\x00c "), 0o666))
	cfg := operators.RunConfig{Environment: operators.Environment{Stdin: strings.NewReader("a")}}
	assert.Equal(t, []string{"a\t3\n", "b\xa0\x85\x00c\t1\n", "à\t1\n"}, run(t, cfg, jobs.WordCount(), "--input", path, "--input", "-"))
	assert.Equal(t, []string{"a\t1\n", "a\t2\n"}, run(t, cfg, jobs.WordCount(), "--input", path, "--updates")[:2])
}

type wordList []string

func (l *wordList) Collect(c jobs.Count) error {
	*l = append(*l, c.Word)
	return nil
}

func TestWordsAgreeWithFields(t *testing.T) {
	pieces := []string{"a", "!", "\x7f", "longerthan8", " ", "\t", "\x1f", "\x00", "\x80", "\xa0", "\xff", "\u00a0", "é", "\u3000"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var line strings.Builder
		for range random.IntN(16) {
			line.WriteString(pieces[random.IntN(len(pieces))])
		}
		got := wordList{}
		require.NoError(t, jobs.Words(line.String(), &got))
		require.Equal(t, strings.Fields(line.String()), []string(got), "%q", line.String())
	}
}

func TestWordCountPrintsWhileTheSocketIsOpen(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	job, err := build(jobs.WordCount(), "--socket", server.Addr().String())
	require.NoError(t, err)

	plan, err := job.Plan(2, 1)
	require.NoError(t, err)
	var chains []string
	for _, vertex := range plan.Execution.Vertices {
		chains = append(chains, vertex.Name+" x"+strconv.Itoa(len(vertex.Tasks)))
	}
	assert.Equal(t, []string{"socket x1", "flatMap x2", "sum -> print x2"}, chains)
	assert.Equal(t, 2, plan.Execution.Vertices[0].Tasks[0].Partitions[0].Subpartitions)

	screen, stdout := io.Pipe()
	cfg := operators.RunConfig{Parallelism: 2, Environment: operators.Environment{Stdout: stdout}}
	go func() {
		_, err := operators.Run(t.Context(), job, cfg)
		stdout.CloseWithError(err)
	}()
	conn, err := server.Accept()
	require.NoError(t, err)
	printed := bufio.NewScanner(screen)
	send := func(line string, updates int) (got []string) {
		_, err := io.WriteString(conn, line)
		require.NoError(t, err)
		for len(got) < updates && printed.Scan() {
			got = append(got, printed.Text())
		}
		return got
	}
	assert.Equal(t, []string{"c\t1"}, send("c\n", 1))
	got := send("a b a\n", 3)
	assert.ElementsMatch(t, []string{"a\t1", "b\t1", "a\t2"}, got)
	assert.Less(t, slices.Index(got, "a\t1"), slices.Index(got, "a\t2"))
	require.NoError(t, conn.Close())
	require.False(t, printed.Scan())
	require.NoError(t, printed.Err())

	require.NoError(t, server.Close())
	_, err = operators.Run(t.Context(), job, cfg)
	require.ErrorContains(t, err, server.Addr().String())
}

func TestWordCountOfADictionaryEqualsTrSortUniq(t *testing.T) {
	packed, err := os.Open("/usr/share/dictd/gcide.dict.dz")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs Debian's dict-gcide:", err)
	}
	require.NoError(t, err)
	defer packed.Close()
	if testing.Short() {
		t.Skip("counts five million words three times")
	}
	unpacked, err := gzip.NewReader(packed)
	require.NoError(t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "gcide.txt")
	require.NoError(t, os.WriteFile(path, text, 0o666))

	output, err := exec.CommandContext(t.Context(), "sh", "-c", `export LC_ALL=C; tr -s '[:space:]' '\n' <"$0" | grep -a . | sort | uniq -c`, path).Output()
	require.NoError(t, err)
	var want []string
	words := 0
	for line := range strings.Lines(string(output)) {
		count, word, _ := strings.Cut(strings.Trim(line, " \n"), " ")
		n, err := strconv.Atoi(count)
		require.NoError(t, err)
		want, words = append(want, word+"\t"+count+"\n"), words+n
	}
	slices.Sort(want)
	require.Equal(t, 5_399_736, words)
	for _, cfg := range []operators.RunConfig{{Parallelism: 1}, {Parallelism: 7, LocalNodes: 3}} {
		assert.True(t, slices.Equal(want, run(t, cfg, jobs.WordCount(), "--input", path)), "parallelism %d", cfg.Parallelism)
	}
}
