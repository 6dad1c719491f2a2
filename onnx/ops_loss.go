package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// likelihoodLoss weighs and reduces the negated elements of logs [batch, classes, ...] that the labels of input 1 pick.
func (c *call) likelihoodLoss(logs *graph.Node) *graph.Node {
	shape, zero := c.sound(logs).Shape(), c.g.Int(0)
	c.require(len(shape) >= 2, "input 0 must be [batch, classes, ...], not %v", shape)
	labels := c.shaped(c.typedInput(1, ir.Integers), shape[0], shape[2:]).Cast(tensor.Int64)
	ignored := c.g.Zeros(tensor.Bool, labels.Shape())
	if a := c.attribute("ignore_index", schema.Attribute_INT); a != nil {
		ignored = labels.Equal(c.g.Int(a.GetI()))
		labels = ignored.Where(zero, labels)
	}
	weights := c.g.Ones(logs.DType())
	if c.has(2) {
		weights = widened(c.shaped(c.input(2), shape[1]).Take(labels, 0))
	}
	losses := ignored.Where(zero, logs.TakeAlong(labels.Unsqueeze(1), 1).Squeeze(1).Neg().Mul(weights))
	switch c.choice("reduction", "mean", "sum", "none") {
	case "mean":
		return losses.Sum().Div(ignored.Where(zero, weights).Sum())
	case "sum":
		return losses.Sum()
	}
	return losses
}

func negativeLogLikelihoodLoss(c *call) *graph.Node { return c.apply(c.likelihoodLoss) }

func softmaxCrossEntropyLoss(c *call) []*graph.Node {
	scores := c.typedInput(0, ir.Floats)
	logs := widened(scores).LogSoftmax(1)
	return []*graph.Node{c.likelihoodLoss(logs).Cast(scores.DType()), logs.Cast(scores.DType())}
}
