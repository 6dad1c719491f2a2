package plan

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
)

// Tiling says that a step's kernels are for one tile, and run one after another on each.
// Only a CPU's plans have it.
type Tiling struct {
	// Counts holds the number of tiles in each of some nested loops.
	Counts []int
	// Parallel counts the outer loops, whose turns are independent. Those of the rest add to the same results, in order.
	Parallel int
	// Moves holds, for each of the step's buffers, the elements from one tile to the next in each loop.
	// A buffer that is walked in two ways is listed twice.
	Moves [][]int
	// ScratchBytes is the room that the Scratch buffers need together.
	ScratchBytes int
}

// Tiles returns how many times the step's kernels run: once, if t is nil.
func (t *Tiling) Tiles() int {
	if t == nil {
		return 1
	}
	return array.Count(t.Counts)
}

// Offset returns the elements by which a buffer's addresses move for a tile.
func (t *Tiling) Offset(buffer, tile int) (offset int) {
	for level, count := range slices.Backward(t.Counts) {
		offset, tile = offset+tile%count*t.Moves[buffer][level], tile/count
	}
	return offset
}
