package cudac

import (
	"github.com/tadpole/tadpole/internal/loop"
)

// The groups of a contraction.
const (
	rowGroup = iota
	columnGroup
	batchGroup
	depthGroup
)

// A contraction reduces, for every row and column, something computed from that row's data and that column's:
// a matrix product, or the distances between points and centroids. In a nested one the columns are the
// Inner axes, and are reduced in their turn.
type contraction struct {
	k      *loop.Kernel
	groups [4]axisGroup
	nested bool
	// reduces are over the depth, and read only staged values and those that do not vary along it.
	reduces []*loop.Value
	// packed holds the values of the rows, and of the columns, that pass through shared memory.
	packed [2][]*loop.Value
}

// contractionOf reports whether k reuses its loads enough to be run as a contraction.
func contractionOf(k *loop.Kernel) (c contraction, ok bool) {
	const leastSide, mostPacked = 8, 6
	c = contraction{k: k, nested: len(axesAt(k, loop.Deep)) > 0}
	over := loop.Inner
	if c.nested {
		over = loop.Deep
	}
	c.groups[depthGroup] = axesAt(k, over)
	var loads []*loop.Value
	for _, v := range k.Values {
		switch {
		case v.IsEffect() && v.Level != loop.Outer:
			return c, false
		case v.Form == loop.Reduce && v.Over == over:
			c.reduces = append(c.reduces, v)
		case v.Form == loop.Load && c.groups[depthGroup].varies(v):
			loads = append(loads, v)
		}
	}
	if passes, _ := k.Passes(); len(passes) != 1 {
		return c, false
	}
	outer := axesAt(k, loop.Outer)
	if c.nested {
		c.divide(loads, axesAt(k, loop.Inner))
		ok = c.points(rowGroup) >= leastSide
	}
	for i := len(outer) - 1; i >= 0 && !c.nested && !ok; i-- {
		c.divide(loads, outer[i:i+1])
		ok = c.points(rowGroup) >= leastSide && c.points(columnGroup) >= leastSide
	}
	seen := map[*loop.Value]bool{}
	for _, r := range c.reduces {
		c.findPacked(r.Args[0], seen)
	}
	rows, columns := len(c.packed[rowGroup]), len(c.packed[columnGroup])
	return c, ok && columns > 0 && (rows > 0 || c.nested) && rows+columns <= mostPacked
}

func (c *contraction) points(g int) int { return c.groups[g].points(c.k) }

// divide sorts the Outer axes into groups, taking the loads that vary along seed as those of the columns.
func (c *contraction) divide(loads []*loop.Value, seed axisGroup) {
	var ofColumns, ofRows loop.AxisSet
	for _, v := range loads {
		if seed.varies(v) {
			ofColumns |= v.Varies
		} else {
			ofRows |= v.Varies
		}
	}
	clear(c.groups[:depthGroup])
	if c.nested {
		c.groups[columnGroup] = seed
	}
	for _, axis := range axesAt(c.k, loop.Outer) {
		g := batchGroup
		if !ofColumns.Has(axis) {
			g = rowGroup
		} else if !ofRows.Has(axis) && !c.nested {
			g = columnGroup
		}
		c.groups[g] = append(c.groups[g], axis)
	}
}

// findPacked finds the last values on the way to v that belong to the rows alone or to the columns alone.
func (c *contraction) findPacked(v *loop.Value, seen map[*loop.Value]bool) {
	if seen[v] || !c.groups[depthGroup].varies(v) {
		return
	}
	seen[v] = true
	switch {
	case !c.groups[columnGroup].varies(v):
		c.packed[rowGroup] = append(c.packed[rowGroup], v)
	case !c.groups[rowGroup].varies(v):
		c.packed[columnGroup] = append(c.packed[columnGroup], v)
	default:
		for _, arg := range v.Args {
			c.findPacked(arg, seen)
		}
	}
}

// A blocking gives a block's tile, by row and column: seats threads along each side take so many points each.
type blocking struct {
	threads, each [2]int
	depth         int
}

func (b blocking) size(side int) int { return b.threads[side] * b.each[side] }

// pitch pads the rows of a staged tile by a vector, against bank conflicts.
func (b blocking) pitch(side int) int { return b.size(side) + 4 }

// blocking picks the largest tiles that the registers hold and that leave blocks enough for the device.
func (e *stepEmitter) blocking(c *contraction) blocking {
	var b blocking
	rows, columns := c.points(rowGroup), c.points(columnGroup)
	b.threads[columnGroup] = clamp(ceilPow2(columns)/4, 4, 16)
	if !c.nested && rows < columns {
		b.threads[columnGroup] = blockThreads / clamp(ceilPow2(rows)/4, 4, 16)
	}
	b.threads[rowGroup] = blockThreads / b.threads[columnGroup]
	for side := range b.each {
		b.each[side] = clamp(ceilPow2(c.points(side))/b.threads[side], 1, min(8, 256/b.threads[side]))
	}
	words := 0
	for _, r := range c.reduces {
		if c.groups[rowGroup].varies(r) && c.groups[columnGroup].varies(r) {
			words += max(r.Args[0].Type.Size(), r.Type.Size(), 4) / 4
		}
	}
	most := min(productWords/max(words, 1), 4*pointBudget(c.k))
	if c.nested {
		most = min(most, nestedPoints)
	}
	for {
		points := b.each[rowGroup] * b.each[columnGroup]
		blocks := ceilDiv(rows, b.size(rowGroup)) * ceilDiv(columns, b.size(columnGroup)) * c.points(batchGroup)
		if points == 1 || points <= most && (points <= 4 || blocks*blockThreads*8 >= e.threads) {
			break
		}
		if b.each[rowGroup] > b.each[columnGroup] {
			b.each[rowGroup] /= 2
		} else {
			b.each[columnGroup] /= 2
		}
	}
	bytes := 0
	for side, packed := range c.packed {
		for _, v := range packed {
			bytes += b.pitch(side) * max(v.Type.Size(), 4)
		}
	}
	// The next tile waits in registers, which bounds it more tightly than shared memory does.
	b.depth = min(ceilPow2(c.points(depthGroup)), packedDepth, floorPow2(packedBytes/bytes))
	return b
}
