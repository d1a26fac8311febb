package cluster_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/internal/clustertest"
	"github.com/sluice/sluice/operators"
)

var oldLines = []string{"old 0\n", "old 1\n"}

func writeOldOutput(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o777))
	for name, text := range map[string]string{"part-00000": oldLines[0], "part-00001": oldLines[1], "_SUCCESS": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func TestOverwritingFoldersThatAreNotSharedFailsAndKeepsThem(t *testing.T) {
	t.Parallel()
	dirs := []string{t.TempDir(), t.TempDir()}
	s := cluster.Submission{Job: "iterate", Args: []string{"--output=out"}, Parallelism: 2, Overwrite: true}
	for rank, err := range runAll(t.Context(), t, 2, s, func(p *process) {
		writeOldOutput(t, filepath.Join(dirs[p.Rank], "out"))
		p.Environment.Root = rootAt(t, dirs[p.Rank])
	}) {
		require.ErrorContains(t, err, "a file system that all nodes share")
		assert.Equal(t, oldLines, clustertest.Results(t, filepath.Join(dirs[rank], "out")))
	}
}

func TestStoppingARankDuringTheCommitKeepsTheOldOutput(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	writeOldOutput(t, out)
	var jobs [2]*cluster.Job
	var commits sync.WaitGroup
	commits.Add(2)
	for _, err := range runAll(t.Context(), t, 2, cluster.Submission{Job: "job", Parallelism: 2, Overwrite: true}, func(p *process) {
		p.Started = func(job *cluster.Job) { jobs[p.Rank] = job }
		p.Jobs = committing(out, func() error {
			commits.Done()
			commits.Wait()
			jobs[p.Rank].Cancel("stop")
			return nil
		})
	}) {
		require.EqualError(t, err, "stop")
	}
	assert.Equal(t, oldLines, clustertest.Results(t, out))
	assert.FileExists(t, filepath.Join(out, "_SUCCESS"))
}

func TestASliceInAnotherOrderIsDifferentInput(t *testing.T) {
	t.Parallel()
	for _, err := range runAll(t.Context(), t, 2, cluster.Submission{Job: "job"}, func(p *process) {
		p.Jobs = jobOf(func(job *operators.Job) {
			operators.ForEach(operators.FromSlice(job, []int{p.Rank, 1 - p.Rank}), func(int) error { return nil })
		})
	}) {
		require.ErrorContains(t, err, "different input")
	}
}

func TestAJobThatIsTooLargeNamesABudgetThatWillDo(t *testing.T) {
	t.Parallel()
	for nodes := 1; nodes <= 2; nodes++ {
		run := func(memory int64) error {
			cfg := cluster.NodeConfig{DataDir: folderWith(t, "a b\n")}
			cfg.Endpoint.Memory = memory
			job, err := clustertest.StartNodes(t, nodes, cfg)[0].Submit(cluster.Submission{Job: "wordcount", Args: []string{"--input=in.txt"}, Parallelism: 25}, true)
			require.NoError(t, err)
			_, err = finish(t, job)
			return err
		}
		// Another rank's refusal may come first, and that arrives as text.
		refusal := run(256 << 10)
		require.Error(t, refusal)
		_, figure, _ := strings.Cut(refusal.Error(), "it must be at least ")
		need, err := strconv.ParseInt(figure, 10, 64)
		require.NoError(t, err, refusal)
		require.NoError(t, run(need))
	}
}

func TestSpillsGoWhereTheOperatorOfTheNodeSays(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(data, "inside"), 0o777))
	cfg := cluster.NodeConfig{DataDir: data}
	cfg.Environment.SortMemory = 1
	for _, cfg.Environment.TempDir = range []string{t.TempDir(), "inside"} {
		lines, err := finish(t, submit(t, clustertest.StartNode(t, cfg), "iterate", "--count=100"))
		require.NoError(t, err)
		assert.Len(t, lines, 100)
	}
	cfg.Environment.TempDir = filepath.Join(data, "absent")
	_, err := cluster.Start(t.Context(), cfg)
	require.ErrorContains(t, err, "absent")
}

type blockedWriter struct{ ctx context.Context }

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w.ctx.Done()
	return len(p), nil
}

func TestALogThatNobodyReadsHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	var cfg cluster.NodeConfig
	cfg.Logger = slog.New(slog.NewTextHandler(blockedWriter{t.Context()}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	nodes := clustertest.StartNodes(t, 2, cfg)
	requireWorks(t, nodes[1])
	job := submit(t, nodes[0], "slow")
	job.Cancel("enough")
	_, err := finish(t, job)
	require.EqualError(t, err, "enough")
}

func TestEveryNodeSaysWhereAJobIsStillStopping(t *testing.T) {
	t.Parallel()
	stuck, release := make(chan struct{}), make(chan struct{})
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	var cfg cluster.NodeConfig
	cfg.Jobs = jobOf(func(job *operators.Job) {
		operators.Print(operators.Generate(job, func(task *operators.TaskContext, _ operators.Collector[int]) error {
			if task.Subtask() == 1 {
				close(stuck)
				<-release
			}
			return nil
		}).Name("deaf"))
	})
	nodes := clustertest.StartNodes(t, 3, cfg)
	job := submit(t, nodes[0], "job")
	<-stuck
	job.Cancel("enough")
	id := job.Status().ID
	for _, node := range nodes {
		clustertest.Eventually(t, func(c *assert.CollectT) {
			status, err := json.Marshal(node.Job(id).Status())
			require.NoError(c, err)
			assert.Regexp(c, `"state":"running","stopping":true,"stopping_at":\["rank 1 \([^"]*\): deaf[^"]*, subtask 1"\],"error":"enough"`, string(status))
		})
	}
	free()
	for _, node := range nodes {
		_, err := finish(t, node.Job(id))
		require.EqualError(t, err, "enough")
	}
}
