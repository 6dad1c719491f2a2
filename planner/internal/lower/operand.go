package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// An operand is a node as its readers see it: a value, and a map from the node's own axes into it.
// Views and layouts only change the map, until a reader asks for the elements in some order.
type operand struct {
	value *tir.Value
	affine.Map
	// view is the last node to change the map, which plans show in the step that reads through it.
	view *ir.Node
	// sole says that one node alone reads the value.
	sole bool
	// open says that the value is a Concat of the parts of a product, each of which can still take an epilogue.
	open bool
}

func dense(v *tir.Value, dims []int) operand { return operand{value: v, Map: affine.Dense(dims)} }

// through returns the operand with another map.
func (x operand) through(m affine.Map) operand {
	x.Map, x.open = m, false
	return x
}

// operand returns a node that has been lowered.
func (l *lowering) operand(n *ir.Node) operand {
	x := l.operands[n]
	if v := l.insidePadding(x.value); v != x.value {
		x.value, x.open = v, false // a view has no parts to take an epilogue
	}
	return x
}

// flat returns x's elements in row-major order.
func (l *lowering) flat(x operand) *tir.Value { return l.flatIn(x, layout.RowMajor) }

func (l *lowering) flatIn(x operand, order layout.Order) *tir.Value {
	current := l.Node
	if x.view != nil {
		l.Node = x.view
	}
	v := l.View(x.value, order.Walk(x.Map))
	l.Node = current
	return v
}

// computable returns x as a value that lies in the order with no gaps, in the dtype that arithmetic on it uses.
func (l *lowering) computable(x operand, order layout.Order) operand {
	return operand{value: l.widened(l.flatIn(x, order)), Map: order.Dense(x.Dims), sole: x.sole}
}

func (l *lowering) widened(x *tir.Value) *tir.Value { return l.Cast(x, computeType(x.Type)) }

func computeType(t tensor.DType) tensor.DType {
	if ir.Halves.Has(t) {
		return tensor.Float32
	}
	return t
}

func (l *lowering) lowerView(n *ir.Node, x operand, dims []int) operand {
	switch n.Op {
	case ir.Reshape:
		if m, ok := x.Reshape(dims); ok {
			return x.through(m)
		}
		return dense(l.flat(x), dims)
	case ir.Transpose:
		x = x.through(x.Axes(n.Axes...))
	case ir.Broadcast:
		x = x.through(x.Broadcast(dims))
	case ir.Slice:
		if l.varies(n.Dims[0]) {
			return l.result(l.sliceAtRunTime(x, n.Dims[0], dims[n.Axes[0]], n.Step), dims)
		}
		x = l.fromPart(x.through(x.Slice(n.Axes[0], l.shapes.Eval(n.Dims[0]), dims[n.Axes[0]], n.Step)))
	case ir.Unfold:
		m := x.Map
		for i, axis := range n.Axes {
			m = m.Slice(axis, 0, dims[axis], n.Window.Strides[i]).Then(affine.Line(n.Window.Size[i], x.Strides[axis]*n.Window.Dilations[i]))
		}
		x = x.through(m)
	}
	x.view = n
	return x
}

// copyIn returns x's elements in a buffer of their own, in which the axes that it varies along lie in the given
// order. If they lie so already, it returns x.
func (l *lowering) copyIn(x operand, order []int, why string) operand {
	order = slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return x.Strides[axis] == 0 })
	source := x.Axes(order...)
	v := l.View(x.value, source)
	if v.Kind == tir.View {
		v = l.Shared(tir.Value{Kind: tir.Copy, Type: v.Type, Dims: source.Dims, Args: []*tir.Value{v}, Why: why})
	}
	return operand{value: v, Map: denseIn(x.Dims, order)}
}

// denseIn returns the map of a shape of which some axes lie in the given order with no gaps, and the others repeat.
func denseIn(dims, order []int) affine.Map {
	m, stride := affine.Map{Dims: dims, Strides: make([]int, len(dims))}, 1
	for _, axis := range slices.Backward(order) {
		m.Strides[axis], stride = stride, stride*dims[axis]
	}
	return m
}

// axes returns the numbers from first up to end.
func axes(first, end int) []int {
	list := make([]int, end-first)
	for i := range list {
		list[i] = first + i
	}
	return list
}
