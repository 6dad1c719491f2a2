package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
)

// A scout runs ahead of a load from a large operand and asks for its lines. Processors do that too, but they stop at
// each page, and fall behind when the loop has arithmetic to do or reads a block out of order.
type scout struct {
	gait    gait
	word    int
	strides []int
	ahead   int // elements
	pass    int // the one that prefetches, or noPass in a kernel that has none
}

// A gait is what a scout asks for at each point of a block.
type gait uint8

const (
	vectorEachVector gait = iota // for a contiguous load, or a permutation within rows
	vectorEachStep               // for short rows that are transposed
	lineEachRow                  // for the elements that a product broadcasts
	lineEachStep                 // for such elements where the rows are neighbours in memory
	lineEachLane                 // for a transposing copy
)

const (
	noPass = -1
	// scoutLead is about the bytes that a core reads while one line comes from memory, and a margin.
	scoutLead = 3 << 10
)

// far reports whether an operand is too large to stay in the caches beside a core.
func far(bytes int64) bool { return bytes > 2*cpujob.Tuning.Near }

func (c *compiler) planScouts(k *loop.Kernel) {
	if c.lane < 0 || k.Points(loop.Deep) > 1 {
		return
	}
	passes, _ := k.Passes()
	for _, v := range k.Values {
		if v.Form != loop.Load || !far(k.Bytes(v)) || c.isStaged(v) || !c.readsOnce(k, v) && !c.rowsAdjoin(k, v) {
			continue
		}
		if s, ok := c.scoutFor(k, v, len(passes) > 1); ok {
			s.word, s.pass = c.wordFor(v.Buffer, s.strides, v.Type.Size()), dearest(passes)
			c.extras.scouts[v.ID] = s
		}
	}
}

func (c *compiler) isStaged(v *loop.Value) bool {
	return c.words[c.kernel.Values[v.ID].Buffer].buffer == inScratch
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

// rowsAdjoin reports whether v is the transposed operand of a product, which takes a new line at each step.
func (c *compiler) rowsAdjoin(k *loop.Kernel, v *loop.Value) bool {
	last := len(k.Axes) - 1
	return c.unrolled == last && c.row >= 0 && v.Gathers == nil && !v.Varies.Has(c.lane) &&
		v.At.Strides[c.row] == 1 && abs(v.At.Strides[last])*v.Type.Size() > cacheLine
}

// scoutFor finds a walk that covers the same memory as v, at the same pace.
func (c *compiler) scoutFor(k *loop.Kernel, v *loop.Value, manyPasses bool) (s scout, ok bool) {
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
		s.ahead = c.lead(k, v, s.strides, true)
	case c.rowsAdjoin(k, v):
		s.gait, s.ahead = lineEachStep, 8*s.strides[last]+c.rows-1
	case along == 1 && c.streams:
		s.ahead = 2 * c.blockLength(c.lane, c.isa.Lanes())
	case along == 1:
		s.ahead = c.lead(k, v, s.strides, manyPasses)
	case along == 0 && stepsAlongMemory:
		s.gait, s.ahead = lineEachRow, scoutLead/c.rows/v.Type.Size()
	case c.row < 0 && stepsAlongMemory && 0 < along && along <= 2*k.Axes[last].Len:
		s.gait, s.strides[last] = vectorEachStep, c.isa.Lanes()*along/k.Axes[last].Len
		s.ahead = c.lead(k, v, s.strides, true)
	default:
		return s, false
	}
	return s, true
}

// lead returns the distance to where the loops will be about scoutLead bytes later. It goes outward from the
// innermost loop to the first that it would seldom run off the end of. With whole, it leads by whole TADs or rows.
func (c *compiler) lead(k *loop.Kernel, v *loop.Value, strides []int, whole bool) (ahead int) {
	turn := v.Type.Size() // the bytes that one turn of the loop at hand reads
	for axis := range k.Axes {
		if v.Varies.Has(axis) {
			turn *= min(c.blockLength(axis, c.isa.Lanes()), c.length(k, axis))
		}
	}
	for axis, a := range slices.Backward(k.Axes) {
		if !v.Varies.Has(axis) {
			continue
		}
		length, block := c.length(k, axis), c.blockLength(axis, c.isa.Lanes())
		steps := grid.CeilDiv(scoutLead, turn) * block
		turn *= grid.CeilDiv(length, block)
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

// fillScout leads the copy into a stage by some turns of its second loop, since the runs that it reads are short.
func (c *compiler) fillScout(from stage, k *loop.Kernel, shape block, order []int) scout {
	inmost, next := order[len(order)-1], order[max(len(order)-2, 0)]
	block := shape.blockLength(next, c.isa.Lanes())
	turns := grid.CeilDiv(scoutLead, block*k.Axes[inmost].Len*from.dtype.Size())
	s := scout{word: from.source, strides: from.from.Strides, pass: noPass}
	if s.ahead = turns * block * s.strides[next]; s.strides[shape.lane] != 1 {
		s.gait = lineEachLane
	}
	return s
}

// dearest returns the pass with the most arithmetic to hide the wait for memory.
func dearest(passes []loop.Pass) int {
	best, most, seen := noPass, -1, map[int]bool{}
	for i, pass := range passes {
		cost := 0
		for _, v := range pass.Body {
			if !seen[v.ID] { // dear values are kept for later passes
				cost, seen[v.ID] = cost+v.Op.Row().Cost, true
			}
		}
		if cost > most {
			best, most = i, cost
		}
	}
	return best
}
