package cudac

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// gemm has cuBLAS compute a product, if it is of floats and large enough to repay the launch that an epilogue needs.
//
// Operands that are matrices in memory are read in place. Other halves are first packed into matrices, since only
// cuBLAS uses tensor cores; other floats are left to the tiled kernel.
//
// cuBLAS is column-major, so it is asked for the transposed result: its A is our B, and its rows are our columns.
func (e *stepEmitter) gemm(t tiling) (parts []part, ok bool) {
	total, depth := t.reduces[0], t.points(depthGroup)
	work := float64(t.k.Points(loop.Outer)) * float64(depth)
	if !e.options.BLAS || !ir.Floats.Has(total.Type) || depth <= 16 || work < leastGemmWork {
		return nil, false
	}
	operands := [2]*loop.Value{t.packed[rowGroup][0], t.packed[columnGroup][0]}
	a, b := unwidened(operands[0]), unwidened(operands[1])
	halves := a.Type == b.Type && ir.Halves.Has(a.Type)
	if halves && (a.Type != tensor.BFloat16 || e.options.BFloat16) {
		operands = [2]*loop.Value{a, b}
	}

	g := &cudajob.Gemm{In: operands[0].Type, Out: total.Type}
	if batched := t.batched(operands); batched.fillsTiles() && batched.describe(g, operands) == [2]bool{true, true} {
		t = batched
	} else {
		inPlace := t.describe(g, operands)
		for side := range operands {
			if !inPlace[side] && (!halves || !e.mayPack(t, side)) {
				return nil, false
			}
		}
		if !inPlace[rowGroup] {
			var kIsFast bool
			g.B, kIsFast, parts = e.pack(t, rowGroup, operands[rowGroup], parts)
			g.TransB = !kIsFast
		}
		if !inPlace[columnGroup] {
			g.A, g.TransA, parts = e.pack(t, columnGroup, operands[columnGroup], parts)
		}
	}
	parts = append(parts, part{strategy: "cuBLAS on " + g.In.String(), gemm: g})
	return append(parts, e.epilogue(t, g)...), true
}

// unwidened returns the half that v widens to Float32, or else v.
func unwidened(v *loop.Value) *loop.Value {
	if v.Form == loop.Apply && v.Op == ir.Cast && v.Type == tensor.Float32 && ir.Halves.Has(v.Args[0].Type) {
		return v.Args[0]
	}
	return v
}

// batched moves to the batch the leading axes of a side that keep its operand from being a matrix. The columns of a
// 1 x 1 convolution of [n, c, pixels] are n and pixels, which do not merge; it is n products with the same weights.
func (t tiling) batched(operands [2]*loop.Value) tiling {
	for side, v := range operands {
		for v.Form == loop.Load && len(t.groups[side].runs(t.k, v.At.Strides)) > 1 {
			t.groups[batchGroup] = axesIn(t.groups[batchGroup].set() | 1<<t.groups[side][0])
			t.groups[side] = t.groups[side][1:]
		}
	}
	return t
}

// describe fills in g's sizes and operands, and reports which of those cuBLAS can read in place.
func (t tiling) describe(g *cudajob.Gemm, operands [2]*loop.Value) (inPlace [2]bool) {
	g.M, g.N, g.K, g.Batch = t.points(columnGroup), t.points(rowGroup), t.points(depthGroup), t.points(batchGroup)
	g.A, g.TransA, inPlace[columnGroup] = t.matrix(operands[columnGroup], columnGroup, depthGroup)
	g.B, g.TransB, inPlace[rowGroup] = t.matrix(operands[rowGroup], depthGroup, rowGroup)
	return inPlace
}

