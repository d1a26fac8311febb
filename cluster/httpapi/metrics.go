package httpapi

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/cluster"
)

// Labels hold ranks, states, the names of the binary's jobs and vertex numbers.
// None holds a job's ID or arguments, so the series do not grow with use.
var (
	readyMetric        = gauge("ready", "1 if this node reaches all the others and accepts jobs.")
	peerUpMetric       = gauge("peer_up", "1 if this node reaches the node of this rank.", "rank")
	memoryBudgetMetric = gauge("memory_budget_bytes", "Budget for network buffers.")
	memoryUsedMetric   = gauge("memory_used_bytes", "Network buffers in use.")
	channelsMetric     = gauge("channels", "Open channels, control channels included.", "direction")
	sentMetric         = counter("sent_bytes_total", "Bytes written to links.")
	receivedMetric     = counter("received_bytes_total", "Bytes read from links.")
	reconnectsMetric   = counter("reconnects_total", "Links that were replaced after they broke.")
	runningMetric      = gauge("jobs_running", "Jobs running on the cluster.")
	endedMetric        = counter("jobs_ended_total", "Jobs that have ended since this node started.", "state")
	backpressureMetric = gauge("vertex_backpressure_ratio",
		"Share of the last five seconds for which the most hindered subtask in the cluster waited to write.", "job_name", "vertex")
	rateMetric = gauge("vertex_records_per_second",
		"Records that the vertex took in, or for a source produced, per second of the last five, over the cluster.", "job_name", "vertex")
)

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("sluice_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{gauge(name, help, labels...).desc, prometheus.CounterValue}
}

func (m metric) of(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

func metricsHandler(node *cluster.Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			collectNode(node, out)
			collectVertices(node, out)
		}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func collectNode(node *cluster.Node, out chan<- prometheus.Metric) {
	out <- readyMetric.of(oneIf(node.Ready() == nil))
	for _, peer := range node.Nodes() {
		out <- peerUpMetric.of(oneIf(peer.Up), strconv.Itoa(peer.Rank))
	}
	stats := node.Transport()
	out <- memoryBudgetMetric.of(float64(stats.MemoryBudget))
	out <- memoryUsedMetric.of(float64(stats.MemoryUsed))
	out <- channelsMetric.of(float64(len(stats.Inputs)), "in")
	out <- channelsMetric.of(float64(len(stats.Outputs)), "out")
	out <- sentMetric.of(float64(stats.BytesSent))
	out <- receivedMetric.of(float64(stats.BytesReceived))
	out <- reconnectsMetric.of(float64(stats.Reconnects))
	counts := node.JobCounts()
	out <- runningMetric.of(float64(counts[cluster.StateRunning]))
	for _, state := range []cluster.State{cluster.StateSucceeded, cluster.StateFailed, cluster.StateCancelled} {
		out <- endedMetric.of(float64(counts[state]), string(state))
	}
}

// collectVertices merges the running jobs that have the same name.
func collectVertices(node *cluster.Node, out chan<- prometheus.Metric) {
	type key struct{ job, vertex string }
	backpressure, rate := map[key]float64{}, map[key]float64{}
	for _, job := range node.Jobs() {
		status := job.Status()
		if status.State != cluster.StateRunning {
			continue
		}
		for i, vertex := range status.Vertices {
			k := key{status.Job, strconv.Itoa(i)}
			backpressure[k] = max(backpressure[k], vertex.Backpressure)
			switch {
			case len(vertex.Operators) == 0:
			case len(vertex.Inputs) == 0:
				rate[k] += vertex.Operators[0].RecordsOutPerSec
			default:
				rate[k] += vertex.Operators[0].RecordsInPerSec
			}
		}
	}
	for k := range backpressure {
		out <- backpressureMetric.of(backpressure[k], k.job, k.vertex)
		out <- rateMetric.of(rate[k], k.job, k.vertex)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
