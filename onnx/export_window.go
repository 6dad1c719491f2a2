package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// These rules write the primitives that slide a window. Most models need only the composites above them.

func windowAttributes(w *ir.Window) []*schema.Attribute {
	attributes := []*schema.Attribute{intsAttribute("strides", w.Strides), intsAttribute("dilations", w.Dilations)}
	if w.Size != nil {
		return append(attributes, intsAttribute("kernel_shape", w.Size))
	}
	return append(attributes, intAttribute("group", w.Groups))
}

func exportConv(e *exporter, n *ir.Node, x []exported) exported {
	return asOp("Conv", commonTypes)(e, n, x).with(windowAttributes(n.Window)...)
}

// exportConvTranspose adds zeros where the result is longer than the windows reach.
func exportConvTranspose(e *exporter, n *ir.Node, x []exported) exported {
	y, rank := asOp("ConvTranspose", commonTypes)(e, n, x).with(windowAttributes(n.Window)...), len(n.Shape)
	pads := make([]ir.Dim, 2*rank)
	for axis := 2; axis < rank; axis++ {
		pads[rank+axis] = n.Shape[axis].Sub(n.Window.Reach(axis-2, n.Args[0].Shape[axis], n.Args[1].Shape[axis]))
	}
	if ir.SameShape(pads, make([]ir.Dim, 2*rank)) {
		return y
	}
	return y.op("Pad", e.dims(pads...))
}

// exportConvKernel writes a Conv in which the batch and the channels trade places, as do strides and dilations.
func exportConvKernel(e *exporter, n *ir.Node, x []exported) exported {
	shape, rank, groups := n.Args[0].Shape, len(n.Shape), ir.Fixed(n.Window.Groups)
	batch, perGroup, image := shape[0], n.Shape[1], shape[2:]
	input := x[0].in(commonTypes).reshaped(shape, append([]ir.Dim{batch, groups, perGroup}, image...)).
		transposed(append([]int{2, 1, 0}, span(3, rank+1)...)).
		reshaped(append([]ir.Dim{perGroup, groups, batch}, image...), append([]ir.Dim{perGroup, groups.Mul(batch)}, image...))
	swap := append([]int{1, 0}, span(2, rank)...)
	w := &ir.Window{Strides: n.Window.Dilations, Dilations: n.Window.Strides, Groups: n.Window.Groups}
	kernel := input.op("Conv", x[1].in(commonTypes).transposed(swap)).with(windowAttributes(w)...).transposed(swap)
	return kernel.op("Slice", e.list(make([]int, rank)...), e.dims(n.Shape...))
}

// taps returns the position of each tap of count windows along their ith axis, as [count, taps].
func (e *exporter) taps(w *ir.Window, i int, count ir.Dim) exported {
	return e.positions(count, w.Strides[i]).op("Unsqueeze", e.list(1)).op("Add", e.positions(ir.Fixed(w.Size[i]), w.Dilations[i]))
}

// tapsInline returns the axes of an Unfold's result, in an order where each axis of taps follows the one of its windows.
func tapsInline(rank int, axes []int) []int {
	order := span(0, rank)
	for i, axis := range slices.Backward(axes) {
		order = slices.Insert(order, axis+1, rank+i)
	}
	return order
}

func exportUnfold(e *exporter, n *ir.Node, operands []exported) exported {
	x := operands[0]
	for i, axis := range slices.Backward(n.Axes) {
		x = x.gathered(e.taps(n.Window, i, n.Shape[axis]), axis)
	}
	inline := tapsInline(len(n.Args[0].Shape), n.Axes)
	return x.transposed(mapped(span(0, len(inline)), func(axis int) int { return slices.Index(inline, axis) }))
}

func exportFold(e *exporter, n *ir.Node, operands []exported) exported {
	from, inline := n.Args[0].Shape, tapsInline(len(n.Shape), n.Axes)
	shape := slices.Clone(from[:len(n.Shape)])
	for i, axis := range n.Axes {
		shape[axis] = shape[axis].Mul(ir.Fixed(n.Window.Size[i]))
	}
	x := operands[0].in(wideTypes).transposed(inline).reshaped(mapped(inline, func(axis int) ir.Dim { return from[axis] }), shape)
	for i, axis := range n.Axes {
		folded := ir.Replace(shape, axis, n.Shape[axis])
		positions := e.taps(n.Window, i, from[axis]).op("Reshape", e.list(-1))
		x, shape = x.whole(0).expanded(folded).scattered(positions, x, shape, axis, "add"), folded
	}
	return x
}
