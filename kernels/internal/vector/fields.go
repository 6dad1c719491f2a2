package vector

import (
	"math"
	"math/bits"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// Weights of 4 or 2 bits are fields of a byte: float32(byte >> shift & mask) - zero. A product with one row spends
// most of its instructions on that.

// lookUpField computes the mask, the cast and any literal zero point as one permutation of a register,
// if v is such a field and a register holds all its values.
func (n *nest) lookUpField(v *loop.Value, p point) (x simd.Vec, ok bool) {
	var zero float32
	if v.Op == ir.Sub && v.Type == tensor.Float32 && v.Args[1].Form == loop.Literal {
		v, zero = v.Args[0], math.Float32frombits(uint32(v.Args[1].Bits))
	}
	if v.Form != loop.Apply || v.Op != ir.Cast || v.Type != tensor.Float32 || n.reloaded[v.ID] {
		return x, false
	}
	field := v.Args[0]
	if field.Form != loop.Apply || field.Op != ir.And || field.Type != tensor.Uint8 || field.Args[1].Form != loop.Literal {
		return x, false
	}
	count := field.Args[1].Bits + 1
	if bits.OnesCount64(count) != 1 || count > uint64(n.ISA().LookupLanes()) {
		return x, false
	}
	table := make([]uint64, count)
	for i := range table {
		table[i] = uint64(math.Float32bits(float32(i) - zero))
	}
	return n.Lookup(tensor.Float32, table, n.value(field.Args[0], p)), true
}

// hoistShifts loads, before the loops of a reduction, the bytes that differ only along an axis that is wholly
// unrolled. Each takes three instructions to broadcast.
func (n *nest) hoistShifts() {
	axis := n.unrolled
	if axis < 0 || n.open.Has(axis) || n.kernel.Axes[axis].Len > min(n.steps, mostFields) {
		return
	}
	for _, v := range n.kernel.Values {
		if v.Form == loop.Load && v.Type == tensor.Uint8 && v.Gathers == nil && v.Varies == 1<<axis {
			for step := range n.kernel.Axes[axis].Len {
				n.value(v, point{step: step})
			}
		}
	}
}

// mostFields is the number of 2-bit fields in a byte.
const mostFields = 4
