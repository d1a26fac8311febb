package operators_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
)

var overwrite = operators.Environment{Overwrite: true}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		writeFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

// onCommit adds a source whose last subtask calls commit, after all that the job has so far.
func onCommit(job *operators.Job, commit func() error) {
	operators.Generate(job, func(task task, _ operators.Collector[int]) error {
		if task.Subtask() == task.Parallelism()-1 {
			task.OnCommit(commit, nil)
		}
		return nil
	})
}

var errCommit = errors.New("the database is gone")

func TestAFailedCommitLeavesTheOldOutputEvenIfItWasTheInput(t *testing.T) {
	old := map[string]string{"part-00000": "a\n", "part-00001": "b\n", "part-00002": "c\n", "_SUCCESS": ""}
	for nodes := 1; nodes <= 2; nodes++ {
		dir, job := folderOf(t, old), operators.NewJob("in place")
		operators.WriteLines(operators.TextLines(job, dir), dir)
		onCommit(job, func() error { return errCommit })
		_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 2, LocalNodes: nodes, Environment: overwrite})
		require.ErrorIs(t, err, errCommit)
		assert.Equal(t, old, contents(t, dir))
	}
}

func TestARivalDuringTheCommitLeavesOneJobsWholeOutput(t *testing.T) {
	dir := t.TempDir()
	run := func(name string, parts int, commit func() error) error {
		job := operators.NewJob(name)
		operators.WriteLines(operators.Generate(job, func(_ task, out operators.Collector[string]) error { return out.Collect(name) }), dir)
		onCommit(job, commit)
		_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: parts, Environment: overwrite})
		return err
	}
	err := run("first", 3, func() error { return run("rival", 2, nil) })
	require.ErrorContains(t, err, "other job")
	assert.Equal(t, map[string]string{"part-00000": "rival\n", "part-00001": "rival\n", "_SUCCESS": ""}, contents(t, dir))
}

func TestOverwritingRemovesOtherEnginesPartsAndNothingElse(t *testing.T) {
	const uuid = "0b0c9a3e-7a51-4a0e-9c39-2f0d1c6f8e11"
	want := map[string]string{"notes": "x", "part-list.txt": "x", "part-00000.bak": "x", "a=b": "x", ".notes.crc": "x"}
	dir := folderOf(t, want)
	for _, name := range []string{
		"part-r-00000", "part-m-00001.gz", ".part-r-00000.crc", "._SUCCESS.crc", "_SUCCESS", "_temporary/0/part-r-00002",
		"part-00000-" + uuid + "-c000.snappy.parquet", "part-" + uuid + "-0", "year=2020/day=1/part-00000-" + uuid + ".c000.csv",
	} {
		writeFile(t, filepath.Join(dir, name), "old")
	}
	require.NoError(t, copyLines(t, writeFile(t, filepath.Join(t.TempDir(), "in"), "new"), dir, 1, overwrite))
	want["part-00000"], want["_SUCCESS"] = "new\n", ""
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, len(want))
	assert.Equal(t, want, contents(t, dir))
}

func TestCollectAddsNothingBesideACommitThatFails(t *testing.T) {
	job, got := operators.NewJob("collect"), []int64{-1}
	operators.Collect(operators.Sequence(job, 0, 100), &got)
	onCommit(job, func() error { return errCommit })
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 4, LocalNodes: 2})
	require.ErrorIs(t, err, errCommit)
	assert.Equal(t, []int64{-1}, got)
}

func TestAFailedJobRemovesTheFoldersThatItMade(t *testing.T) {
	top, job := t.TempDir(), operators.NewJob("failing")
	operators.WriteLines(operators.Sequence(job, 0, 10), filepath.Join(top, "a", "b"))
	onCommit(job, func() error { return errCommit })
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 4, LocalNodes: 2})
	require.ErrorIs(t, err, errCommit)
	assert.NoDirExists(t, filepath.Join(top, "a"))
	assert.DirExists(t, top)
}

type writes struct {
	sync.Mutex
	each []string
}

func (w *writes) Write(p []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	w.each = append(w.each, string(p))
	return len(p), nil
}

func TestPrintWritesWholeLinesThatAPipeKeepsTogether(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	want := []string{"first", long}
	for i := range 50_000 {
		want = append(want, fmt.Sprint(i))
	}
	job, stdout := operators.NewJob("print"), new(writes)
	operators.Print(operators.FromSlice(job, want))
	_, err := operators.Run(t.Context(), job, operators.RunConfig{Parallelism: 1, Environment: operators.Environment{Stdout: stdout}})
	require.NoError(t, err)
	for _, write := range stdout.each {
		require.True(t, strings.HasSuffix(write, "\n"))
		require.True(t, len(write) <= 4096 || write == long+"\n", "a write of %d bytes", len(write))
	}
	assert.Equal(t, strings.Join(want, "\n")+"\n", strings.Join(stdout.each, ""))
}

// Its files could not be read there, and the job that restores the folder would remove them.
func TestRollingOutputRefusesTheFolderOfAJobThatWasKilled(t *testing.T) {
	for _, left := range []string{".sluice-replaced/part-00000", ".sluice-leaving/part-00000", ".part-00000.run.writing", ".part-00000.job-1.kept"} {
		job := operators.NewJob("rolling")
		operators.WriteRolling(operators.Sequence(job, 0, 10), folderOf(t, map[string]string{left: "old\n"}))
		_, err := operators.Run(t.Context(), job, parallel(1))
		assert.ErrorContains(t, err, "another job's", left)
	}
}

func TestRollingFilesThatTheJobWouldReplaceAreRefused(t *testing.T) {
	for below, refused := range map[string]bool{"year=2024": true, "year=2024/day=1": true, "updates": false, "updates/day=1": false} {
		job, out, cfg := operators.NewJob("nested"), t.TempDir(), parallel(1)
		operators.WriteLines(operators.Sequence(job, 0, 3), out)
		operators.WriteRolling(operators.Sequence(job, 0, 3), filepath.Join(out, below))
		cfg.Environment.Overwrite = true
		if _, err := operators.Run(t.Context(), job, cfg); refused {
			require.ErrorContains(t, err, "counts as part of the output", below)
		} else {
			require.NoError(t, err, below)
			parts, _ := filepath.Glob(filepath.Join(out, below, "part-*"))
			require.Len(t, parts, 1, below)
		}
	}
}
