package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Take gathers slices of x along an axis, which gives way to the shape of the integer indices. An index may
// repeat. One that is negative or too large fails the run.
func (x *Node) Take(indices *Node, axis int) *Node { return buildAlong(ir.Take, axis, x, indices) }

// TakeAlong picks one element of x for each of the indices, which have x's shape but for the axis.
// For a matrix and axis 1, element [i,j] is x[i,indices[i,j]]. A bad index fails the run.
func (x *Node) TakeAlong(indices *Node, axis int) *Node {
	return buildAlong(ir.TakeAlong, axis, x, indices)
}

// ScatterAdd returns x with each of the updates added where x.Take(indices, axis) would have read it.
// Repeated indices add up one at a time, so a Float32 count stops at 2^24: count in integers.
func (x *Node) ScatterAdd(indices, updates *Node, axis int) *Node {
	return buildAlong(ir.ScatterAdd, axis, x, indices, updates)
}

// ScatterAddAlong is to [Node.TakeAlong] what [Node.ScatterAdd] is to [Node.Take].
func (x *Node) ScatterAddAlong(indices, updates *Node, axis int) *Node {
	return buildAlong(ir.ScatterAddAlong, axis, x, indices, updates)
}

// Shuffle reorders x: slice i of the result is slice order[i] of x. The axes, 0 by default, number the slices,
// row-major in ascending order. An order that is no permutation fails the run, so nothing is lost.
// One order keeps several nodes aligned.
func (x *Node) Shuffle(order *Node, axes ...int) *Node {
	if len(axes) == 0 {
		axes = []int{0}
	}
	axes, failed := x.reducedAxes(axes)
	if failed != nil {
		return failed
	}
	return x.alongMerged(axes, func(x *Node, axis int) *Node { return buildAlong(ir.Shuffle, axis, x, order) })
}

// alongMerged applies an op that keeps its operand's shape to x, with some ascending axes merged into one.
func (x *Node) alongMerged(axes []int, op func(x *Node, axis int) *Node) *Node {
	if len(axes) == 1 {
		return op(x, axes[0])
	}
	first := axes[0]
	others := slices.DeleteFunc(upTo(x.Rank()), func(axis int) bool { return slices.Contains(axes, axis) })
	perm := slices.Concat(others[:first], axes, others[first:])
	merged := slices.Insert(x.lengths(others), first, ir.Product(x.lengths(axes)))
	return op(x.Transpose(perm...).reshape(merged), first).reshape(x.lengths(perm)).Transpose(sortingOrder(perm)...)
}

// Swaps returns the Int64 order that a libnd4j swap map describes: x[i] = j exchanges positions i and j,
// and -1 starts no swap. Swaps that overlap fail the run.
func (x *Node) Swaps() *Node { return unary(ir.Swaps, x) }

// TopK returns the k greatest elements along an axis, greatest first, and their Int64 positions.
// NaN counts as the greatest, and the first of equals comes first. The count k is an int, a name or a Dim.
func (x *Node) TopK(k any, axis int) (values, indices *Node) { return x.ranked(k, axis, 1) }

// BottomK is like [Node.TopK] for the k least elements, least first.
func (x *Node) BottomK(k any, axis int) (values, indices *Node) { return x.ranked(k, axis, -1) }

func (x *Node) ranked(k any, axis, direction int) (values, indices *Node) {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed, failed
	}
	shape := ir.Replace(x.shape(), axis, x.Graph().dim(k))
	indices = build(&ir.Node{Op: ir.TopK, Axes: []int{axis}, Step: direction, Shape: shape}, x)
	return x.TakeAlong(indices, axis), indices
}

// OneHot adds a last axis of length depth, which is 1 at the position that the integer x gives and 0
// elsewhere. A position that is out of range fails the run. The depth is an int, a name or a Dim.
func (x *Node) OneHot(t tensor.DType, depth any) *Node {
	positions := x.Graph().Iota(depth)
	if x.Err() != nil {
		return firstFailure(x)
	}
	// Take returns x's own values, as Int64, once it has checked them.
	return positions.Take(x, 0).Unsqueeze(-1).Equal(positions).Cast(t)
}

// MatMul returns the matrix product over the last two axes, whose leading axes broadcast. As in NumPy,
// a vector is a row on the left and a column on the right, and that axis is dropped from the result.
//
// The result has the operands' dtype, so an Int8 product wraps at 127: Cast both to Int32 first. Floats are summed
// in any order, and with a fused multiply-add on some emitters only, so devices may differ in the last bits.
func (x *Node) MatMul(y *Node) *Node {
	if x.Rank() == 0 || y.Rank() == 0 {
		return failOn([]*Node{x, y}, ErrShape, "a scalar is no matrix; use Mul")
	}
	switch left, right := x.shape()[x.Rank()-1], y.shape()[max(y.Rank()-2, 0)]; {
	case !ir.MayEqual([]ir.Dim{left}, []ir.Dim{right}):
		// The primitive would say so too, but of a vector that had become a matrix.
		return failOn([]*Node{x, y}, ErrShape, "the inner lengths %v and %v must be equal", left, right)
	case y.Rank() == 1:
		return x.MatMul(y.Unsqueeze(1)).Squeeze(-1)
	case x.Rank() == 1:
		return x.Unsqueeze(0).MatMul(y).Squeeze(-2)
	}
	return binary(ir.MatMul, x, y)
}
