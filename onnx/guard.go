package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// An assumption is that two dynamic lengths which a node broadcasts together are equal, or that a sliced axis is not
// empty. Planning the node checks it. But if only its shape is used the node is in no plan, and that shape would be wrong.
type assumption struct {
	node *ir.Node
	// gap is 0 where it holds.
	gap ir.Dim
}

// assumptionsBehind returns the assumptions on which the shapes of some nodes rest.
func assumptionsBehind(measured []*ir.Node) []assumption {
	var list []assumption
	for _, n := range ir.Needed(ir.Func{Outputs: measured}) {
		first := 1 // of the axes that broadcast, from the end
		switch class := n.Op.Row().Class; {
		case n.Op == ir.Slice:
			list = append(list, sliceAssumptions(n)...)
			continue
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

// sliceAssumptions returns a slice's checks, if its axis may be empty when no feed is.
func sliceAssumptions(slice *ir.Node) []assumption {
	if length := slice.Args[0].Shape[slice.Axes[0]]; length.Max(zero).Equal(length) && !length.IsMeasured() {
		return nil // it is made of sums and products
	}
	var checks ir.Conditions
	checks.AddChecks(slice)
	return mapped(checks.List, func(c ir.Condition) assumption { return assumption{slice, c.A.Sub(c.B).Max(zero)} })
}

// guarded returns y with a check of each assumption that its plan would not make.
// The check is a reshape, which costs a run nothing.
func guarded(y *graph.Node, assumptions []assumption) *graph.Node {
	if len(assumptions) == 0 {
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
