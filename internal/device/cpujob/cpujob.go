// Package cpujob holds the records between the CPU's emitters and its workers.
package cpujob

import (
	"context"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
)

// Emitter names a code generator, such as "avx2".
type Emitter string

const (
	// Portable is the emitter that every platform has. Asking for it makes no machine code, not even a self-check.
	Portable Emitter = "portable"
	// Fastest stands for the best one that works, and has the plan say why if that is Portable.
	Fastest Emitter = "fastest"
)

// Job is a compiled step.
type Job struct {
	Parts []Part
	// SharedBytes is the memory that the parts share for one run, and ScratchBytes what each worker needs.
	SharedBytes, ScratchBytes int
	Placement                 plan.Placement
	// Free releases machine code. It is never nil.
	Free func()
}

// Part is work in independent chunks, whose number never depends on the workers.
type Part struct {
	// Phase orders a job's parts: all of one phase end before the next begins.
	Phase  int
	Chunks int
	// Cycles is a rough cost of all the chunks on one core.
	Cycles int64
	// Run does one chunk, and reports whether it set the error word.
	Run func(w *Worker, chunk int) (fault bool)
}

// Worker is what one goroutine brings to a part.
type Worker struct {
	Context context.Context
	// Buffers holds the zero element of each of the step's buffers.
	Buffers []unsafe.Pointer
	// Shared and Scratch are aligned to 64 bytes.
	Shared, Scratch unsafe.Pointer
	// Fresh says that Scratch holds nothing from an earlier chunk of this part and this run.
	Fresh bool
}
