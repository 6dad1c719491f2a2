package onnx

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

func reshape(c *call) *graph.Node {
	x := c.input(0)
	var shape []graph.Dim
	if c.opset < 5 {
		shape = mapped(c.ints("shape"), fixed)
	} else {
		shape = c.shape(1)
	}
	if c.opset < 14 || !c.flag("allowzero") {
		for axis, d := range shape {
			if is(d, 0) {
				shape[axis] = x.Dim(axis)
			}
		}
	}
	return x.Reshape(shape)
}

// reshaped is Reshape, but returns x itself where the shape stays.
func reshaped(x *graph.Node, dims ...any) *graph.Node {
	y := x.Reshape(dims...)
	if y.Err() == nil && slices.EqualFunc(graphir.Node(x).Shape, graphir.Node(y).Shape, ir.Dim.Equal) {
		return x
	}
	return y
}

// asMatrix merges the axes before a boundary, and those after it.
func asMatrix(x *graph.Node, boundary int) *graph.Node {
	shape := x.Shape()
	return x.Reshape(product(shape[:boundary]), product(shape[boundary:]))
}

func flatten(c *call) *graph.Node {
	x, boundary := c.input(0), c.integer("axis", 1)
	if boundary != x.Rank() { // it may also be after the last axis
		boundary = c.axis(boundary, x.Rank())
	}
	return asMatrix(x, boundary)
}

func squeeze(c *call) *graph.Node {
	x, axes := c.input(0), c.axes(1, 13)
	if len(axes) == 0 {
		for _, d := range x.Shape() {
			if _, static := d.Static(); !static {
				c.check(fmt.Errorf("%w: with no axes, the rank depends on whether %v is 1", ErrDynamic, d))
			}
		}
	}
	return x.Squeeze(axes...)
}

func unsqueeze(c *call) *graph.Node {
	axes := c.axes(1, 13)
	c.require(len(axes) > 0 || c.has(1), "the axes are missing")
	return c.input(0).Unsqueeze(axes...)
}

func transpose(c *call) *graph.Node { return c.input(0).Transpose(c.ints("perm")...) }

// expand broadcasts both ways: where the given shape has 1 or no axis, x keeps its own.
func expand(c *call) *graph.Node {
	x, shape := c.input(0), c.shape(1)
	shape = slices.Concat(x.Shape()[:max(x.Rank()-len(shape), 0)], shape)
	for back := 1; back <= x.Rank(); back++ {
		if at := len(shape) - back; is(shape[at], 1) {
			shape[at] = x.Dim(-back)
		}
	}
	return x.BroadcastTo(shape)
}

func concat(c *call) *graph.Node {
	if c.opset >= 4 {
		c.required("axis", schema.Attribute_INT)
	}
	return c.joined(c.integer("axis", 1), c.allInputs()...)
}

func tile(c *call) *graph.Node {
	x := c.input(0)
	if c.opset < 6 {
		return tileAxis(x, c.axis(c.static(c.dims(c.single(2))[0]), x.Rank()), c.dims(c.single(1))[0])
	}
	repeats := c.shape(1)
	c.require(len(repeats) == x.Rank(), "the repeats %v do not suit the shape %v", repeats, x.Shape())
	for axis, times := range repeats {
		x = c.sound(tileAxis(x, axis, times))
	}
	return x
}

func tileAxis(x *graph.Node, axis int, times graph.Dim) *graph.Node {
	if is(times, 1) {
		return x
	}
	shape := x.Shape()
	repeated := x.Unsqueeze(axis).BroadcastTo(shape[:axis], times, shape[axis:])
	return repeated.Reshape(shape[:axis], times.Mul(shape[axis]), shape[axis+1:])
}

// blocks returns the four lengths of input 0, and the side of the blocks that move between its pixels and channels.
func (c *call) blocks() (n, channels, height, width graph.Dim, side int) {
	shape := c.input(0).Shape()
	c.require(len(shape) == 4, "input 0 must be [batch, channels, height, width], not %v", shape)
	return shape[0], shape[1], shape[2], shape[3], c.positive("blocksize")
}

func depthToSpace(c *call) *graph.Node {
	n, channels, height, width, side := c.blocks()
	x, depth := c.input(0), channels.FloorDiv(side).FloorDiv(side)
	if c.opset >= 11 && c.choice("mode", "DCR", "CRD") == "CRD" {
		x = x.Reshape(n, depth, side, side, height, width).Transpose(0, 1, 4, 2, 5, 3)
	} else {
		x = x.Reshape(n, side, side, depth, height, width).Transpose(0, 3, 4, 1, 5, 2)
	}
	return x.Reshape(n, depth, height.Mul(side), width.Mul(side))
}

func spaceToDepth(c *call) *graph.Node {
	n, channels, height, width, side := c.blocks()
	height, width = height.FloorDiv(side), width.FloorDiv(side)
	x := c.input(0).Reshape(n, channels, height, side, width, side).Transpose(0, 3, 5, 1, 2, 4)
	return x.Reshape(n, channels.Mul(side).Mul(side), height, width)
}
