package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// hoistProducts takes out of a Scan the matrix products that depend on its slices but not on its state. One tall
// product for all trips is quicker than a short one in each, and so are its gradients. Each becomes a further sequence.
func (l *loop) hoistProducts() {
	if l.failure() != nil || len(l.slices) == 0 {
		return
	}
	inner, captures := l.divide()
	isCapture, trips := ir.SetOf(captures), l.sequences[0].shape()[0]
	stacks := map[*ir.Node]*Node{}
	for i, slice := range l.slices {
		stacks[slice.record()] = l.sequences[i]
	}
	movable, multiplies := ir.SetOf(records(l.slices...)), map[*ir.Node]bool{}
	for _, n := range inner {
		movable[n] = stacksOverTime(n, func(arg *ir.Node) bool { return isCapture[arg] }) &&
			!slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return !movable[arg] && !isCapture[arg] })
		multiplies[n] = movable[n] && (n.Op == ir.MatMul ||
			n.Op != ir.Broadcast && slices.ContainsFunc(n.Args, func(arg *ir.Node) bool {
				return multiplies[arg] && ir.SameShape(arg.Shape, n.Shape) // so what is stored is no larger than the product
			}))
	}
	isInner := ir.SetOf(inner)
	_, hoisted := ir.Reach(typedOnly(l.roots()), references, func(n *ir.Node) bool { return !isInner[n] || multiplies[n] })
	hoisted = slices.DeleteFunc(hoisted, func(n *ir.Node) bool { return !multiplies[n] })
	moved, _ := ir.Reach(hoisted, references, func(n *ir.Node) bool { return !isInner[n] })
	for _, n := range moved {
		stacks[n] = overTime(n, trips, func(arg *ir.Node) *Node { return stacks[arg] })
	}
	for _, n := range hoisted {
		if stacks[n].Err() == nil { // or else it has too many axes or elements
			l.slices, l.sequences = append(l.slices, wrap(n)), append(l.sequences, stacks[n])
		}
	}
}

// stacksOverTime reports whether overTime has a rule for n, given which operands are the same in every trip.
func stacksOverTime(n *ir.Node, invariant func(*ir.Node) bool) bool {
	switch class := n.Op.Row().Class; {
	case n.Op == ir.MatMul:
		return invariant(n.Args[1]) && len(n.Args[1].Shape) == 2
	case n.Op == ir.Take:
		return invariant(n.Args[0]) && !invariant(n.Args[1]) && n.Axes[0] == 0
	case class == ir.Elementwise, class == ir.Comparison:
		return n.Gradient == nil && !mayFail(n)
	default:
		return rearranges(n) || n.Op == ir.Slice
	}
}

// rearranges reports whether n holds all of its operand's elements and no others.
func rearranges(n *ir.Node) bool {
	return n.Op == ir.Reshape || n.Op == ir.Transpose || n.Op == ir.Broadcast || n.Op == ir.Identity && n.Gradient == nil
}

// overTime returns the values of a body's node in all trips, along a new axis 0. stackOf gives
// those of an operand, or nil if it is the same in every trip.
func overTime(n *ir.Node, trips ir.Dim, stackOf func(*ir.Node) *Node) *Node {
	g := n.Graph
	defer func(outer *ir.Site) { g.Origin = outer }(g.Origin)
	g.Origin = new(n.Site())
	withTime := func(shape []ir.Dim) []ir.Dim { return append([]ir.Dim{trips}, shape...) }
	aligned := func(arg *ir.Node) *Node { // so that it broadcasts as it did
		if stackOf(arg) == nil {
			return wrap(arg)
		}
		ones := slices.Repeat([]ir.Dim{ir.Fixed(1)}, len(n.Shape)-len(arg.Shape))
		return stackOf(arg).reshape(withTime(append(ones, arg.Shape...)))
	}
	x := stackOf(n.Args[0])
	if x != nil && x.Err() != nil {
		return x
	}
	switch n.Op {
	case ir.Reshape:
		return x.reshape(withTime(n.Shape))
	case ir.Broadcast:
		return aligned(n.Args[0]).broadcast(withTime(n.Shape))
	case ir.Transpose:
		return x.Transpose(append([]int{0}, mapped(n.Axes, func(axis int) int { return axis + 1 })...)...)
	case ir.Slice:
		return x.slice(n.Axes[0]+1, n.Dims[0], n.Shape[n.Axes[0]], n.Step)
	case ir.Take:
		return wrap(n.Args[0]).Take(stackOf(n.Args[1]), 0)
	case ir.MatMul:
		return x.stacked().MatMul(wrap(n.Args[1])).reshape(withTime(n.Shape))
	default:
		return build(&ir.Node{Op: n.Op, Type: n.Type}, mapped(n.Args, aligned)...)
	}
}
