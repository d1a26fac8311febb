package cluster_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/internal/clustertest"
	"github.com/sluice/sluice/operators"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// A process is what one rank is started with.
type process struct {
	cluster.RunConfig
	cluster.Submission
}

// runAll runs s on n ranks, each as changed by vary, and returns their errors.
func runAll(ctx context.Context, t *testing.T, n int, s cluster.Submission, vary func(*process)) []error {
	t.Helper()
	peers, errs := clustertest.Addrs(t, n), make([]error, n)
	var ranks sync.WaitGroup
	for rank := range n {
		p := process{Submission: s}
		p.Config, p.JoinTimeout = cluster.Config{Peers: slices.Clone(peers), Rank: rank, Jobs: clustertest.Jobs()}, clustertest.Patience
		vary(&p)
		ranks.Go(func() { errs[rank] = cluster.Run(ctx, p.Submission, p.RunConfig) })
	}
	ranks.Wait()
	return errs
}

func folderWith(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in.txt"), []byte(text), 0o600))
	return dir
}

func rootAt(t *testing.T, dir string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	return root
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

var countToFolder = cluster.Submission{Job: "wordcount", Args: []string{"--input=in.txt", "--output=out"}, Parallelism: 5}

func TestRanksShareOneJob(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, "a b a\nc a b\n")
	for _, err := range runAll(t.Context(), t, 3, countToFolder, func(p *process) { p.Environment.Root = rootAt(t, dir) }) {
		require.NoError(t, err)
	}
	assert.FileExists(t, filepath.Join(dir, "out", "_SUCCESS"))
	assert.Equal(t, []string{"a\t3\n", "b\t2\n", "c\t1\n"}, clustertest.Results(t, filepath.Join(dir, "out")))
}

func TestANodeThatDialsItselfIsNotItsOwnRival(t *testing.T) {
	t.Parallel()
	s := cluster.Submission{Job: "iterate", Args: []string{"--output=" + t.TempDir()}}
	for _, err := range runAll(t.Context(), t, 3, s, func(p *process) { p.Listen = p.Peers[p.Rank] }) {
		require.NoError(t, err)
	}
}

func TestEveryRankReportsTheRootCause(t *testing.T) {
	t.Parallel()
	s := cluster.Submission{Job: "fail", Args: []string{"--subtask=2"}, Parallelism: 3}
	for range 5 {
		errs := runAll(t.Context(), t, 3, s, func(*process) {})
		for _, err := range errs {
			require.Error(t, err)
			assert.Regexp(t, `^rank \d \(127.0.0.1:\d+\): [^:]*orders[^:]*: boom$`, err.Error())
			assert.Equal(t, errs[0].Error(), err.Error())
		}
	}
}

func TestDifferencesAreRefusedByName(t *testing.T) {
	t.Parallel()
	spare := clustertest.Addrs(t, 1)[0]
	for want, vary := range map[string]func(*process){
		`differ in their job: .* has iterate, but .* has slow`:       func(p *process) { p.Job = "slow" },
		`differ in their arguments: .* has \["--count=4"\]`:          func(p *process) { p.Args = []string{"--count=4"} },
		`differ in their parallelism: .* has 0, but .* has 9`:        func(p *process) { p.Parallelism = 9 },
		`differ in their list of peers: .*` + spare:                  func(p *process) { p.Peers = append(p.Peers, spare) },
		`rank 1 is used twice|rank 2's address has rank 1: is a ran`: func(p *process) { p.Rank, p.Listen = 1, p.Peers[2] },
		`(?i)secret`: func(p *process) { p.Endpoint.Secret = []byte("known to one rank alone") },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			for _, err := range runAll(t.Context(), t, 3, cluster.Submission{Job: "iterate"}, func(p *process) {
				if p.Rank == 2 {
					vary(p)
				}
			}) {
				require.Error(t, err)
				assert.Regexp(t, want, err.Error())
			}
		})
	}
}

func TestDifferentInputFailsTheJob(t *testing.T) {
	t.Parallel()
	dirs := []string{folderWith(t, "a\n"), folderWith(t, "a b\n")}
	for rank, err := range runAll(t.Context(), t, 2, countToFolder, func(p *process) { p.Environment.Root = rootAt(t, dirs[p.Rank]) }) {
		require.ErrorContains(t, err, "see different input")
		assert.NoFileExists(t, filepath.Join(dirs[rank], "out", "_SUCCESS"))
	}
}

// jobOf makes the one job of a rank.
func jobOf(build func(*operators.Job)) []operators.Definition {
	return []operators.Definition{{Name: "job", Flags: func(*flag.FlagSet) func(*operators.Job) error {
		return func(job *operators.Job) error {
			build(job)
			return nil
		}
	}}}
}

func TestDifferentGraphsFailTheJob(t *testing.T) {
	t.Parallel()
	for _, err := range runAll(t.Context(), t, 2, cluster.Submission{Job: "job"}, func(p *process) {
		p.Jobs = jobOf(func(job *operators.Job) { operators.Print(operators.Sequence(job, 0, 1).Parallelism(p.Rank + 1)) })
	}) {
		require.ErrorContains(t, err, "built different graphs")
	}
}

func TestOneFailedCommitUndoesTheOthers(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	for _, err := range runAll(t.Context(), t, 3, cluster.Submission{Job: "job", Parallelism: 3}, func(p *process) {
		p.Jobs = jobOf(func(job *operators.Job) {
			operators.WriteLines(operators.Generate(job, func(task *operators.TaskContext, c operators.Collector[string]) error {
				if p.Rank == 1 {
					task.OnCommit(func() error { return errors.New("disk full") }, func() error { return nil })
				}
				return c.Collect("line")
			}), out)
		})
	}) {
		require.ErrorContains(t, err, "disk full")
	}
	left, err := filepath.Glob(filepath.Join(out, "*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestJoinTimeoutNamesWhoIsMissing(t *testing.T) {
	t.Parallel()
	peers := clustertest.Addrs(t, 2)
	err := cluster.Run(t.Context(), cluster.Submission{Job: "iterate"}, cluster.RunConfig{
		Config: cluster.Config{Peers: peers, Jobs: clustertest.Jobs()}, JoinTimeout: 200 * time.Millisecond,
	})
	require.ErrorContains(t, err, "waiting for rank 1 ("+peers[1]+")")
}

func TestInvalidConfig(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]cluster.Config{
		"rank 2 is not among": {Peers: []string{"127.0.0.1:1", "127.0.0.1:2"}, Rank: 2},
		"has no port":         {Peers: []string{"127.0.0.1"}},
		"listed twice":        {Peers: []string{"127.0.0.1:1", "127.0.0.1:1"}},
		"the limit is 256":    {Peers: make([]string, 257)},
	} {
		_, err := cluster.Start(t.Context(), cluster.NodeConfig{Config: cfg})
		require.ErrorIs(t, err, cluster.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}
