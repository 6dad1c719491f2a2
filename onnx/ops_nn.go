package onnx

import (
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// alongAxis builds Softmax and its kin. Before opset 13 they worked on all the axes from the given one on.
func alongAxis(f func(x *graph.Node, axis int) *graph.Node) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x := c.typedInput(0, ir.Floats)
		rows, axis := x, 1
		if c.opset < 13 {
			rows = c.sound(asMatrix(x, c.axis(c.integer("axis", 1), x.Rank())))
		} else {
			axis = c.axis(c.integer("axis", -1), x.Rank())
		}
		if is(rows.Dim(axis), 0) {
			return x
		}
		return sliced(c.sound(f(neverEmpty(rows, -1, axis), axis)), axis, fixed(0), rows.Dim(axis)).Reshape(x.Shape())
	}
}

func hardmax(x *graph.Node, axis int) *graph.Node {
	return x.ArgMax(axis).Unsqueeze(axis).Equal(x.Graph().Iota(x.Dim(axis)).Along(x, axis)).Cast(x.DType())
}

func (c *call) refuseTraining(training bool) {
	if training {
		c.check(unsupported("it is in training mode; export the model for inference"))
	}
}

func matMul(c *call) *graph.Node {
	if y := c.quantizedProduct(c.input(0), c.input(1), false); y != nil {
		return y
	}
	return c.input(0).MatMul(c.input(1))
}

func gemm(c *call) *graph.Node {
	if c.opset < 7 {
		c.ignore("broadcast")
	}
	matrix := func(i int, transposed string) *graph.Node {
		x := c.input(i)
		c.require(x.Rank() == 2, "input %d must be a matrix, not %v", i, x.Shape())
		if c.flag(transposed) {
			x = x.Transpose()
		}
		return x
	}
	a, b := matrix(0, "transA"), matrix(1, "transB")
	alpha, beta := c.float("alpha", 1), c.float("beta", 1)
	whole := alpha == math.Trunc(alpha) && beta == math.Trunc(beta) && min(alpha, beta) >= 0
	scaled := func(x *graph.Node, factor float64) *graph.Node {
		if !isFloat(x.DType()) && !whole {
			x = x.Cast(tensor.Float64)
		}
		if factor == 1 {
			return x
		}
		return x.Mul(c.g.Scalar(factor))
	}
	y := c.quantizedProduct(a, c.input(1), c.flag("transB"))
	if y == nil {
		y = widened(a).MatMul(widened(b))
	}
	y = c.sound(scaled(y, alpha))
	if c.has(2) {
		if bias := c.input(2); beta != 0 {
			y = y.Add(scaled(widened(bias), beta).BroadcastTo(y.Shape()))
		}
	}
	return y.Cast(a.DType())
}
