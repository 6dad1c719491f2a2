package graph

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Scatter returns x with each of the updates put where x.Take(indices, axis) would have read it. The last of repeated
// indices wins, and gets the gradient. An index that is negative or too large fails the run.
//
// Assigning a variable a scatter into itself costs what it touches, also when the same run reads the result.
func (x *Node) Scatter(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.Scatter, ir.Identity, indices, updates, axis)
}

// ScatterMax is like [Node.Scatter], but each place gets the greatest of its own element and its updates.
// It keeps NaN, and ties share the gradient equally.
func (x *Node) ScatterMax(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.Scatter, ir.Max, indices, updates, axis)
}

// ScatterMin is like [Node.ScatterMax], for the least.
func (x *Node) ScatterMin(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.Scatter, ir.Min, indices, updates, axis)
}

// ScatterAlong is to [Node.TakeAlong] what [Node.Scatter] is to [Node.Take].
func (x *Node) ScatterAlong(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.ScatterAlong, ir.Identity, indices, updates, axis)
}

// ScatterMaxAlong is to [Node.TakeAlong] what [Node.ScatterMax] is to [Node.Take].
func (x *Node) ScatterMaxAlong(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.ScatterAlong, ir.Max, indices, updates, axis)
}

// ScatterMinAlong is to [Node.TakeAlong] what [Node.ScatterMin] is to [Node.Take].
func (x *Node) ScatterMinAlong(indices, updates *Node, axis int) *Node {
	return x.scatter(ir.ScatterAlong, ir.Min, indices, updates, axis)
}

func (x *Node) scatter(op, combine ir.Op, indices, updates *Node, axis int) *Node {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed
	}
	return build(&ir.Node{Op: op, Combine: combine, Axes: []int{axis}}, x, indices, updates)
}

// SetSlice returns x with value in place of the positions from start on along an axis. The start is an integer scalar,
// and value has x's shape but for that axis. A position outside x fails the run. It costs what [Node.Scatter] does.
func (x *Node) SetSlice(axis int, start, value *Node) *Node {
	axis, failed := x.axis(axis)
	switch {
	case failed != nil:
		return failed
	case value.Rank() != x.Rank():
		return failOn([]*Node{x, start, value}, ErrShape, "the value must have the same rank")
	}
	return x.Scatter(x.positionsFrom(axis, start, value.Dim(axis)), value, axis)
}

// SliceAt returns length positions along an axis, from the integer scalar start on. The length is an int, a name
// or a Dim. A position outside x fails the run.
func (x *Node) SliceAt(axis int, start *Node, length any) *Node {
	return x.Take(x.positionsFrom(axis, start, length), axis)
}

func (x *Node) positionsFrom(axis int, start *Node, length any) *Node {
	if start.untyped() {
		start = start.as(tensor.Int64)
	}
	switch operands := []*Node{x, start}; {
	case !ir.Integers.Has(start.DType()):
		return failOn(operands, ErrDType, "the start must be an integer")
	case start.Rank() != 0:
		return failOn(operands, ErrShape, "the start must be a scalar")
	}
	if fits := x.Slice(axis, 0, length); fits.Err() != nil {
		return fits
	}
	return x.Graph().Iota(length).Add(start.Cast(tensor.Int64))
}

// scatterGradient is the rule of Scatter and ScatterAlong, whose reading twin is gather.
func scatterGradient(gather, scatterAdd ir.Op) gradientRule {
	return func(s step) *Node {
		n, axis, indices, updates := s.y.record(), s.axes()[0], s.arg(1), s.arg(2)
		read := func(x *Node) *Node { return buildAlong(gather, axis, x, indices) }
		switch {
		case n.Combine != ir.Identity:
			return s.dy.inFloats(func(dy *Node) *Node {
				kept, won := s.arg(0).Equal(s.y).Cast(dy.DType()), updates.Equal(read(s.y)).Cast(dy.DType())
				share := dy.Div(buildAlong(scatterAdd, axis, kept, indices, won))
				if s.operand == 0 {
					return kept.Mul(share)
				}
				return won.Mul(read(share))
			})
		case s.operand == 0:
			return s.dy.scatter(n.Op, ir.Identity, indices, updates.zeros(updates.shape()), axis)
		}
		return lastUpdates(s).Where(read(s.dy), s.num(0))
	}
}

// lastUpdates returns where a Scatter's updates are the last for their place. It scatters their positions.
func lastUpdates(s step) *Node {
	g, axis, indices := s.y.Graph(), s.axes()[0], s.arg(1)
	if s.y.record().Op == ir.ScatterAlong {
		positions := g.Iota(indices.Dim(axis)).Along(indices, axis).broadcast(indices.shape())
		return positions.zeros(s.y.shape()).ScatterAlong(indices, positions, axis).TakeAlong(indices, axis).Equal(positions)
	}
	positions := g.Iota(wrapDim(ir.Product(indices.shape()))).reshape(indices.shape())
	last := g.Zeros(tensor.Int64, s.y.Dim(axis)).Scatter(indices, positions, 0).Take(indices, 0).Equal(positions)
	return last.Unsqueeze(upTo(s.x().Rank())[indices.Rank() : s.x().Rank()-axis]...)
}
