package graph

import "slices"

// Plan is the three stages of one job.
type Plan struct {
	Stream    *StreamGraph    `json:"stream"`
	Job       *JobGraph       `json:"job"`
	Execution *ExecutionGraph `json:"execution"`
}

// NewPlan chains the operators of g and places their tasks on one or more nodes.
func NewPlan(g *StreamGraph, nodes int) *Plan {
	job := chain(g)
	return &Plan{Stream: g, Job: job, Execution: expand(job, nodes)}
}

// ExecutionGraph is a JobGraph with every subtask spelled out and placed.
type ExecutionGraph struct {
	Name     string               `json:"name"`
	Nodes    int                  `json:"nodes"`
	Vertices []ExecutionJobVertex `json:"vertices"`
}

// ExecutionJobVertex is the tasks of the JobVertex with the same ID.
type ExecutionJobVertex struct {
	ID    int               `json:"id"`
	Name  string            `json:"name"`
	Tasks []ExecutionVertex `json:"tasks"`
}

// ExecutionVertex is a task: one subtask of a chain, on the node of rank Node.
type ExecutionVertex struct {
	Subtask    int                           `json:"subtask"`
	Node       int                           `json:"node"`
	Inputs     []ExecutionEdge               `json:"inputs,omitempty"`
	Partitions []IntermediateResultPartition `json:"partitions,omitempty"`
}

// IntermediateResultPartition is one task's share of an IntermediateDataSet.
type IntermediateResultPartition struct {
	DataSet       int `json:"data_set"`
	Subpartitions int `json:"subpartitions"`
}

// ExecutionEdge says that a task reads one subpartition from each of Subtasks
// consecutive tasks of the vertex Producer. It is a range so that the plan of
// a shuffle does not grow with the square of the parallelism.
type ExecutionEdge struct {
	DataSet      int `json:"data_set"`
	Producer     int `json:"producer"`
	FirstSubtask int `json:"first_subtask"`
	Subtasks     int `json:"subtasks"`
	Subpartition int `json:"subpartition"`
	// Rotation, if not 0, says that the subpartition is one lower in each next
	// producer, modulo Rotation. Every writer of a rebalance begins with its
	// subpartition 0, so a few records from each would otherwise meet in one task.
	Rotation int `json:"rotation,omitempty"`
}

// SubpartitionOf returns the subpartition that is read from a subtask of Producer.
func (e ExecutionEdge) SubpartitionOf(subtask int) int {
	if e.Rotation == 0 {
		return e.Subpartition
	}
	return (e.Subpartition + e.Rotation - subtask%e.Rotation) % e.Rotation
}

func expand(job *JobGraph, nodes int) *ExecutionGraph {
	var groups []string
	for _, vertex := range job.Vertices {
		if !slices.Contains(groups, vertex.Group) {
			groups = append(groups, vertex.Group)
		}
	}
	g := &ExecutionGraph{Name: job.Name, Nodes: nodes}
	for _, vertex := range job.Vertices {
		tasks := make([]ExecutionVertex, vertex.Parallelism)
		for i := range tasks {
			tasks[i] = expandTask(job, vertex, i)
			tasks[i].Node = place(i, slices.Index(groups, vertex.Group), len(groups), nodes)
		}
		g.Vertices = append(g.Vertices, ExecutionJobVertex{vertex.ID, vertex.Name, tasks})
	}
	return g
}

func expandTask(job *JobGraph, vertex JobVertex, subtask int) ExecutionVertex {
	task := ExecutionVertex{Subtask: subtask}
	for _, in := range vertex.Inputs {
		edge := ExecutionEdge{DataSet: in.DataSet, Producer: in.Producer}
		if in.Partitioning == Forward {
			edge.FirstSubtask, edge.Subtasks = subtask, 1
		} else {
			edge.Subtasks, edge.Subpartition = job.Vertices[in.Producer].Parallelism, subtask
		}
		if in.Partitioning == Rebalance && edge.Subtasks > 1 && vertex.Parallelism > 1 {
			edge.Rotation = vertex.Parallelism
		}
		task.Inputs = append(task.Inputs, edge)
	}
	for _, out := range vertex.Outputs {
		partition := IntermediateResultPartition{DataSet: out.ID, Subpartitions: 1}
		if out.Partitioning != Forward {
			partition.Subpartitions = job.Vertices[out.Consumer].Parallelism
		}
		task.Partitions = append(task.Partitions, partition)
	}
	return task
}

// place deals the nodes out to the groups, and a group's subtasks out to its
// nodes. Subtasks of equal index and group always share a node: forward edges
// stay off the network, and an iteration's feedback relies on it.
func place(subtask, group, groups, nodes int) int {
	if nodes <= groups {
		return group % nodes
	}
	owned := (nodes - group + groups - 1) / groups
	return group + subtask%owned*groups
}

// BufferedChannels counts each node's subpartitions and remote input channels,
// which are those that take a share of its endpoint's memory budget.
func (g *ExecutionGraph) BufferedChannels() []int {
	type placement struct{ vertex, node int }
	channels, placed := make([]int, g.Nodes), map[placement]int{}
	for _, vertex := range g.Vertices { // producers come first
		for _, t := range vertex.Tasks {
			placed[placement{vertex.ID, t.Node}]++
			for _, out := range t.Partitions {
				channels[t.Node] += out.Subpartitions
			}
			for _, in := range t.Inputs {
				if producers := g.Vertices[in.Producer].Tasks; in.Subtasks == len(producers) {
					channels[t.Node] += in.Subtasks - placed[placement{in.Producer, t.Node}]
				} else if producers[in.FirstSubtask].Node != t.Node {
					channels[t.Node]++
				}
			}
		}
	}
	return channels
}
