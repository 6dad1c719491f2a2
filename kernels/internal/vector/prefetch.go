package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
)

// A prefetcher is a software prefetch that runs ahead of a load from a large operand. The hardware's own stop at
// each page, and fall behind when the loop has arithmetic to do or reads a block out of order.
type prefetcher struct {
	pattern prefetchPattern
	slot    int
	strides []int
	ahead   int // elements
	pass    int // the one that prefetches, or noPass in a kernel that has none
}

// A prefetchPattern is what a prefetcher asks for at each point of a block.
type prefetchPattern uint8

const (
	vectorEachVector prefetchPattern = iota // for a contiguous load, or a permutation within rows
	vectorEachStep                          // for short rows that are transposed
	lineEachRow                             // for the elements that a product broadcasts
	lineEachStep                            // for such elements where the rows are neighbours in memory
	lineEachLane                            // for a transposing copy
	linesEachBlock                          // for the weights that a product takes next
)

const (
	noPass = -1
	// prefetchBytes is about the bytes that a core reads while one line comes from memory, and a margin.
	prefetchBytes = 3 << 10
)

// exceedsCache reports whether an operand is too large to stay in the caches beside a core.
func (b *blocking) exceedsCache(bytes int64) bool { return bytes > int64(b.tuning.L2) }

// planPrefetchers leaves out the loads that only a pack makes.
func (c *compiler) planPrefetchers(k *loop.Kernel, packOnly []bool) {
	if c.lane < 0 || k.Points(loop.Deep) > 1 {
		return
	}
	if c.weights != nil {
		c.planPanelPrefetcher(k)
	}
	costliest := costliestPass(c.passes)
	for _, v := range k.Values {
		if v.Form != loop.Load || v == c.weights || packOnly[v.ID] || c.isPacked(v) {
			continue
		}
		if !c.exceedsCache(k.Bytes(v)) || !c.readsOnce(k, v) && !c.isTransposedFactor(k, v) {
			continue
		}
		if s, ok := c.prefetcherFor(k, v, len(c.passes) > 1); ok {
			s.slot, s.pass = c.slotFor(v.Buffer, s.strides, v.Type.Size()), costliest
			c.accessPlan.prefetchers[v.ID] = s
		}
	}
}

func (c *compiler) isPacked(v *loop.Value) bool {
	return c.slots[c.kernel.Values[v.ID].Buffer].buffer == inScratch
}

// readsOnce reports whether the innermost loop loads v, and few blocks load the same elements.
func (c *compiler) readsOnce(k *loop.Kernel, v *loop.Value) bool {
	for axis, a := range k.Axes {
		fewRows := axis == c.row && c.tile[axis] == a.Len && a.Len <= 8*c.rows
		if !v.Varies.Has(axis) && a.Len > c.blockLength(axis, c.isa.Lanes()) && !fewRows {
			return false
		}
	}
	return true
}

// isTransposedFactor reports whether v is the transposed operand of a product, which takes a new line at each step.
func (c *compiler) isTransposedFactor(k *loop.Kernel, v *loop.Value) bool {
	last := len(k.Axes) - 1
	return c.unrolled == last && c.row >= 0 && v.Gathers == nil && !v.Varies.Has(c.lane) &&
		v.At.Strides[c.row] == 1 && abs(v.At.Strides[last])*v.Type.Size() > cacheLine
}

