package graph

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Sort returns x in ascending order along an axis, with any NaN last. For descending order, use [Node.TopK].
func (x *Node) Sort(axis int) *Node {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed
	}
	sorted, _ := x.BottomK(x.Dim(axis), axis)
	return sorted.standingFor(&ir.Composite{Name: "Sort", Operands: records(x), Axes: []int{axis}})
}

// ArgSort returns the Int64 positions for which x.TakeAlong(positions, axis) is x.Sort(axis). Equals keep their order.
func (x *Node) ArgSort(axis int) *Node {
	_, positions := x.BottomK(x.Dim(axis), axis)
	return positions
}

// Quantile returns the value below which the share q of the floats along the axes lies, so 0.5 gives the median.
// No axes means all. As in NumPy and PyTorch, it interpolates linearly between the two nearest elements, and is NaN
// if any element is. An empty axis is an error. Several quantiles of one node share one sort.
func (x *Node) Quantile(q float64, axes ...int) *Node {
	if !(q >= 0 && q <= 1) {
		return x.fail(ErrValue, "q is %v, but must be from 0 to 1", q)
	}
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node {
		others := slices.DeleteFunc(upTo(x.Rank()), func(axis int) bool { return slices.Contains(axes, axis) })
		count := ir.Product(x.lengths(axes))
		rows := x.Transpose(append(others, axes...)...).reshape(append(x.lengths(others), count))
		sorted, greatest := rows.Sort(-1), rows.Max(-1).StopGradient()

		position := x.Graph().DimValue(wrapDim(count)).Sub(x.integer(1)).Cast(tensor.Float64).Mul(x.scalar(q))
		low, high := sorted.Take(position.Floor().Cast(tensor.Int64), -1), sorted.Take(position.Ceil().Cast(tensor.Int64), -1)
		between := interpolate(low, high, position.Sub(position.Floor()).Cast(x.DType()))
		return greatest.IsNaN().Where(greatest, between)
	})
}

// interpolate returns the point that lies the share t of the way from low to high.
func interpolate(low, high, t *Node) *Node {
	// Adding a share of the gap is exact where the ends are equal, but fails where the gap is infinite.
	gap := high.Sub(low)
	mixed := t.Equal(t.scalar(0)).Where(low, low.Mul(t.scalar(1).Sub(t)).Add(high.Mul(t)))
	return gap.IsFinite().Where(low.Add(gap.Mul(t)), mixed)
}

// SearchSorted returns, for each of values, the Int64 position at which to insert it so that x stays in the order
// of [Node.Sort]: before its equals, or after them if right is set. A vector x takes values of any shape. Otherwise
// each row along x's last axis is searched for the same row of values. It does not check that x is sorted.
func (x *Node) SearchSorted(values *Node, right bool) *Node {
	if values.untyped() && x.DType() != 0 {
		values = values.asOperand(x.DType(), []*Node{x, values})
	}
	switch operands := []*Node{x, values}; {
	case !ir.Numbers.Has(x.DType()) || values.DType() != x.DType():
		return failOn(operands, ErrDType, "it takes numbers of one dtype; use Cast")
	case x.Rank() == 0 || x.Rank() > 1 && values.Rank() != x.Rank():
		return failOn(operands, ErrShape, "the sorted operand must be a vector, or have the rank of the values")
	case x.Rank() == 1:
		return x.searchRows(values.reshape([]ir.Dim{ir.Product(values.shape())}), right).reshape(values.shape())
	}
	last := x.Rank() - 1
	return x.searchRows(values.withShape(ir.Replace(x.shape(), last, values.shape()[last]), x, values), right)
}

// searchRows is a binary search, which finds the count of elements before each value one bit at a time.
func (x *Node) searchRows(values *Node, right bool) *Node {
	if failed := firstFailure(x, values); failed != nil {
		return failed
	}
	g, last := x.Graph(), x.Rank()-1
	defer g.record().PinSite()()
	length, count := x.shape()[last], values.shape()[last]
	end, wanted, before := g.DimValue(wrapDim(length)), values.Unsqueeze(-1), g.Zeros(tensor.Int64, values.Shape())
	for bit := math.MaxInt/2 + 1; bit > 0; bit /= 2 {
		// A named length may need any bit. So the probes have a last axis that is empty, and costs nothing,
		// for the bits that turn out to be greater than the length.
		used := length.Div(ir.Fixed(bit)).Min(ir.Fixed(1))
		if used.Is(0) {
			continue
		}
		next, shape := before.Add(g.Int(int64(bit))), slices.Concat(values.shape(), []ir.Dim{used})
		at := next.Minimum(end).Sub(g.Int(1)).Unsqueeze(-1).broadcast(shape)
		probes := x.TakeAlong(at.reshape(ir.Replace(values.shape(), last, count.Mul(used))), last).reshape(shape)
		goesBefore := probes.sortsBefore(wanted)
		if right {
			goesBefore = wanted.sortsBefore(probes).Not()
		}
		before = goesBefore.Any(-1).And(next.LessEqual(end)).Where(next, before)
	}
	return before
}

// sortsBefore is Less, with NaN above every number.
func (x *Node) sortsBefore(y *Node) *Node { return x.Less(y).Or(y.IsNaN().And(x.IsNaN().Not())) }
