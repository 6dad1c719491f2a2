// Package routine is the CPU's code for the steps that are no loop nest.
package routine

import (
	"context"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// Program is a routine cut into phases of chunks. It does not change, so any number of goroutines may run it.
type Program struct {
	phases          []phase
	shared, scratch int
	// code is nil if the program is plain Go.
	code *compiler
}

type phase struct {
	chunks int
	run    func(chunk int, m memory) (fault bool)
}

// memory is what a chunk works on.
type memory struct {
	buffers         [3]unsafe.Pointer
	shared, scratch unsafe.Pointer
	ctx             context.Context
}

// inBatches calls do for consecutive parts of [0, n), whose things each take some work, until the run is cancelled.
// It is for chunks that cannot be made short.
func (m memory) inBatches(n, work int, do func(lo, hi int)) {
	batch := ceilDiv(chunkWork, work)
	for lo := 0; lo < n && (lo == 0 || m.ctx.Err() == nil); lo += batch {
		do(lo, lo+min(batch, n-lo))
	}
}

type (
	index interface{ int32 | int64 }
	word  interface {
		uint8 | uint16 | uint32 | uint64
	}
	signed interface{ int8 | int16 | int32 | int64 }
	float  interface{ float32 | float64 }
)

// Compile prepares any routine but a Call, for the step's buffers. TopK and Sort run on vector code unless isa is none,
// or the system refuses that code, which the error then says. The program works either way.
func Compile(r *plan.Routine, buffers []*plan.Buffer, isa simd.ISA) (*Program, error) {
	if isa == (simd.ISA{}) || r.Task != plan.TopK && r.Task != plan.Sort {
		return inGo(r, buffers), nil
	}
	c := &compiler{isa: isa}
	p := ranked(c, r, buffers[0].Type)
	if c.err != nil {
		c.free()
		return inGo(r, buffers), c.err
	}
	p.code = c
	return p, nil
}

func inGo(r *plan.Routine, buffers []*plan.Buffer) *Program {
	switch t := buffers[0].Type; {
	case r.Task == plan.TopK:
		return topK(r, t, rankings[t].skip)
	case r.Task == plan.Sort:
		return sortInGo(r, t)
	case r.Task == plan.Cumulative:
		return cumulative(r, t)
	case t == tensor.Int32:
		return indexed[int32](r, buffers)
	}
	return indexed[int64](r, buffers)
}

func indexed[I index](r *plan.Routine, buffers []*plan.Buffer) *Program {
	switch r.Task {
	case plan.CheckOrder:
		return checkOrder[I](r.Len)
	case plan.ScatterAdd, plan.Scatter, plan.ScatterMax, plan.ScatterMin:
		return scatter[I](r, buffers[2].Type)
	case plan.Permute:
		return permute[I](r, buffers[1].Type.Size())
	}
	panic("routine: no code for " + r.Task.String())
}

// Emitter returns the name of the program's instruction set, or "go".
func (p *Program) Emitter() string {
	if p.code == nil {
		return "go"
	}
	return p.code.isa.Name()
}

// Free releases the program's machine code.
func (p *Program) Free() {
	if p.code != nil {
		p.code.free()
	}
}

// Phases returns each phase's number of chunks, which never depends on the workers. The chunks of one phase may
// run in any order or at once, and must all end before the next phase begins.
func (p *Program) Phases() []int {
	chunks := make([]int, len(p.phases))
	for i, phase := range p.phases {
		chunks[i] = phase.chunks
	}
	return chunks
}

// SharedBytes returns the size of the memory that all chunks of one run share.
func (p *Program) SharedBytes() int { return p.shared }

// ScratchBytes returns the size of the memory that a chunk needs to itself.
func (p *Program) ScratchBytes() int { return p.scratch }

// Run runs one chunk, and reports whether it found a mistake in the data. The shared and scratch memory are
// aligned to 8 bytes, and may hold anything at the start. Permute needs an order that CheckOrder has passed.
// A long chunk is left unfinished once ctx is done, and no later phase may then run.
func (p *Program) Run(
	ctx context.Context, phase, chunk int, buffers []unsafe.Pointer, shared, scratch unsafe.Pointer,
) (fault bool) {
	m := memory{shared: shared, scratch: scratch, ctx: ctx}
	copy(m.buffers[:], buffers)
	return p.phases[phase].run(chunk, m)
}

// add appends a phase that cannot fail, whose chunks take the parts of s.
func (p *Program) add(s split, run func(lo, hi int, m memory)) {
	p.phases = append(p.phases, phase{s.parts, func(chunk int, m memory) bool {
		lo, hi := s.part(chunk)
		run(lo, hi, m)
		return false
	}})
}

// addGrid is add for the product of two splits.
func (p *Program) addGrid(outer, inner split, run func(lo, hi, from, to int, m memory)) {
	p.add(each(outer.parts*inner.parts), func(chunk, _ int, m memory) {
		lo, hi := outer.part(chunk / inner.parts)
		from, to := inner.part(chunk % inner.parts)
		run(lo, hi, from, to, m)
	})
}

// chunkWork is about the number of elements that make a chunk worth handing out.
const chunkWork = 1 << 16

// split cuts n things into parts whose sizes differ by at most one.
type split struct{ n, parts int }

// splitBy cuts n things, each of which takes some work, into chunks.
func splitBy(n, work int) split { return splitInto(n, n/ceilDiv(chunkWork, work)) }

func splitInto(n, parts int) split { return split{n, max(1, min(n, parts))} }

func each(n int) split { return split{n, n} }

func (s split) part(i int) (lo, hi int) {
	size, longer := s.n/s.parts, s.n%s.parts
	return i*size + min(i, longer), (i+1)*size + min(i+1, longer)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func view[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func sizeOf[T any]() int {
	var v T
	return int(unsafe.Sizeof(v))
}
