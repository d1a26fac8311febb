package operators_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// runApart runs a job as two nodes that share nothing but the transport.
func runApart(t *testing.T, build func(*operators.Job)) (nodes [2]*operators.Execution, errs [2]error) {
	t.Helper()
	var endpoints []*netstack.Endpoint
	var addrs []string
	for rank := range nodes {
		job := operators.NewJob("apart")
		build(job)
		var err error
		nodes[rank], err = operators.Prepare(t.Context(), job, operators.NodeConfig{Rank: rank, Nodes: 2, Parallelism: 2})
		require.NoError(t, err)
		endpoint, err := netstack.Listen("127.0.0.1:0", netstack.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
		endpoints, addrs = append(endpoints, endpoint), append(addrs, endpoint.Addr().String())
	}
	require.Equal(t, nodes[0].Fingerprint(), nodes[1].Fingerprint())
	var running sync.WaitGroup
	for rank, node := range nodes {
		running.Go(func() { errs[rank] = node.Run(t.Context(), "run-1", endpoints[rank], addrs) })
	}
	running.Wait()
	return nodes, errs
}

func TestOutputAppearsInPhases(t *testing.T) {
	for _, succeed := range []bool{true, false} {
		dir := t.TempDir()
		nodes, errs := runApart(t, func(job *operators.Job) { operators.WriteLines(operators.Sequence(job, 1, 2), dir) })
		require.NoError(t, errors.Join(errs[:]...))
		assert.NoFileExists(t, filepath.Join(dir, "part-00000"))
		require.Error(t, nodes[0].Complete())
		require.NoError(t, nodes[0].Commit())
		if !succeed {
			require.ErrorContains(t, nodes[0].Complete(), "part-00001 is missing")
			require.NoError(t, errors.Join(nodes[0].Abort(), nodes[1].Abort()))
			assert.Empty(t, contents(t, dir))
			continue
		}
		require.NoError(t, errors.Join(nodes[1].Commit(), nodes[1].Complete()))
		assert.NoFileExists(t, filepath.Join(dir, "_SUCCESS"))
		require.NoError(t, nodes[0].Complete())
		assert.Equal(t, map[string]string{"part-00000": "1\n", "part-00001": "2\n", "_SUCCESS": ""}, contents(t, dir))
	}
}

func TestTheOtherNodeSeesAFollowOnError(t *testing.T) {
	cause := errors.New("the cause")
	nodes, errs := runApart(t, func(job *operators.Job) {
		operators.ForEach(endless(job).Rebalance(), func(int64) error { return cause }).Group("other")
	})
	require.ErrorIs(t, errs[0], operators.ErrFollowOn)
	require.ErrorIs(t, errs[1], cause)
	require.NotErrorIs(t, errs[1], operators.ErrFollowOn)
	require.Error(t, nodes[0].Commit())
}

func TestFingerprintsTellGraphFromInput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in")
	fingerprint := func(text string, parallelism int) operators.Fingerprint {
		job := operators.NewJob("job")
		operators.TextLines(job, writeFile(t, path, text))
		e, err := operators.Prepare(t.Context(), job, operators.NodeConfig{Nodes: 1, Parallelism: parallelism})
		require.NoError(t, err)
		return e.Fingerprint()
	}
	base, longer, wider := fingerprint("a", 1), fingerprint("ab", 1), fingerprint("a", 2)
	assert.Equal(t, base.Graph, longer.Graph)
	assert.NotEqual(t, base.Input, longer.Input)
	assert.NotEqual(t, base.Graph, wider.Graph)
}
