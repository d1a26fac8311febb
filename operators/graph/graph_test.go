package graph_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators/graph"
)

func twoOperators() *graph.StreamGraph {
	return &graph.StreamGraph{
		Name: "job",
		Nodes: []graph.StreamNode{
			{ID: 0, Name: "a", Parallelism: 4, Group: "g", Supersteps: 1},
			{ID: 1, Name: "b", Parallelism: 4, Group: "g", Supersteps: 1},
		},
		Edges: []graph.StreamEdge{{ID: 0, Source: 0, Target: 1, Partitioning: graph.Forward}},
	}
}

func TestEachConditionOfTheRuleBreaksAChain(t *testing.T) {
	vertices := graph.NewPlan(twoOperators(), 1).Job.Vertices
	require.Len(t, vertices, 1)
	assert.Equal(t, "a -> b", vertices[0].Name)

	for name, change := range map[string]func(*graph.StreamGraph){
		"not forward":  func(g *graph.StreamGraph) { g.Edges[0].Partitioning = graph.Rebalance },
		"other group":  func(g *graph.StreamGraph) { g.Nodes[1].Group = "h" },
		"starts chain": func(g *graph.StreamGraph) { g.Nodes[1].StartsChain = true },
		"ends chain":   func(g *graph.StreamGraph) { g.Nodes[0].EndsChain = true },
		"two inputs": func(g *graph.StreamGraph) {
			g.Edges = append(g.Edges, graph.StreamEdge{ID: 1, Target: 1, Partitioning: graph.Forward})
		},
	} {
		g := twoOperators()
		change(g)
		assert.Len(t, graph.NewPlan(g, 1).Job.Vertices, 2, name)
	}
}

func TestGroupsGetNodesOfTheirOwn(t *testing.T) {
	g := twoOperators()
	g.Nodes[1].Group = "h"
	for nodes, want := range map[int][]int{
		1: {0, 0, 0, 0, 0, 0, 0, 0},
		2: {0, 0, 0, 0, 1, 1, 1, 1},
		5: {0, 2, 4, 0, 1, 3, 1, 3},
	} {
		var got []int
		for _, vertex := range graph.NewPlan(g, nodes).Execution.Vertices {
			for _, task := range vertex.Tasks {
				got = append(got, task.Node)
			}
		}
		assert.Equal(t, want, got, "%d nodes", nodes)
	}
}

func TestWriteKeepsNamesAsText(t *testing.T) {
	g := twoOperators()
	g.Nodes[0].Name = `say "hi" \N &lt;`
	g.Edges[0].Partitioning = graph.Hash
	plan := graph.NewPlan(g, 2)
	render := func(g graph.Graph, format string) string {
		var b strings.Builder
		require.NoError(t, graph.Write(&b, g, format))
		return b.String()
	}
	for _, stage := range []graph.Graph{plan.Stream, plan.Job, plan.Execution} {
		assert.Contains(t, render(stage, "text"), g.Nodes[0].Name)
		assert.Contains(t, render(stage, "dot"), `label="say \"hi\" \\N &amp;lt;\n`)
	}
	assert.Equal(t, 16, strings.Count(render(plan.Execution, "dot"), " -> "))

	var back graph.ExecutionGraph
	require.NoError(t, json.Unmarshal([]byte(render(plan.Execution, "json")), &back))
	assert.Equal(t, plan.Execution, &back)
	require.ErrorContains(t, graph.Write(&strings.Builder{}, g, "svg"), `"svg"`)
}
