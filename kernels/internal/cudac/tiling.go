package cudac

import (
	"github.com/tadpole/tadpole/internal/loop"
)

// The axis groups of a tiling. For a product they are M, N, Batch and K.
const (
	rowGroup = iota
	columnGroup
	batchGroup
	depthGroup
)

// A tiling describes a kernel that reduces, for every row and column, something computed from that row's data and
// that column's: a matrix product, or the distances between points and centroids.
type tiling struct {
	k      *loop.Kernel
	groups [4]axisGroup
	// nested says that the columns are the Inner axes, and are reduced in their turn.
	nested bool
	// reduces holds the reductions over the depth.
	reduces []*loop.Value
	// packed holds the values of the rows, and of the columns, that are computed once for a tile and put in shared memory.
	packed [2][]*loop.Value
}

func (t tiling) points(g int) int { return t.groups[g].points(t.k) }

// fillsTiles reports whether there are rows and columns enough for each side's loads to be reused by the other.
func (t tiling) fillsTiles() bool {
	return min(t.points(rowGroup), t.points(columnGroup)) >= leastTileSide
}

// A blocking gives a block's tile, by row and column: so many threads lie along each side, and take so many
// points each. Shared memory holds depth steps of the reduction at a time.
type blocking struct {
	threads, each [2]int
	depth         int
}

func (b blocking) size(side int) int { return b.threads[side] * b.each[side] }

// pitch pads the rows of a packed tile by a vector, against bank conflicts.
func (b blocking) pitch(side int) int { return b.size(side) + 4 }

// blocking picks the largest tiles that the registers hold and that leave blocks enough for the device.
func (e *stepEmitter) blocking(c tiling) blocking {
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
