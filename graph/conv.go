package graph

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// ConvOptions says how a kernel slides. Nil means the defaults. The lists are copied.
type ConvOptions struct {
	// Strides and Dilations have an entry for each spatial axis. An empty list means ones.
	Strides, Dilations []int
	// Pads has an entry for each spatial axis, which holds for both its ends; or, as in ONNX, one for the start
	// of each axis and then one for the end of each. An empty list means none.
	Pads []int
	// Same, in place of Pads, pads so that Conv divides each length by its stride, rounding up, and ConvTranspose
	// multiplies it. An odd position goes at the end.
	Same bool
	// Groups cuts the channels into equal runs that do not mix. 0 means 1.
	Groups int
	// OutputPadding, for ConvTranspose alone, lengthens each spatial axis of the result at its end.
	OutputPadding []int
}

// Conv slides a kernel [out, in/groups, spatial...] over x [N, in, spatial...], and returns the sums of products
// as [N, out, spatial...]. There are 1 to 3 spatial axes. As in PyTorch and ONNX, the kernel is not flipped,
// and pads hold zeros. A kernel that does not fit in the padded x is an error. For a bias, add bias.Along(y, 1).
func (x *Node) Conv(kernel *Node, o *ConvOptions) *Node {
	o = cmp.Or(o, &ConvOptions{})
	c, failed := o.composite("Conv", x, kernel)
	switch {
	case failed != nil:
		return failed
	case len(o.OutputPadding) > 0:
		return failOn([]*Node{x, kernel}, ErrValue, "only ConvTranspose takes an output padding")
	case o.Same:
		padSame(c, kernel.shape()[2:])
	}
	return compose(c)
}

// ConvTranspose is the gradient of [Node.Conv] by its input: each position of x [N, in, spatial...] adds a multiple
// of the kernel [in, out/groups, spatial...] to the result [N, out, spatial...], a stride from its neighbour's.
// The pads are then taken off, so a length becomes (length-1)*stride + (size-1)*dilation + 1 - pads + output padding.
func (x *Node) ConvTranspose(kernel *Node, o *ConvOptions) *Node {
	o = cmp.Or(o, &ConvOptions{})
	c, failed := o.composite("ConvTranspose", x, kernel)
	if failed != nil {
		return failed
	}
	extra := orRepeated(o.OutputPadding, 0, len(c.Axes))
	if len(extra) != len(c.Axes) || slices.Min(extra) < 0 || slices.Max(extra) > ir.MaxWindow {
		return failOn([]*Node{x, kernel}, ErrValue,
			"the output padding %v must be from 0 to %d, for each of %d spatial axes", extra, ir.MaxWindow, len(c.Axes))
	}
	for i, axis := range c.Axes {
		if o.Same {
			total := c.Window.Span(i, kernel.shape()[axis]).Sub(ir.Fixed(c.Window.Strides[i]))
			c.Before[i] = total.Max(ir.Fixed(0)).Div(ir.Fixed(2))
			c.After[i] = total.Sub(c.Before[i])
		}
		c.After[i] = c.After[i].Sub(ir.Fixed(extra[i]))
	}
	return compose(c)
}

func (o *ConvOptions) composite(name string, x, kernel *Node) (c *ir.Composite, failed *Node) {
	operands := []*Node{x, kernel}
	if err := ir.CheckConvRanks(x.shape(), kernel.shape()); err != nil {
		return nil, failOn(operands, ErrShape, "%w", err)
	}
	w := ir.Window{Strides: o.Strides, Dilations: o.Dilations, Groups: cmp.Or(o.Groups, 1)}
	return sliding(name, operands, w, o.Pads, o.Same)
}

func conv(x *Node, c *ir.Composite) *Node {
	return build(&ir.Node{Op: ir.Conv, Window: c.Window}, x.padded(c.Axes, c.Before, c.After, x.integer(0)), wrap(c.Operands[1]))
}

func convTranspose(x *Node, c *ir.Composite) *Node {
	kernel, zero := wrap(c.Operands[1]), ir.Fixed(0)
	if err := ir.CheckConvRanks(x.shape(), kernel.shape()); err != nil {
		return failOn([]*Node{x, kernel}, ErrShape, "%w", err)
	}
	whole := []ir.Dim{x.shape()[0], kernel.shape()[1].Mul(ir.Fixed(c.Window.Groups))}
	var before, after []ir.Dim
	for i, axis := range c.Axes {
		reach, beyond := c.Window.Reach(i, x.shape()[axis], kernel.shape()[axis]), zero.Sub(c.After[i]).Max(zero)
		if left, static := reach.Sub(c.Before[i]).Sub(c.After[i]).Static(); static && left < 0 {
			return failOn([]*Node{x, kernel}, ErrShape, "the pads %v and %v exceed the result's length %v", c.Before[i], c.After[i], reach)
		}
		whole = append(whole, reach.Add(beyond))
		before, after = append(before, zero.Sub(c.Before[i])), append(after, zero.Sub(c.After[i]).Sub(beyond))
	}
	y := build(&ir.Node{Op: ir.ConvTranspose, Window: c.Window, Shape: whole}, x, kernel)
	return y.padded(c.Axes, before, after, x.integer(0))
}

// A convolution ties three tensors: its input, its kernel and its output. Conv, ConvTranspose and ConvKernel
// each make one of them from the other two, so the gradient by any operand is again one of these ops.

func (s step) convInput(output, kernel *Node) *Node {
	return build(&ir.Node{Op: ir.ConvTranspose, Window: s.y.record().Window, Shape: s.x().shape()}, output, kernel)
}

func (s step) convKernel(input, output *Node) *Node {
	return build(&ir.Node{Op: ir.ConvKernel, Window: s.y.record().Window, Shape: s.x().shape()}, input, output)
}

func (s step) convOutput(input, kernel *Node) *Node {
	if failed := firstFailure(input, kernel); failed != nil {
		return failed
	}
	w := s.y.record().Window
	input = input.reached(w, upTo(input.Rank())[2:], s.x().shape()[2:], kernel.shape()[2:])
	return build(&ir.Node{Op: ir.Conv, Window: w}, input, kernel)
}
