package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// contraction blocks a loop of the kind MatMul whose vectors run across TADs.
func (b *blocking) contraction(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	c := k.Contraction
	if c.Batch.Has(b.lane) && c.M.Has(k.Row) {
		return b.stencil(k, isa)
	}
	b.registerBlock(k, isa)
	weights, last := k.Values[c.B], len(k.Axes)-1
	width := b.vectors * isa.Lanes()
	inPanels := c.N.Has(b.lane) && c.M.Has(b.row) && weights.Form == loop.Load && weights.Gathers == nil &&
		weights.At.Strides[b.lane] == 1 && k.Axes[b.lane].Len <= width && abs(weights.At.Strides[last]) <= width
	if !inPanels || b.conflictsInCache(k, k.Values[c.A]) {
		return b.cacheBlock(k, isa)
	}
	b.steps = min(b.steps, 2) // as quick as more, in half the code
	return b.panels(k, weights)
}

// panels tiles a product whose weights lie in panels already, so that nothing is packed. A few panels stay in the
// cache while all the rows pass by, and the next few are prefetched meanwhile.
func (b *blocking) panels(k *loop.Kernel, weights *loop.Value) (fixed []int) {
	const mostRows = 512
	c, first := k.Contraction, len(b.tile)
	b.weights, b.unpacked = weights, true
	b.tile[b.lane], b.tile[b.row] = k.Axes[b.lane].Len, b.rows
	bytes := k.Points(loop.Inner) * k.Axes[b.lane].Len * weights.Type.Size() // of one panel
	if bytes > b.tuning.L2/3 {
		// The cache holds only a part of one, so many rows take that part before any takes the next.
		b.innerTile = grid.Even(k.Axes[first].Len, k.Axes[first].Len*(b.tuning.L2/8)/bytes, 1)
		b.tileRows(k, mostRows)
		return b.allAxes()
	}
	room := b.tuning.L2 / 6 / bytes
	if room < k.PointsIn(c.N)/k.Axes[b.lane].Len && !b.exceedsCache(2*k.Bytes(k.Values[c.A])) {
		room /= 4 // the rows stay in the cache too, and nothing prefetches a worker's first panels
	}
	for axis := b.lane - 1; axis >= 0; axis-- {
		if c.N.Has(axis) {
			b.tile[axis] = grid.Even(k.Axes[axis].Len, room, 1)
			room /= b.tile[axis]
		}
	}
	return slices.DeleteFunc(b.allAxes(), func(axis int) bool { return c.M.Has(axis) || c.Batch.Has(axis) && axis < b.row })
}

// tileRows gives a chunk up to so many rows, from all the axes of M, but leaves enough chunks to share out.
func (b *blocking) tileRows(k *loop.Kernel, most int) {
	const fewestChunks = 8
	m := k.Contraction.M
	panels := grid.CeilDiv(k.Points(loop.Outer)/k.PointsIn(m), b.tile[b.lane])
	rows := min(k.PointsIn(m)/grid.CeilDiv(fewestChunks, panels), most)
	for axis := len(b.tile) - 1; axis >= 0; axis-- {
		if m.Has(axis) {
			b.tile[axis] = grid.Even(k.Axes[axis].Len, rows, b.blockLength(axis, 1))
			rows /= b.tile[axis]
		}
	}
}

// planPanelPrefetcher has a product prefetch the weights that it will take next, a little in each register block.
// Without that the first rows wait for memory, and the others leave it idle.
func (c *compiler) planPanelPrefetcher(k *loop.Kernel) {
	v, first := c.weights, len(c.tile)
	if k.Bytes(v) <= int64(c.tuning.L2/16) {
		return
	}
	// The rows that share the prefetching are a chunk's own if it walks the depth in parts, and else all of them.
	rowsAlong := func(axis int) int {
		if c.innerTile > 0 {
			return c.tile[axis]
		}
		return k.Axes[axis].Len
	}
	panel := c.length(k, first) * abs(v.At.Strides[first])
	s := prefetcher{pattern: linesEachBlock, strides: slices.Clone(v.At.Strides), ahead: panel}
	blocks := 1
	for axis := range first {
		if k.Contraction.M.Has(axis) {
			blocks *= grid.CeilDiv(rowsAlong(axis), c.blockLength(axis, 1))
		} else if axis != c.lane && c.innerTile == 0 {
			s.ahead *= c.tile[axis]
		}
	}
	for axis := first; axis < len(k.Axes); axis++ {
		s.strides[axis] = grid.CeilDiv(abs(s.strides[axis]), blocks)
	}
	for axis, share := 0, panel; axis < first; axis++ {
		if k.Contraction.M.Has(axis) {
			share /= grid.CeilDiv(rowsAlong(axis), c.blockLength(axis, 1))
			s.strides[axis] = share / c.blockLength(axis, 1)
		}
	}
	steps := slices.Concat(s.strides[:first], v.At.Strides[first:])
	if c.innerTile > 0 {
		steps = v.At.Strides
	}
	s.slot = c.newSlot(v.Buffer, steps, v.Type.Size())
	c.accessPlan.prefetchers[v.ID] = s
}

// stencil blocks a depthwise convolution, whose vectors run across channels. A block takes several positions and a
// whole row of taps, so that neighbouring windows share what they load.
func (b *blocking) stencil(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	last := len(k.Axes) - 1
	b.vectors = min(max(isa.Registers()/16, 1), grid.CeilDiv(k.Axes[b.lane].Len, isa.Lanes()))
	held := b.vectors * max(heldRegisters(k), 1)
	b.row, b.rows = k.Row, grid.Even(k.Axes[k.Row].Len, min((isa.Registers()/2-1)/held, 8), 1)
	b.unrolled, b.steps, b.sharesLoads = last, grid.Even(k.Axes[last].Len, 8, 1), true
	b.tile[b.lane], b.tile[b.row] = k.Axes[b.lane].Len, b.rows
	return nil
}
