package onnx

import (
	"fmt"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// key returns the node's source of random numbers. Nodes with one seed share theirs.
func (c *call) key(seedKind schema.Attribute_Kind) graph.Key {
	if seed := c.attribute("seed", seedKind); seed != nil {
		return c.rootKey().Split(fmt.Sprint("seed ", seed.GetF(), seed.GetI()))
	}
	return c.rootKey().Split(fmt.Sprint("outputs ", c.node.Output))
}

// A distribution draws floats. Halves are drawn in Float32.
type distribution func(c *call, key graph.Key, t tensor.DType, shape []graph.Dim) *graph.Node

func uniform(c *call, key graph.Key, t tensor.DType, shape []graph.Dim) *graph.Node {
	low := c.scalar("low", 0)
	return key.Uniform(t, shape).Mul(c.scalar("high", 1).Sub(low)).Add(low)
}

func normal(c *call, key graph.Key, t tensor.DType, shape []graph.Dim) *graph.Node {
	return key.Normal(t, shape).Mul(c.scalar("scale", 1)).Add(c.scalar("mean", 0))
}

func (c *call) draw(from distribution, fallback tensor.DType, shape []graph.Dim) *graph.Node {
	t := c.dtypeOr("dtype", fallback)
	c.require(isFloat(t), "it draws floats, not %v", t)
	return from(c, c.key(schema.Attribute_FLOAT), widened(c.g.Zeros(t)).DType(), shape).Cast(t)
}

func random(from distribution) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		return c.draw(from, tensor.Float32, mapped(clampedAll(c.required("shape", schema.Attribute_INTS).Ints), fixed))
	}
}

func randomLike(from distribution) func(*call) *graph.Node {
	return func(c *call) *graph.Node { return c.draw(from, c.input(0).DType(), c.measure(0)) }
}

func bernoulli(c *call) *graph.Node {
	p := widened(c.typedInput(0, ir.Floats))
	return c.key(schema.Attribute_FLOAT).Uniform(p.DType(), p.Shape()).Less(p).Cast(c.dtypeOr("dtype", c.input(0).DType()))
}

func multinomial(c *call) *graph.Node {
	logits := c.typedInput(0, ir.Floats)
	c.require(logits.Rank() == 2, "input 0 must be [batch, classes], not %v", logits.Shape())
	repeated := logits.Unsqueeze(1).BroadcastTo(logits.Dim(0), c.integer("sample_size", 1), logits.Dim(1))
	return c.key(schema.Attribute_FLOAT).Categorical(repeated).Cast(c.dtypeOr("dtype", tensor.Int32))
}

func dropout(c *call) []*graph.Node {
	x, maskType := c.input(0), tensor.Bool
	if c.opset < 10 {
		maskType = x.DType()
	}
	keepAll := []*graph.Node{x, c.g.Ones(maskType, x.Shape())}
	if c.wants(1) {
		c.measure(0)
	}
	if c.opset < 12 {
		ratio := c.float("ratio", 0.5)
		c.refuseTraining(c.opset < 7 && !c.flag("is_test") && ratio != 0)
		return keepAll
	}
	ratio := c.g.Scalar(0.5)
	if c.ignore("seed"); c.has(1) {
		ratio = c.single(1).Cast(widened(x).DType())
	}
	if !c.has(2) || c.static(c.dims(c.single(2))[0]) == 0 {
		return keepAll
	}
	wide := widened(c.typedInput(0, ir.Floats))
	kept := c.key(schema.Attribute_INT).Uniform(wide.DType(), x.Shape()).GreaterEqual(ratio)
	return []*graph.Node{kept.Where(wide.Div(c.g.Int(1).Sub(ratio)), c.g.Int(0)).Cast(x.DType()), kept}
}
