package cluster_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/internal/clustertest"
	"github.com/sluice/sluice/operators"
)

// shortTimeout lets a test see a loss without waiting the default 30 seconds.
const shortTimeout = 3 * time.Second

var errCut = errors.New("the cable is cut")

// A cable joins two ranks, and carries nothing while cut returns true.
type cable struct {
	a, b int
	cut  func() bool
}

// plug makes a node dial the cable's other end through it.
func (c cable) plug(cfg *cluster.Config) {
	from, peers := cfg.Rank, cfg.Peers
	cfg.Endpoint.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err == nil && (from == c.a && addr == peers[c.b] || from == c.b && addr == peers[c.a]) {
			conn = cableConn{conn, c.cut}
		}
		return conn, err
	}
}

type cableConn struct {
	net.Conn
	cut func() bool
}

func (c cableConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.cut() {
		return 0, errCut
	}
	return n, err
}

func (c cableConn) Write(data []byte) (int, error) {
	if c.cut() {
		return 0, errCut
	}
	return c.Conn.Write(data)
}

func hasSucceeded(dir string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(dir, "_SUCCESS"))
		return err == nil
	}
}

// committing is a job whose subtasks each write a line to dir, and call commit.
func committing(dir string, commit func() error) []operators.Definition {
	return jobOf(func(job *operators.Job) {
		operators.WriteLines(operators.Generate(job, func(task *operators.TaskContext, c operators.Collector[string]) error {
			task.OnCommit(commit, nil)
			return c.Collect("line")
		}), dir)
	})
}

func TestRankZeroLostBeforeItHasCommittedUndoesTheOthers(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	var cut atomic.Bool
	var commits sync.WaitGroup
	commits.Add(2)
	errs := runAll(t.Context(), t, 2, cluster.Submission{Job: "job", Parallelism: 2}, func(p *process) {
		p.Endpoint.PeerTimeout = shortTimeout
		cable{0, 1, cut.Load}.plug(&p.Config)
		p.Jobs = committing(out, func() error {
			commits.Done()
			commits.Wait()
			cut.Store(true)
			return nil
		})
	})
	require.Error(t, errs[0])
	require.ErrorContains(t, errs[1], "lost rank 0")
	assert.NotContains(t, errs[1].Error(), "_SUCCESS", "an earlier run's may still be there")
	assert.Empty(t, clustertest.Results(t, out))
}

func TestRankZeroLostBeforeItsVerdictLeavesTheOutputWhole(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	errs := runAll(t.Context(), t, 2, cluster.Submission{Job: "job", Parallelism: 2}, func(p *process) {
		p.Endpoint.PeerTimeout, p.Jobs = shortTimeout, committing(out, nil)
		cable{0, 1, hasSucceeded(out)}.plug(&p.Config)
	})
	require.NoError(t, errs[0])
	require.ErrorContains(t, errs[1], "lost rank 0")
	require.ErrorContains(t, errs[1], "the job succeeded if its output has _SUCCESS")
	assert.Equal(t, []string{"line\n", "line\n"}, clustertest.Results(t, out))
}

func TestARankThatMissesTheVerdictLearnsItFromAnother(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	for _, err := range runAll(t.Context(), t, 3, cluster.Submission{Job: "job", Parallelism: 3}, func(p *process) {
		p.Endpoint.PeerTimeout, p.Jobs = shortTimeout, committing(out, nil)
		cable{0, 2, hasSucceeded(out)}.plug(&p.Config)
	}) {
		require.NoError(t, err)
	}
	assert.Len(t, clustertest.Results(t, out), 3)
}

func TestRanksThatFailAtOnceReportOneCause(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	running.Add(3)
	errs := runAll(t.Context(), t, 3, cluster.Submission{Job: "job", Parallelism: 3}, func(p *process) {
		p.Jobs = jobOf(func(job *operators.Job) {
			operators.Print(operators.Generate(job, func(*operators.TaskContext, operators.Collector[string]) error {
				running.Done()
				running.Wait()
				return errors.New("boom")
			}))
		})
	})
	for _, err := range errs {
		require.ErrorContains(t, err, "boom")
		assert.EqualError(t, err, errs[0].Error())
	}
}

func TestAJobWaitsForANodeThatIsLateToNoticeARestart(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	peers := clustertest.Addrs(t, 3)
	start := func(rank int) *cluster.Node {
		cfg := cluster.NodeConfig{Config: cluster.Config{Peers: peers, Rank: rank}}
		cable{0, 2, cut.Load}.plug(&cfg.Config)
		return clustertest.StartNode(t, cfg)
	}
	restarted, origin, late := start(0), start(1), start(2)
	clustertest.AwaitReady(t, restarted, origin, late)
	cut.Store(true)
	require.NoError(t, restarted.Close())
	clustertest.Eventually(t, func(c *assert.CollectT) { assert.Error(c, origin.Ready()) })
	start(0)
	clustertest.AwaitReady(t, origin)

	job := submit(t, origin, "iterate")
	clustertest.Eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, late.Jobs()) })
	cut.Store(false)
	lines, err := finish(t, job)
	require.NoError(t, err)
	assert.Len(t, lines, 3)
}

func TestAFailureIsHeardWhileATaskBesideItWillNotStop(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	var other atomic.Pointer[cluster.Job]
	var tasks atomic.Int32
	errs := runAll(ctx, t, 2, cluster.Submission{Job: "job", Parallelism: 4}, func(p *process) {
		if p.Rank == 0 {
			p.Started = other.Store
		}
		p.Jobs = jobOf(func(job *operators.Job) {
			operators.Print(operators.Generate(job, func(task *operators.TaskContext, _ operators.Collector[string]) error {
				switch {
				case p.Rank == 0:
					<-task.Context().Done()
				case tasks.Add(1) == 1:
					<-other.Load().Done()
				default:
					return errors.New("boom")
				}
				return nil
			}))
		})
	})
	require.NoError(t, ctx.Err())
	require.ErrorContains(t, errs[0], "boom")
	require.ErrorContains(t, errs[1], "boom")
}
