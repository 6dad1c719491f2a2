package kernels

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/portable"
)

// A portableTask cuts an interpreted kernel into chunks.
type portableTask struct {
	*portable.Program
	grid   grid.Grid
	cycles int64
}

// boxBytes is the start of a worker's scratch, where the corners of a chunk go.
const boxBytes = int(unsafe.Sizeof([2][64]int{}))

func newPortableTask(k *loop.Kernel) portableTask {
	_, outer := k.AxesAt(loop.Outer)
	t := portableTask{Program: portable.Compile(k), cycles: grid.Cycles(k, 1)}
	tile := slices.Repeat([]int{1}, outer)
	if 0 <= k.Lane && k.Lane < outer {
		tile[k.Lane] = 256 // the interpreter pays for each tile, whatever its length
	}
	grid.Grow(k, tile, t.cycles, math.MaxInt)
	t.grid = grid.New(k, tile)
	return t
}

func (t portableTask) Grid() grid.Grid   { return t.grid }
func (t portableTask) Cycles() int64     { return t.cycles }
func (t portableTask) ScratchBytes() int { return boxBytes + t.Program.ScratchBytes() }
func (portableTask) Free()               {}

func (t portableTask) Run(w *cpujob.Worker, chunk int) bool {
	corners := (*[2][64]int)(w.Scratch)
	lo, hi := corners[0][:len(t.grid.Tile)], corners[1][:len(t.grid.Tile)]
	t.grid.Box(chunk, lo, hi)
	return t.Program.Run(w.Context, w.Buffers, lo, hi, unsafe.Add(w.Scratch, boxBytes))
}
