package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// microsoft starts the names of the ops that ONNX Runtime's tools write. They have one version, whatever the opset.
const microsoft = "com.microsoft."

// withBias returns input 0, plus input 1 if that is there.
func (c *call) withBias() *graph.Node {
	x := c.typedInput(0, ir.Floats)
	if c.has(1) {
		return x.Add(c.input(1).Along(x, -1))
	}
	return x
}

func biasGelu(c *call) *graph.Node { return c.withBias().Gelu() }
func fastGelu(c *call) *graph.Node { return c.withBias().GeluTanh() }

// scaledAndShifted multiplies x by one input and adds another, if that is there. They lie along its last axis.
func (c *call) scaledAndShifted(x *graph.Node, gain, bias int) *graph.Node {
	if x = x.Mul(widened(c.input(gain)).Along(x, -1)); c.has(bias) {
		return x.Add(widened(c.input(bias)).Along(x, -1))
	}
	return x
}

// skipSum returns the sum of inputs 0 and 1 and an optional bias, with halves widened.
func (c *call) skipSum(bias int) *graph.Node {
	x := widened(c.typedInput(0, ir.Floats))
	if x = x.Add(widened(c.input(1)).BroadcastTo(x.Shape())); c.has(bias) {
		x = x.Add(widened(c.input(bias)).Along(x, -1))
	}
	return c.sound(x)
}

func skipLayerNormalization(c *call) []*graph.Node {
	x, dtype, epsilon := c.skipSum(4), c.input(0).DType(), c.float("epsilon", 1e-12)
	y := c.scaledAndShifted(x.LayerNorm(epsilon, -1), 2, 3)
	inverseSpread := reciprocal(x.Variance(-1).Add(c.g.Scalar(epsilon)).Sqrt())
	return []*graph.Node{y.Cast(dtype), x.Mean(-1).Unsqueeze(-1), inverseSpread.Unsqueeze(-1), x.Cast(dtype)}
}

func skipSimplifiedLayerNormalization(c *call) []*graph.Node {
	x, dtype := c.skipSum(3), c.input(0).DType()
	inverse := inverseRMS(x, c.float("epsilon", 1e-12), -1)
	y := x.Mul(inverse).Mul(widened(c.input(2)).Along(x, -1))
	return []*graph.Node{y.Cast(dtype), c.g.Zeros(x.DType(), c.sound(inverse).Shape()), inverse, x.Cast(dtype)}
}

func embedLayerNormalization(c *call) []*graph.Node {
	c.ignore("mask_index_type") // it only guides shape inference
	tokens, words := c.typedInput(0, ir.Integers), c.typedInput(2, ir.Floats)
	c.require(tokens.Rank() == 2 && c.has(1) == c.has(4), "it takes tokens of [batch, length], and segments only with their table")
	positions := c.optional(8)
	if positions == nil {
		positions = c.g.Iota(tokens.Dim(1))
	}
	x := widened(words.Take(tokens, 0)).Add(widened(c.input(3).Take(positions, 0)))
	if c.has(1) {
		x = x.Add(widened(c.input(4).Take(c.input(1), 0)))
	}
	lengths := c.g.Zeros(tensor.Int32, tokens.Dim(0))
	if c.has(7) {
		lengths = c.input(7).Equal(c.g.Int(1)).Cast(tensor.Int32).Sum(1)
	}
	y := c.scaledAndShifted(c.sound(x.LayerNorm(c.float("epsilon", 1e-12), -1)), 5, 6)
	return []*graph.Node{y.Cast(words.DType()), lengths, x.Cast(words.DType())}
}
