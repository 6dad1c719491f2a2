package graph

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// NonZero returns the coordinates of the elements that are true or not zero, in row-major order, as an Int64 matrix
// [count, rank]. The count is a [Dim] of its own, which later ops may use like any other.
//
// A run stops to learn such a length, and plans the rest for it. The length cannot depend on a loop's arguments,
// and inside an [If] it is found whichever branch is taken.
func (x *Node) NonZero() *Node {
	positions, shape := x.Cast(tensor.Bool).truePositions(), x.shape()
	if positions.Err() != nil {
		return positions
	}
	if len(shape) == 0 {
		return positions.zeros([]ir.Dim{positions.shape()[0], ir.Fixed(0)})
	}
	columns := make([]*Node, len(shape))
	for axis := len(shape) - 1; axis > 0; axis-- {
		length := x.Graph().DimValue(wrapDim(shape[axis].Max(ir.Fixed(1))))
		columns[axis], positions = positions.Rem(length), positions.Div(length)
	}
	columns[0] = positions
	return Stack(1, columns...)
}

// Compress returns the slices of x along an axis for which the Bool vector mask, which is as long, is true.
// Their number is a Dim of its own, as for [Node.NonZero]. To select from several nodes alike, Take by one NonZero.
func (x *Node) Compress(mask *Node, axis int) *Node {
	axis, failed := x.axis(axis)
	switch {
	case failed != nil:
		return failed
	case mask.DType() != tensor.Bool:
		return failOn([]*Node{x, mask}, ErrDType, "the mask must be bool")
	}
	return x.Take(mask.withShape(x.shape()[axis:axis+1], x, mask).truePositions(), axis)
}

// Unique returns the distinct elements of x in ascending order; for each element of x, the Int64 position of its value
// among those; and how often each value occurs. Each NaN is distinct, and they come last. The number of values
// is a Dim of its own, as for [Node.NonZero].
func (x *Node) Unique() (values, inverse, counts *Node) {
	if x.Err() != nil || x.untyped() {
		failed := x.fail(ErrDType, "it is untyped; give it a dtype with Cast")
		return failed, failed, failed
	}
	g, flat := x.Graph(), x.flattened()
	sorted, order := flat.BottomK(flat.Dim(0), 0)
	places := g.Iota(flat.Dim(0))
	previous := sorted.Take(places.Sub(g.Int(1)).Maximum(g.Int(0)), 0)
	isFirst := places.Equal(g.Int(0)).Or(sorted.NotEqual(previous))
	values = sorted.Take(isFirst.truePositions(), 0)
	groups := isFirst.Cast(tensor.Int64).CumSum(0).Sub(g.Int(1))
	inverse = groups.zeros(flat.shape()).Scatter(order, groups, 0).reshape(x.shape())
	return values, inverse, g.Zeros(tensor.Int64, values.Dim(0)).ScatterAdd(groups, g.Ones(tensor.Int64, flat.Dim(0)), 0)
}

func (x *Node) flattened() *Node { return x.reshape([]ir.Dim{ir.Product(x.shape())}) }

// truePositions returns the row-major positions at which the mask x is true.
func (x *Node) truePositions() *Node {
	if x.Err() != nil {
		return x
	}
	g, mask := x.Graph(), x.flattened()
	count := wrapDim(g.record().Measure(mask.Cast(tensor.Int64).Sum().record()))
	// Each true position goes to its place, and all the others to one more, which is dropped.
	places := mask.Where(mask.Cast(tensor.Int64).CumSum(0).Sub(g.Int(1)), g.DimValue(count))
	return g.Zeros(tensor.Int64, count.Add(1)).Scatter(places, g.Iota(mask.Dim(0)), 0).Slice(0, 0, count)
}
