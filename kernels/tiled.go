package kernels

import (
	"fmt"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
)

// A tiledStep runs all of a step's kernels on one tile. A worker's scratch memory holds, in order, the step's
// Scratch buffers, the addresses of the tile's buffers, and what the kernel at hand needs.
type tiledStep struct {
	*plan.Tiling
	parts []cpujob.Part
	// offsets holds those of the Scratch buffers, and -1 for the others. sizes holds the bytes in an element.
	offsets, sizes []int
	// kernelScratch is where a kernel's own memory starts.
	kernelScratch int
}

// tile turns the job of a tiled step, whose parts are its kernels for one tile, into one whose chunks are whole tiles.
func tile(job *cpujob.Job, step *plan.Step) {
	t := &tiledStep{Tiling: step.Tiling, parts: job.Parts}
	for _, b := range step.Buffers {
		offset := -1
		if b.Home == plan.Scratch {
			offset = b.Offset
		}
		t.offsets, t.sizes = append(t.offsets, offset), append(t.sizes, b.Type.Size())
	}
	t.kernelScratch = t.ScratchBytes + (8*len(step.Buffers)+plan.Alignment-1)&^(plan.Alignment-1)

	inTurn := array.Count(t.Counts[t.Parallel:])
	all := cpujob.Part{Chunks: t.Tiles() / inTurn, Run: func(w *cpujob.Worker, chunk int) (fault bool) {
		for i := range inTurn {
			t.run(w, chunk*inTurn+i)
		}
		return false // a tiled step has no checks
	}}
	for _, part := range job.Parts {
		all.Cycles += part.Cycles * int64(t.Tiles())
	}
	job.Parts, job.ScratchBytes = []cpujob.Part{all}, t.kernelScratch+job.ScratchBytes
	job.Placement.Chunks, job.Placement.Sharing = all.Chunks, fmt.Sprintf("%d tiles", t.Tiles())
	if inTurn > 1 {
		job.Placement.Sharing += fmt.Sprintf(" in %d chunks", all.Chunks)
	}
}

func (t *tiledStep) run(w *cpujob.Worker, tile int) {
	// The addresses are written as integers, which is safe because w holds the buffers and Go's heap does not move.
	table := unsafe.Add(w.Scratch, t.ScratchBytes)
	addresses := unsafe.Slice((*uintptr)(table), len(t.offsets))
	for i, offset := range t.offsets {
		if offset >= 0 {
			addresses[i] = uintptr(w.Scratch) + uintptr(offset)
		} else {
			addresses[i] = uintptr(w.Buffers[i]) + uintptr(t.Offset(i, tile)*t.sizes[i])
		}
	}
	buffers, scratch := w.Buffers, w.Scratch
	w.Buffers, w.Scratch = unsafe.Slice((*unsafe.Pointer)(table), len(t.offsets)), unsafe.Add(scratch, t.kernelScratch)
	for _, part := range t.parts {
		for chunk := 0; chunk < part.Chunks && w.Context.Err() == nil; chunk++ {
			w.Fresh = chunk == 0
			part.Run(w, chunk)
		}
	}
	w.Buffers, w.Scratch = buffers, scratch
}
