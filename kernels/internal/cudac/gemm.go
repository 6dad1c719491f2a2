package cudac

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// A product is a contraction that cuBLAS may be able to compute.
type product struct {
	contraction
	// factors holds the load of the rows and that of the columns.
	factors [2]*loop.Value
}

// productOf reports whether c sums products of two floating-point loads, and is large enough for cuBLAS to repay
// the second launch that an epilogue needs.
func productOf(c contraction) (p product, ok bool) {
	p.contraction = c
	if c.nested || len(c.reduces) != 1 || len(c.packed[rowGroup]) != 1 || len(c.packed[columnGroup]) != 1 {
		return p, false
	}
	r := c.reduces[0]
	mul := r.Args[0]
	if r.Op != ir.Sum || !ir.Floats.Has(r.Type) || mul.Form != loop.Apply || mul.Op != ir.Mul {
		return p, false
	}
	for side, packed := range c.packed {
		v := packed[0]
		if !slices.Contains(mul.Args, v) {
			return p, false
		}
		if v.Form == loop.Apply && v.Op == ir.Cast && v.Type == tensor.Float32 && ir.Halves.Has(v.Args[0].Type) {
			v = v.Args[0]
		}
		if v.Form != loop.Load || len(v.Gathers) > 0 {
			return p, false
		}
		p.factors[side] = v
	}
	work := float64(c.k.Points(loop.Outer)) * float64(c.points(depthGroup))
	return p, p.factors[0].Type == p.factors[1].Type && c.points(depthGroup) > 16 && work >= float64(leastGemmWork)
}

// matrix describes an access as a column-major matrix whose columns run along the group down,
// or as the transpose of one.
func (p *product) matrix(v *loop.Value, down, across int) (m cudajob.Matrix, transposed, ok bool) {
	var strides [4]int
	for _, g := range []int{down, across, batchGroup} {
		runs := p.groups[g].runs(p.k, v.At.Strides)
		if len(runs) > 1 || p.points(g) > math.MaxInt32 {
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
	ok = strides[down] == 1 && m.Leading >= p.points(down) && m.Leading <= math.MaxInt32 && m.BatchStride >= 0
	return m, transposed, ok
}

// gemm has cuBLAS compute a product: straight into the result if nothing else is to be done with it,
// and otherwise into scratch memory, for an elementwise kernel to finish.
func (e *stepEmitter) gemm(p product) (parts []part, ok bool) {
	r := p.reduces[0]
	g := &cudajob.Gemm{
		In: p.factors[0].Type, Out: r.Type,
		M: p.points(columnGroup), N: p.points(rowGroup), K: p.points(depthGroup), Batch: p.points(batchGroup),
	}
	if g.A, g.TransA, ok = p.matrix(p.factors[columnGroup], columnGroup, depthGroup); !ok {
		return nil, false
	}
	if g.B, g.TransB, ok = p.matrix(p.factors[rowGroup], depthGroup, rowGroup); !ok {
		return nil, false
	}
	parts = []part{{strategy: "cuBLAS", gemm: g}}

	// cuBLAS cannot look at the error word.
	effects := slices.DeleteFunc(slices.Clone(p.k.Values), func(v *loop.Value) bool { return !v.IsEffect() })
	if len(effects) == 1 && effects[0].Form == loop.Store && effects[0].Args[0] == r && !e.guarded {
		result, transposed, ok := p.matrix(effects[0], columnGroup, rowGroup)
		if ok && !transposed && (g.Batch == 1 || result.BatchStride >= result.Leading*g.N) {
			g.C = result
			return parts, true
		}
	}
	d := derive(p.k, loop.Outer)
	strides, next := make([]int, len(d.Axes)), 1
	for _, axis := range slices.Backward(slices.Concat(p.groups[batchGroup], p.groups[rowGroup], p.groups[columnGroup])) {
		strides[axis] = next
		next *= d.Axes[axis].Len
	}
	buffer := e.scratch(r.Type, next)
	g.C = cudajob.Matrix{Buffer: cudajob.InScratch, Offset: e.buffers[buffer].offset, Leading: g.M, BatchStride: g.M * g.N}
	d.copies[r] = d.load(buffer, r.Type, strides)
	d.copyEffects(loop.Outer)
	return append(parts, e.kernel(d.Kernel)...), true
}
