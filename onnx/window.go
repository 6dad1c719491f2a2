package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// A window slides over the spatial axes of an image. Each list has a number for each of them.
type window struct {
	ir.Window
	before, after []graph.Dim
}

// perAxis returns an attribute of count numbers. The least that one may be is also its default.
func (c *call) perAxis(name string, count, least int) []int {
	list := c.ints(name)
	if len(list) == 0 {
		return slices.Repeat([]int{least}, count)
	}
	c.require(len(list) == count && slices.Min(list) >= least && slices.Max(list) <= ir.MaxWindow,
		"%s is %v, but must be %d numbers from %d to %d", name, list, count, least, ir.MaxWindow)
	return list
}

// window reads the strides, the explicit pads and, if the op has them, the dilations.
func (c *call) window(size []int, dilated bool) window {
	rank := len(size)
	pads := mapped(c.perAxis("pads", 2*rank, 0), fixed)
	w := window{before: pads[:rank], after: pads[rank:]}
	w.Size, w.Strides, w.Dilations = size, c.perAxis("strides", rank, 1), slices.Repeat([]int{1}, rank)
	if dilated {
		w.Dilations = c.perAxis("dilations", rank, 1)
	}
	return w
}

func (c *call) kernelShape(x *graph.Node) []int {
	c.require(len(c.required("kernel_shape", schema.Attribute_INTS).Ints) > 0, "kernel_shape is empty")
	return c.perAxis("kernel_shape", x.Rank()-2, 1)
}

// autoPad returns the attribute, and clears w's pads unless they apply.
func (c *call) autoPad(w window) string {
	if c.text("auto_pad", "") == "" { // some exporters write an empty one
		return "NOTSET"
	}
	mode := c.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
	if mode != "NOTSET" {
		for i := range w.Size {
			w.before[i], w.after[i] = fixed(0), fixed(0)
		}
	}
	return mode
}

func isSame(autoPad string) bool { return autoPad == "SAME_UPPER" || autoPad == "SAME_LOWER" }

// reach returns how many positions so many windows span along their ith axis.
func (w window) reach(i int, count graph.Dim) graph.Dim {
	return graphir.WrapDim(w.Reach(i, graphir.Dim(count), ir.Fixed(w.Size[i])))
}

// padSame applies a SAME auto_pad: each length of x becomes that length over the stride, rounded up.
func (w window) padSame(x *graph.Node, autoPad string) {
	if !isSame(autoPad) {
		return
	}
	for i, length := range graphir.Node(x).Shape[2:] {
		before, after := w.SamePads(i, length, ir.Fixed(w.Size[i]), autoPad == "SAME_LOWER")
		w.before[i], w.after[i] = graphir.WrapDim(before), graphir.WrapDim(after)
	}
}

// composite describes the op of that name in package graph, whose options have no room for dynamic pads.
func (w window) composite(name string, operands ...*graph.Node) *ir.Composite {
	return &ir.Composite{
		Name: name, Operands: mapped(operands, graphir.Node), Axes: spatialAxes(operands[0]), Window: &w.Window,
		Before: mapped(w.before, graphir.Dim), After: mapped(w.after, graphir.Dim),
	}
}

// places numbers the pixels of an image in row-major order. For each of counts windows, and each position within
// one, it returns the pixel there and whether that is one and not padding. Both are [counts..., size...].
func (w window) places(g *graph.Graph, lengths, counts []graph.Dim) (place, inside *graph.Node) {
	rank := len(lengths)
	place, inside = g.Zeros(tensor.Int64), g.Ones(tensor.Bool)
	for i, length := range lengths {
		start := withRank(g.Iota(counts[i]).Mul(g.Int(int64(w.Strides[i]))), 2*rank-i)
		offset := withRank(g.Iota(w.Size[i]).Mul(g.Int(int64(w.Dilations[i]))), rank-i)
		wanted := start.Add(offset).Sub(g.DimValue(w.before[i]))
		index := clampedIndex(wanted, length)
		place, inside = place.Mul(g.DimValue(length)).Add(index), inside.And(index.Equal(wanted))
	}
	return place, inside
}
