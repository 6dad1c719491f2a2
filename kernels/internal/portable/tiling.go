package portable

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

const (
	tilePoints = 1024
	// maxTiled bounds the axes of one tile, each of which at least doubles it.
	maxTiled = 10
	// squareSide is the side of a tile that is transposed, or that accumulates a matrix product.
	squareSide   = 32
	productDepth = 128
	// Across TADs, a tile takes whole TADs of up to shortTAD points, and otherwise acrossLanes at a time.
	shortTAD    = 64
	acrossLanes = 256
)

// tiling is how a kernel's axes are cut. It never depends on the box, and so neither does a TAD's result.
type tiling struct {
	// tile holds the tile's length along each axis.
	tile []int
	// layout lists the axes along which that is more than 1, in the order that registers hold them.
	layout []int
	tiled  loop.AxisSet
	// axes holds each level's axes, and moving those that take more than one tile, fastest first.
	axes   [loop.Deep + 1]loop.AxisSet
	moving [loop.Deep + 1][]int
	// across holds the axis whose TADs are reduced side by side, if there is one.
	across loop.AxisSet
	// factors, unless nil, are the operands of a matrix product: first the one whose own axis comes first.
	factors []*loop.Value
}

func newTiling(k *loop.Kernel) tiling {
	t := tiling{tile: slices.Repeat([]int{1}, len(k.Axes))}
	if !t.cutProduct(k) {
		t.cut(k)
	}
	for axis, a := range k.Axes {
		t.axes[a.Level] |= 1 << axis
		if t.tile[axis] < a.Len {
			t.moving[a.Level] = slices.Insert(t.moving[a.Level], 0, axis)
		}
		if t.tile[axis] > 1 {
			t.tiled |= 1 << axis
			if !t.across.Has(axis) {
				t.layout = append(t.layout, axis)
			}
		}
	}
	if t.across != 0 {
		t.layout = append(t.layout, k.Lane)
	}
	return t
}

// cut fills the tile from the last axis back, so that its part of a TAD is one run of row-major positions.
func (t *tiling) cut(k *loop.Kernel) {
	points := 1
	grow := func(axis, limit int) {
		points /= t.tile[axis]
		t.tile[axis] = min(k.Axes[axis].Len, limit, tilePoints/points)
		points *= t.tile[axis]
	}
	last := len(k.Axes) - 1
	switch {
	case k.Vectors == loop.Across && k.Lane >= 0:
		t.across = 1 << k.Lane
		if length := k.Points(k.Axes[last].Level); length <= shortTAD {
			grow(k.Lane, tilePoints/length)
		} else {
			grow(k.Lane, acrossLanes)
		}
	case k.Vectors == loop.Tiles && k.Row >= 0 && k.Axes[k.Row].Level == loop.Outer:
		grow(k.Row, squareSide)
	}
	for axis := last; axis >= 0; axis-- {
		grow(axis, tilePoints)
	}
}

// cutProduct tiles a matrix product along one axis of each factor, if that leaves a tile enough work.
func (t *tiling) cutProduct(k *loop.Kernel) bool {
	c := k.Contraction
	if c == nil {
		return false
	}
	a, b := k.Values[c.A], k.Values[c.B]
	row, column, depth := longest(k, c.M&a.Varies), longest(k, c.N), len(k.Axes)-1
	if row < 0 || column < 0 || !(a.Varies & b.Varies).Has(depth) {
		return false
	}
	if row > column {
		a, b, row, column = b, a, column, row
	}
	rows, columns := min(k.Axes[row].Len, squareSide), min(k.Axes[column].Len, squareSide)
	steps := min(k.Axes[depth].Len, productDepth)
	if rows*columns*steps < tilePoints/4 {
		return false
	}
	t.tile[row], t.tile[column], t.tile[depth] = rows, columns, steps
	t.factors = []*loop.Value{a, b}
	return true
}

// longest returns the longest of some axes, or -1 if there are none.
func longest(k *loop.Kernel, axes loop.AxisSet) int {
	best := -1
	for axis, a := range k.Axes {
		if axes.Has(axis) && (best < 0 || a.Len >= k.Axes[best].Len) {
			best = axis
		}
	}
	return best
}

// capacity returns the most points that a register of the given shape holds.
func (t *tiling) capacity(shape loop.AxisSet) int {
	n := 1
	for axis, length := range t.tile {
		if shape.Has(axis) {
			n *= length
		}
	}
	return n
}