// matrix describes a Load or a Store as a column-major matrix whose columns run along the group down,
// or as the transpose of one. A convolution's overlapping windows are neither.
func (t tiling) matrix(v *loop.Value, down, across int) (m cudajob.Matrix, transposed, ok bool) {
	if v.Form != loop.Load && v.Form != loop.Store || len(v.Gathers) > 0 {
		return m, false, false
	}
	var strides [4]int
	for _, g := range []int{down, across, batchGroup} {
		runs := t.groups[g].runs(t.k, v.At.Strides)
		if len(runs) > 1 || t.points(g) > math.MaxInt32 {
			return m, false, false
		}
		if len(runs) == 1 {
			strides[g] = runs[0].stride
		}
	}
	if transposed = strides[down] != 1; transposed {
		down, across = across, down
	}
	m = cudajob.Matrix{
		Buffer: v.Buffer, Offset: v.At.Offset * v.Type.Size(),
		Leading: strides[across], BatchStride: strides[batchGroup],
	}
	ok = strides[down] == 1 && m.Leading >= t.points(down) && m.Leading <= math.MaxInt32 && m.BatchStride >= 0
	return m, transposed, ok
}

// mayPack reports whether a side's operand, as a matrix, is no larger than some buffer of the step. The windows of a 3 x 3
// convolution are nine times their image.
func (e *stepEmitter) mayPack(t tiling, side int) bool {
	size := t.points(batchGroup) * t.points(side) * t.points(depthGroup)
	return size <= math.MaxInt32 &&
		slices.ContainsFunc(e.buffers, func(b buffer) bool { return !b.inScratch && b.length >= size })
}

// pack appends to parts those that compute one side's operand, prologue and all, into scratch memory.
// The matrix is contiguous along K if the operand's data is, which spares a transposition.
func (e *stepEmitter) pack(t tiling, side int, v *loop.Value, parts []part) (m cudajob.Matrix, kIsFast bool, _ []part) {
	slow, fast := side, depthGroup
	if load := deepestLoad(t.k, v); load != nil && t.groups[side].stride(load) < t.groups[depthGroup].stride(load) {
		slow, fast = fast, slow
	}
	d := deriveElementwise(t.k, slices.Concat(t.groups[batchGroup], t.groups[slow], t.groups[fast]))
	buffer := e.scratch(v.Type, d.Points(loop.Outer))
	d.store(buffer, d.copyOf(v), denseStrides(d.Kernel, loop.Outer, len(d.Axes)))
	return e.scratchMatrix(buffer, t.points(fast), t.points(slow)), fast == depthGroup, append(parts, e.kernel(d.Kernel)...)
}

func (e *stepEmitter) scratchMatrix(buffer, rows, columns int) cudajob.Matrix {
	return cudajob.Matrix{Buffer: cudajob.InScratch, Offset: e.buffers[buffer].offset, Leading: rows, BatchStride: rows * columns}
}

// epilogue says where g writes: straight into the result if nothing else is to be done with the product,
// and otherwise into scratch memory, for the parts returned to finish.
func (e *stepEmitter) epilogue(t tiling, g *cudajob.Gemm) []part {
	total := t.reduces[0]
	effects := slices.DeleteFunc(slices.Clone(t.k.Values), func(v *loop.Value) bool { return !v.IsEffect() })
	// A guarded step must not write after a failed check, and cuBLAS cannot look at the error word.
	if len(effects) == 1 && effects[0].Form == loop.Store && effects[0].Args[0] == total && !e.guarded {
		result, transposed, ok := t.matrix(effects[0], columnGroup, rowGroup)
		if ok && !transposed && (g.Batch == 1 || result.BatchStride >= result.Leading*g.N) {
			g.C = result
			return nil
		}
	}
	d := derive(t.k, loop.Outer)
	strides, next := make([]int, len(d.Axes)), 1
	for _, axis := range slices.Backward(slices.Concat(t.groups[batchGroup], t.groups[rowGroup], t.groups[columnGroup])) {
		strides[axis] = next
		next *= d.Axes[axis].Len
	}
	buffer := e.scratch(total.Type, next)
	g.C = e.scratchMatrix(buffer, g.M, g.N)
	d.copies[total] = d.load(buffer, total.Type, strides)
	d.copyEffects(loop.Outer)
	return e.kernel(d.Kernel)
}
