package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// stashed returns x in the dtype for its statistics, which is at least Float32, and the dtype that the node asks for.
func (c *call) stashed(x *graph.Node) (wide *graph.Node, stash tensor.DType) {
	if stash = c.dtype(c.integer("stash_type", 1)); stash == tensor.Float64 {
		return x.Cast(stash), stash
	}
	return widened(x), stash
}

// trailingAxes returns the axes from the attribute "axis" on.
func (c *call) trailingAxes(x *graph.Node) []int {
	return span(c.axis(c.integer("axis", -1), x.Rank()), x.Rank())
}

func layerNormalization(c *call) []*graph.Node {
	input := c.typedInput(0, ir.Floats)
	axes, epsilon := c.trailingAxes(input), c.float("epsilon", 1e-5)
	x, stash := c.stashed(input)
	y := x.LayerNorm(epsilon, axes...).Cast(input.DType()).Mul(c.input(1).BroadcastTo(x.Shape()))
	if c.has(2) {
		y = y.Add(c.input(2).BroadcastTo(x.Shape()))
	}
	if len(c.node.Output) < 2 {
		return []*graph.Node{y}
	}
	mean, inverseSpread := x.Mean(axes...), reciprocal(x.Variance(axes...).Add(c.g.Scalar(epsilon)).Sqrt())
	return []*graph.Node{y, mean.Unsqueeze(axes...).Cast(stash), inverseSpread.Unsqueeze(axes...).Cast(stash)}
}

// inverseRMS returns one over the root of x's mean square along the axes, which it keeps.
func inverseRMS(x *graph.Node, epsilon float64, axes ...int) *graph.Node {
	return reciprocal(x.Square().Mean(axes...).Add(x.Graph().Scalar(epsilon)).Sqrt()).Unsqueeze(axes...)
}

// rmsNormalization has a second result for SimplifiedLayerNormalization, which is ONNX Runtime's older name for it.
func rmsNormalization(c *call) []*graph.Node {
	input, scale := c.typedInput(0, ir.Floats), c.typedInput(1, ir.Floats)
	x, stash := c.stashed(input)
	inverse := inverseRMS(x, c.float("epsilon", 1e-5), c.trailingAxes(input)...)
	y := x.Mul(inverse).Cast(input.DType()).Cast(scale.DType()).Mul(scale.BroadcastTo(x.Shape()))
	return []*graph.Node{y, inverse.Cast(stash)}
}

// affineAlong multiplies x by input 1 and adds input 2, which both lie along axis 1.
func (c *call) affineAlong(x *graph.Node) *graph.Node {
	parameter := func(i int) *graph.Node { return c.typedInput(i, ir.Floats).Cast(x.DType()).Along(x, 1) }
	return x.Mul(parameter(1)).Add(parameter(2))
}

func instanceNormalization(c *call) *graph.Node {
	return inFloats(c.image(0, ir.Floats), func(x *graph.Node) *graph.Node {
		return c.affineAlong(x.LayerNorm(c.float("epsilon", 1e-5), spatialAxes(x)...))
	})
}

func groupNormalization(c *call) *graph.Node {
	input, groups := c.typedInput(0, ir.Floats), c.positive("num_groups")
	c.require(input.Rank() >= 2, "input 0 must be [batch, channels, ...], not %v", input.Shape())
	x, shape := widened(input), input.Shape()
	if c.opset >= 21 {
		x, _ = c.stashed(input)
	}
	y := c.sound(x.Reshape(shape[0], groups, shape[1].FloorDiv(groups), shape[2:]))
	y = y.LayerNorm(c.float("epsilon", 1e-5), spatialAxes(y)...)
	if c.opset >= 21 { // the parameters are for each channel, and no longer for each group
		y = y.Reshape(shape)
	}
	return c.affineAlong(y).Reshape(shape).Cast(input.DType())
}

func batchNormalization(c *call) []*graph.Node {
	c.ignore("momentum", "spatial") // the parameters' shapes show whether they are spatial
	if c.opset >= 14 && c.flag("training_mode") {
		return c.normalizedByBatch()
	}
	c.refuseTraining(slices.ContainsFunc(span(1, len(c.node.Output)), c.wants) || c.opset < 7 && !c.flag("is_test"))
	return []*graph.Node{c.normalizedByStatistics()}
}

