package optim

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A sparse gradient is zero but for some rows, as that of an embedding table is.
type sparse struct {
	// rows is a vector that may name a row several times. Each time, values has the whole gradient of that row.
	rows, values *graph.Node
}

// sparseForm returns the rows of a gradient that comes from Takes along axis 0 alone, perhaps cast or scaled since.
// It returns the zero sparse for any other.
func sparseForm(grad *graph.Node) sparse {
	n := graphir.Node(grad)
	arg := func(i int) *graph.Node { return graphir.WrapNode(n.Args[i]) }
	var s sparse
	switch {
	case n.Op == ir.ScatterAdd:
		return scatteredRows(n)
	case n.Op == ir.Cast:
		s = sparseForm(arg(0))
		s.values = s.values.Cast(grad.DType())
	case n.Op == ir.Mul && arg(0).Rank() == 0 && grad.Rank() > 0:
		s = sparseForm(arg(1))
		s.values = arg(0).Mul(s.values)
	case n.Op == ir.Mul && arg(1).Rank() == 0:
		s = sparseForm(arg(0))
		s.values = s.values.Mul(arg(1))
	case n.Op == ir.Div && arg(1).Rank() == 0:
		s = sparseForm(arg(0))
		s.values = s.values.Div(arg(1))
	}
	if s.rows == nil {
		return sparse{}
	}
	return s
}

// scatteredRows is sparseForm for a chain of ScatterAdds.
func scatteredRows(n *ir.Node) sparse {
	var rows, parts []*graph.Node
	for ; n.Op == ir.ScatterAdd && n.Axes[0] == 0; n = n.Args[0] {
		indices, count := graphir.WrapNode(n.Args[1]), graphir.WrapDim(ir.Product(n.Args[1].Shape))
		rows = append(rows, indices.Cast(tensor.Int64).Reshape(count))
		parts = append(parts, graphir.WrapNode(n.Args[2]).Reshape(count, graphir.WrapNode(n).Shape()[1:]))
	}
	if len(rows) == 0 || !isZeros(n) {
		return sparse{}
	}
	slices.Reverse(rows)
	slices.Reverse(parts)
	return coalesced(graph.Concat(0, rows...), graph.Concat(0, parts...))
}

func isZeros(n *ir.Node) bool {
	for n.Op == ir.Broadcast || n.Op == ir.Cast {
		n = n.Args[0]
	}
	return n.Op == ir.Const && !slices.ContainsFunc(ir.ArrayOf(n.Value).Bytes(), func(b byte) bool { return b != 0 })
}

// coalesced adds up the parts of each row, in their order, as the dense gradient would. Sorting gives each distinct
// row a slot to do that in.
func coalesced(rows, parts *graph.Node) sparse {
	g, count := rows.Graph(), rows.Dim(0)
	sorted, order := rows.BottomK(count, 0)
	previous := sorted.Take(g.Iota(count).Sub(g.Int(1)).Maximum(g.Int(0)), 0)
	slots := g.Zeros(tensor.Int64, count).Scatter(order, sorted.NotEqual(previous).Cast(tensor.Int64).CumSum(0), 0)
	return sparse{rows, g.Zeros(parts.DType(), parts.Shape()).ScatterAdd(slots, parts, 0).Take(slots, 0)}
}

// pays reports whether going by rows is likely to be quicker than going through the whole of the variable.
func (s sparse) pays(v *graph.Node) bool {
	const fewestElements, usualCount = 1 << 16, 1 << 10
	rows, _ := v.Dim(0).Static()
	elements, _ := ir.Product(graphir.Node(v).Shape).Static()
	count, static := s.rows.Dim(0).Static()
	if !static {
		count = usualCount
	}
	return elements >= fewestElements && count <= rows/4
}

// read returns the part of a variable that the step changes.
func (p parameter) read(v *graph.Node) *graph.Node {
	if p.rows == nil {
		return v
	}
	return v.Take(p.rows, 0)
}

// write gives that part a new value.
func (p parameter) write(v, value *graph.Node) {
	if p.rows != nil {
		value = v.Scatter(p.rows, value, 0)
	}
	p.updates = append(p.updates, graph.Assign(v, value))
}
