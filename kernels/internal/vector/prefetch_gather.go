package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// A lookahead lets a gather prefetch a later row or element while it copies this one.
type lookahead struct {
	// place is the slot that counts through the indices, and indices the one that points at the first.
	place, indices int
	// distance is how many indices to look ahead, and limit how many there are.
	distance, limit int
}

// planLookahead picks the gathers from tables too large for the cache, whose indices lie in memory.
func (c *compiler) planLookahead(k *loop.Kernel) {
	if k.Kind != loop.Common || c.lane < 0 {
		return
	}
	for _, v := range k.Values {
		if len(v.Gathers) != 1 || c.isPacked(v) {
			continue
		}
		index, table := v.Args[0], abs(v.Gathers[0].Stride)*v.Gathers[0].Limit*v.Type.Size()
		if index.Form != loop.Load || index.Gathers != nil || c.isPacked(index) || !c.exceedsCache(int64(table)) ||
			index.At.Offset < 0 || slices.Min(index.At.Strides) < 0 {
			continue
		}
		ahead := lookahead{distance: c.lookaheadDistance(k, v), limit: index.At.Offset + 1}
		for axis, stride := range index.At.Strides {
			ahead.limit += stride * (k.Axes[axis].Len - 1)
		}
		if ahead.distance > 0 {
			ahead.place = c.slotFor(noBuffer, index.At.Strides, 1)
			ahead.indices = len(c.slots)
			c.slots = append(c.slots, slot{buffer: index.Buffer, steps: make([]int, len(k.Axes))})
			c.accessPlan.ahead[v.ID] = ahead
		}
	}
}

// lookaheadDistance returns how far on in its indices a gather should prefetch, or 0 if it should not.
func (c *compiler) lookaheadDistance(k *loop.Kernel, v *loop.Value) (distance int) {
	const elementsAhead, bytesOfRowsAhead, rowsAhead = 256, 2048, 16
	strides, length := v.Args[0].At.Strides, k.Axes[c.lane].Len
	switch {
	case strides[c.lane] == 1 && length > elementsAhead:
		return elementsAhead
	case strides[c.lane] == 0 && v.At.Strides[c.lane] == 1:
		for _, stride := range strides {
			if stride != 0 {
				distance = stride * min(max(bytesOfRowsAhead/(length*v.Type.Size()), 1), rowsAhead)
			}
		}
	}
	return distance
}

// indicesAhead returns the address of count later indices of a gather, or of the last ones if there are not so many.
// The indices themselves need not be in range, since a prefetch never faults.
func (n *nest) indicesAhead(v *loop.Value, ahead lookahead, p point, count int) simd.Mem {
	index := v.Args[0]
	place := n.memory(ahead.place, index.At.Offset+ahead.distance, p)
	within := n.Bound(n.Offset(place.Base, place.Disp), ahead.limit-count+1)
	return n.indexed(simd.Mem{Base: n.pointers[ahead.indices].Reg}, within, index.Type.Size())
}

// prefetchLanes asks for the elements that a later vector of a gather will take, given this one's rowAddress.
func (n *nest) prefetchLanes(v *loop.Value, p point, start simd.Mem) {
	ahead, ok := n.ahead[v.ID]
	if !ok {
		return
	}
	dtype, size, width := v.Args[0].Type, v.Type.Size(), n.width(p.vector)
	indices := n.indicesAhead(v, ahead, p, width)
	for lane := range width {
		at := start.Plus((ahead.distance + lane) * n.laneStride(v) * size)
		n.Prefetch(n.indexed(at, n.LoadInt(dtype, indices.Plus(lane*dtype.Size())), v.Gathers[0].Stride*size))
	}
}

// prefetchRow asks for the part of a later row that a load at this point takes from the current one.
func (n *nest) prefetchRow(v *loop.Value, p point, at simd.Mem) {
	if _, ok := n.ahead[v.ID]; ok {
		at.Index = n.offsets.known[instance{-1 - v.ID, n.instance(v.Args[0], p).point}]
		n.prefetchVector(at, p.vector, v.Type.Size())
	}
}
