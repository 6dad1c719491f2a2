// Package grid cuts a kernel's Outer axes into the chunks that workers take.
package grid

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
)

// A chunk should be long enough to repay claiming it, and short enough that workers end
// together and neither the garbage collector nor a cancelled context waits long.
const (
	leastCycles = 1 << 12
	mostCycles  = 1 << 17
	fairShares  = 32
)

// Grid is a set of equal boxes, but for those at the far edges, that covers the Outer axes.
type Grid struct {
	// Tile holds the length of a box along each Outer axis.
	Tile []int
	// Cuts holds the axes that have several boxes. Consecutive chunks differ along the first.
	Cuts []Cut
	// Batch is how many consecutive boxes make a chunk.
	Batch int
}

// Cut is an axis with several boxes.
type Cut struct {
	Axis, Count int
	// Last is the length of the last box.
	Last int
}

// New returns the grid of the given tiles.
func New(k *loop.Kernel, tile []int) Grid {
	g := Grid{Tile: tile, Batch: 1}
	for axis, length := range slices.Backward(tile) {
		if all := k.Axes[axis].Len; length < all {
			g.Cuts = append(g.Cuts, Cut{axis, CeilDiv(all, length), (all-1)%length + 1})
		}
	}
	return g
}

// Grow enlarges a tile, from its last axis outward, until it is a fair chunk of a kernel that takes that
// many cycles, or has about the most points. Each length stays a multiple of what it was, or becomes the whole axis.
// The fixed axes stay.
func Grow(k *loop.Kernel, tile []int, cycles int64, most int, fixed ...int) {
	room := min(float64(k.Points(loop.Outer))*float64(fairChunk(cycles))/float64(max(cycles, 1)), float64(most))
	for axis := range tile {
		tile[axis] = min(tile[axis], k.Axes[axis].Len)
		room /= float64(tile[axis])
	}
	for axis, unit := range slices.Backward(tile) {
		if slices.Contains(fixed, axis) {
			continue
		}
		units := CeilDiv(k.Axes[axis].Len, unit)
		if room < float64(units) {
			tile[axis] = evenest(k.Axes[axis].Len, unit*max(int(room), 1), unit)
			return
		}
		tile[axis], room = k.Axes[axis].Len, room/float64(units)
	}
}

func fairChunk(cycles int64) int64 { return min(max(cycles/fairShares, leastCycles), mostCycles) }

// BatchBoxes makes fair chunks out of small boxes.
func (g *Grid) BatchBoxes(cycles int64) {
	g.Batch = int(max(fairChunk(cycles)/max(cycles/int64(g.Boxes()), 1), 1))
}

// Even returns the multiple of unit, at most about limit, that cuts length into the most equal pieces.
func Even(length, limit, unit int) int {
	pieces := CeilDiv(length, max(limit, unit))
	return min(CeilDiv(CeilDiv(length, pieces), unit)*unit, length)
}

// evenest is Even, but takes a divisor of length if one is near, since a last piece of another length has code of its own.
func evenest(length, limit, unit int) int {
	const mostTries = 64
	first := CeilDiv(length, max(limit, unit))
	for pieces := first; pieces <= min(first+first/2+1, first+mostTries); pieces++ {
		if length%(pieces*unit) == 0 {
			return length / pieces
		}
	}
	return Even(length, limit, unit)
}

// CeilDiv divides a positive a by b, rounding up.
func CeilDiv(a, b int) int { return (a-1)/b + 1 }

// Ragged reports whether a cut's last box is shorter than the others.
func (g Grid) Ragged(cut Cut) bool { return cut.Last != g.Tile[cut.Axis] }

// Chunks returns the number of batches.
func (g Grid) Chunks() int { return CeilDiv(g.Boxes(), g.Batch) }

// Boxes returns the number of boxes.
func (g Grid) Boxes() int {
	n := 1
	for _, cut := range g.Cuts {
		n *= cut.Count
	}
	return n
}

// Box sets lo and hi to the corners of a chunk.
func (g Grid) Box(chunk int, lo, hi []int) {
	clear(lo)
	copy(hi, g.Tile)
	for _, cut := range g.Cuts {
		place, length := chunk%cut.Count, g.Tile[cut.Axis]
		chunk /= cut.Count
		lo[cut.Axis] = place * length
		if place == cut.Count-1 {
			length = cut.Last
		}
		hi[cut.Axis] = lo[cut.Axis] + length
	}
}

func (g Grid) String() string {
	if len(g.Cuts) == 0 {
		return Describe(1)
	}
	lengths := make([]string, len(g.Tile))
	for i, length := range g.Tile {
		if i == g.Cuts[0].Axis {
			length *= g.Batch
		}
		lengths[i] = strconv.Itoa(length)
	}
	return Describe(g.Chunks()) + " of " + strings.Join(lengths, "x")
}

// Describe puts a number of chunks in words.
func Describe(chunks int) string {
	if chunks == 1 {
		return "1 chunk"
	}
	return strconv.Itoa(chunks) + " chunks"
}

// Cycles guesses the time that one core takes over k with vectors of that many 32-bit lanes.
func Cycles(k *loop.Kernel, lanes int) int64 {
	var total float64
	for _, v := range k.Values {
		perVector := float64(v.Op.Row().Cost) / 2
		switch {
		case v.Form == loop.Literal:
			continue
		case v.Gathers != nil && v.Args[0].Varies.Has(k.Lane):
			perVector = float64(2 * lanes)
		case v.Form == loop.Load || v.Form == loop.Store:
			perVector = 2
		case v.Form == loop.Reduce:
			v = v.Args[0]
			if v.Op == ir.Mul {
				continue // one FMA does both
			}
		}
		total += perVector * float64(k.Count(v)) * float64(max(v.Type.Size(), 4)) / float64(4*lanes)
	}
	// Even a reduction of one repeated value takes a turn for each point.
	turns := float64(k.Points(loop.Outer)) * float64(k.Points(loop.Inner)) * float64(k.Points(loop.Deep)) / float64(2*lanes)
	return int64(min(max(total, turns, 1), math.MaxInt64/1024))
}
