package nn

import (
	"cmp"
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

const defaultEpsilon = 1e-5

// LayerNorm gives each example a mean of 0 and a variance of 1, and then scales and shifts it.
type LayerNorm struct {
	// Weight has the shape of the last axes, which are normalised together. So has Bias, unless it is nil.
	Weight, Bias *graph.Node
	Epsilon      float64
}

// LayerNormOptions holds the settings of [NewLayerNorm].
type LayerNormOptions struct {
	// Epsilon is added to the variance. 0 means 1e-5.
	Epsilon float64
	NoBias  bool
	DType   tensor.DType
}

// NewLayerNorm makes the variables name.weight and name.bias, which start as ones and zeros, for a last axis of the given width.
func NewLayerNorm(g *graph.Graph, name string, width int, o *LayerNormOptions) *LayerNorm {
	o = cmp.Or(o, &LayerNormOptions{})
	b := newNormBuilder(g, name, o.DType, o.Epsilon)
	l := &LayerNorm{Weight: b.variable("weight", g.Ones(b.dtype, width)), Epsilon: cmp.Or(o.Epsilon, defaultEpsilon)}
	if !o.NoBias {
		l.Bias = b.variable("bias", g.Zeros(b.dtype, width))
	}
	return l
}

// Apply normalises x [..., width].
func (l *LayerNorm) Apply(x *graph.Node) *graph.Node {
	return onFloats(x, l.Weight, func() *graph.Node {
		axes := lastAxes(l.Weight.Rank())
		return affine(widened(x).LayerNorm(l.Epsilon, axes...), l.Weight, l.Bias, axes...).Cast(x.DType())
	})
}

// Parameters returns the variables to train.
func (l *LayerNorm) Parameters() []*graph.Node { return present(l.Weight, l.Bias) }

// RMSNorm divides each example by the root of its mean square, and then scales it.
type RMSNorm struct {
	// Weight has the shape of the last axes, which are normalised together.
	Weight *graph.Node
	// Epsilon is as in the options.
	Epsilon float64
}

// RMSNormOptions holds the settings of [NewRMSNorm].
type RMSNormOptions struct {
	// Epsilon is added to the mean square. 0 means 2^-23, or 2^-52 for a Float64 operand.
	Epsilon float64
	DType   tensor.DType
}

// NewRMSNorm makes the variable name.weight, which starts as ones, for a last axis of the given width.
func NewRMSNorm(g *graph.Graph, name string, width int, o *RMSNormOptions) *RMSNorm {
	o = cmp.Or(o, &RMSNormOptions{})
	b := newNormBuilder(g, name, o.DType, o.Epsilon)
	return &RMSNorm{Weight: b.variable("weight", g.Ones(b.dtype, width)), Epsilon: o.Epsilon}
}

// Apply normalises x [..., width].
func (r *RMSNorm) Apply(x *graph.Node) *graph.Node {
	return onFloats(x, r.Weight, func() *graph.Node {
		axes, wide, precision := lastAxes(r.Weight.Rank()), widened(x), 0x1p-23
		if x.DType() == tensor.Float64 {
			precision = 0x1p-52
		}
		scale := wide.Square().Mean(axes...).Add(x.Graph().Scalar(cmp.Or(r.Epsilon, precision))).Rsqrt()
		return affine(wide.Mul(scale.Unsqueeze(axes...)), r.Weight, nil, axes...).Cast(x.DType())
	})
}

// Parameters returns the variables to train.
func (r *RMSNorm) Parameters() []*graph.Node { return present(r.Weight) }

func newNormBuilder(g *graph.Graph, name string, dtype tensor.DType, epsilon float64) *builder {
	b := newBuilder(g, name, dtype)
	b.require(epsilon >= 0 && !math.IsInf(epsilon, 0), graph.ErrValue, "Epsilon is %v, but must be finite and at least 0", epsilon)
	return b
}

// affine multiplies y by a weight and adds a bias, unless that is nil. Both lie along the axes.
func affine(y, weight, bias *graph.Node, axes ...int) *graph.Node {
	if y.Err() != nil {
		return y
	}
	return plusBias(y.Mul(weight.Cast(y.DType()).Along(y, axes...)), bias, axes...)
}
