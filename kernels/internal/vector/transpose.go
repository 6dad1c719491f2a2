package vector

import (
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// A transposeBlock serves an access that is strided along the lanes but contiguous from point to point, such as
// the rows of a [1000, 4] matrix with one row in each lane. Its points move together, and are transposed in registers.
type transposeBlock struct {
	points []point
	rows   []simd.Mem // the first point's address in each lane
}

// transposeBlockAt returns the transposeBlock of v that p lies in, if there is one.
func (n *nest) transposeBlockAt(v *loop.Value, p point) (s transposeBlock, ok bool) {
	axis, place, side := n.unrolled, &p.step, 4
	if n.count(axis) < 2 || v.At.Strides[axis] != 1 {
		axis, place = n.row, &p.row
		if len(n.kernel.Values) == 2 || v.Gathers != nil { // a plain copy has the registers to take whole lines
			side = max(2*n.ISA().Registers()/max(v.Type.Size(), 4), 4)
		}
	}
	narrow := v.Type.Size() < 4
	if n.count(axis) < 2 || v.At.Strides[axis] != 1 || indexVaries(v, axis) || narrow && (v.Form == loop.Store || v.Type == tensor.Bool) {
		return s, false
	}
	if narrow {
		side = 16
	}
	*place -= *place % side
	start := n.rowAddress(v, p)
	for lane := range n.width(p.vector) {
		s.rows = append(s.rows, n.laneAddress(v, start, p, lane))
	}
	for end := min(*place+side, n.count(axis)); *place < end; *place++ {
		s.points = append(s.points, p)
	}
	return s, true
}

func (n *nest) loadTransposed(v *loop.Value, s transposeBlock, p point) simd.Vec {
	for i, x := range n.LoadTransposed(v.Type, s.rows, len(s.points)) {
		n.values.set(n.instance(v, s.points[i]), x)
	}
	return n.values.known[n.instance(v, p)]
}

// storeTransposed waits for the transposeBlock's last point.
func (n *nest) storeTransposed(v *loop.Value, s transposeBlock, p point) {
	if p != s.points[len(s.points)-1] {
		return
	}
	columns := make([]simd.Vec, len(s.points))
	for i, p := range s.points {
		columns[i] = n.value(v.Args[0], p)
	}
	n.StoreTransposed(columns, s.rows)
}
