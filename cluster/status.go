package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/operators/graph"
)

// A State says whether a job has ended, and how.
type State string

// The states of a job.
const (
	StateRunning   State = "running"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
	StateCancelled State = "cancelled"
)

// state returns the state of a job that ended with f, which is nil for success.
func (f *failure) state() State {
	switch {
	case f == nil:
		return StateSucceeded
	case f.Cancelled:
		return StateCancelled
	}
	return StateFailed
}

// NodeStatus is what one node knows of a member of its cluster.
type NodeStatus struct {
	Rank  int    `json:"rank"`
	Addr  string `json:"addr"`
	Self  bool   `json:"self"` // the node that answered
	Up    bool   `json:"up"`
	Error string `json:"error,omitempty"` // why it is not up, if known
	Cores int    `json:"cores"`
	Load
}

// Load is an endpoint's use of memory and network, about a second old.
type Load struct {
	MemoryBudget        int64   `json:"memory_budget"`
	MemoryUsed          int64   `json:"memory_used"`
	BytesSent           int64   `json:"bytes_sent"`
	BytesReceived       int64   `json:"bytes_received"`
	BytesSentPerSec     float64 `json:"bytes_sent_per_sec"`
	BytesReceivedPerSec float64 `json:"bytes_received_per_sec"`
}

// JobStatus is a job as a whole. Its figures are summed over all nodes, and its
// rates cover about the last five seconds.
type JobStatus struct {
	ID string `json:"id"`
	// Submission's Parallelism is the one in use, once the job is planned.
	Submission
	State    State          `json:"state"`
	Error    string         `json:"error,omitempty"`
	Started  time.Time      `json:"started"`
	Seconds  float64        `json:"seconds"`            // how long it has run
	Vertices []VertexStatus `json:"vertices,omitempty"` // producers first; none before the job is planned
}

// VertexStatus is one chain of operators, over all its subtasks.
type VertexStatus struct {
	Name        string           `json:"name"`
	Parallelism int              `json:"parallelism"`
	Running     int              `json:"running"` // subtasks
	Inputs      []InputStatus    `json:"inputs,omitempty"`
	Operators   []OperatorStatus `json:"operators,omitempty"`
	// Backpressure is the share of time, from 0 to 1, for which the most
	// hindered subtask waited to write.
	Backpressure  float64 `json:"backpressure"`
	InputBacklog  int64   `json:"input_backlog"`  // bytes waiting to be read
	OutputBacklog int64   `json:"output_backlog"` // bytes waiting to be sent
	// Bottleneck is true if this vertex holds back a producer and is not itself held back.
	Bottleneck bool `json:"bottleneck"`
}

// InputStatus is an exchange that feeds a vertex.
type InputStatus struct {
	Vertex       int                `json:"vertex"` // the producer's index in Vertices
	Partitioning graph.Partitioning `json:"partitioning"`
}

// OperatorStatus counts one operator's records.
type OperatorStatus struct {
	Name             string  `json:"name"`
	RecordsIn        int64   `json:"records_in"`
	RecordsOut       int64   `json:"records_out"`
	RecordsInPerSec  float64 `json:"records_in_per_sec"`
	RecordsOutPerSec float64 `json:"records_out_per_sec"`
}

// Nodes returns the cluster's members, by rank.
func (n *Node) Nodes() []NodeStatus {
	members, _ := n.mesh.Members()
	n.mu.Lock()
	defer n.mu.Unlock()
	nodes := make([]NodeStatus, len(members))
	for rank, member := range members {
		node := NodeStatus{Rank: rank, Addr: member.Addr, Self: rank == n.cfg.Rank, Up: member.Up}
		if member.Up {
			node.Cores, node.Load = member.Cores, n.loads[rank]
		} else if member.Err != nil {
			node.Error = member.Err.Error()
		}
		nodes[rank] = node
	}
	return nodes
}

// JobCounts returns how many jobs are running, and how many have ended in each
// other state since the node started.
func (n *Node) JobCounts() map[State]int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	counts := maps.Clone(n.ended)
	counts[StateRunning] = int64(n.running())
	return counts
}

// Status returns the job's state and figures.
func (j *Job) Status() JobStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	status := JobStatus{
		ID: j.id, Submission: j.submission, State: StateRunning,
		Started: j.started, Seconds: time.Since(j.started).Seconds(),
	}
	if !j.ended.IsZero() {
		status.State, status.Seconds = j.outcome.state(), j.ended.Sub(j.started).Seconds()
	}
	if j.outcome != nil {
		status.Error = j.outcome.Text
	}
	if j.graph != nil {
		status.Parallelism = j.parallelism
		for _, vertex := range j.graph.Vertices {
			status.Vertices = append(status.Vertices, j.vertexStatus(vertex))
		}
		markBottlenecks(status.Vertices)
	}
	return status
}

func (j *Job) vertexStatus(vertex graph.JobVertex) VertexStatus {
	var sum vertexSample
	for _, r := range j.reports {
		if vertex.ID < len(r.Vertices) {
			sum.add(r.Vertices[vertex.ID])
		}
	}
	if !j.ended.IsZero() {
		sum = vertexSample{Operators: sum.Operators}
		for i := range sum.Operators {
			sum.Operators[i].RecordsInPerSec, sum.Operators[i].RecordsOutPerSec = 0, 0
		}
	}
	status := VertexStatus{
		Name: vertex.Name, Parallelism: vertex.Parallelism, Running: sum.Running, Operators: sum.Operators,
		Backpressure: sum.Backpressure, InputBacklog: sum.InputBacklog, OutputBacklog: sum.OutputBacklog,
	}
	for _, edge := range vertex.Inputs {
		status.Inputs = append(status.Inputs, InputStatus{Vertex: edge.Producer, Partitioning: edge.Partitioning})
	}
	return status
}

// markBottlenecks follows backpressure downstream to where it ends. Of a
// producer's several consumers, the one with the most waiting is to blame.
func markBottlenecks(vertices []VertexStatus) {
	const heldBack = 0.5
	for producer := range vertices {
		if vertices[producer].Backpressure < heldBack {
			continue
		}
		var slowest *VertexStatus
		for i := range vertices {
			consumer := &vertices[i]
			reads := slices.ContainsFunc(consumer.Inputs, func(in InputStatus) bool { return in.Vertex == producer })
			if reads && (slowest == nil || consumer.InputBacklog > slowest.InputBacklog) {
				slowest = consumer
			}
		}
		if slowest != nil && slowest.Backpressure < heldBack {
			slowest.Bottleneck = true
		}
	}
}