// normalizedByBatch is BatchNormalization in training mode. It returns the new running mean and variance too.
func (c *call) normalizedByBatch() []*graph.Node {
	input := c.typedInput(0, ir.Floats)
	c.require(input.Rank() >= 2, "input 0 must be [batch, channels, ...], not %v", input.Shape())
	x, axes, momentum := widened(input), append(spatialAxes(input), 0), c.scalar("momentum", 0.9)
	running := func(i int, current *graph.Node) *graph.Node {
		old := c.shaped(c.input(i), x.Dim(1))
		return old.Cast(x.DType()).Mul(momentum).Add(current.Mul(c.g.Int(1).Sub(momentum))).Cast(old.DType())
	}
	y := c.affineAlong(x.LayerNorm(c.float("epsilon", 1e-5), axes...))
	return []*graph.Node{y.Cast(input.DType()), running(3, x.Mean(axes...)), running(4, x.Variance(axes...))}
}

func (c *call) normalizedByStatistics() *graph.Node {
	epsilon := c.scalar("epsilon", 1e-5)
	return inFloats(c.input(0), func(x *graph.Node) *graph.Node {
		parameter := func(i int) *graph.Node { return withRank(c.input(i), x.Rank()-1).Cast(x.DType()) }
		gain := parameter(1).Div(parameter(4).Add(epsilon).Sqrt())
		if !slices.ContainsFunc(mapped(span(1, 5), c.input), func(p *graph.Node) bool { return !isConstant(p) }) {
			if y := c.folded(0, gain, parameter(2).Sub(parameter(3).Mul(gain))); y != nil {
				return y
			}
		}
		return x.Sub(parameter(3)).Mul(gain).Add(parameter(2)).BroadcastTo(x.Shape())
	})
}

// localResponseNormalization pools along the channels, as if they were an axis of the image.
func localResponseNormalization(c *call) *graph.Node {
	size := c.positive("size")
	return inFloats(c.image(0, ir.Floats), func(x *graph.Node) *graph.Node {
		squares := x.Square().Reshape(x.Dim(0), 1, x.Dim(1), product(x.Shape()[2:]))
		mean := squares.AveragePool([]int{size, 1}, &graph.PoolOptions{
			Strides: []int{1, 1}, Pads: []int{(size - 1) / 2, 0, size / 2, 0}, CountPads: true,
		})
		base := mean.Reshape(x.Shape()).Mul(c.scalar("alpha", 1e-4)).Add(c.scalar("bias", 1))
		return x.Mul(base.Pow(c.scalar("beta", 0.75).Neg()))
	})
}

func lpNormalization(c *call) *graph.Node {
	p, norm := c.integer("p", 2), reduceL2
	c.require(p == 1 || p == 2, "p is %d, not 1 or 2", p)
	if p == 1 {
		norm = reduceL1
	}
	return c.apply(func(x *graph.Node) *graph.Node {
		axis := c.axis(c.integer("axis", -1), x.Rank())
		return x.DivOrZero(norm(x, axis).Unsqueeze(axis))
	})
}

// meanVarianceNormalization is (x - mean) / (deviation + 1e-9). LayerNorm has its epsilon under the root, so
// it gets the least that keeps 0 / 0 away, and a factor supplies the real one.
func meanVarianceNormalization(c *call) *graph.Node {
	axes := []int{0, 2, 3}
	if a := c.attribute("axes", schema.Attribute_INTS); a != nil {
		axes = clampedAll(a.Ints)
	}
	return c.apply(func(x *graph.Node) *graph.Node {
		if len(axes) == 0 {
			axes = span(0, x.Rank())
		}
		deviation := lpRoot(x.Variance(axes...), 2).Unsqueeze(axes...)
		return x.LayerNorm(1e-24, axes...).Mul(deviation.Div(deviation.Add(c.g.Scalar(1e-9))))
	})
}
