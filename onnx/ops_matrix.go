package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// maxDetSize bounds the matrices of Det, which takes a few steps for each row.
const maxDetSize = 256

// diagonals numbers the diagonals of the matrices in a shape: 0 is the main one, and those above it are positive.
func (c *call) diagonals(shape []graph.Dim) *graph.Node {
	c.require(len(shape) >= 2, "input 0 must hold matrices, not %v", shape)
	return c.g.Iota(shape[len(shape)-1]).Sub(c.g.Iota(shape[len(shape)-2]).Unsqueeze(1))
}

func trilu(c *call) *graph.Node {
	x, k, keeps := c.input(0), c.g.Int(0), (*graph.Node).GreaterEqual
	if c.has(1) {
		k = c.single(1)
	}
	if c.integer("upper", 1) == 0 {
		keeps = (*graph.Node).LessEqual
	}
	return keeps(c.diagonals(x.Shape()), k).Where(x, c.g.Zeros(x.DType()))
}

func eyeLike(c *call) *graph.Node {
	shape := c.measure(0)
	c.require(len(shape) == 2, "input 0 must be a matrix, not %v", shape)
	return c.diagonals(shape).Equal(c.g.Int(int64(c.integer("k", 0)))).Cast(c.dtypeOr("dtype", c.input(0).DType()))
}

// det is Gaussian elimination with partial pivoting.
func det(c *call) *graph.Node {
	return c.apply(func(x *graph.Node) *graph.Node {
		c.require(x.Rank() >= 2 && c.static(x.Dim(-1)) == c.static(x.Dim(-2)), "input 0 must hold square matrices, not %v", x.Shape())
		size, batch := c.static(x.Dim(-1)), x.Shape()[:x.Rank()-2]
		if size > maxDetSize {
			c.check(unsupported("its matrices have %d rows, and the limit is %d", size, maxDetSize))
		}
		x = x.Reshape(product(batch), size, size).Cast(tensor.Float64)
		result := c.g.Ones(tensor.Float64, x.Dim(0), 1, 1)
		for n := size; n > 0; n-- {
			best := x.Slice(2, 0, 1).Abs().ArgMax(1)
			top := takeEach(x, best, 1)
			pivot, best := top.Slice(2, 0, 1), best.Unsqueeze(2)
			result = result.Mul(best.Equal(c.g.Int(0)).Where(pivot, pivot.Neg()))
			rest := c.g.Iota(n).Unsqueeze(1).Equal(best).Where(x.Slice(1, 0, 1), x).Slice(1, 1, n)
			x = rest.Slice(2, 1, n).Sub(rest.Slice(2, 0, 1).DivOrZero(pivot).Mul(top.Slice(2, 1, n)))
		}
		return result.Reshape(batch)
	})
}

func einsum(c *call) *graph.Node {
	dtype := c.typedInput(0, ir.Numbers).DType()
	return graph.Einsum(string(c.required("equation", schema.Attribute_STRING).S), mapped(c.allInputs(), widened)...).Cast(dtype)
}
