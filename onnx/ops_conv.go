package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// A convolution is a Conv or a ConvTranspose in parts, so that it can be built again with other weights.
type convolution struct {
	window
	transposed bool
	// bias may be nil.
	x, kernel, bias *graph.Node
}

// convolution reads the attributes that all of ONNX's convolutions share. It returns auto_pad too.
func (c *call) convolution(x, kernel *graph.Node) (v convolution, autoPad string) {
	c.require(x.Rank() == kernel.Rank(), "the input %v and the kernel %v differ in rank", x.Shape(), kernel.Shape())
	if x.Rank() > 5 {
		c.check(unsupported("the input %v has more than 3 spatial axes", x.Shape()))
	}
	size := c.ints("kernel_shape")
	if len(size) == 0 {
		size = mapped(kernel.Shape()[2:], c.static)
	}
	c.require(ir.MayEqual(ir.FixedShape(size), graphir.Node(kernel).Shape[2:]),
		"kernel_shape is %v, but the kernel is %v", size, kernel.Shape())
	v = convolution{window: c.window(size, true), x: x, kernel: c.sound(reshaped(kernel, kernel.Shape()[:2], size))}
	v.Groups = c.integer("group", 1)
	c.require(v.Groups > 0, "group is %d, but must be positive", v.Groups)
	return v, c.autoPad(v.window)
}

func (v convolution) build() *graph.Node {
	name := "Conv"
	if v.transposed {
		name = "ConvTranspose"
	}
	v.Size = nil // the kernel gives it
	y := graphir.Compose(v.composite(name, v.x, v.kernel))
	if v.bias != nil {
		y = y.Add(v.bias.Along(y, 1))
	}
	return y
}

// scaledKernel returns the kernel with each output channel's weights multiplied by a factor.
func (v convolution) scaledKernel(factors *graph.Node) *graph.Node {
	if !v.transposed {
		return v.kernel.Mul(factors.Along(v.kernel, 0))
	}
	shape := v.kernel.Shape() // [in, out/groups, spatial...]
	grouped := v.kernel.Reshape(v.Groups, shape[0].FloorDiv(v.Groups), shape[1:])
	return grouped.Mul(withRank(factors.Reshape(v.Groups, 1, shape[1]), len(shape)+1)).Reshape(shape)
}

func conv(c *call) *graph.Node {
	if y := c.quantizedConv(c.image(0, ir.Floats), c.image(1, ir.Floats)); y != nil {
		if c.has(2) {
			return y.Add(c.input(2).Along(c.sound(y), 1))
		}
		return y
	}
	v, autoPad := c.convolution(c.image(0, ir.Floats), c.image(1, ir.Floats))
	v.padSame(v.x, autoPad)
	v.bias = c.optional(2)
	return c.convolved(v, isConstant(v.kernel) && (v.bias == nil || isConstant(v.bias)))
}

func convTranspose(c *call) *graph.Node {
	v, autoPad := c.convolution(c.image(0, ir.Floats), c.image(1, ir.Floats))
	rank := len(v.Size)
	extra, wanted := c.perAxis("output_padding", rank, 0), c.ints("output_shape")
	if len(wanted) == rank+2 { // some exporters give the batch and the channels too
		wanted = wanted[2:]
	}
	c.require(len(wanted) == 0 || len(wanted) == rank && slices.Min(wanted) > 0,
		"output_shape %v does not suit the input %v", wanted, v.x.Shape())
	for i, length := range v.x.Shape()[2:] {
		if len(wanted) > 0 || isSame(autoPad) {
			target := length.Mul(v.Strides[i])
			if len(wanted) > 0 {
				target = fixed(wanted[i])
			}
			// An odd position comes off the end for SAME_UPPER, and otherwise off the start. What is lacking goes at the end.
			excess, odd := v.reach(i, length).Add(extra[i]).Sub(target), 1
			if autoPad == "SAME_UPPER" {
				odd = 0
			}
			v.before[i] = excess.Max(0).Add(odd).FloorDiv(2)
			v.after[i] = excess.Sub(v.before[i])
		}
		v.after[i] = v.after[i].Sub(extra[i])
	}
	v.transposed, v.bias = true, c.optional(2)
	return c.convolved(v, isConstant(v.kernel) && (v.bias == nil || isConstant(v.bias)))
}

