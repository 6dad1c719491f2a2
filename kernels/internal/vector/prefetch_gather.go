package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// A lookahead lets a gather of rows fetch a later row while it copies this one.
type lookahead struct {
	// place is the slot that counts through the indices, and indices the one that points at the first.
	place, indices int
	// distance is how many indices to look ahead, and limit how many there are.
	distance, limit int
}

// planLookahead picks the gathers of rows from tables too large for the cache, whose indices lie in memory.
func (c *compiler) planLookahead(k *loop.Kernel) {
	const inFlight = 2048 // bytes
	if k.Kind != loop.Common {
		return
	}
	for _, v := range k.Values {
		if len(v.Gathers) != 1 || v.Args[0].Varies.Has(c.lane) || c.lane < 0 || v.At.Strides[c.lane] != 1 {
			continue
		}
		index, table := v.Args[0], abs(v.Gathers[0].Stride)*v.Gathers[0].Limit*v.Type.Size()
		if index.Form != loop.Load || index.Gathers != nil || !c.exceedsCache(int64(table)) || index.At.Offset < 0 {
			continue
		}
		ahead := lookahead{limit: index.At.Offset + 1}
		for axis, stride := range index.At.Strides {
			ahead.limit += stride * (k.Axes[axis].Len - 1)
			if stride != 0 {
				ahead.distance = stride * min(max(inFlight/(k.Axes[c.lane].Len*v.Type.Size()), 1), 16)
			}
		}
		if slices.Min(index.At.Strides) >= 0 && c.kernel.Values[index.ID].At.Equal(index.At) {
			ahead.place = c.slotFor(noBuffer, index.At.Strides, 1)
			ahead.indices = len(c.slots)
			c.slots = append(c.slots, slot{buffer: index.Buffer, steps: make([]int, len(k.Axes))})
			c.accessPlan.ahead[v.ID] = ahead
		}
	}
}

// indexAhead returns a later index of a gather. It need not be in range, since a prefetch never faults.
func (n *nest) indexAhead(v *loop.Value, ahead lookahead, p point) simd.Reg {
	index := v.Args[0]
	place := n.memory(ahead.place, index.At.Offset+ahead.distance, p)
	within := n.Bound(n.Offset(place.Base, place.Disp), ahead.limit)
	return n.LoadInt(index.Type, simd.Mem{Base: n.pointers[ahead.indices].Reg, Index: within, Scale: index.Type.Size()})
}

// prefetchRow asks for the part of a later row that a load at this point takes from the current one.
func (n *nest) prefetchRow(v *loop.Value, p point, at simd.Mem) {
	if _, ok := n.ahead[v.ID]; ok {
		at.Index = n.offsets.known[instance{-1 - v.ID, n.instance(v.Args[0], p).point}]
		n.prefetchVector(at, p.vector, v.Type.Size())
	}
}
