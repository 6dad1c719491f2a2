package nn

import (
	"cmp"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// BatchNorm gives each channel a mean of 0 and a variance of 1, and then scales and shifts it. There is no training mode:
// build the training step with [BatchNorm.Train], and predictions with [BatchNorm.Apply].
type BatchNorm struct {
	// These four are [channels]. Bias may be nil.
	Weight, Bias, RunningMean, RunningVariance *graph.Node
	// Batches counts the updates, as an Int64 scalar.
	Batches           *graph.Node
	Epsilon, Momentum float64
}

// BatchNormOptions holds the settings of [NewBatchNorm].
type BatchNormOptions struct {
	// Epsilon is added to the variance. 0 means 1e-5.
	Epsilon float64
	// Momentum is the share of each batch in the running statistics, as in PyTorch. 0 means 0.1.
	Momentum float64
	DType    tensor.DType
}

// NewBatchNorm makes the variables name.weight and name.running_var, which start as ones, and name.bias,
// name.running_mean and name.num_batches_tracked, which start as zeros.
func NewBatchNorm(g *graph.Graph, name string, channels int, o *BatchNormOptions) *BatchNorm {
	o = cmp.Or(o, &BatchNormOptions{})
	b := newNormBuilder(g, name, o.DType, o.Epsilon)
	b.require(o.Momentum >= 0 && o.Momentum <= 1, graph.ErrValue, "Momentum is %v, but must be from 0 to 1", o.Momentum)
	ones, zeros := g.Ones(b.dtype, channels), g.Zeros(b.dtype, channels)
	return &BatchNorm{
		Weight: b.variable("weight", ones), Bias: b.variable("bias", zeros),
		RunningMean: b.variable("running_mean", zeros), RunningVariance: b.variable("running_var", ones),
		Batches: g.Var(b.nameOf("num_batches_tracked"), cmp.Or(b.failed, g.Zeros(tensor.Int64))),
		Epsilon: cmp.Or(o.Epsilon, defaultEpsilon), Momentum: cmp.Or(o.Momentum, 0.1),
	}
}

// Apply normalises x [N, channels, ...] by the running statistics, which get no gradient.
func (b *BatchNorm) Apply(x *graph.Node) *graph.Node {
	return onFloats(x, b.Weight, func() *graph.Node {
		wide := widened(x)
		statistic := func(v *graph.Node) *graph.Node { return v.StopGradient().Cast(wide.DType()) }
		centred := wide.Sub(statistic(b.RunningMean).Along(wide, 1))
		deviation := statistic(b.RunningVariance).Add(x.Graph().Scalar(b.Epsilon)).Sqrt()
		return affine(centred, b.Weight.Cast(wide.DType()).Div(deviation), b.Bias, 1).Cast(x.DType())
	})
}

// Train normalises x [N, channels, ...] by its own statistics. It also returns the updates that move the running ones towards
// them, which belong in the training step's Func. A channel needs two values to have a variance. Fewer are an error if
// that is known while building, and otherwise leave the running statistics as they are.
func (b *BatchNorm) Train(x *graph.Node) (y *graph.Node, updates []graph.Update) {
	y = onFloats(x, b.Weight, func() *graph.Node {
		if x.Rank() < 2 {
			return refuse(list(x), graph.ErrShape, "it takes [N, channels, ...]")
		}
		axes, count := []int{0}, x.Dim(0)
		for axis := 2; axis < x.Rank(); axis++ {
			axes, count = append(axes, axis), count.Mul(x.Dim(axis))
		}
		if n, static := count.Static(); static && n < 2 {
			return refuse(list(x), graph.ErrShape, "each channel needs two values or more")
		}
		wide := widened(x)
		updates = b.track(wide, axes, x.Graph().DimValue(count).Cast(wide.DType()))
		return affine(wide.LayerNorm(b.Epsilon, axes...), b.Weight, b.Bias, 1).Cast(x.DType())
	})
	if y.Err() != nil {
		return y, []graph.Update{graph.Assign(y, y)}
	}
	return y, updates
}

// track returns the updates of the statistics, for a batch x that has count values in each channel.
func (b *BatchNorm) track(x *graph.Node, axes []int, count *graph.Node) []graph.Update {
	g := x.Graph()
	enough := count.Greater(g.Int(1))
	blend := func(running, batch *graph.Node) graph.Update {
		next := running.Cast(x.DType()).Mul(g.Scalar(1 - b.Momentum)).Add(batch.Mul(g.Scalar(b.Momentum)))
		return graph.Assign(running, enough.Where(next.Cast(running.DType()), running))
	}
	unbiased := x.Variance(axes...).Mul(count.Div(count.Sub(g.Int(1))))
	return []graph.Update{
		blend(b.RunningMean, x.Mean(axes...)),
		blend(b.RunningVariance, unbiased),
		graph.Assign(b.Batches, b.Batches.Add(enough.Cast(tensor.Int64))),
	}
}

// Parameters returns the variables to train, which leaves out the statistics.
func (b *BatchNorm) Parameters() []*graph.Node { return present(b.Weight, b.Bias) }
