package graph

import (
	"fmt"
	"strconv"
	"strings"
)

// dot writes the statements of a Graphviz graph.
type dot struct{ b *strings.Builder }

// Graphviz reads both backslash escapes and HTML entities in a quoted label.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;")

func (d *dot) node(id, name, detail string) {
	fmt.Fprintf(d.b, "  n%s [label=\"%s\"];\n", id, dotEscaper.Replace(name+"\n"+detail))
}

func (d *dot) edge(from, to, label string) {
	fmt.Fprintf(d.b, "  n%s -> n%s [label=\"%s\"];\n", from, to, dotEscaper.Replace(label))
}

func (g *StreamGraph) writeDOT(d *dot) {
	for _, node := range g.Nodes {
		d.node(strconv.Itoa(node.ID), node.Name, settings(node.Parallelism, node.Group, node.Supersteps))
	}
	for _, edge := range g.Edges {
		d.edge(strconv.Itoa(edge.Source), strconv.Itoa(edge.Target), string(edge.Partitioning))
	}
}

func (g *JobGraph) writeDOT(d *dot) {
	for _, vertex := range g.Vertices {
		d.node(strconv.Itoa(vertex.ID), vertex.Name, settings(vertex.Parallelism, vertex.Group, vertex.Supersteps))
		for _, in := range vertex.Inputs {
			d.edge(strconv.Itoa(in.Producer), strconv.Itoa(vertex.ID), string(in.Partitioning))
		}
	}
}

func (g *ExecutionGraph) writeDOT(d *dot) {
	taskID := func(vertex, subtask int) string { return fmt.Sprintf("%d_%d", vertex, subtask) }
	for _, vertex := range g.Vertices {
		for _, task := range vertex.Tasks {
			id := taskID(vertex.ID, task.Subtask)
			d.node(id, vertex.Name, fmt.Sprintf("subtask %d, node %d", task.Subtask, task.Node))
			for _, in := range task.Inputs {
				for i := range in.Subtasks {
					d.edge(taskID(in.Producer, in.FirstSubtask+i), id, fmt.Sprintf("subpartition %d", in.SubpartitionOf(in.FirstSubtask+i)))
				}
			}
		}
	}
}
