package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// These rules write views, gathers, scatters and reductions.

func exportReshape(_ *exporter, n *ir.Node, x []exported) exported {
	return x[0].reshaped(n.Args[0].Shape, n.Shape)
}

// reshaped prefers a shape that is constant, which runtimes optimise better. In one, 0 keeps the operand's length
// and -1 stands for the rest.
func (x exported) reshaped(from, to []ir.Dim) exported {
	if ir.SameShape(from, to) {
		return x
	}
	constant, kept, inferred := make([]int, len(to)), 0, 0
	for axis, d := range to {
		switch length, static := d.Static(); {
		case static && length > 0:
			constant[axis] = length
		case axis < len(from) && from[axis].Equal(d):
			kept++
		default:
			constant[axis], inferred = -1, inferred+1
		}
	}
	if inferred == 0 || inferred == 1 && kept == 0 { // nothing can be inferred if a kept length is 0
		return x.op("Reshape", x.list(constant...))
	}
	return x.op("Reshape", x.dims(to...)).with(intAttribute("allowzero", 1))
}

func (x exported) transposed(order []int) exported {
	if slices.IsSorted(order) {
		return x
	}
	return x.op("Transpose").with(intsAttribute("perm", order))
}

func (x exported) expanded(shape []ir.Dim) exported {
	if lengths, static := ir.StaticShape(shape); static && slices.Contains(lengths, 0) {
		return x.weight("", ir.TensorOf(newArray(x.dtype, lengths))) // ONNX Runtime drops an Expand from 1 to 0
	}
	return x.in(ir.AllTypes&^(1<<tensor.BFloat16)).op("Expand", x.dims(shape...)).cast(x.dtype)
}

func (x exported) gathered(indices exported, axis int) exported {
	return x.op("Gather", indices).with(intAttribute("axis", axis))
}

func exportSlice(e *exporter, n *ir.Node, x []exported) exported {
	axis, start := n.Axes[0], n.Dims[0]
	count, length := n.Shape[axis], n.Args[0].Shape[axis]
	end := func(v int64) exported { return e.weight("", tensor.Of([]int64{v})) }
	// A bound at a fixed distance from the end of a dynamic axis counts from there.
	bound := func(at ir.Dim) exported {
		_, fixed := at.Static()
		switch back, static := at.Sub(length).Static(); {
		case fixed || !static || back > 0:
			return e.length(at)
		case back == 0:
			return end(math.MaxInt64)
		default:
			return e.list(back)
		}
	}
	last := length.Sub(ir.Fixed(1))
	whole := count.Sub(last.Div(ir.Fixed(max(n.Step, -n.Step)))).Is(1)
	switch {
	case n.Step == 1:
		return x[0].op("Slice", bound(start), bound(start.Add(count)), e.list(axis))
	case whole && n.Step > 0 && start.Is(0):
		return x[0].op("Slice", e.list(0), end(math.MaxInt64), e.list(axis), e.list(n.Step))
	case whole && n.Step < 0 && start.Equal(last.Max(ir.Fixed(0))):
		return x[0].op("Slice", e.list(-1), end(math.MinInt64), e.list(axis), e.list(n.Step))
	}
	return x[0].gathered(e.positions(count, n.Step).op("Add", e.length(start)), axis)
}

func exportConcat(_ *exporter, n *ir.Node, x []exported) exported {
	return x[0].op("Concat", x[1:]...).with(intAttribute("axis", n.Axes[0]))
}

func asGather(opType string) exportRule {
	return func(_ *exporter, n *ir.Node, x []exported) exported {
		return x[0].op(opType, x[1].in(wideTypes)).with(intAttribute("axis", n.Axes[0]))
	}
}

// scatteredAlong takes one of ONNX's words for the reduction.
func (x exported) scatteredAlong(indices, updates exported, axis int, reduction string) exported {
	if reduction != "none" {
		x, updates = x.in(wideTypes), updates.in(wideTypes)
	}
	return x.op("ScatterElements", indices.in(wideTypes), updates).with(intAttribute("axis", axis), textAttribute("reduction", reduction))
}

// scattered scatters slices into x. The updates have the given shape, and the indices are a vector as long as its axis.
func (x exported) scattered(indices, updates exported, shape []ir.Dim, axis int, reduction string) exported {
	return x.scatteredAlong(indices.laidOn(shape, axis), updates, axis, reduction)
}

// laidOn repeats a vector along the other axes of a shape.
func (x exported) laidOn(shape []ir.Dim, axis int) exported {
	if axis < len(shape)-1 {
		x = x.op("Unsqueeze", x.list(span(1, len(shape)-axis)...))
	}
	return x.expanded(shape)
}

func reductionOf(n *ir.Node) string {
	if n.Op == ir.ScatterAdd || n.Op == ir.ScatterAddAlong {
		return "add"
	}
	return map[ir.Op]string{ir.Identity: "none", ir.Max: "max", ir.Min: "min"}[n.Combine]
}

