package report

import "fmt"

// A LatencyInterval is a stretch of a latency run.
type LatencyInterval struct {
	Interval
	P50 float64 `json:"p50_us"`
	P99 float64 `json:"p99_us"`
	Max float64 `json:"max_us"`
}

// Text implements Line.
func (i LatencyInterval) Text() string {
	return fmt.Sprintf("%6.1fs  %6.0f records/s  p50 %8.1f µs  p99 %8.1f µs  max %8.1f µs", i.Seconds, i.RecordsPerSec, i.P50, i.P99, i.Max)
}

// A LatencySummary is the last line of a latency run.
type LatencySummary struct {
	Summary
	RoundTrip bool    `json:"round_trip"`
	P50       float64 `json:"p50_us"`
	P90       float64 `json:"p90_us"`
	P99       float64 `json:"p99_us"`
	P999      float64 `json:"p999_us"`
	Max       float64 `json:"max_us"`
	DueP50    float64 `json:"due_p50_us"`
	DueP90    float64 `json:"due_p90_us"`
	DueP99    float64 `json:"due_p99_us"`
	DueP999   float64 `json:"due_p999_us"`
	DueMax    float64 `json:"due_max_us"`
}

// Text implements Line.
func (s LatencySummary) Text() string {
	const row = "%-16s %9.1f %9.1f %9.1f %9.1f %9.1f\n"
	way := "one way, µs"
	if s.RoundTrip {
		way = "round trip, µs"
	}
	return fmt.Sprintf("%-16s %9s %9s %9s %9s %9s\n", way, "p50", "p90", "p99", "p99.9", "max") +
		fmt.Sprintf(row, "from the write", s.P50, s.P90, s.P99, s.P999, s.Max) +
		fmt.Sprintf(row, "from when due", s.DueP50, s.DueP90, s.DueP99, s.DueP999, s.DueMax) +
		s.verdict()
}
