package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// beyond is past the end of any axis. Bounds and steps are held to it, so that arithmetic on them cannot overflow.
const beyond = math.MaxInt / 4

func slice(c *call) *graph.Node {
	x := c.input(0)
	var starts, ends []graph.Dim
	if c.opset < 10 {
		starts = mapped(clampedAll(c.required("starts", schema.Attribute_INTS).Ints), fixed)
		ends = mapped(clampedAll(c.required("ends", schema.Attribute_INTS).Ints), fixed)
	} else {
		starts, ends = c.shape(1), c.shape(2)
	}
	axes, steps := c.axes(3, 10), slices.Repeat([]int{1}, len(starts))
	if len(axes) == 0 {
		axes = span(0, len(starts))
	}
	if c.opset >= 10 && c.has(4) {
		steps = mapped(c.shape(4), c.static)
	}
	c.require(len(ends) == len(starts) && len(axes) == len(starts) && len(steps) == len(starts),
		"the starts %v, ends %v, axes %v and steps %v differ in length", starts, ends, axes, steps)
	for i := range axes {
		axes[i] = c.axis(axes[i], x.Rank())
		c.require(!slices.Contains(axes[:i], axes[i]), "axis %d is sliced twice", axes[i])
		x = c.sound(sliceAxis(x, axes[i], starts[i], ends[i], max(min(steps[i], beyond), -beyond)))
	}
	return x
}

func sliceAxis(x *graph.Node, axis int, start, end graph.Dim, step int) *graph.Node {
	length := x.Dim(axis)
	bounds := func(least int) (low, high graph.Dim) {
		if step > 0 {
			return position(start, length, least, 0), position(end, length, least, 0)
		}
		// These are the same elements as a forward range.
		return position(end, length, least, 1), position(start, length, least, 1).Max(1).Min(length)
	}
	// A dynamic axis is taken not to be empty, so that x[:1] and x[-1:] have length 1 and stretch. The slice checks that
	// when it is planned. A length that depends on data is often 0, so for that only those two assume it.
	low, high := bounds(1)
	if isMeasured(length) && !is(high.Sub(low), 1) {
		low, high = bounds(0)
	}
	if !is(low, 0) && high.String() != length.String() { // otherwise they are in order, and the dims stay simple
		high = high.Max(low)
	}
	if x = sliced(x, axis, low, high); step == 1 {
		return x
	}
	return x.Step(axis, step)
}

// position counts a bound from the front, adds shift, and clamps it to an axis that is at least so long.
func position(bound, length graph.Dim, least, shift int) graph.Dim {
	n, static := bound.Static()
	_, fixedLength := length.Static()
	needsClamp := fixedLength || !static || n > least-shift || n < -least-shift
	switch {
	case static && n >= beyond:
		return length
	case static && n <= -beyond:
		return fixed(0)
	}
	negative := fixed(0).Sub(bound).Max(0).Min(1)
	at := bound.Add(length.Mul(negative)).Add(shift)
	if needsClamp {
		return at.Max(0).Min(length)
	}
	return at
}

// sliced is Slice, but adds no node for the whole axis.
func sliced(x *graph.Node, axis int, start, stop graph.Dim) *graph.Node {
	if is(start, 0) && stop.String() == x.Dim(axis).String() {
		return x
	}
	return x.Slice(axis, start, stop)
}

func split(c *call) []*graph.Node {
	x := c.input(0)
	axis := c.axis(c.integer("axis", 0), x.Rank())
	sizes := c.splitSizes(x.Dim(axis))
	c.require(len(sizes) == len(c.node.Output), "there are %d sizes for %d outputs", len(sizes), len(c.node.Output))
	bounds := []graph.Dim{fixed(0)}
	for i, size := range sizes {
		bounds = append(bounds, bounds[i].Add(size))
	}
	total, shape := bounds[len(sizes)], x.Shape()
	gap, static := total.Sub(shape[axis]).Static()
	c.require(!static || gap == 0, "the sizes %v do not add up to %v", sizes, shape[axis])
	x = x.Reshape(shape[:axis], total, shape[axis+1:]) // the same check, for a dynamic axis
	return mapped(span(0, len(sizes)), func(i int) *graph.Node { return x.Slice(axis, bounds[i], bounds[i+1]) })
}

func (c *call) splitSizes(length graph.Dim) []graph.Dim {
	parts := len(c.node.Output)
	c.require(parts > 0, "it has no outputs")
	if c.opset < 13 {
		if sizes := c.ints("split"); len(sizes) > 0 {
			return mapped(sizes, fixed)
		}
	}
	if (c.opset == 1 || c.opset >= 13) && c.has(1) {
		if sizes := c.dims(c.typedInput(1, ir.Numbers)); len(sizes) > 0 {
			return sizes
		}
	}
	if c.opset < 18 {
		return slices.Repeat([]graph.Dim{length.FloorDiv(parts)}, parts)
	}
	c.require(c.integer("num_outputs", parts) == parts, "num_outputs is not the number of outputs, %d", parts)
	chunk := length.Add(parts - 1).FloorDiv(parts)
	if even := length.FloorDiv(parts); is(even.Mul(parts).Sub(length), 0) {
		return slices.Repeat([]graph.Dim{even}, parts)
	}
	return mapped(span(0, parts), func(i int) graph.Dim { return length.Sub(chunk.Mul(i)).Max(0).Min(chunk) })
}