// convolved builds a convolution. One with constant weights is noted, for the node that reads it to fold itself into.
// Halves are not, since scaled weights could leave their narrow range.
func (c *call) convolved(v convolution, constant bool) *graph.Node {
	y := c.sound(v.build())
	if constant && !ir.Halves.Has(y.DType()) && len(c.node.Output) == 1 && c.readers[c.node.Output[0]] == 1 {
		c.foldable[c.node.Output[0]] = v
	}
	return y
}

// isConstant reports whether x is a stored tensor, or a view or a cast of one.
func isConstant(x *graph.Node) bool {
	n := graphir.Node(x)
	for n.Op == ir.Cast || n.Op.Row().Class == ir.View {
		n = n.Args[0]
	}
	return n.Op == ir.Const
}

// folded returns input i times scale plus shift as one convolution, or nil unless that input is one that can take
// them. They are constants that broadcast against the input, and either may be nil.
func (c *call) folded(i int, scale, shift *graph.Node) *graph.Node {
	v, can := c.foldable[c.node.Input[i]]
	y := c.input(i)
	perChannel := func(x *graph.Node) *graph.Node {
		return x.BroadcastTo(1, y.Dim(1), slices.Repeat([]int{1}, y.Rank()-2)).Reshape(y.Dim(1))
	}
	for _, x := range []*graph.Node{scale, shift} {
		can = can && (x == nil || x.DType() == y.DType() && perChannel(x).Err() == nil)
	}
	if !can {
		return nil
	}
	if scale != nil {
		if v.kernel = v.scaledKernel(perChannel(scale)); v.bias != nil {
			v.bias = v.bias.Mul(perChannel(scale))
		}
	}
	switch {
	case shift != nil && v.bias != nil:
		v.bias = v.bias.Add(perChannel(shift))
	case shift != nil:
		v.bias = perChannel(shift)
	}
	return c.convolved(v, true)
}

// foldedArithmetic returns the call's result as a convolution if it scales or shifts one by a constant, or else nil.
func (c *call) foldedArithmetic() *graph.Node {
	op := c.node.GetOpType()
	if c.opset < 7 || !slices.Contains([]string{"Add", "Sub", "Mul", "Div"}, op) {
		return nil
	}
	for i := range 2 {
		other := c.input(1 - i)
		if _, can := c.foldable[c.node.Input[i]]; !can || !isConstant(other) {
			continue
		}
		switch {
		case op == "Add":
			return c.folded(i, nil, other)
		case op == "Sub" && i == 0:
			return c.folded(i, nil, other.Neg())
		case op == "Mul":
			return c.folded(i, other, nil)
		case op == "Div" && i == 0:
			return c.folded(i, reciprocal(other), nil)
		}
	}
	return nil
}

func col2Im(c *call) *graph.Node {
	x, image, size := c.typedInput(0, ir.Numbers), c.shape(1), mapped(c.shape(2), c.static)
	c.require(x.Rank() == 3 && len(image) > 0 && len(size) == len(image) && slices.Min(size) > 0 && slices.Max(size) <= ir.MaxWindow,
		"the input %v, the image %v and the block %v do not suit each other", x.Shape(), image, size)
	w, rank, area := c.window(size, true), len(size), product(mapped(size, fixed))
	counts := mapped(span(0, rank), func(i int) graph.Dim {
		return image[i].Add(w.before[i]).Add(w.after[i]).Sub(w.reach(i, fixed(1))).FloorDiv(w.Strides[i]).Add(1)
	})
	place, inside := w.places(c.g, image, counts)
	asColumns := func(x *graph.Node) *graph.Node { return x.Reshape(product(counts), area).Transpose() }
	n, channels := x.Dim(0), x.Dim(1).FloorDiv(area)
	columns := asColumns(inside).Where(widened(x).Reshape(n, channels, area, product(counts)), c.g.Int(0))
	y := c.g.Zeros(c.sound(columns).DType(), n, channels, product(image)).ScatterAdd(asColumns(place), columns, 2)
	return y.Reshape(n, channels, image).Cast(x.DType())
}
