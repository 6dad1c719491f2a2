package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// An assumption is that two dynamic lengths which a node broadcasts together are equal. Planning the node checks it.
// But if only its shape is used the node is in no plan, and where ONNX would stretch, that shape would be wrong.
type assumption struct {
	node *ir.Node
	gap  ir.Dim
}

// assumptionsBehind returns the assumptions on which the shapes of some nodes rest.
func assumptionsBehind(measured []*ir.Node) []assumption {
	var list []assumption
	for _, n := range ir.Needed(ir.Func{Outputs: measured}) {
		first := 1 // of the axes that broadcast, from the end
		switch class := n.Op.Row().Class; {
		case n.Op == ir.MatMul:
			first = 3
		case n.Op != ir.Broadcast && class != ir.Elementwise && class != ir.Comparison:
			continue
		}
		for _, arg := range n.Args {
			for back := first; back <= len(arg.Shape); back++ {
				from, to := arg.Shape[len(arg.Shape)-back], n.Shape[len(n.Shape)-back]
				if _, static := to.Static(); !static && !from.Is(1) && !from.Equal(to) {
					list = append(list, assumption{n, to.Sub(from)})
				}
			}
		}
	}
	return list
}

// guarded returns y with a check of each assumption that its plan would not make.
// The check is a reshape, which costs a run nothing.
func guarded(y *graph.Node, assumptions []assumption) *graph.Node {
	if len(assumptions) == 0 || slices.Contains([]ir.Op{ir.Input, ir.Const, ir.Var}, graphir.Node(y).Op) {
		return y
	}
	planned, checked := map[*ir.Node]bool{}, map[string]bool{}
	for _, n := range ir.Needed(ir.Func{Outputs: []*ir.Node{graphir.Node(y)}}) {
		planned[n] = true
	}
	g, shape := graphir.Graph(y.Graph()), y.Shape()
	defer func(outer *ir.Site) { g.Origin = outer }(g.Origin)
	for _, a := range assumptions {
		if !planned[a.node] && !checked[a.gap.String()] {
			checked[a.gap.String()], g.Origin = true, new(a.node.Site())
			y = y.Reshape(product(shape).Add(graphir.WrapDim(a.gap)))
		}
	}
	return y.Reshape(shape)
}
