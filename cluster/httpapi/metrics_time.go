package httpapi

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/cluster"
)

var (
	watermarkMetric = gauge("vertex_watermark_timestamp_seconds", "How far event time has come in the vertex, since 1970.", "job_name", "vertex")
	lateMetric      = counter("vertex_late_records_total", "Records that came too late for the vertex, since the job last started.", "job_name", "vertex")
	lagMetric       = gauge("vertex_lag_records", "Records that a source, such as Kafka, has yet to read.", "job_name", "vertex")
)

func collectEventTime(jobs []cluster.JobStatus, out chan<- prometheus.Metric) {
	type key struct{ job, vertex string }
	merged := map[key]cluster.VertexStatus{}
	for _, job := range jobs {
		for i, vertex := range job.Vertices {
			k := key{job.Job, strconv.Itoa(i)}
			if other, ok := merged[k]; ok {
				if vertex.Lag, vertex.LateRecords = vertex.Lag+other.Lag, vertex.LateRecords+other.LateRecords; other.Watermark.Before(vertex.Watermark) {
					vertex.Watermark = other.Watermark
				}
			}
			merged[k] = vertex
		}
	}
	for k, vertex := range merged {
		if !vertex.Watermark.IsZero() {
			out <- watermarkMetric.of(float64(vertex.Watermark.UnixMilli())/1e3, k.job, k.vertex)
		}
		if len(vertex.Inputs) == 0 {
			out <- lagMetric.of(float64(vertex.Lag), k.job, k.vertex)
		} else {
			out <- lateMetric.of(float64(vertex.LateRecords), k.job, k.vertex)
		}
	}
}
