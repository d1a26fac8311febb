package operators

import (
	"time"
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
	// Idle is the time it has spent waiting for input, and Busy the rest. A
	// source or function that blocks in its own code counts as busy.
	Idle time.Duration `json:"idle_ns"`
	Busy time.Duration `json:"busy_ns"`
	// InputRead of InputSize says how far a source has come, in bytes of files or
	// else in records. The size is 0 if it is not known.
	InputRead int64 `json:"input_read,omitempty"`
	InputSize int64 `json:"input_size,omitempty"`
	// WaitingSplits counts the splits that a source has yet to open. Those behind
	// an endless one wait for ever, unless the source is a [SplitReader].
	WaitingSplits int `json:"waiting_splits,omitempty"`
	// Lag is the records that a source has yet to read; see [TaskContext.ReportLag].
	Lag int64 `json:"lag,omitempty"`
	// Watermark is zero until the task has one. An idle one holds no other task back.
	Watermark     time.Time `json:"watermark,omitzero"`
	WatermarkIdle bool      `json:"watermark_idle,omitempty"`
	// LateRecords counts those of [ErrLate].
	LateRecords int64 `json:"late_records,omitempty"`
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

// Stats returns a snapshot of this node's tasks.
func (e *Execution) Stats() []TaskStats {
	stats := make([]TaskStats, len(e.tasks))
	for i, t := range e.tasks {
		stats[i] = t.stats()
	}
	return stats
}

func (t *subtask) stats() TaskStats {
	// The state comes first, so that the counts of a task that has ended are final.
	state, figures, head := t.state.Load().(TaskState), t.Stats(), t.ops[0]
	s := TaskStats{
		Vertex: t.vertex.ID, Subtask: t.plan.Subtask, Node: t.plan.Node, Name: t.vertex.Name, State: state,
		BytesIn: figures.In.Bytes, InputBacklog: figures.In.Backlog, BytesOut: figures.Out.Bytes, OutputBacklog: figures.Out.Backlog,
		Backpressure: figures.Out.Backpressure, Idle: figures.Idle, Busy: figures.Busy,
		InputRead: min(head.inputRead.Load(), t.inputSize), InputSize: t.inputSize, WaitingSplits: int(head.waitingSplits.Load()),
	}
	t.addTimeStats(&s)
	for i, op := range t.ops {
		s.Operators = append(s.Operators, OperatorStats{op.node.id, op.node.name, figures.Records[i].In, figures.Records[i].Out})
	}
	return s
}
