package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// distinctAxes returns the axes counted from the front, or all of them if there are none.
func (c *call) distinctAxes(axes []int, rank int) []int {
	if len(axes) == 0 {
		return span(0, rank)
	}
	axes = mapped(axes, func(axis int) int { return c.axis(axis, rank) })
	c.require(len(slices.Compact(slices.Sorted(slices.Values(axes)))) == len(axes), "the axes %v repeat", axes)
	return axes
}

func pad(c *call) *graph.Node {
	x, mode := c.input(0), c.choice("mode", "constant", "reflect", "edge", "wrap")
	fill, axes := c.g.Zeros(x.DType()), span(0, x.Rank())
	var pads []graph.Dim
	if c.opset < 11 {
		name := "pads"
		if c.opset < 2 {
			name = "paddings"
		}
		pads = mapped(clampedAll(c.required(name, schema.Attribute_INTS).Ints), fixed)
		fill = c.scalar("value", 0).Cast(tensor.Float32).Cast(x.DType())
	} else {
		pads = c.dims(c.typedInput(1, ir.Integers))
		if c.nonEmpty(2) {
			fill = c.single(2)
		}
		if c.opset >= 18 && c.has(3) {
			axes = c.distinctAxes(c.axes(3, 18), x.Rank())
		}
	}
	c.require(len(pads) == 2*len(axes), "the pads %v do not suit the axes %v of %v", pads, axes, x.Shape())
	for i, axis := range axes {
		x = c.sound(padAxis(x, axis, pads[i], pads[len(axes)+i], mode, fill))
	}
	return x
}

// padAxis takes negative pads too, which crop. What is cropped is not there to be reflected, repeated or wrapped.
func padAxis(x *graph.Node, axis int, before, after graph.Dim, mode string, fill *graph.Node) *graph.Node {
	crop := func(x *graph.Node) *graph.Node {
		return sliced(x, axis, fixed(0).Sub(before).Max(0), x.Dim(axis).Add(after.Min(0)))
	}
	switch before, after := before.Max(0), after.Max(0); {
	case is(before, 0) && is(after, 0):
		return crop(x)
	case mode == "constant": // one end may crop what the other adds
		return crop(x.Pad(axis, before, after, fill))
	case mode == "reflect":
		return crop(x).PadReflect(axis, before, after)
	case mode == "edge":
		return crop(x).PadEdge(axis, before, after)
	default:
		return crop(x).PadWrap(axis, before, after)
	}
}

// lengthened pads the end of an axis with zeros, to at least its own length.
func lengthened(x *graph.Node, axis int, length graph.Dim) *graph.Node {
	gap, shape := length.Sub(x.Dim(axis)), x.Shape()
	if x.Err() != nil || is(gap, 0) {
		return x
	}
	return reshaped(x.Pad(axis, 0, gap, x.Graph().Int(0)), shape[:axis], length, shape[axis+1:])
}

func centerCropPad(c *call) *graph.Node {
	x, shape := c.input(0), c.shape(1)
	axes := c.distinctAxes(c.ints("axes"), x.Rank())
	c.require(len(shape) == len(axes), "the shape %v does not suit the axes %v", shape, axes)
	for i, axis := range axes {
		gap := shape[i].Sub(x.Dim(axis))
		before := gap.Max(0).FloorDiv(2).Sub(fixed(0).Sub(gap).Max(0).FloorDiv(2))
		x = c.sound(padAxis(x, axis, before, gap.Sub(before), "constant", c.g.Zeros(x.DType())))
	}
	return x
}
