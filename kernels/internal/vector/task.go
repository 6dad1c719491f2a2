// Package vector turns a kernel into machine code for any vector instruction set.
//
// It decides how the loops are blocked for registers and caches (blocking.go), which operands are packed,
// prefetched or streamed (compile.go), and then writes the loop nest with package simd (nest.go).
// Every length is a constant in the code, so a chunk at the ragged edge of a tensor has code of its own.
package vector

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// Task is a compiled kernel. Any number of workers may run its chunks at once.
type Task struct {
	grid   grid.Grid
	cycles int64
	slots  []slot
	packs  []pack
	// innerTiles is the number of calls that walk a chunk's TADs, a part of each at a time; see blocking.innerTile.
	innerTiles int
	// variants has a bit in its index for each ragged cut, set if the chunk is the last along it.
	variants []variant
	// streamed lists the slots that must be aligned for a variant's streaming code.
	streamed     []int
	writeBuffers []writeBuffer
	// batched says that a chunk is several small boxes, whose streamed stores need just one fence.
	batched bool
	// flusher copies lines out of a write buffer, and fence ends a batch.
	flusher, fence *simd.Code
	// scratch is the bytes that a worker needs, and args where the slots lie in them.
	scratch, args int
	// again compiles the kernel anew, with the listings that this Task has dropped.
	again func() (*Task, error)
}

// A slot is one 8-byte argument of the code: an address, or a count for an Index or a position.
// Addresses are integers here, which is safe because the worker holds the buffers and Go's heap does not move.
type slot struct {
	buffer    int   // or one of the two below
	offset    int   // bytes from the buffer's zero element
	steps     []int // bytes for each step along the kernel's axes
	cuts      []int // bytes for each step along the grid's cuts
	innerTile int   // bytes for each inner tile
}

const (
	inScratch = -1
	noBuffer  = -2
)

// A variant is the code for one shape of chunk.
type variant struct {
	// calls holds the first, any middle and the last inner tile's code, or only the first if that is all.
	calls     [3]call
	streaming *simd.Code // the same as the first call but with streaming stores, or nil
	points    int        // of the Outer axes
}

// A call packs its operands and then runs the loop.
type call struct {
	packers []*simd.Code
	main    *simd.Code
}

// The start of a worker's scratch holds what the packs contain.
const (
	maxPacks        = 8
	maxWriteBuffers = 8
	headerBytes     = 8 * maxPacks
	cacheLine       = 64
)

// Compile returns k as machine code, or why it cannot.
func Compile(k *loop.Kernel, buffers []*plan.Buffer, isa simd.ISA, tuning cpujob.Tuning) (*Task, error) {
	if err := supported(k); err != nil {
		return nil, err
	}
	compile := func() (*Task, error) {
		c := newCompiler(k, buffers, isa, tuning)
		if err := c.compile(); err != nil {
			c.Free()
			return nil, err
		}

		return c.Task, nil
	}
	t, err := compile()
	if err == nil {
		t.again = compile
		t.eachCode((*simd.Code).DropListing)
	}
	return t, err
}

// Grid returns the chunks.
func (t *Task) Grid() grid.Grid { return t.grid }

// Cycles returns the rough cost of all chunks.
func (t *Task) Cycles() int64 { return t.cycles }

// ScratchBytes returns the memory that each worker needs.
func (t *Task) ScratchBytes() int { return t.scratch }

// Run does one chunk, and reports whether it set the error word.
func (t *Task) Run(w *cpujob.Worker, chunk int) (fault bool) {
	if t.batched {
		return t.runBatch(w, chunk*t.grid.Batch, min((chunk+1)*t.grid.Batch, t.grid.Boxes()))
	}
	v, slots := t.prepare(w, chunk), t.slotsIn(w)
	if t.innerTiles > 1 {
		t.runInnerTiles(w, v, slots)
		return false
	}
	return t.codeFor(v, slots).Call(unsafe.Pointer(unsafe.SliceData(slots))) != 0
}