// lastWith returns, for each of the indices into a shape, the position along the axis of the last one that equals it.
// ONNX does not say which of repeated indices wins, so all of them are given that one's update.
func (e *exporter) lastWith(indices, positions exported, shape []ir.Dim, axis int) exported {
	last := positions.whole(0).expanded(shape).scatteredAlong(indices, positions, axis, "max")
	return last.op("GatherElements", indices.in(wideTypes)).with(intAttribute("axis", axis))
}

func exportScatterAlong(e *exporter, n *ir.Node, x []exported) exported {
	axis, updates, shape := n.Axes[0], x[2], n.Args[1].Shape
	if reductionOf(n) == "none" {
		last := e.lastWith(x[1], e.positions(shape[axis], 1).laidOn(shape, axis), n.Shape, axis)
		updates = updates.op("GatherElements", last).with(intAttribute("axis", axis))
	}
	return x[0].scatteredAlong(x[1], updates, axis, reductionOf(n))
}

func exportScatter(e *exporter, n *ir.Node, x []exported) exported {
	axis, count := n.Axes[0], ir.Product(n.Args[1].Shape)
	shape := ir.Replace(n.Shape, axis, count)
	indices, updates := x[1].reshaped(n.Args[1].Shape, []ir.Dim{count}), x[2].reshaped(n.Args[2].Shape, shape)
	if reductionOf(n) == "none" && !count.Is(1) {
		updates = updates.gathered(e.lastWith(indices, e.positions(count, 1), n.Shape[axis:axis+1], 0), axis)
	}
	return x[0].scattered(indices, updates, shape, axis, reductionOf(n))
}

func exportTopK(e *exporter, n *ir.Node, x []exported) exported {
	axis := n.Axes[0]
	y := x[0].in(orderedTypes).op("TopK", e.length(n.Shape[axis])).with(intAttribute("axis", axis), flagAttribute("largest", n.Step >= 0))
	y.name, y.dtype = e.newName(y.name+"_indices"), tensor.Int64
	y.node.Output = append(y.node.Output, y.name)
	return y
}

func exportCumSum(e *exporter, n *ir.Node, x []exported) exported {
	return x[0].in(wideTypes).op("CumSum", e.scalarLength(ir.Fixed(n.Axes[0])))
}

func (x exported) reduced(opType string, axes ...int) exported {
	if len(axes) == 0 {
		return x
	}
	return x.op(opType, x.list(axes...)).with(intAttribute("keepdims", 0))
}

func asReduction(opType string, dtypes ir.Types) exportRule {
	return func(_ *exporter, n *ir.Node, x []exported) exported {
		return x[0].in(dtypes).reduced(opType, n.Axes...)
	}
}

// anyAlong counts, which unlike a maximum gives false for an empty axis in every runtime.
func (x exported) anyAlong(axes []int) exported {
	return x.cast(tensor.Int64).reduced("ReduceSum", axes...).cast(tensor.Bool)
}

func exportMax(_ *exporter, n *ir.Node, x []exported) exported {
	if n.Type == tensor.Bool {
		return x[0].anyAlong(n.Axes)
	}
	return x[0].in(orderedTypes).reduced("ReduceMax", n.Axes...)
}

func exportMin(_ *exporter, n *ir.Node, x []exported) exported {
	if n.Type == tensor.Bool {
		return x[0].op("Not").anyAlong(n.Axes).op("Not")
	}
	return x[0].in(orderedTypes).reduced("ReduceMin", n.Axes...)
}

// asRows returns the operand x of the reduction n with the reduced axes merged into a last one, and that one's length.
func (x exported) asRows(n *ir.Node) (rows exported, length ir.Dim) {
	shape := n.Args[0].Shape
	at := func(axis int) ir.Dim { return shape[axis] }
	kept := slices.DeleteFunc(span(0, len(shape)), func(axis int) bool { return slices.Contains(n.Axes, axis) })
	order, length := slices.Concat(kept, n.Axes), ir.Product(mapped(n.Axes, at))
	return x.transposed(order).reshaped(mapped(order, at), append(mapped(kept, at), length)), length
}

func asIndexReduction(opType string) exportRule {
	return func(_ *exporter, n *ir.Node, operands []exported) exported {
		x, axis := operands[0].in(orderedTypes), len(n.Shape)
		if len(n.Axes) == 1 {
			axis = n.Axes[0]
		} else {
			x, _ = x.asRows(n)
		}
		return x.op(opType).with(intAttribute("axis", axis), intAttribute("keepdims", 0))
	}
}

// exportTrueIndex writes FirstIndex and LastIndex. Over an empty axis, ONNX's extremes are the dtype's limits.
func exportTrueIndex(e *exporter, n *ir.Node, x []exported) exported {
	rows, length := x[0].asRows(n)
	positions := e.positions(length, 1)
	none, end := positions.whole(-1), e.scalarLength(length)
	if n.Op == ir.LastIndex {
		return rows.where(positions, none).reduced("ReduceMax", len(n.Shape)).op("Max", none)
	}
	first := rows.where(positions, end).reduced("ReduceMin", len(n.Shape))
	return first.op("Less", end).where(first, none)
}
