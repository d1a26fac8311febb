package httpapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/httpapi"
	"github.com/sluice/sluice/cluster/internal/clustertest"
)

func serve(t *testing.T, node *cluster.Node, cfg httpapi.Config) httpapi.Client {
	t.Helper()
	server := httptest.NewServer(httpapi.NewHandler(node, cfg))
	t.Cleanup(server.Close)
	return httpapi.Client{URL: server.URL, Token: cfg.Token, HTTP: server.Client()}
}

// request sends "METHOD /path" with headers given as "Name: value".
func request(t require.TestingT, client httpapi.Client, line, body string, headers ...string) (int, string) {
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(context.Background(), method, client.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	response, err := client.HTTP.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestFollowDeliversBytesAndFinalCounts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in"), []byte("caf\xe9\ncaf\xe9\n"), 0o600))
	client := serve(t, clustertest.StartNodes(t, 2, cluster.NodeConfig{DataDir: dir})[1], httpapi.Config{})

	var out strings.Builder
	job, err := client.Follow(t.Context(), cluster.Submission{Job: "wordcount", Args: []string{"--input", "in"}}, &out, nil)
	require.NoError(t, err)
	assert.Equal(t, "caf\xe9\t2\n", out.String())
	assert.Equal(t, cluster.StateSucceeded, job.State)
	assert.EqualValues(t, 2, job.Vertices[0].Operators[0].RecordsOut)

	nodes, err := client.Nodes(t.Context())
	require.NoError(t, err)
	require.Len(t, nodes, 2)
	assert.True(t, nodes[0].Up && !nodes[0].Self && nodes[1].Self)
}

func TestAFollowerThatLeavesCancelsItsJob(t *testing.T) {
	t.Parallel()
	client := serve(t, clustertest.StartNode(t, cluster.NodeConfig{}), httpapi.Config{})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	job, err := client.Follow(ctx, cluster.Submission{Job: "slow"}, io.Discard, func(cluster.JobStatus) { leave() })
	require.ErrorIs(t, err, context.Canceled)
	clustertest.Eventually(t, func(c *assert.CollectT) {
		now, err := client.Job(t.Context(), job.ID)
		require.NoError(c, err)
		assert.Equal(c, cluster.StateCancelled, now.State)
	})
}

func TestRefusedSubmissions(t *testing.T) {
	t.Parallel()
	client := serve(t, clustertest.StartNode(t, cluster.NodeConfig{MaxJobs: 1}), httpapi.Config{})
	for _, c := range []struct {
		body string
		code int
		want string
	}{
		{``, 400, "not a submission"},
		{`{"job":"iterate"} {}`, 400, "more after"},
		{`{"job":"iterate","paralelism":2}`, 400, "paralelism"},
		{`{"job":"nope"}`, 400, "this binary has"},
		{`{"job":"iterate","args":["--nope"]}`, 400, "-nope"},
		{`{"job":"iterate","args":["stray"]}`, 400, "unexpected argument"},
		{`{"job":"iterate","parallelism":-1}`, 400, "negative"},
		{`{"job":"iterate","parallelism":2000000000}`, 400, "parallelism"},
		{`{"job":"` + strings.Repeat("x", 1<<20) + `"}`, 413, "1048576 bytes"},
		{`{"job":"slow"}`, 201, `"state":"running"`},
		{`{"job":"slow"}`, 429, "the limit is 1"},
	} {
		code, body := request(t, client, "POST /api/v1/jobs", c.body)
		assert.Equal(t, c.code, code, body)
		assert.Contains(t, body, c.want)
	}
	_, err := client.Cancel(t.Context(), "no/such?job")
	assert.Equal(t, &httpapi.Error{StatusCode: 404, Message: `this node knows no job "no/such?job"`}, err)
}

func TestANodeWithoutItsPeerIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	peers := clustertest.Addrs(t, 2)
	client := serve(t, clustertest.StartNode(t, cluster.NodeConfig{Config: cluster.Config{Peers: peers}}), httpapi.Config{})
	for line, want := range map[string]int{"GET /livez": 200, "GET /readyz": 503, "POST /api/v1/jobs": 503} {
		code, _ := request(t, client, line, `{"job":"iterate"}`)
		assert.Equal(t, want, code, line)
	}
}

func TestAnArgumentThatJSONWouldAlterIsRefused(t *testing.T) {
	t.Parallel()
	node := clustertest.StartNodes(t, 1, cluster.NodeConfig{DataDir: t.TempDir()})[0]
	s := cluster.Submission{Job: "wordcount", Args: []string{"--input=caf\xe9.txt"}}
	_, direct := node.Submit(s, false)
	_, remote := serve(t, node, httpapi.Config{}).Submit(t.Context(), s)
	for _, err := range []error{direct, remote} {
		require.ErrorIs(t, err, cluster.ErrInvalid)
		require.ErrorContains(t, err, `"--input=caf\xe9.txt" is not valid UTF-8`)
	}
}
