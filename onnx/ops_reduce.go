package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// A reducer drops the axes, of which there is at least one.
type reducer func(x *graph.Node, axes ...int) *graph.Node

// reduction builds a Reduce op, whose axes are an input from the given opset on.
func reduction(axesAsInput int, reduce reducer) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x := c.input(0)
		axes, keep := c.reducedAxes(axesAsInput)
		if len(axes) == 0 { // the other steps, such as a square or a logarithm, still apply
			return reduce(c.sound(x.Unsqueeze(0)), 0)
		}
		if keep {
			return reduce(x, axes...).Unsqueeze(axes...)
		}
		return reduce(x, axes...)
	}
}

// reducedAxes returns the axes of a Reduce op in order, and whether it keeps them.
func (c *call) reducedAxes(axesAsInput int) (axes []int, keep bool) {
	rank := c.input(0).Rank()
	axes = mapped(c.axes(1, axesAsInput), func(axis int) int { return c.axis(axis, rank) })
	if noop := c.opset >= axesAsInput && c.flag("noop_with_empty_axes"); len(axes) == 0 && !noop {
		axes = span(0, rank)
	}
	slices.Sort(axes)
	return slices.Compact(axes), c.integer("keepdims", 1) != 0
}

// span returns the numbers from start up to stop.
func span(start, stop int) []int {
	var list []int
	for n := start; n < stop; n++ {
		list = append(list, n)
	}
	return list
}

func reducedCount(x *graph.Node, axes []int) graph.Dim { return product(mapped(axes, x.Dim)) }

// orInfinity reduces, but gives an infinity where there are no elements. For integers that is their limit.
func orInfinity(sign int, reduce reducer) reducer {
	return func(x *graph.Node, axes ...int) *graph.Node {
		switch {
		case x.DType() == tensor.Bool:
			return reduce(x, axes...)
		case is(reducedCount(x, axes), 0):
			return infinity(x, sign).BroadcastTo(x.Sum(axes...).Shape())
		}
		return reduce(neverEmpty(x, sign, axes...), axes...)
	}
}

func infinity(like *graph.Node, sign int) *graph.Node {
	return like.Graph().Scalar(math.Inf(sign)).Cast(tensor.Float64).Cast(like.DType())
}

// neverEmpty appends an infinity to those of the axes whose lengths depend on data.
func neverEmpty(x *graph.Node, sign int, axes ...int) *graph.Node {
	for _, axis := range axes {
		if isMeasured(x.Dim(axis)) {
			x = x.Pad(axis, 0, 1, infinity(x, sign))
		}
	}
	return x
}

var (
	reduceMax       = orInfinity(-1, (*graph.Node).Max)
	reduceMin       = orInfinity(1, (*graph.Node).Min)
	reduceLogSumExp = orInfinity(-1, func(x *graph.Node, axes ...int) *graph.Node {
		return inFloats(x, func(x *graph.Node) *graph.Node { return x.LogSumExp(axes...) })
	})
)

func reduceMean(x *graph.Node, axes ...int) *graph.Node {
	if isFloat(x.DType()) {
		return x.Mean(axes...)
	}
	wide := tensor.Int64
	if ir.Unsigned.Has(x.DType()) {
		wide = tensor.Uint64
	}
	count := x.Graph().DimValue(reducedCount(x, axes).Max(1)).Cast(wide)
	return x.Cast(wide).Sum(axes...).Div(count).Cast(x.DType())
}

func reduceL1(x *graph.Node, axes ...int) *graph.Node { return x.Abs().Sum(axes...) }

func reduceSumSquare(x *graph.Node, axes ...int) *graph.Node {
	return widened(x).Square().Sum(axes...).Cast(x.DType())
}

func reduceL2(x *graph.Node, axes ...int) *graph.Node {
	return inFloats(x, func(x *graph.Node) *graph.Node { return lpRoot(x.Square().Sum(axes...), 2) })
}

// lpPower returns |x|^p.
func lpPower(x *graph.Node, p float64) *graph.Node {
	switch p {
	case 1:
		return x.Abs()
	case 2:
		return x.Square()
	}
	return x.Abs().Pow(x.Graph().Scalar(p))
}

// lpRoot returns the pth root of a sum of lpPowers. At 0 its gradient is 0, where a plain root would give NaN.
func lpRoot(sum *graph.Node, p float64) *graph.Node {
	if p == 1 {
		return sum
	}
	g := sum.Graph()
	vanishes := sum.Equal(g.Int(0))
	if sum = vanishes.Where(g.Int(1), sum); p == 2 {
		return vanishes.Where(g.Int(0), sum.Sqrt())
	}
	return vanishes.Where(g.Int(0), sum.Pow(g.Scalar(1/p)))
}

func reduceLogSum(x *graph.Node, axes ...int) *graph.Node {
	return inFloats(x, func(x *graph.Node) *graph.Node { return x.Sum(axes...).Log() })
}

// cumulative builds CumSum or CumProd, given the reduction and its result for no elements.
func cumulative(combine ir.Op, empty int64) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x, reverse := c.typedInput(0, ir.Numbers), c.flag("reverse")
		axis := c.axis(c.static(c.length(1)), x.Rank())
		if reverse {
			x = x.Step(axis, -1)
		}
		if c.flag("exclusive") {
			x = x.Pad(axis, 1, 0, c.g.Int(empty)).Slice(axis, 0, x.Dim(axis))
		}
		scan := &ir.Node{Op: ir.Cumulative, Combine: combine, Axes: []int{axis}, Args: []*ir.Node{graphir.Node(c.sound(x))}}
		if x = graphir.WrapNode(graphir.Graph(c.g).Add(scan)); reverse {
			return x.Step(axis, -1)
		}
		return x
	}
}

func indexReduction(reduce reducer) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x := c.input(0)
		axis := c.axis(c.integer("axis", 0), x.Rank())
		var index *graph.Node
		if c.opset >= 12 && c.flag("select_last_index") {
			index = c.g.DimValue(x.Dim(axis).Sub(1)).Sub(reduce(x.Step(axis, -1), axis))
		} else {
			index = reduce(x, axis)
		}
		if c.integer("keepdims", 1) != 0 {
			return index.Unsqueeze(axis)
		}
		return index
	}
}

func topK(c *call) []*graph.Node {
	x, rank := c.input(0), (*graph.Node).TopK
	var k graph.Dim
	if c.opset < 10 {
		k = fixed(clamped(c.required("k", schema.Attribute_INT).GetI()))
	} else {
		k = c.dims(c.single(1))[0]
	}
	if c.opset >= 11 {
		c.ignore("sorted") // without it, any order will do
		if c.integer("largest", 1) == 0 {
			rank = (*graph.Node).BottomK
		}
	}
	values, indices := rank(x, k, c.integer("axis", -1))
	return []*graph.Node{values, indices}
}