func (t *Task) slotsIn(w *cpujob.Worker) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Add(w.Scratch, t.args)), len(t.slots))
}

// prepare points the slots at a box of the grid, and packs the operands unless there are inner tiles.
func (t *Task) prepare(w *cpujob.Worker, box int) *variant {
	slots := t.slotsIn(w)
	for i := range t.slots {
		slots[i] = t.slots[i].start(w)
	}
	var contents [maxPacks]int64
	shape, bit := 0, 1
	for c, cut := range t.grid.Cuts {
		place := box % cut.Count
		box /= cut.Count
		if t.grid.Ragged(cut) {
			if place == cut.Count-1 {
				shape |= bit
			}
			bit *= 2
		}
		for i := range t.slots {
			slots[i] += uint64(place * t.slots[i].cuts[c])
		}
		for i := range t.packs {
			contents[i] += int64(place) * t.packs[i].weights[c]
		}
	}
	v, held := &t.variants[shape], (*[maxPacks]int64)(w.Scratch)
	for i, packer := range v.calls[0].packers {
		if t.innerTiles == 1 && (w.Fresh || held[i] != contents[i]) {
			held[i] = contents[i]
			packer.Call(unsafe.Pointer(unsafe.SliceData(slots)))
		}
	}
	return v
}

func (t *Task) codeFor(v *variant, slots []uint64) *simd.Code {
	if v.streaming != nil && !slices.ContainsFunc(t.streamed, func(i int) bool { return slots[i]%cacheLine != 0 }) {
		return v.streaming
	}
	return v.calls[0].main
}

func (w *slot) start(worker *cpujob.Worker) uint64 {
	switch w.buffer {
	case noBuffer:
		return uint64(w.offset)
	case inScratch:
		return uint64(uintptr(worker.Scratch)) + uint64(w.offset)
	default:
		return uint64(uintptr(worker.Buffers[w.buffer])) + uint64(w.offset)
	}
}

func (t *Task) runInnerTiles(w *cpujob.Worker, v *variant, slots []uint64) {
	args := unsafe.Pointer(unsafe.SliceData(slots))
	for innerTile := 0; innerTile < t.innerTiles && w.Context.Err() == nil; innerTile++ {
		call := &v.calls[min(innerTile, 1)]
		if innerTile == t.innerTiles-1 {
			call = &v.calls[2]
		}
		for _, packer := range call.packers {
			packer.Call(args)
		}
		call.main.Call(args)
		for i := range t.slots {
			slots[i] += uint64(t.slots[i].innerTile)
		}
	}
}

// Source lists the code of a whole chunk.
func (t *Task) Source() string {
	t, err := t.again()
	if err != nil {
		return err.Error()
	}
	defer t.Free()
	var text strings.Builder
	v := t.variants[0]
	for i, call := range v.calls {
		if call.main == nil {
			continue
		}
		if t.innerTiles > 1 {
			fmt.Fprintf(&text, "// %s of %d inner tiles\n", [...]string{"the first", "each middle one", "the last"}[i], t.innerTiles)
		}
		for j, packer := range call.packers {
			fmt.Fprintf(&text, "// %s\n%s\n", t.packs[j].purpose, packer.Listing())
		}
		if v.streaming != nil {
			call.main = v.streaming
		}
		text.WriteString(call.main.Listing())
	}
	return text.String()
}

// Free releases the machine code.
func (t *Task) Free() { t.eachCode((*simd.Code).Free) }

// eachCode may visit one function several times.
func (t *Task) eachCode(visit func(*simd.Code)) {
	for _, v := range t.variants {
		codes := []*simd.Code{v.streaming, t.flusher, t.fence}
		for _, call := range v.calls {
			codes = append(append(codes, call.main), call.packers...)
		}
		for _, code := range codes {
			if code != nil {
				visit(code)
			}
		}
	}
}
