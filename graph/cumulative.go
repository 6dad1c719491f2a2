package graph

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// CumSum returns the running sums along an axis: position i holds the sum of positions 0 to i. Integers wrap.
// The sums of values that are not negative never fall, so they can be searched. Float32 values and halves are added
// in Float64 on the CPU, and in blocks on a GPU, so a sum may differ in its last bits from the one before it plus an element.
func (x *Node) CumSum(axis int) *Node { return x.running(ir.Sum, axis) }

// CumProd returns the running products along an axis. Integers wrap.
func (x *Node) CumProd(axis int) *Node { return x.running(ir.Prod, axis) }

// CumMax returns the greatest element so far along an axis, which is NaN from the first NaN on.
func (x *Node) CumMax(axis int) *Node { return x.running(ir.Max, axis) }

// CumMin is like [Node.CumMax] for the least element.
func (x *Node) CumMin(axis int) *Node { return x.running(ir.Min, axis) }

// running is cumulative for a user's operand and axis.
func (x *Node) running(combine ir.Op, axis int) *Node {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed
	}
	if !ir.Numbers.Has(x.DType()) {
		return x.fail(ErrDType, "it takes typed numbers; use Cast")
	}
	return x.cumulative(combine, axis)
}

// cumulative gives position i the reduction of positions 0 to i.
func (x *Node) cumulative(combine ir.Op, axis int) *Node {
	return build(&ir.Node{Op: ir.Cumulative, Combine: combine, Axes: []int{axis}}, x)
}

// sumsToEnd gives position i the sum of the positions from i on.
func (x *Node) sumsToEnd(axis int) *Node { return x.Step(axis, -1).CumSum(axis).Step(axis, -1) }

// productsBefore gives position i the product of the positions before i.
func (x *Node) productsBefore(axis int) *Node {
	if x.Err() != nil {
		return x
	}
	first := x.integer(1).Cast(x.DType()).broadcast(ir.Replace(x.shape(), axis, ir.Fixed(1)))
	return Concat(axis, first, x).slice(axis, ir.Fixed(0), x.shape()[axis], 1).cumulative(ir.Prod, axis)
}

// cumulativeGradient is the gradient rule of ir.Cumulative.
func cumulativeGradient(s step) *Node {
	x, axis, zero := s.x(), s.axes()[0], s.num(0)
	switch s.y.record().Combine {
	case ir.Sum:
		return s.dy.sumsToEnd(axis)
	case ir.Prod:
		// Up to a TAD's first zero, dividing a product by an element leaves the other factors. That zero needs the
		// products without it, and the elements after it change nothing.
		isZero := x.Equal(zero)
		zeros := isZero.Cast(tensor.Int64).CumSum(axis)
		isFirstZero := isZero.And(zeros.Equal(s.num(1)))
		withoutIt := isFirstZero.Where(s.num(1), x)
		atZero := s.dy.Mul(withoutIt.cumulative(ir.Prod, axis)).sumsToEnd(axis)
		return isFirstZero.Where(atZero, s.dy.Mul(s.y).sumsToEnd(axis).DivOrZero(x))
	default:
		// As in PyTorch, each running extreme comes from the last element that equals it.
		positions := x.Graph().Iota(x.Dim(axis)).Along(x, axis)
		sources := x.Equal(s.y).Or(x.IsNaN()).Where(positions, zero).cumulative(ir.Max, axis)
		return x.zeros(x.shape()).ScatterAddAlong(sources, s.dy, axis)
	}
}
