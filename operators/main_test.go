package operators_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/operators"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that the command line can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

type (
	numbers = operators.Stream[int64]
	task    = *operators.TaskContext
)

// collect runs the job that build makes, and returns the records of its last stream.
func collect[T any](t *testing.T, cfg operators.RunConfig, build func(*operators.Job) operators.Stream[T]) ([]T, error) {
	t.Helper()
	job := operators.NewJob("test")
	var got []T
	operators.Collect(build(job), &got)
	_, err := operators.Run(t.Context(), job, cfg)
	return got, err
}

func mustCollect[T any](t *testing.T, cfg operators.RunConfig, build func(*operators.Job) operators.Stream[T]) []T {
	t.Helper()
	got, err := collect(t, cfg, build)
	require.NoError(t, err)
	return got
}

func parallel(subtasks int) operators.RunConfig { return operators.RunConfig{Parallelism: subtasks} }

func same[T any](v T) T { return v }

func plusOne(v int64) (int64, error) { return v + 1, nil }

// endless ignores what Collect returns, as a careless source might.
func endless(job *operators.Job) numbers {
	return operators.Generate(job, func(task task, out operators.Collector[int64]) error {
		for v := int64(0); task.Context().Err() == nil; v++ {
			_ = out.Collect(v)
		}
		return nil
	})
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

// contents maps the names in dir to their text.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}
