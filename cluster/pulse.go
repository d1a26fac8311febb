package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/operators"
)

const (
	// pulseInterval is how often a node measures itself.
	pulseInterval = time.Second
	// ratePulses is how many pulses a job's rates span. Under backpressure a task
	// moves in bursts, as credit arrives, so one second's count would mislead.
	ratePulses = 5
)

func (n *Node) pulseLoop(ctx context.Context) {
	var last Load
	lastAt := time.Now()
	for tick := time.Tick(pulseInterval); ; {
		stats, now := n.Transport(), time.Now()
		p := pulse{Jobs: map[string][]vertexSample{}, Load: Load{
			MemoryBudget: stats.MemoryBudget, MemoryUsed: stats.MemoryUsed,
			BytesSent: stats.BytesSent, BytesReceived: stats.BytesReceived,
			BytesSentPerSec:     perSecond(stats.BytesSent-last.BytesSent, now.Sub(lastAt)),
			BytesReceivedPerSec: perSecond(stats.BytesReceived-last.BytesReceived, now.Sub(lastAt)),
		}}
		last, lastAt = p.Load, now
		for _, job := range n.Jobs() {
			if samples := job.sample(); samples != nil {
				p.Jobs[job.id] = samples
			}
		}
		n.hearPulse(n.cfg.Rank, pulse{Load: p.Load})
		n.mesh.Offer(message{Pulse: &p})
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) hearPulse(rank int, p pulse) {
	n.mu.Lock()
	n.loads[rank] = p.Load
	n.mu.Unlock()
	for id, samples := range p.Jobs {
		if job := n.Job(id); job != nil {
			job.update(func() {
				// A pulse may have been overtaken by the report with the final counts.
				if r := &job.reports[rank]; r.Step < stepRan {
					r.Vertices = samples
				}
			})
		}
	}
}

// sample measures this node's tasks into its report. It returns nil if it has none.
func (j *Job) sample() []vertexSample {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.sampler == nil {
		return nil
	}
	own := &j.reports[j.node.cfg.Rank]
	own.Vertices = j.sampler.sample()
	return own.Vertices
}

// A vertexSample sums up one node's subtasks of a vertex. It is never changed once made.
type vertexSample struct {
	Running                     int
	Backpressure                float64
	InputBacklog, OutputBacklog int64
	Operators                   []OperatorStatus
}

func (v *vertexSample) add(other vertexSample) {
	v.Running += other.Running
	v.Backpressure = max(v.Backpressure, other.Backpressure)
	v.InputBacklog += other.InputBacklog
	v.OutputBacklog += other.OutputBacklog
	for i, op := range other.Operators {
		if i == len(v.Operators) {
			v.Operators = append(v.Operators, OperatorStatus{Name: op.Name})
		}
		sum := &v.Operators[i]
		sum.RecordsIn += op.RecordsIn
		sum.RecordsOut += op.RecordsOut
		sum.RecordsInPerSec += op.RecordsInPerSec
		sum.RecordsOutPerSec += op.RecordsOutPerSec
	}
}

// A sampler turns the tasks' totals into rates.
type sampler struct {
	execution *operators.Execution
	recent    []totals // at most ratePulses, oldest first
}

type totals struct {
	tasks []operators.TaskStats
	at    time.Time
}

func newSampler(execution *operators.Execution) *sampler {
	return &sampler{execution: execution, recent: []totals{{execution.Stats(), time.Now()}}}
}

func (s *sampler) sample() []vertexSample {
	tasks, now := s.execution.Stats(), time.Now()
	elapsed := now.Sub(s.recent[0].at)
	vertices := make([]vertexSample, len(s.execution.Plan().Job.Vertices))
	for i, task := range tasks {
		before := s.recent[0].tasks[i]
		one := vertexSample{
			Backpressure: min(1, max(0, perSecond(int64(task.Backpressure-before.Backpressure), elapsed)/float64(time.Second))),
			InputBacklog: task.InputBacklog, OutputBacklog: task.OutputBacklog,
		}
		if task.State == operators.TaskRunning {
			one.Running = 1
		}
		for k, op := range task.Operators {
			one.Operators = append(one.Operators, OperatorStatus{
				Name: op.Name, RecordsIn: op.RecordsIn, RecordsOut: op.RecordsOut,
				RecordsInPerSec:  perSecond(op.RecordsIn-before.Operators[k].RecordsIn, elapsed),
				RecordsOutPerSec: perSecond(op.RecordsOut-before.Operators[k].RecordsOut, elapsed),
			})
		}
		vertices[task.Vertex].add(one)
	}
	if s.recent = append(s.recent, totals{tasks, now}); len(s.recent) > ratePulses {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	return vertices
}

func perSecond(count int64, elapsed time.Duration) float64 {
	return float64(count) / max(elapsed, time.Millisecond).Seconds()
}
