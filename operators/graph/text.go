package graph

import (
	"fmt"
	"strings"
)

func (g *StreamGraph) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "stream graph of %s\n", g.Name)
	inputs := g.inputs()
	for _, node := range g.Nodes {
		fmt.Fprintf(b, "[%d] %s (%s)\n", node.ID, node.Name, settings(node.Parallelism, node.Group, node.Supersteps))
		for _, edge := range inputs[node.ID] {
			fmt.Fprintf(b, "    %s from [%d]\n", edge.Partitioning, edge.Source)
		}
	}
}

func (g *JobGraph) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "job graph of %s\n", g.Name)
	for _, vertex := range g.Vertices {
		fmt.Fprintf(b, "[%d] %s (%s)\n", vertex.ID, vertex.Name, settings(vertex.Parallelism, vertex.Group, vertex.Supersteps))
		for _, in := range vertex.Inputs {
			fmt.Fprintf(b, "    %s from [%d], data set %d\n", in.Partitioning, in.Producer, in.DataSet)
		}
	}
}

func (g *ExecutionGraph) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "execution graph of %s on %s\n", g.Name, plural(g.Nodes, "node"))
	for _, vertex := range g.Vertices {
		fmt.Fprintf(b, "[%d] %s\n", vertex.ID, vertex.Name)
		for _, task := range vertex.Tasks {
			fmt.Fprintf(b, "    subtask %d on node %d\n", task.Subtask, task.Node)
			for _, in := range task.Inputs {
				from := fmt.Sprintf("subtask %d", in.FirstSubtask)
				if in.Subtasks > 1 {
					from = fmt.Sprintf("subtasks %d-%d", in.FirstSubtask, in.FirstSubtask+in.Subtasks-1)
				}
				if in.Rotation > 0 {
					from += fmt.Sprintf(", one lower (modulo %d) in each next", in.Rotation)
				}
				fmt.Fprintf(b, "        reads data set %d: subpartition %d of [%d] %s\n", in.DataSet, in.Subpartition, in.Producer, from)
			}
			for _, out := range task.Partitions {
				fmt.Fprintf(b, "        writes data set %d: a partition with %s\n", out.DataSet, plural(out.Subpartitions, "subpartition"))
			}
		}
	}
}

func settings(parallelism int, group string, supersteps int) string {
	s := fmt.Sprintf("parallelism %d, group %s", parallelism, group)
	if supersteps > 1 {
		s += fmt.Sprintf(", %d supersteps", supersteps)
	}
	return s
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
