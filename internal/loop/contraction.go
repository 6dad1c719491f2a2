package loop

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Quad is the number of bytes that a processor's dot product takes from each operand for one Int32 lane.
const Quad = 4

// Contraction describes a kernel whose only reduction is a sum of products: a matrix product, a convolution, an
// Einsum. The planner makes it once, and emitters and cuBLAS read it and look for no pattern of their own.
//
//	for each point of Batch, M and N:
//	    Sum = the sum over K of A * B
//	    the epilogue: every Outer value that follows Sum, down to the stores
//
// A and B are often Loads, whose addresses are then their index maps and whose types are their stored dtypes.
// Anything else between the Loads and A or B, such as a cast, a scale or a mask, is that operand's prologue,
// which an emitter applies once while it packs the operand. The accumulator has the type of Sum.
type Contraction struct {
	// A, B and Sum are places in Kernel.Values. Sum reduces the Mul of A and B, which are in either order.
	A, B, Sum int
	// M holds the Outer axes that B is constant along, N those of the rest that A is constant along, and Batch
	// those that both vary along. K holds all the Inner axes. Any but K may be empty: a matrix times a vector has
	// no M, and a depthwise convolution has its channels in Batch and no N.
	Batch, M, N, K AxisSet
	// Quads says that A and B are Casts to Int32 of Loads of bytes that nothing else reads. The last of several axes
	// of K walks a Quad of neighbours in both, and all their other strides and their offsets are whole Quads.
	Quads bool
}

// NewContraction groups the axes of k round sum, whose operand is a Mul. The result is contiguous along the last Outer
// axis, so B is the factor that varies alone along that. If both vary along it, B is the one that stays the same longer.
func NewContraction(k *Kernel, sum *Value) *Contraction {
	a, b := sum.Args[0].Args[0], sum.Args[0].Args[1]
	_, end := k.AxesAt(Outer)
	outer := AxisSet(1)<<end - 1
	if bothAlongLast := (a.Varies & b.Varies).Has(end - 1); a.Varies&^b.Varies&outer > b.Varies&^a.Varies&outer != bothAlongLast {
		a, b = b, a
	}
	return &Contraction{
		A: a.ID, B: b.ID, Sum: sum.ID,
		Batch: outer & a.Varies & b.Varies, M: outer &^ b.Varies, N: outer & b.Varies &^ a.Varies,
		K:     (AxisSet(1)<<len(k.Axes) - 1) &^ outer,
		Quads: end < len(k.Axes)-1 && k.readsQuads(a) && k.readsQuads(b),
	}
}

func (k *Kernel) readsQuads(factor *Value) bool {
	if factor.Form != Apply || factor.Op != ir.Cast || factor.Type != tensor.Int32 {
		return false
	}
	bytes, last := factor.Args[0], len(k.Axes)-1
	if bytes.Form != Load || bytes.Type.Size() != 1 || bytes.Gathers != nil || k.Axes[last].Len != Quad || bytes.At.Strides[last] != 1 {
		return false
	}
	return bytes.At.Offset%Quad == 0 &&
		!slices.ContainsFunc(bytes.At.Strides[:last], func(stride int) bool { return stride%Quad != 0 }) &&
		!slices.ContainsFunc(k.Values, func(v *Value) bool { return v != factor && slices.Contains(v.Args, bytes) })
}

// PointsIn returns the product of the lengths of some axes.
func (k *Kernel) PointsIn(axes AxisSet) int {
	n := 1
	for i, axis := range k.Axes {
		if axes.Has(i) {
			n *= axis.Len
		}
	}
	return n
}
