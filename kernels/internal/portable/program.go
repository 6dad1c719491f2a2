// Package portable runs any loop kernel in plain Go, for every dtype and platform.
//
// It cuts the kernel's axes into tiles of about a thousand points and computes one value at a time for a whole
// tile. A value lies densely in a register over just the axes it varies along, so that arithmetic is always a
// flat loop, and loading, broadcasting and storing are all the same strided copy.
package portable

import (
	"bytes"
	"context"
	"unsafe"

	"github.com/tadpole/tadpole/internal/loop"
)

// Program is a compiled kernel. It does not change, so any number of goroutines may run it.
type Program struct {
	kernel *loop.Kernel
	tiling
	body []*instr
	// instrs holds every instruction by id, and hoisted those that run only when their result has gone stale.
	instrs, hoisted []*instr
	scratchBytes    int
}

// action is what an instruction does.
type action uint8

const (
	compute action = iota // calls flat on args
	index                 // writes the address at
	load                  // copies from buffer, moved by the offsets args[0] if there are any
	spread                // broadcasts args[0]
	store                 // copies args[0] to buffer
	check                 // faults if args[0] is true anywhere
	fold                  // adds the tile args[1] to the accumulators args[0]
	product               // adds the products of the rows of args[1] and args[2] to the accumulators args[0]
	repeat                // runs body for each tile of level
)

// instr is an instruction, and stands for the register that holds its result.
type instr struct {
	id     int
	action action
	name   string
	args   []*instr
	// shape holds the tiled axes that the result is laid over, and varies the axes that it depends on.
	shape, varies loop.AxisSet
	// size is the bytes in one element of the result, and slot the register's place in the scratch memory.
	size, slot int
	hoisted    bool

	flat    flatFunc
	fold    foldFunc
	product productFunc
	buffer  int
	at      loop.Address
	// mayBorrow lets a load leave a dense tile where it is.
	mayBorrow bool
	level     loop.Level
	body      []*instr
}

// state is what a run knows of a register. It lives in scratch memory, so it holds no pointer.
type state struct {
	fresh, borrowed bool
	offset          int // of a borrowed tile in its buffer, in bytes
}

const maxAxes = 64

// frame is one run: the current tile, and the memory.
type frame struct {
	*Program
	buffers   []unsafe.Pointer
	scratch   unsafe.Pointer
	states    []state
	lo, hi    []int
	pos, span [maxAxes]int
	fault     bool

	ctx       context.Context
	tiles     uint
	cancelled bool
}

// tilesPerLook is how many tiles go by between looks at the context.
const tilesPerLook = 4

// ScratchBytes returns the size of the memory that Run needs.
func (p *Program) ScratchBytes() int { return p.scratchBytes }

// Run computes the box [lo, hi) of the Outer axes, and reports whether a Check failed. Each of buffers points at
// its buffer's zero element. The scratch memory is aligned to 64 bytes, and is the run's alone until it returns.
// The box is left unfinished once ctx is done.
func (p *Program) Run(ctx context.Context, buffers []unsafe.Pointer, lo, hi []int, scratch unsafe.Pointer) (fault bool) {
	f := frame{Program: p, buffers: buffers, scratch: scratch, lo: lo, hi: hi, ctx: ctx}
	f.states = view[state](scratch, len(p.instrs))
	clear(f.states)
	for axis := range p.tile {
		lo, hi := f.bounds(axis)
		if lo >= hi {
			return false
		}
		f.pos[axis], f.span[axis] = lo, min(p.tile[axis], hi-lo)
	}
	f.walk(loop.Outer, p.body)
	return f.fault
}

func (f *frame) bounds(axis int) (lo, hi int) {
	if f.kernel.Axes[axis].Level == loop.Outer {
		return f.lo[axis], f.hi[axis]
	}
	return 0, f.kernel.Axes[axis].Len
}

// walk runs body for each tile of a level, and ends back on the first.
func (f *frame) walk(level loop.Level, body []*instr) {
	for more := true; more; more = f.advance(level) {
		for _, in := range body {
			if s := &f.states[in.id]; !s.fresh {
				if f.execute(in); f.cancelled {
					return
				}
				s.fresh = in.hoisted
			}
		}
		if f.tiles++; f.tiles%tilesPerLook == 0 && f.ctx.Err() != nil {
			f.cancelled = true
			return
		}
	}
}

// advance moves to the next tile of a level and marks what that makes stale. It reports false on wrapping round.
func (f *frame) advance(level loop.Level) (more bool) {
	var moved, resized loop.AxisSet
	for _, axis := range f.moving[level] {
		lo, hi := f.bounds(axis)
		pos := f.pos[axis] + f.span[axis]
		if more = pos < hi; !more {
			pos = lo
		}
		span := min(f.tile[axis], hi-pos)
		if pos != f.pos[axis] {
			moved |= 1 << axis
		}
		if span != f.span[axis] {
			resized |= 1 << axis
		}
		f.pos[axis], f.span[axis] = pos, span
		if more {
			break
		}
	}
	for _, in := range f.hoisted {
		if in.varies&moved != 0 || in.shape&resized != 0 {
			f.states[in.id].fresh = false
		}
	}
	return more
}

func (f *frame) execute(in *instr) {
	var args [3]unsafe.Pointer
	for i, arg := range in.args {
		args[i] = f.read(arg)
	}
	switch in.action {
	case compute:
		in.flat(f.register(in), args[0], args[1], args[2], f.points(in.shape))
	case index:
		f.index(in)
	case load:
		f.load(in, args[0])
	case spread:
		f.spread(in, args[0])
	case store:
		f.store(in, args[0])
	case check:
		f.fault = f.fault || bytes.IndexByte(view[byte](args[0], f.points(in.shape)), 1) >= 0
	case fold:
		in.fold(args[0], args[1], f.block(in))
	case product:
		rows, columns := in.args[1].shape&in.args[0].shape, in.args[2].shape&in.args[0].shape
		in.product(args[0], args[1], args[2], f.points(rows), f.points(columns), f.points(f.axes[loop.Inner]))
	case repeat:
		f.walk(in.level, in.body)
	}
}

func (f *frame) register(in *instr) unsafe.Pointer { return unsafe.Add(f.scratch, in.slot) }

// read returns where an instruction's result lies.
func (f *frame) read(in *instr) unsafe.Pointer {
	if s := &f.states[in.id]; s.borrowed {
		return unsafe.Add(f.buffers[in.buffer], s.offset)
	}
	return f.register(in)
}

// points counts the tile's points along some axes.
func (f *frame) points(axes loop.AxisSet) int {
	n := 1
	for _, axis := range f.layout {
		if axes.Has(axis) {
			n *= f.span[axis]
		}
	}
	return n
}

// block describes the tile that a fold reads.
func (f *frame) block(in *instr) block {
	reduced, lanes := f.axes[in.level], in.shape&f.across
	b := block{groups: f.points(in.shape &^ reduced &^ lanes), steps: f.points(reduced), lanes: f.points(lanes)}
	for axis, a := range f.kernel.Axes {
		if a.Level == in.level {
			b.first = b.first*a.Len + f.pos[axis]
		}
	}
	return b
}

func view[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }
