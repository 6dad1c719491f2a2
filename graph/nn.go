package graph

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Relu returns max(x, 0). Its gradient at 0 is 0.
func (x *Node) Relu() *Node { return x.Maximum(x.integer(0)).marked(ruleRelu, nil, x) }

// Gelu returns x times the standard normal distribution function of x.
func (x *Node) Gelu() *Node {
	return x.inFloats(func(x *Node) *Node {
		return x.Mul(x.scalar(0.5)).Mul(x.Mul(x.scalar(1 / math.Sqrt2)).Erf().Add(x.scalar(1)))
	}).standingFor(&ir.Composite{Name: "Gelu", Operands: records(x)})
}

// GeluTanh returns the approximation of Gelu, x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))).
func (x *Node) GeluTanh() *Node {
	return x.inFloats(func(x *Node) *Node {
		// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
		const linear = 2 * math.Sqrt2 / math.SqrtPi
		return x.Mul(x.Square().Mul(x.scalar(linear * 0.044715)).Add(x.scalar(linear)).Mul(x).Sigmoid())
	}).standingFor(&ir.Composite{Name: "GeluTanh", Operands: records(x)})
}

// Silu returns x * sigmoid(x), which is also called swish.
func (x *Node) Silu() *Node {
	return x.inFloats(func(x *Node) *Node { return x.Mul(x.Sigmoid()) })
}

// Softplus returns log(1 + exp(x)), without overflowing.
func (x *Node) Softplus() *Node {
	return x.inFloats(func(x *Node) *Node {
		return x.Maximum(x.scalar(0)).Add(x.Abs().Neg().Exp().Log1p()).marked(ruleSoftplus, nil, x)
	})
}

// Softmax returns exp(x) divided by its sum along an axis, without overflowing. An empty axis is an error.
func (x *Node) Softmax(axis int) *Node {
	return x.inFloatsAlong([]int{axis}, func(x *Node, axes []int) *Node {
		e := x.belowPeak(axes).Exp()
		return e.Mul(x.scalar(1).Div(e.keptSum(axes))).marked(ruleSoftmax, axes, x)
	})
}

// LogSoftmax returns the logarithm of Softmax, and stays finite where that underflows.
func (x *Node) LogSoftmax(axis int) *Node {
	return x.inFloatsAlong([]int{axis}, func(x *Node, axes []int) *Node {
		shifted := x.belowPeak(axes)
		return shifted.Sub(shifted.Exp().keptSum(axes).Log()).marked(ruleLogSoftmax, axes, x)
	})
}

func (x *Node) belowPeak(axes []int) *Node { return x.Sub(x.Max(axes...).Unsqueeze(axes...)) }

func (x *Node) keptSum(axes []int) *Node { return x.Sum(axes...).Unsqueeze(axes...) }

// LayerNorm returns (x - mean) / sqrt(variance + epsilon) along the axes, which is exactly 0 for equal values.
// No axes means all, the batch included, so that examples would change each other: a layer's usual axis is -1.
// For a gain and a bias, follow it with Mul and Add.
func (x *Node) LayerNorm(epsilon float64, axes ...int) *Node {
	if !(epsilon >= 0) {
		return x.fail(ErrValue, "epsilon is %v, but must be at least 0", epsilon)
	}
	return x.inFloatsAlong(axes, func(x *Node, axes []int) *Node {
		centred := x.centred(axes)
		spread := centred.Square().Mean(axes...).Add(x.scalar(epsilon)).Sqrt()
		y := centred.Mul(x.scalar(1).Div(spread).Unsqueeze(axes...))
		return y.standingFor(&ir.Composite{Name: "LayerNorm", Operands: records(x), Axes: axes, Epsilon: epsilon})
	})
}

// CrossEntropy returns the loss of each example, given logits x whose last axis holds the classes, and
// integer labels with the shape of the other axes. Follow it with Mean. A label out of range fails the run.
func (x *Node) CrossEntropy(labels *Node) *Node {
	if x.Rank() == 0 {
		return failOn([]*Node{x, labels}, ErrShape, "the logits need an axis of classes")
	}
	if labels.untyped() {
		labels = labels.as(tensor.Int64)
	}
	if !ir.Integers.Has(labels.DType()) {
		return failOn([]*Node{x, labels}, ErrDType, "the labels must be integers")
	}
	column := labels.withShape(x.shape()[:x.Rank()-1], x, labels).Unsqueeze(-1)
	return x.inFloats(func(x *Node) *Node {
		logs := x.LogSoftmax(-1)
		return logs.TakeAlong(column, -1).Squeeze(-1).Neg().marked(ruleCrossEntropy, nil, x, column, logs)
	})
}

// MeanSquaredError returns the mean of (x - target)^2 over all axes. The shapes must be equal: nothing broadcasts.
func (x *Node) MeanSquaredError(target *Node) *Node {
	target = target.withShape(x.shape(), x, target)
	return x.Sub(target).inFloats(func(gap *Node) *Node { return gap.Square().Mean() })
}

// Dropout sets each element to 0 with probability rate, and divides the rest by 1 - rate. One key always
// drops the same elements, so pass key.At(step).
func (x *Node) Dropout(key Key, rate float64) *Node {
	if !(rate >= 0 && rate <= 1) {
		return x.fail(ErrValue, "the rate %v is not between 0 and 1", rate)
	}
	return x.inFloats(func(x *Node) *Node {
		scale := 0.0
		if rate < 1 {
			scale = 1 / (1 - rate)
		}
		dropped := key.Uniform(tensor.Float32, x.Shape()).Less(x.scalar(rate))
		return dropped.Where(x.scalar(0), x.Mul(x.scalar(scale)))
	})
}
