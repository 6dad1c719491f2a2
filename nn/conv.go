package nn

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// Conv is a convolution over 1 to 3 spatial axes.
type Conv struct {
	// Weight is [out, in/groups, spatial...]. Bias is [out], or nil for none.
	Weight, Bias *graph.Node
	Options      graph.ConvOptions
}

// ConvOptions holds the settings of [NewConv].
type ConvOptions struct {
	// These are as in [graph.ConvOptions].
	Strides, Dilations, Pads []int
	Same                     bool
	Groups                   int

	NoBias bool
	DType  tensor.DType
}

// NewConv makes the variables name.weight and name.bias for a kernel that has a size along each spatial axis.
// They start uniform within 1/sqrt(n) of 0, where n is the count of inputs that one output sees.
func NewConv(g *graph.Graph, key graph.Key, name string, in, out int, size []int, o *ConvOptions) *Conv {
	o = cmp.Or(o, &ConvOptions{})
	b, groups := newBuilder(g, name, o.DType), max(o.Groups, 1)
	b.require(len(size) >= 1 && len(size) <= 3 && slices.Min(size) > 0, graph.ErrShape, "the size %v must be 1 to 3 positive lengths", size)
	b.require(in >= 0 && out >= 0 && o.Groups >= 0 && in%groups == 0 && out%groups == 0, graph.ErrShape,
		"%d and %d channels do not make %d group(s)", in, out, cmp.Or(o.Groups, 1))
	fanIn := in / groups
	for _, length := range size {
		fanIn *= length
	}
	c := &Conv{
		Weight: b.uniform(key, "weight", fanIn, append([]int{out, in / groups}, size...)...),
		Options: graph.ConvOptions{
			Strides: slices.Clone(o.Strides), Dilations: slices.Clone(o.Dilations), Pads: slices.Clone(o.Pads),
			Same: o.Same, Groups: o.Groups,
		},
	}
	if !o.NoBias {
		c.Bias = b.uniform(key, "bias", fanIn, out)
	}
	return c
}

// Apply maps x [N, in, spatial...] to [N, out, spatial...].
func (c *Conv) Apply(x *graph.Node) *graph.Node {
	return onFloats(x, c.Weight, func() *graph.Node {
		return plusBias(x.Conv(c.Weight.Cast(x.DType()), &c.Options), c.Bias, 1)
	})
}

// Parameters returns the variables to train.
func (c *Conv) Parameters() []*graph.Node { return present(c.Weight, c.Bias) }
