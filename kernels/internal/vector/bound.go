package vector

import (
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
)

// boundCalls walks the TADs in inner tiles if even the smallest chunk would take too long. Machine code cannot be
// preempted, so a call holds up the garbage collector and a cancelled context for as long as it runs.
func (b *blocking) boundCalls(k *loop.Kernel, cycles int64) {
	first, end := k.AxesAt(loop.Inner)
	if len(b.passes) != 1 || b.innerTile > 0 || first <= b.lane && b.lane < end {
		return
	}
	if chunk := cycles / int64(grid.New(k, b.tile).Chunks()); chunk > b.tuning.Call {
		length, unit := k.Axes[first].Len, b.blockLength(first, 1)
		b.innerTile = grid.Even(length, int(int64(length)*(b.tuning.Call/8)/chunk)/unit*unit, unit)
	}
}
