// Package graphir converts between the types of package graph and the records that they hold, for the
// packages after it. A node or a graph is the same pointer on both sides, and nil stays nil.
package graphir

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
)

func Graph(g *graph.Graph) *ir.Graph { return box.Open((*box.Box[ir.Graph])(g)) }
func Node(x *graph.Node) *ir.Node    { return box.Open((*box.Box[ir.Node])(x)) }
func Arg(a *graph.Arg) *ir.Arg       { return box.Open((*box.Box[ir.Arg])(a)) }
func Dim(d graph.Dim) ir.Dim         { return *box.Open((*box.Box[ir.Dim])(&d)) }

func Nodes(nodes []*graph.Node) []*ir.Node {
	records := make([]*ir.Node, len(nodes))
	for i, x := range nodes {
		records[i] = Node(x)
	}
	return records
}

// Func shares no slice with f.
func Func(f graph.Func) ir.Func {
	record := ir.Func{Outputs: Nodes(f.Outputs)}
	for i := range f.Updates {
		record.Updates = append(record.Updates, *box.Open((*box.Box[ir.Update])(&f.Updates[i])))
	}
	return record
}

func WrapGraph(g *ir.Graph) *graph.Graph { return (*graph.Graph)(box.Around(g)) }
func WrapNode(n *ir.Node) *graph.Node    { return (*graph.Node)(box.Around(n)) }
func WrapDim(d ir.Dim) graph.Dim         { return graph.Dim(*box.New(d)) }

func WrapFunc(record ir.Func) (f graph.Func) {
	for _, output := range record.Outputs {
		f.Outputs = append(f.Outputs, WrapNode(output))
	}
	for _, update := range record.Updates {
		f.Updates = append(f.Updates, graph.Update(*box.New(update)))
	}
	return f
}

// Compose is the way to the windows, pads and resamplings that the options of graph's methods cannot describe.
func Compose(c *ir.Composite) *graph.Node { return WrapNode(ir.Compose(c)) }

// Refuse returns a node that says why the operands cannot be used together or, if they can, holds a new error.
func Refuse(operands []*graph.Node, sentinel error, format string, args ...any) *graph.Node {
	return WrapNode(ir.Refuse(Nodes(operands), sentinel, format, args...))
}
