package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// indexAt returns one lane of a gather's index i in a register, within its limit.
func (n *nest) indexAt(v *loop.Value, i int, p point, lane int) simd.Reg {
	index := v.Args[i]
	var r simd.Reg
	if index.Form == loop.Load && index.Gathers == nil { // no need to go through a vector
		r = n.LoadInt(index.Type, n.memory(index.Buffer, index.At.Offset+lane*n.laneStride(index), p))
	} else {
		r = n.Extract(n.value(index, p), lane)
	}
	return n.Bound(r, v.Gathers[i].Limit)
}

// rowOffset returns the bytes by which an index that is the same in every lane moves a load.
func (n *nest) rowOffset(v *loop.Value, i int, p point) simd.Reg {
	key := n.instance(v.Args[i], p)
	key.id = v.ID + i*len(n.kernel.Values)
	if offset, known := n.offsets.known[key]; known {
		return offset
	}
	bytes := v.Gathers[i].Stride * v.Type.Size()
	if ahead, ok := n.ahead[v.ID]; ok {
		later := n.LoadInt(v.Args[i].Type, n.indicesAhead(v, ahead, key.point, 1))
		n.offsets.set(instance{-1 - v.ID, key.point}, n.AddScaled(n.Int(0), later, bytes))
	}
	return n.offsets.set(key, n.AddScaled(n.Int(0), n.indexAt(v, i, key.point, 0), bytes))
}

// rowAddress returns the address of a load's first lane, moved by the indices that all lanes share.
func (n *nest) rowAddress(v *loop.Value, p point) simd.Mem {
	at := n.memory(v.Buffer, v.At.Offset, p)
	for i := range v.Gathers {
		if !v.Args[i].Varies.Has(n.lane) {
			at = n.indexed(at, n.rowOffset(v, i, p), 1)
		}
	}
	return at
}

// laneAddress returns the address of one lane of an access, given its rowAddress.
func (n *nest) laneAddress(v *loop.Value, start simd.Mem, p point, lane int) simd.Mem {
	at := start.Plus(lane * n.laneStride(v) * v.Type.Size())
	for i, g := range v.Gathers {
		if v.Args[i].Varies.Has(n.lane) {
			at = n.indexed(at, n.indexAt(v, i, p, lane), g.Stride*v.Type.Size())
		}
	}
	return at
}

// indexed returns the address index*scale bytes after at.
func (n *nest) indexed(at simd.Mem, index simd.Reg, scale int) simd.Mem {
	if at.Index == (simd.Reg{}) && slices.Contains([]int{1, 2, 4, 8}, scale) {
		at.Index, at.Scale = index, scale
	} else {
		at.Base = n.AddScaled(at.Base, index, scale)
	}
	return at
}

// gatherLanes loads each lane at an index of its own. Rows of the block that share the indices load together.
func (n *nest) gatherLanes(v *loop.Value, p point) simd.Vec {
	size, first, disps := v.Type.Size(), p, []int{0}
	if !indexVaries(v, n.row) && v.Varies.Has(n.row) {
		first.row = 0
		for row := 1; row < n.count(n.row); row++ {
			disps = append(disps, row*v.At.Strides[n.row]*size)
		}
	}
	start := n.rowAddress(v, first)
	n.prefetchLanes(v, first, start)
	rows := n.LoadLanesAt(v.Type, n.width(p.vector), disps, func(lane int) simd.Mem { return n.laneAddress(v, start, first, lane) })
	for _, x := range rows {
		n.values.set(n.instance(v, first), x)
		first.row++
	}
	return n.values.known[n.instance(v, p)]
}
