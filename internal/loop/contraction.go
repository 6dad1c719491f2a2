package loop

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
		K: (AxisSet(1)<<len(k.Axes) - 1) &^ outer,
	}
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