// prefetcherFor finds strides that cover the same memory as v in as many iterations.
func (c *compiler) prefetcherFor(k *loop.Kernel, v *loop.Value, manyPasses bool) (s prefetcher, ok bool) {
	s.strides = slices.Clone(v.At.Strides)
	along, last := s.strides[c.lane], len(k.Axes)-1
	stepsAlongMemory := c.unrolled == last && s.strides[last] == 1
	switch {
	case v.Gathers != nil:
		g := v.Gathers[0]
		if len(v.Gathers) > 1 || c.row < 0 || along != 0 || g.Stride != 1 || g.Limit > 2*k.Axes[c.lane].Len {
			return s, false
		}
		s.strides[c.lane] = 1
		s.ahead = c.prefetchDistance(k, v, s.strides, true)
	case c.isTransposedFactor(k, v):
		s.pattern, s.ahead = lineEachStep, 8*s.strides[last]+c.rows-1
	case along == 1 && c.unpacked && c.weights == nil:
		s.ahead = 2 * c.blockLength(c.lane, c.isa.Lanes())
	case along == 1:
		s.ahead = c.prefetchDistance(k, v, s.strides, manyPasses)
	case along == 0 && stepsAlongMemory:
		s.pattern, s.ahead = lineEachRow, prefetchBytes/c.rows/v.Type.Size()
	case c.row < 0 && stepsAlongMemory && 0 < along && along <= 2*k.Axes[last].Len:
		s.pattern, s.strides[last] = vectorEachStep, c.isa.Lanes()*along/k.Axes[last].Len
		s.ahead = c.prefetchDistance(k, v, s.strides, true)
	default:
		return s, false
	}
	return s, true
}

// prefetchDistance returns the distance to where the loops will be about prefetchBytes bytes later. It goes outward from the
// innermost loop to the first that it would seldom run off the end of. With whole, it counts whole TADs or rows.
func (c *compiler) prefetchDistance(k *loop.Kernel, v *loop.Value, strides []int, whole bool) (ahead int) {
	iteration := v.Type.Size() // the bytes that one iteration of the loop at hand reads
	for axis := range k.Axes {
		if v.Varies.Has(axis) {
			iteration *= min(c.blockLength(axis, c.isa.Lanes()), c.length(k, axis))
		}
	}
	for axis, a := range slices.Backward(k.Axes) {
		if !v.Varies.Has(axis) {
			continue
		}
		length, block := c.length(k, axis), c.blockLength(axis, c.isa.Lanes())
		steps := grid.CeilDiv(prefetchBytes, iteration) * block
		iteration *= grid.CeilDiv(length, block)
		if whole && (a.Level != loop.Outer || axis == c.lane && c.row >= 0) {
			continue
		}
		ahead = steps * strides[axis]
		intoNextChunk := axis < len(c.tile) && length < a.Len
		intoNextRow := length == a.Len && axis > 0 && strides[axis-1] == strides[axis]*length &&
			axis-1 != c.lane && (axis-1 != c.row || 4*steps <= length)
		if 16*steps <= length || intoNextChunk || intoNextRow {
			break
		}
	}
	return ahead
}

// packPrefetcher prefetches for the copy into a pack. The runs that it reads are short, so it looks ahead along the
// second loop, or in a transposing copy along the lanes.
func (c *compiler) packPrefetcher(from *loop.Value, k *loop.Kernel, shape block, order []int) prefetcher {
	s := prefetcher{slot: from.Buffer, strides: from.At.Strides, pass: noPass}
	inside := max(len(order)-1, 1) // the loops from here on make one run
	if s.strides[shape.lane] != 1 {
		s.pattern = lineEachLane
		if c.transposed >= 0 {
			inside = min(inside, slices.Index(order, shape.lane)+1)
		}
	}
	next := order[inside-1]
	block, bytes := shape.blockLength(next, c.isa.Lanes()), from.Type.Size()
	for _, axis := range order[min(inside, len(order)-1):] {
		bytes *= k.Axes[axis].Len
	}
	s.ahead = grid.CeilDiv(prefetchBytes, block*bytes) * block * s.strides[next]
	return s
}

// costliestPass returns the pass with the most arithmetic to hide the wait for memory.
func costliestPass(passes []loop.Pass) int {
	best, most, seen := noPass, -1, map[int]bool{}
	for i, pass := range passes {
		cost := 0
		for _, v := range pass.Body {
			if !seen[v.ID] { // expensive values are materialised for later passes
				cost, seen[v.ID] = cost+v.Op.Row().Cost, true
			}
		}
		if cost > most {
			best, most = i, cost
		}
	}
	return best
}
