package operators_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

// topics has four endless splits, each of which gives its name once.
type topics struct{}

func (topics) Splits(task) ([]operators.Split, error) {
	return []operators.Split{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}, nil
}

func (topics) Read(task task, split operators.Split, out operators.Collector[string]) error {
	err := out.Collect(split.Name)
	<-task.Draining()
	return err
}

type topicReader struct {
	topics
	task   task
	unread []operators.Split
	ticks  int
	closed *atomic.Int32
}

func (r *topicReader) Open(task task, splits []operators.Split) error {
	r.task, r.unread = task, splits
	task.Every(time.Second, func() error { r.ticks++; return nil })
	return nil
}

func (r *topicReader) Poll(ctx context.Context, out func(string) operators.Collector[string]) error {
	if len(r.unread) > 0 {
		name := r.unread[0].Name
		r.unread = r.unread[1:]
		return out(name).Collect(name)
	}
	<-ctx.Done()
	select {
	case <-r.task.Draining():
		_ = out("found later").Collect(strings.Repeat("tick", r.ticks))
		return io.EOF
	default:
		return ctx.Err()
	}
}

func (r *topicReader) Remaining() []operators.Split { return r.unread }
func (r *topicReader) Close() error                 { r.closed.Add(1); return nil }

// runUntilDrained drains the job after two and a half seconds, and returns its figures from just before.
func runUntilDrained(t *testing.T, newSource func() operators.Source[string]) (got []string, tasks []operators.TaskStats) {
	synctest.Test(t, func(t *testing.T) {
		drain, cfg := make(chan struct{}), parallel(2)
		cfg.Environment.Drain, cfg.Started = drain, func(stats func() []operators.TaskStats) {
			time.AfterFunc(2500*time.Millisecond, func() {
				tasks = stats()
				close(drain)
			})
		}
		got = mustCollect(t, cfg, func(job *operators.Job) lines { return operators.AddSource(job, "topics", newSource) })
	})
	return got, tasks
}

func TestSplitsBehindAnEndlessOneShowAsWaiting(t *testing.T) {
	got, tasks := runUntilDrained(t, func() operators.Source[string] { return topics{} })
	assert.Equal(t, []string{"a", "c", "b", "d"}, got)
	for _, task := range tasks {
		assert.Equal(t, 1, task.WaitingSplits)
		assert.EqualValues(t, 1, task.Operators[0].RecordsOut)
	}
}

func TestASplitReaderReadsAllItsSplitsSideBySide(t *testing.T) {
	var closed atomic.Int32
	got, tasks := runUntilDrained(t, func() operators.Source[string] { return &topicReader{closed: &closed} })
	assert.Equal(t, []string{"a", "c", "ticktick", "b", "d", "ticktick"}, got)
	assert.EqualValues(t, 2, closed.Load())
	for _, task := range tasks {
		assert.Zero(t, task.WaitingSplits)
		assert.EqualValues(t, 2, task.Operators[0].RecordsOut)
		assert.Equal(t, 2500*time.Millisecond, task.Idle)
	}
}

func TestADrainEndsEndlessSourcesAndLetsFiniteOnesFinish(t *testing.T) {
	text := strings.Repeat("file\n", 100_000)
	path := writeFile(t, filepath.Join(t.TempDir(), "in"), text)
	stdin, err := os.Open(path)
	require.NoError(t, err)
	defer stdin.Close()
	client, server := net.Pipe()
	defer server.Close()
	drain := make(chan struct{})
	go func() {
		_, _ = io.WriteString(server, "whole\nhal")
		close(drain)
	}()

	job, dir, log := operators.NewJob("drain"), t.TempDir(), new(writes)
	all := operators.SocketLines(job, "127.0.0.1:1").Union(operators.TextLines(job, path), operators.StdinLines(job))
	afterDrain := operators.Map(all, func(line string) (string, error) { <-drain; return line, nil })
	operators.WriteLines(operators.FinalSum(operators.KeyBy(afterDrain, same[string]), func(string) int { return 1 }), dir)
	_, err = operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{
		Stdin: stdin, Drain: drain, Logger: slog.New(slog.NewTextHandler(log, nil)),
		Dial: func(context.Context, string, string) (net.Conn, error) { return client, nil },
	}})
	require.NoError(t, err)
	files := contents(t, dir)
	assert.Contains(t, files, "_SUCCESS")
	assert.ElementsMatch(t, []string{"file\t200000", "whole\t1", ""}, strings.Split(files["part-00000"], "\n"))
	require.Len(t, log.each, 1)
	assert.Regexp(t, "inside a line.* job=drain operator=socket subtask=0", log.each[0])
}

type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) { return copy(p, "one\ntwo\n"), nil }

func TestADrainEndsAStreamThatIsNeverSilent(t *testing.T) {
	job, drain := operators.NewJob("flood"), make(chan struct{})
	begin := sync.OnceFunc(func() { close(drain) })
	operators.ForEach(operators.StdinLines(job), func(string) error { begin(); return nil })
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{Stdin: endlessLines{}, Drain: drain}})
	require.NoError(t, err)
}

func TestASourceOfKnownSizeShowsHowFarItHasCome(t *testing.T) {
	const count = 200_000
	text := strings.Repeat("line\n", count)
	path := writeFile(t, filepath.Join(t.TempDir(), "in"), text)
	for size, source := range map[int64]func(*operators.Job) lines{
		int64(len(text)): files(path),
		count:            func(job *operators.Job) lines { return operators.FromSlice(job, strings.Fields(text)) },
	} {
		job, seen := operators.NewJob("progress"), 0
		var stats func() []operators.TaskStats
		operators.ForEach(source(job), func(string) error {
			if seen++; seen == count/2 {
				assert.InEpsilon(t, size/2, stats()[0].InputRead, 0.2)
			}
			return nil
		})
		result, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Started: func(s func() []operators.TaskStats) { stats = s }})
		require.NoError(t, err)
		assert.Equal(t, [2]int64{size, size}, [2]int64{result.Tasks[0].InputRead, result.Tasks[0].InputSize})
	}
}

func TestDialContextEndsWithItsOwnContextAndWithTheJob(t *testing.T) {
	ctx, cancelJob := context.WithCancel(t.Context())
	job := operators.NewJob("dial")
	operators.Print(operators.Generate(job, func(task task, _ operators.Collector[int]) error {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_, err := task.DialContext(ended, "tcp", "127.0.0.1:1")
		assert.ErrorIs(t, err, context.Canceled)
		cancelJob()
		_, err = task.DialContext(context.Background(), "tcp", "127.0.0.1:1")
		return err
	}))
	_, err := operators.Run(ctx, job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() },
	}})
	require.ErrorIs(t, err, context.Canceled)
}
