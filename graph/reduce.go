package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Sum adds along the axes, and drops them. No axes means all. Integers wrap, and an empty axis gives 0.
// Floats are added in any order. A sum of products may use a fused multiply-add on one emitter and not on another,
// so devices may differ in the last bits.
func (x *Node) Sum(axes ...int) *Node { return x.reduce(ir.Sum, axes) }

// Prod multiplies along the axes, and drops them. No axes means all. Integers wrap, and an empty axis gives 1.
func (x *Node) Prod(axes ...int) *Node { return x.reduce(ir.Prod, axes) }

// Max returns the greatest element along the axes, or NaN if there is one. No axes means all.
// An empty axis is an error, unless x is Bool.
func (x *Node) Max(axes ...int) *Node { return x.reduce(ir.Max, axes) }

// Min returns the least element along the axes, or NaN if there is one. No axes means all.
// An empty axis is an error, unless x is Bool.
func (x *Node) Min(axes ...int) *Node { return x.reduce(ir.Min, axes) }

// ArgMax returns the Int64 position of the greatest element along the axes. No axes means all.
// A position counts row-major over those axes in ascending order, whatever the memory order.
// The first of equals wins, and so does the first NaN. An empty axis is an error.
func (x *Node) ArgMax(axes ...int) *Node { return x.reduce(ir.ArgMax, axes) }

// ArgMin is like [Node.ArgMax] for the least element. No axes means all.
func (x *Node) ArgMin(axes ...int) *Node { return x.reduce(ir.ArgMin, axes) }

// FirstIndex returns the position of the first true element of the Bool x along the axes, or -1 if
// there is none. No axes means all. Positions are as for [Node.ArgMax].
func (x *Node) FirstIndex(axes ...int) *Node { return x.reduce(ir.FirstIndex, axes) }

// LastIndex is like [Node.FirstIndex] for the last true element. No axes means all.
func (x *Node) LastIndex(axes ...int) *Node { return x.reduce(ir.LastIndex, axes) }

// ArgAbsMax is like [Node.ArgMax] for the element of greatest magnitude. No axes means all.
func (x *Node) ArgAbsMax(axes ...int) *Node { return x.argByMagnitude(ir.ArgMax, ir.ArgMin, axes) }

// ArgAbsMin is like [Node.ArgMax] for the element of least magnitude. No axes means all.
func (x *Node) ArgAbsMin(axes ...int) *Node { return x.argByMagnitude(ir.ArgMin, ir.ArgMax, axes) }

func (x *Node) argByMagnitude(op, opposite ir.Op, axes []int) *Node {
	switch t := x.DType(); {
	case ir.Signed.Has(t):
		return x.Abs().Neg().reduce(opposite, axes) // see lessInMagnitude
	case (ir.Unsigned | ir.Bools).Has(t):
		return x.reduce(op, axes)
	}
	return x.Abs().reduce(op, axes)
}

// Any returns whether any element along the axes is true or non-zero. No axes means all.
func (x *Node) Any(axes ...int) *Node { return x.reduceTruths(ir.Max, axes) }

// All returns whether every element along the axes is true or non-zero. No axes means all.
func (x *Node) All(axes ...int) *Node { return x.reduceTruths(ir.Min, axes) }

func (x *Node) reduceTruths(op ir.Op, given []int) *Node {
	axes, failed := x.reducedAxes(given)
	if failed != nil {
		return failed
	}
	return x.Cast(tensor.Bool).reduce(op, axes)
}

// Mean returns the mean of floats along the axes, which is NaN if one is empty. No axes means all.
func (x *Node) Mean(axes ...int) *Node {
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node {
		if len(axes) == 0 {
			return x
		}
		count := x.Graph().DimValue(wrapDim(ir.Product(x.lengths(axes))))
		return x.Sum(axes...).Div(count.Cast(x.DType()))
	})
}

// Variance returns the mean squared distance from the mean along the axes. No axes means all.
// It divides by the count, as NumPy's var does. Equal values give exactly 0.
func (x *Node) Variance(axes ...int) *Node {
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node { return x.centred(axes).Square().Mean(axes...) })
}

// Std returns the standard deviation, the root of [Node.Variance]. No axes means all. It divides by the count,
// as NumPy does; PyTorch's default is the count less 1. Its gradient is 0 where the values are equal.
func (x *Node) Std(axes ...int) *Node {
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node { return x.Variance(axes...).Sqrt() })
}

// Norm returns the Euclidean norm of floats along the axes. No axes means all. Its gradient at 0 is 0.
// As in NumPy and PyTorch the squares are not scaled, so they overflow for Float32 values above 1.8e19.
func (x *Node) Norm(axes ...int) *Node {
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node { return x.Square().Sum(axes...).Sqrt() })
}

// SegmentSum returns count sums of x's slices along axis 0: slice i is added to sum segments[i]. The integer segments
// may come in any order, and may span several leading axes of x. One that is out of range fails the run, and an
// empty segment gives 0. The count is an int, a name or a Dim.
func (x *Node) SegmentSum(segments *Node, count any) *Node {
	switch {
	case !ir.Numbers.Has(x.DType()):
		return failOn([]*Node{x, segments}, ErrDType, "it takes typed numbers; use Cast")
	case segments.Rank() > x.Rank() || !ir.MayEqual(segments.shape(), x.shape()[:segments.Rank()]):
		return failOn([]*Node{x, segments}, ErrShape, "the segments must have the shape of the leading axes")
	case ir.Halves.Has(x.DType()):
		return x.inFloats(func(x *Node) *Node { return x.SegmentSum(segments, count) })
	}
	return x.zeros(slices.Concat([]ir.Dim{x.Graph().dim(count)}, x.shape()[segments.Rank():])).ScatterAdd(segments, x, 0)
}

// centred returns x less its mean. It averages the distances from each TAD's first element, which are exactly 0 if
// the values are equal. A plain mean of 768 copies of 100000.1 is a little off, and LayerNorm would scale that up to 1.
func (x *Node) centred(axes []int) *Node {
	first := x.StopGradient()
	for _, axis := range axes {
		first = first.slice(axis, ir.Fixed(0), x.shape()[axis].Min(ir.Fixed(1)), 1)
	}
	first = first.keptSum(axes) // of one element, or of none if an axis is empty
	return x.Sub(first.Add(x.Sub(first).Mean(axes...).Unsqueeze(axes...)))
}

// LogSumExp returns log(sum(exp(x))) along the axes, without overflowing. No axes means all.
// An empty axis is an error.
func (x *Node) LogSumExp(axes ...int) *Node {
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node {
		peak := x.Max(axes...).StopGradient()
		shift := peak.IsInf().Where(x.scalar(0), peak)
		return x.Sub(shift.Unsqueeze(axes...)).Exp().Sum(axes...).Log().Add(shift)
	})
}

func (x *Node) reduce(op ir.Op, given []int) *Node {
	axes, failed := x.reducedAxes(given)
	if failed != nil {
		return failed
	}
	return build(&ir.Node{Op: op, Axes: axes}, x)
}

// inFloatsAlong is inFloats for a composite that reduces. It gets the axes spelled out.
func (x *Node) inFloatsAlong(given []int, composite func(x *Node, axes []int) *Node) *Node {
	axes, failed := x.reducedAxes(given)
	if failed != nil {
		return failed
	}
	return x.inFloats(func(x *Node) *Node { return composite(x, axes) })
}
