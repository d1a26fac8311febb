package graph

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// Graph is a *StreamGraph, a *JobGraph or an *ExecutionGraph.
type Graph interface {
	writeText(b *strings.Builder)
	writeDOT(d *dot)
}

// Write renders g in the format "text", "json" or "dot".
func Write(w io.Writer, g Graph, format string) error {
	var b strings.Builder
	switch format {
	case "text":
		g.writeText(&b)
	case "dot":
		b.WriteString("digraph {\n  rankdir=LR;\n  node [shape=box];\n")
		g.writeDOT(&dot{&b})
		b.WriteString("}\n")
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(g)
	default:
		return fmt.Errorf("unknown format %q: use text, json or dot", format)
	}
	_, err := io.WriteString(w, b.String())
	return err
}
