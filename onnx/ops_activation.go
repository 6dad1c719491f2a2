package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
)

func isNegative(x *graph.Node) *graph.Node { return x.Less(x.Graph().Int(0)) }

// formula builds an op of floats from several steps, which round once for halves.
func formula(f func(x *graph.Node) *graph.Node) func(*call) *graph.Node {
	return func(c *call) *graph.Node { return c.apply(f) }
}

func (c *call) apply(f func(x *graph.Node) *graph.Node) *graph.Node {
	return inFloats(c.typedInput(0, ir.Floats), f)
}

// scalar returns a float attribute as an untyped constant.
func (c *call) scalar(name string, fallback float32) *graph.Node {
	return c.g.Scalar(c.float(name, fallback))
}

func leakyRelu(c *call) *graph.Node {
	alpha := c.scalar("alpha", 0.01)
	return inFloats(c.input(0), func(x *graph.Node) *graph.Node { return isNegative(x).Where(x.Mul(alpha), x) })
}

func pRelu(c *call) *graph.Node {
	x, slope := c.input(0), c.input(1)
	if c.opset < 7 && slope.Rank() == 1 { // a slope for each channel
		slope = withRank(slope, x.Rank()-1)
	}
	return isNegative(x).Where(x.Mul(slope.BroadcastTo(x.Shape())), x)
}

// belowZero applies f to the negative elements. It sees 0 in place of the others, since an overflow on the side
// that is not taken would make the gradient NaN.
func belowZero(x *graph.Node, f func(x *graph.Node) *graph.Node) *graph.Node {
	negative := isNegative(x)
	return negative.Where(f(negative.Where(x, x.Graph().Int(0))), x)
}

func exponentialLinear(x, alpha *graph.Node) *graph.Node {
	return belowZero(x, func(x *graph.Node) *graph.Node { return x.Expm1().Mul(alpha) })
}

func elu(c *call) *graph.Node {
	return inFloats(c.input(0), func(x *graph.Node) *graph.Node { return exponentialLinear(x, c.scalar("alpha", 1)) })
}

func selu(c *call) *graph.Node {
	alpha, gamma := float32(1.67326319), float32(1.05070102)
	if c.opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return c.apply(func(x *graph.Node) *graph.Node {
		return exponentialLinear(x, c.scalar("alpha", alpha)).Mul(c.scalar("gamma", gamma))
	})
}

func celu(c *call) *graph.Node {
	alpha := c.scalar("alpha", 1)
	return c.apply(func(x *graph.Node) *graph.Node {
		return belowZero(x, func(x *graph.Node) *graph.Node { return x.Div(alpha).Expm1().Mul(alpha) })
	})
}

func gelu(c *call) *graph.Node {
	if c.choice("approximate", "none", "tanh") == "tanh" {
		return c.input(0).GeluTanh()
	}
	return c.input(0).Gelu()
}

func hardSigmoid(c *call) *graph.Node {
	return c.apply(func(x *graph.Node) *graph.Node {
		return x.Mul(c.scalar("alpha", 0.2)).Add(c.scalar("beta", 0.5)).Clip(c.g.Int(0), c.g.Int(1))
	})
}

func hardSwish(x *graph.Node) *graph.Node {
	g := x.Graph()
	return x.Mul(x.Add(g.Int(3)).Clip(g.Int(0), g.Int(6)).Mul(g.Scalar(1.0 / 6)))
}

// swish builds x * sigmoid(alpha * x), given alpha's default.
func swish(alpha float32) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		return c.apply(func(x *graph.Node) *graph.Node { return x.Mul(x.Mul(c.scalar("alpha", alpha)).Sigmoid()) })
	}
}

func mish(x *graph.Node) *graph.Node { return x.Mul(x.Softplus().Tanh()) }

func softsign(x *graph.Node) *graph.Node { return x.Div(x.Abs().Add(x.Graph().Int(1))) }

func thresholdedRelu(c *call) *graph.Node {
	return c.apply(func(x *graph.Node) *graph.Node { return x.Greater(c.scalar("alpha", 1)).Where(x, c.g.Int(0)) })
}

func shrink(c *call) *graph.Node {
	bias, limit := c.scalar("bias", 0), c.scalar("lambd", 0.5)
	return inFloats(c.typedInput(0, ir.Numbers), func(x *graph.Node) *graph.Node {
		return x.Less(limit.Neg()).Where(x.Add(bias), x.Greater(limit).Where(x.Sub(bias), c.g.Int(0)))
	})
}
