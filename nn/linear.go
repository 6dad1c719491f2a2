package nn

import (
	"cmp"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// Linear is a fully connected layer.
type Linear struct {
	// Weight is [out, in]. Bias is [out], or nil for none.
	Weight, Bias *graph.Node
}

// LinearOptions holds the settings of [NewLinear].
type LinearOptions struct {
	NoBias bool
	DType  tensor.DType
}

// NewLinear makes the variables name.weight and name.bias, which start uniform within 1/sqrt(in) of 0.
func NewLinear(g *graph.Graph, key graph.Key, name string, in, out int, o *LinearOptions) *Linear {
	o = cmp.Or(o, &LinearOptions{})
	b := newBuilder(g, name, o.DType)
	b.require(in >= 0 && out >= 0, graph.ErrShape, "the widths %d and %d must not be negative", in, out)
	l := &Linear{Weight: b.uniform(key, "weight", in, out, in)}
	if !o.NoBias {
		l.Bias = b.uniform(key, "bias", in, out)
	}
	return l
}

// Apply maps x [..., in] to [..., out].
func (l *Linear) Apply(x *graph.Node) *graph.Node {
	return onFloats(x, l.Weight, func() *graph.Node {
		return plusBias(x.MatMul(l.Weight.Cast(x.DType()).Transpose(1, 0)), l.Bias, -1)
	})
}

// Parameters returns the variables to train.
func (l *Linear) Parameters() []*graph.Node { return present(l.Weight, l.Bias) }
