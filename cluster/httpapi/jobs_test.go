package httpapi_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/httpapi"
	"github.com/sluice/sluice/cluster/internal/clustertest"
	"github.com/sluice/sluice/operators"
)

// beLastNode, as the first argument, makes this binary a node that a test can kill.
const beLastNode = "be-last-node"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == beLastNode {
		peers := os.Args[2:]
		cfg := cluster.NodeConfig{Config: cluster.Config{Jobs: append(testJobs(nil), clustertest.Jobs()...)}}
		cfg.Peers, cfg.Rank = peers, len(peers)-1
		if _, err := cluster.Start(context.Background(), cfg); err != nil {
			panic(err)
		}
		time.Sleep(2 * clustertest.Patience)
		return
	}
	clustertest.Main(m)
}

// testJobs are those that only these tests need. The job "stuck" ends after release is closed.
func testJobs(release <-chan struct{}) (jobs []operators.Definition) {
	add := func(name string, build func(*operators.Job)) {
		jobs = append(jobs, operators.Definition{Name: name, Flags: func(*flag.FlagSet) func(*operators.Job) error {
			return func(job *operators.Job) error { build(job); return nil }
		}})
	}
	ignore := func(int) error { return nil }
	dawdle := func(int) error { time.Sleep(4 * time.Millisecond); return nil }
	numbers := func(job *operators.Job) operators.Stream[int] { return operators.FromSlice(job, make([]int, 20_000)) }
	byValue := func(s operators.Stream[int]) operators.Stream[int] {
		return operators.KeyBy(s, func(v int) int { return v }).Stream()
	}
	add("one-key", func(job *operators.Job) { operators.ForEach(byValue(numbers(job)), dawdle).Name("store") })
	add("chained", func(job *operators.Job) { operators.ForEach(numbers(job), dawdle).Name("store") })
	add("union", func(job *operators.Job) {
		source := numbers(job)
		left := operators.Map(source.Rebalance(), func(v int) (int, error) { return v, nil })
		operators.ForEach(operators.Map(byValue(left), func(v int) (int, error) { return v, nil }).Union(source).Rebalance(), ignore)
	})
	add("ticks", func(job *operators.Job) {
		ticks := job.Counter("ticks")
		operators.ForEach(operators.Generate(job, func(task *operators.TaskContext, _ operators.Collector[int]) error {
			ticks.Add(1)
			select {
			case <-task.Draining():
			case <-task.Context().Done():
			}
			return nil
		}), ignore)
	})
	add("stuck", func(job *operators.Job) {
		began := job.Counter("began")
		operators.ForEach(numbers(job), func(int) error { began.Add(1); <-release; return nil }).Name("sleeper")
	})
	add("a-job-with-a-long-name", func(job *operators.Job) {
		operators.ForEach(numbers(job), func(int) error { return errors.New("a\u202eb " + strings.Repeat("long ", 40_000)) })
	})
	return jobs
}

func startNodes(t *testing.T, n int, cfg cluster.NodeConfig) []*cluster.Node {
	if cfg.Jobs == nil {
		cfg.Jobs = testJobs(nil)
	}
	return clustertest.StartNodes(t, n, cfg)
}

func submit(t *testing.T, client httpapi.Client, s cluster.Submission) (id string) {
	t.Helper()
	job, err := client.Submit(t.Context(), s)
	require.NoError(t, err)
	return job.ID
}
