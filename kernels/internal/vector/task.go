// Package vector turns a kernel into machine code for any vector instruction set.
//
// It decides how the loops are blocked for registers and caches, and writes them with package simd.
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
	words  []word
	stages []stage
	// slabs is the number of calls that walk a chunk's TADs, a part of each at a time; see blocking.slab.
	slabs int
	// variants has a bit in its index for each ragged cut, set if the chunk is the last along it.
	variants []variant
	// streamed lists the words that must be aligned for a variant's streaming code.
	streamed []int
	outboxes []outbox
	// batched says that a chunk is several small boxes, whose streamed stores need just one fence.
	batched bool
	// drainer copies lines out of an outbox, and fence ends a batch.
	drainer, fence *simd.Code
	// scratch is the bytes that a worker needs, and args where the words lie in them.
	scratch, args int
}

// A word is one argument of the code: an address, or a count for an Index or a position.
// Addresses are integers here, which is safe because the worker holds the buffers and Go's heap does not move.
type word struct {
	buffer int   // or one of the two below
	offset int   // bytes from the buffer's zero element
	steps  []int // bytes for each step along the kernel's axes
	cuts   []int // bytes for each step along the grid's cuts
	slab   int   // bytes for each slab
}

const (
	inScratch = -1
	noBuffer  = -2
)

// A variant is the code for one shape of chunk.
type variant struct {
	// calls holds the first, any middle and the last slab's code, or only the first if that is all.
	calls     [3]call
	streaming *simd.Code // the first call's twin that writes past the cache, or nil
	points    int        // of the Outer axes
}

// A call fills the stages and then runs the loop.
type call struct {
	fills []*simd.Code
	main  *simd.Code
}

// The start of a worker's scratch holds what the stages contain.
const (
	maxStages   = 8
	maxOutboxes = 8
	headerBytes = 8 * maxStages
	cacheLine   = 64
)

// Compile returns k as machine code, or why it cannot.
func Compile(k *loop.Kernel, buffers []*plan.Buffer, isa simd.ISA) (*Task, error) {
	if err := supported(k); err != nil {
		return nil, err
	}
	c := newCompiler(k, buffers, isa)
	if err := c.compile(); err != nil {
		c.Free()
		return nil, err
	}
	return c.Task, nil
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
	v, words := t.prepare(w, chunk), t.wordsIn(w)
	if t.slabs > 1 {
		t.runSlabs(w, v, words)
		return false
	}
	return t.codeFor(v, words).Call(unsafe.Pointer(unsafe.SliceData(words))) != 0
}

func (t *Task) wordsIn(w *cpujob.Worker) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Add(w.Scratch, t.args)), len(t.words))
}

// prepare points the words at a box of the grid, and fills the stages unless there are slabs.
func (t *Task) prepare(w *cpujob.Worker, box int) *variant {
	words := t.wordsIn(w)
	for i := range t.words {
		words[i] = t.words[i].start(w)
	}
	var contents [maxStages]int64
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
		for i := range t.words {
			words[i] += uint64(place * t.words[i].cuts[c])
		}
		for i := range t.stages {
			contents[i] += int64(place) * t.stages[i].weights[c]
		}
	}
	v, held := &t.variants[shape], (*[maxStages]int64)(w.Scratch)
	for i, fill := range v.calls[0].fills {
		if t.slabs == 1 && (w.Fresh || held[i] != contents[i]) {
			held[i] = contents[i]
			fill.Call(unsafe.Pointer(unsafe.SliceData(words)))
		}
	}
	return v
}

func (t *Task) codeFor(v *variant, words []uint64) *simd.Code {
	if v.streaming != nil && !slices.ContainsFunc(t.streamed, func(i int) bool { return words[i]%cacheLine != 0 }) {
		return v.streaming
	}
	return v.calls[0].main
}

func (w *word) start(worker *cpujob.Worker) uint64 {
	switch w.buffer {
	case noBuffer:
		return uint64(w.offset)
	case inScratch:
		return uint64(uintptr(worker.Scratch)) + uint64(w.offset)
	default:
		return uint64(uintptr(worker.Buffers[w.buffer])) + uint64(w.offset)
	}
}

func (t *Task) runSlabs(w *cpujob.Worker, v *variant, words []uint64) {
	args := unsafe.Pointer(unsafe.SliceData(words))
	for slab := 0; slab < t.slabs && w.Context.Err() == nil; slab++ {
		call := &v.calls[min(slab, 1)]
		if slab == t.slabs-1 {
			call = &v.calls[2]
		}
		for _, fill := range call.fills {
			fill.Call(args)
		}
		call.main.Call(args)
		for i := range t.words {
			words[i] += uint64(t.words[i].slab)
		}
	}
}

// Source lists the code of a whole chunk.
func (t *Task) Source() string {
	var text strings.Builder
	v := t.variants[0]
	for i, call := range v.calls {
		if call.main == nil {
			continue
		}
		if t.slabs > 1 {
			fmt.Fprintf(&text, "// %s of %d slabs\n", [...]string{"the first", "each middle one", "the last"}[i], t.slabs)
		}
		for j, fill := range call.fills {
			fmt.Fprintf(&text, "// %s\n%s\n", t.stages[j].purpose, fill.Listing())
		}
		if v.streaming != nil {
			call.main = v.streaming
		}
		text.WriteString(call.main.Listing())
	}
	return text.String()
}

// Free releases the machine code.
func (t *Task) Free() {
	for _, v := range t.variants {
		codes := []*simd.Code{v.streaming, t.drainer, t.fence} // which may be freed twice
		for _, call := range v.calls {
			codes = append(append(codes, call.main), call.fills...)
		}
		for _, code := range codes {
			if code != nil {
				code.Free()
			}
		}
	}
}
