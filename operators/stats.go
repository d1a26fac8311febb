package operators

import (
	"time"

	"github.com/sluice/sluice/netstack"
)

// TaskState says how far a task has come.
type TaskState string

// The states of a task.
const (
	TaskCreated   TaskState = "created"
	TaskRunning   TaskState = "running"
	TaskFinished  TaskState = "finished"
	TaskFailed    TaskState = "failed"    // this node's first error arose here
	TaskCancelled TaskState = "cancelled" // stopped by an error elsewhere, or by the caller
)

// TaskStats is a snapshot of one task.
type TaskStats struct {
	// Vertex is the ID of the task's JobVertex, and Node its node's rank.
	Vertex  int       `json:"vertex"`
	Subtask int       `json:"subtask"`
	Node    int       `json:"node"`
	Name    string    `json:"name"`
	State   TaskState `json:"state"`
	// Operators are the chain's, head first.
	Operators []OperatorStats `json:"operators"`
	// BytesIn and BytesOut have crossed the task's exchanges.
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`
	// InputBacklog and OutputBacklog are the bytes that wait in its channels.
	InputBacklog  int64 `json:"input_backlog"`
	OutputBacklog int64 `json:"output_backlog"`
	// Backpressure is the time it has spent waiting for its readers.
	Backpressure time.Duration `json:"backpressure_ns"`
}

// OperatorStats counts the records of one subtask of an operator. The counts
// are exact once the task has ended. Until then they lag by up to a tenth of a
// second of work.
type OperatorStats struct {
	// ID is that of the operator's StreamNode.
	ID         int    `json:"id"`
	Name       string `json:"name"`
	RecordsIn  int64  `json:"records_in"`
	RecordsOut int64  `json:"records_out"`
}

// publish copies the plain counters to where other goroutines may read them.
func (t *task) publish() {
	t.recordsIn.Store(t.input.records)
	for _, op := range t.ops {
		records := op.earlierOut
		if op.out != nil {
			records += op.out.records
		}
		op.recordsOut.Store(records)
	}
}

func (t *task) stats() TaskStats {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := TaskStats{Vertex: t.vertex.ID, Subtask: t.plan.Subtask, Node: t.plan.Node, Name: t.vertex.Name, State: t.state}
	recordsOut := make(map[*node]int64, len(t.ops))
	for i, op := range t.ops {
		in := t.recordsIn.Load()
		if i > 0 {
			in = recordsOut[op.node.inputs[0].from]
		}
		recordsOut[op.node] = op.recordsOut.Load()
		s.Operators = append(s.Operators, OperatorStats{op.node.id, op.node.name, in, recordsOut[op.node]})
	}
	if t.input.gate != nil {
		in := sumChannels(t.input.gate.Stats())
		s.BytesIn, s.InputBacklog = in.Bytes, in.Backlog
	}
	var channels []netstack.ChannelStats
	for _, out := range t.outputs {
		channels = append(channels, out.part.Stats()...)
	}
	out := sumChannels(channels)
	s.BytesOut, s.OutputBacklog, s.Backpressure = out.Bytes, out.Backlog, out.Backpressure
	return s
}

func sumChannels(channels []netstack.ChannelStats) (sum netstack.ChannelStats) {
	for _, c := range channels {
		sum.Bytes += c.Bytes
		sum.Backlog += c.Backlog
		sum.Backpressure += c.Backpressure
	}
	return sum
}
