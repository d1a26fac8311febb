package httpapi_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/httpapi"
	"github.com/sluice/sluice/cluster/internal/clustertest"
)

func TestPrometheusScrapesANode(t *testing.T) {
	t.Parallel()
	clustertest.Need(t, "prometheus", "promtool")
	client := serve(t, clustertest.StartNodes(t, 2, cluster.NodeConfig{})[0], httpapi.Config{Token: "sesame"})
	for range 2 { // two of a name must share their series
		_, err := client.Submit(t.Context(), cluster.Submission{Job: "slow", Parallelism: 2})
		require.NoError(t, err)
	}

	dir, addr := t.TempDir(), clustertest.Addrs(t, 1)[0]
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		`scrape_configs: [{job_name: sluice, scrape_interval: 1s, authorization: {credentials: sesame}, static_configs: [{targets: [%q]}]}]`,
		strings.TrimPrefix(client.URL, "http://")), 0o600))
	clustertest.Spawn(t, "prometheus", "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", addr)
	prometheus := httpapi.Client{URL: "http://" + addr, HTTP: client.HTTP}
	query := `up == 1 and on() sluice_jobs_running == 2 and on() sluice_vertex_backpressure_ratio{job_name="slow",vertex="0"} > 0.5`
	clustertest.Eventually(t, func(c *assert.CollectT) {
		_, answer := request(c, prometheus, "GET /api/v1/query?query="+url.QueryEscape(query), "")
		assert.Contains(c, answer, `"job":"sluice"`)
	})

	code, metrics := request(t, client, "GET /metrics", "", "Authorization: Bearer sesame")
	require.Equal(t, http.StatusOK, code)
	require.Contains(t, metrics, `sluice_peer_up{rank="1"} 1`)
	require.Regexp(t, `sluice_subtask_time_ratio{job_name="slow",state="busy",subtask="0",vertex="2"} [\d.]+`, metrics)
	require.NotContains(t, metrics, `subtask="1"`, "it runs on the other node")
	lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(metrics)
	complaints, err := lint.CombinedOutput()
	require.NoError(t, err, string(complaints))
	assert.Empty(t, string(complaints))
}

func TestACountersTotalOutlivesItsJobs(t *testing.T) {
	t.Parallel()
	client := serve(t, startNodes(t, 1, cluster.NodeConfig{History: 1})[0], httpapi.Config{})
	for run := 1; run <= 3; run++ {
		id := submit(t, client, cluster.Submission{Job: "ticks", Parallelism: 2})
		job, err := client.Drain(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, cluster.StateSucceeded, job.State)
		require.Equal(t, map[string]int64{"ticks": 2}, job.Counters)
		for range 2 {
			_, metrics := request(t, client, "GET /metrics", "")
			require.Contains(t, metrics, fmt.Sprintf(`sluice_job_counter_total{job_name="ticks",name="ticks"} %d`, 2*run))
		}
	}
	_, err := client.Drain(t.Context(), "unknown")
	require.ErrorContains(t, err, "knows no job")
}
