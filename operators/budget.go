package operators

import (
	"cmp"
	"slices"
	"sort"

	"github.com/sluice/sluice/memsegment"
	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/graph"
)

const defaultTransportMemory = 64 << 20 // that of a zero netstack.Config

// DefaultParallelism returns one subtask for each of the cores that the nodes
// have in all, or fewer if the job's channels would then not fit the memory
// budget of a node's endpoint: a shuffle has one for each pair of subtasks.
// It does no I/O, and leaves mistakes in the job for [Job.Plan] to report.
func (j *Job) DefaultParallelism(cores, nodes int, transport netstack.Config) int {
	tooMany := func(parallelism int) bool {
		plan, err := j.plan(parallelism, nodes)
		return err == nil && checkBudget(plan.Execution, transport) != nil
	}
	if cores = min(cores, maxParallelism); !tooMany(cores) {
		return cores
	}
	return max(sort.Search(cores-1, func(i int) bool { return tooMany(i + 1) }), 1)
}

// checkBudget says what the whole job needs. An endpoint could only say what
// the next partition does.
func checkBudget(g *graph.ExecutionGraph, transport netstack.Config) error {
	budget := cmp.Or(transport.Memory, defaultTransportMemory)
	// Past a small size, segments make no difference to what a channel is guaranteed.
	pool, err := memsegment.NewPool(budget, cmp.Or(transport.SegmentSize, memsegment.MaxSegmentSize))
	if err != nil {
		return err
	}
	channels := slices.Max(bufferedChannels(g))
	if need := pool.Need(channels); need > budget {
		return &netstack.BudgetError{Need: need, Budget: budget, Channels: channels}
	}
	return nil
}

// bufferedChannels counts each node's subpartitions and remote input channels.
func bufferedChannels(g *graph.ExecutionGraph) []int {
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
