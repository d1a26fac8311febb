package httpapi

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/cluster"
)

// maxCounterSeries bounds what is kept if a job makes its counters' names from its arguments.
const maxCounterSeries = 10_000

var (
	backpressureMetric = gauge("vertex_backpressure_ratio",
		"Share of the last five seconds for which the most hindered subtask in the cluster waited to write.", "job_name", "vertex")
	rateMetric = gauge("vertex_records_per_second",
		"Records that the vertex took in, or for a source produced, per second of the last five, over the cluster.", "job_name", "vertex")
	subtaskRateMetric = gauge("subtask_records_per_second",
		"Records that a subtask on this node took in, or for a source produced, per second of the last five.", "job_name", "vertex", "subtask")
	subtaskTimeMetric = gauge("subtask_time_ratio",
		"Share of the last five seconds that a subtask on this node spent in a state.", "job_name", "vertex", "subtask", "state")
	jobCounterMetric = counter("job_counter_total", "A job's own counter, over the cluster and over its runs.", "job_name", "name")
	jobGaugeMetric   = gauge("job_gauge", "A job's own gauge, over the cluster.", "job_name", "name")

	checkpointAgeMetric      = gauge("checkpoint_age_seconds", "Age of a running job's last complete checkpoint.", "job_name")
	checkpointDurationMetric = gauge("checkpoint_duration_seconds", "Time that it took.", "job_name")
	checkpointSizeMetric     = gauge("checkpoint_size_bytes", "Size of its state.", "job_name")
	restartsMetric           = gauge("job_restarts", "Times that a running job has gone back to a checkpoint by itself.", "job_name")
)

type figureKey struct{ job, name string }

// keyOf makes a name fit for a label, which must be UTF-8.
func keyOf(job cluster.JobStatus, name string) figureKey {
	return figureKey{job.Job, strings.ToValidUTF8(name, "\uFFFD")}
}

// jobMetrics merges the jobs that have the same name.
type jobMetrics struct {
	mu      sync.Mutex
	totals  map[figureKey]int64         // of the counters; they stay when a job is forgotten
	counted map[string]map[string]int64 // by job ID: what of each counter is in totals
}

func (m *jobMetrics) collect(node *cluster.Node, out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var jobs []cluster.JobStatus
	for _, job := range node.Jobs() {
		jobs = append(jobs, job.Status())
	}
	m.collectCounters(jobs, out)
	running := slices.DeleteFunc(jobs, func(job cluster.JobStatus) bool { return job.State != cluster.StateRunning })
	collectGauges(running, out)
	collectCheckpoints(running, out)
	collectVertices(running, out)
	collectEventTime(running, out)
	collectSubtasks(running, slices.IndexFunc(node.Nodes(), func(n cluster.NodeStatus) bool { return n.Self }), out)
}

func (m *jobMetrics) collectCounters(jobs []cluster.JobStatus, out chan<- prometheus.Metric) {
	counted := map[string]map[string]int64{}
	for _, job := range jobs {
		counted[job.ID] = map[string]int64{}
		for name, value := range job.Counters {
			key, before := keyOf(job, name), m.counted[job.ID][name]
			if _, known := m.totals[key]; known || len(m.totals) < maxCounterSeries {
				m.totals[key] += max(0, value-before)
				counted[job.ID][name] = max(value, before)
			}
		}
	}
	m.counted = counted
	for key, total := range m.totals {
		out <- jobCounterMetric.of(float64(total), key.job, key.name)
	}
}

func collectGauges(jobs []cluster.JobStatus, out chan<- prometheus.Metric) {
	levels := map[figureKey]int64{}
	for _, job := range jobs {
		for name, level := range job.Gauges {
			levels[keyOf(job, name)] += level
		}
	}
	for key, level := range levels {
		out <- jobGaugeMetric.of(float64(level), key.job, key.name)
	}
}

// collectCheckpoints gives the oldest checkpoint, and all restarts, of the jobs that have the same name.
func collectCheckpoints(jobs []cluster.JobStatus, out chan<- prometheus.Metric) {
	oldest, restarts := map[string]*cluster.CheckpointStatus{}, map[string]int{}
	for _, job := range jobs {
		if job.CheckpointDir != "" || job.Checkpoint != nil {
			restarts[job.Job] += job.RestartCount
		}
		if last, other := job.Checkpoint, oldest[job.Job]; last != nil && (other == nil || last.AgeSeconds > other.AgeSeconds) {
			oldest[job.Job] = last
		}
	}
	for name, count := range restarts {
		out <- restartsMetric.of(float64(count), name)
	}
	for name, last := range oldest {
		out <- checkpointAgeMetric.of(last.AgeSeconds, name)
		out <- checkpointDurationMetric.of(last.Seconds, name)
		out <- checkpointSizeMetric.of(float64(last.Bytes), name)
	}
}

// rateOf chooses what a vertex is measured by: a source takes nothing in.
func rateOf(vertex cluster.VertexStatus, in, out float64) float64 {
	if len(vertex.Inputs) == 0 {
		return out
	}
	return in
}

func collectVertices(jobs []cluster.JobStatus, out chan<- prometheus.Metric) {
	type key struct{ job, vertex string }
	backpressure, rate := map[key]float64{}, map[key]float64{}
	for _, job := range jobs {
		for i, vertex := range job.Vertices {
			k := key{job.Job, strconv.Itoa(i)}
			if backpressure[k] = max(backpressure[k], vertex.Backpressure); len(vertex.Operators) > 0 {
				rate[k] += rateOf(vertex, vertex.Operators[0].RecordsInPerSec, vertex.Operators[0].RecordsOutPerSec)
			}
		}
	}
	for k := range backpressure {
		out <- backpressureMetric.of(backpressure[k], k.job, k.vertex)
		out <- rateMetric.of(rate[k], k.job, k.vertex)
	}
}

// collectSubtasks leaves other nodes' subtasks to them, or the series would grow with the square of the nodes.
func collectSubtasks(jobs []cluster.JobStatus, rank int, out chan<- prometheus.Metric) {
	type key struct{ job, vertex, subtask string }
	type sum struct{ jobs, rate, busy, idle, backpressure float64 }
	sums := map[key]sum{}
	for _, job := range jobs {
		for i, vertex := range job.Vertices {
			for _, task := range vertex.Subtasks {
				if task.Node == rank {
					k := key{job.Job, strconv.Itoa(i), strconv.Itoa(task.Subtask)}
					s, rate := sums[k], rateOf(vertex, task.RecordsInPerSec, task.RecordsOutPerSec)
					sums[k] = sum{s.jobs + 1, s.rate + rate, s.busy + task.Busy, s.idle + task.Idle, s.backpressure + task.Backpressure}
				}
			}
		}
	}
	for k, s := range sums {
		out <- subtaskRateMetric.of(s.rate, k.job, k.vertex, k.subtask)
		for state, share := range map[string]float64{"busy": s.busy, "idle": s.idle, "backpressured": s.backpressure} {
			out <- subtaskTimeMetric.of(share/s.jobs, k.job, k.vertex, k.subtask, state)
		}
	}
}
