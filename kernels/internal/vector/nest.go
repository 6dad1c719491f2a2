package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// A mode is how one call's code differs from the others of its kernel.
type mode struct {
	// resumes starts from the accumulators in scratch memory, and suspends leaves them there with no epilogue.
	resumes, suspends bool
	streamed          []int // slots whose stores go past the cache
}

// A nest writes a kernel's loops. It makes each value when something first asks for it,
// in the outermost loop where that can be, and forgets it when that loop ends.
type nest struct {
	*simd.Builder
	kernel *loop.Kernel
	block
	accessPlan
	mode
	lanes int // in a vector

	open loop.AxisSet
	// span is how much of each open axis the current block covers, and origin how far
	// its start lies beyond where the pointers are.
	span, origin []int

	pointers map[int]*pointer // by slot
	used     []*pointer       // since the current loop began, with repeats

	values  scoped[simd.Vec]
	offsets scoped[simd.Reg] // of gathers
	// reloaded holds the materialised values that an earlier pass has stored.
	reloaded map[int]bool
}

// A point is one vector of a block: its place along the lane, row and unrolled axes.
type point struct{ vector, row, step int }

// An instance is a value at a point. Coordinates that the value does not vary along are 0, so those points share it.
type instance struct {
	id int
	point
}

// scoped remembers things until the loop that made them ends.
type scoped[T any] struct {
	known map[instance]T
	trail []instance
}

func (s *scoped[T]) set(key instance, value T) T {
	if s.known == nil {
		s.known = map[instance]T{}
	}
	s.known[key], s.trail = value, append(s.trail, key)
	return value
}

func (s *scoped[T]) forget(mark int) {
	for _, key := range s.trail[mark:] {
		delete(s.known, key)
	}
	s.trail = s.trail[:mark]
}

func newNest(b *simd.Builder, k *loop.Kernel, shape block, e accessPlan, m mode) *nest {
	return &nest{
		Builder: b, kernel: k, block: shape, accessPlan: e, mode: m, lanes: b.ISA().Lanes(),
		span: make([]int, len(k.Axes)), origin: make([]int, len(k.Axes)),
		pointers: map[int]*pointer{}, reloaded: map[int]bool{},
	}
}

// emit writes the whole kernel, with its Outer axes in the given order or else their own.
func (n *nest) emit(order []int) {
	if order == nil {
		order = n.axesAt(loop.Outer)
	}
	passes, after := n.kernel.Passes()
	effects := slices.DeleteFunc(after, func(v *loop.Value) bool { return !v.IsEffect() })
	n.loadPointers()
	wanted := slices.Clone(effects)
	for _, pass := range passes {
		wanted = append(wanted, pass.Reduces...)
	}
	n.loops(order, wanted, func() {
		clear(n.reloaded)
		for i := range passes {
			n.pass(passes, i)
		}
		if !n.suspends {
			n.each(func(p point) {
				n.prefetch(noPass, p)
				n.effects(effects, p)
			})
		}
	})
}

func (n *nest) axesAt(level loop.Level) []int {
	axes := []int{}
	for axis, a := range n.kernel.Axes {
		if a.Level == level {
			axes = append(axes, axis)
		}
	}
	return axes
}

// loops writes a loop for each axis round the body, which computes the wanted values for one block.
func (n *nest) loops(axes []int, wanted []*loop.Value, body func()) {
	if len(axes) == 0 {
		body()
		return
	}
	n.hoist(wanted)
	axis := axes[0]
	length, size := n.kernel.Axes[axis].Len, n.blockLength(axis, n.lanes)
	iteration := func(span int) {
		values, offsets := len(n.values.trail), len(n.offsets.trail)
		n.span[axis] = span
		n.loops(axes[1:], wanted, body)
		if length > size || n.kernel.Axes[axis].Level != loop.Inner { // a TAD of one block serves the next pass too
			n.values.forget(values)
			n.offsets.forget(offsets)
		}
	}

	n.open |= 1 << axis
	switch iterations := length / size; {
	case iterations == 1:
		iteration(size)
	case iterations > 1:
		mark := len(n.used)
		var moved []*pointer
		n.Loop(iterations, func() {
			iteration(size)
			moved = n.usedSince(mark)
			n.advance(moved, axis, size)
		})
		n.advance(moved, axis, -iterations*size)
	}
	if left := length % size; left > 0 {
		n.origin[axis] = length - left
		iteration(left)
		n.origin[axis] = 0
	}
	n.open &^= 1 << axis
}

// count returns how many steps along an axis the current block takes; 1 if the axis is not open.
func (n *nest) count(axis int) int {
	if !n.open.Has(axis) {
		return 1
	}
	return n.span[axis]
}

// width returns the lanes in use of one of the block's vectors.
func (n *nest) width(vector int) int { return min(n.count(n.lane)-vector*n.lanes, n.lanes) }

// each visits the points of the current block. Steps come slowest, so that accumulators take turns.
func (n *nest) each(visit func(point)) {
	for step := range n.count(n.unrolled) {
		for row := range n.count(n.row) {
			for vector := 0; n.width(vector) > 0; vector++ {
				visit(point{vector, row, step})
			}
		}
	}
}

func (n *nest) instance(v *loop.Value, p point) instance {
	if !v.Varies.Has(n.lane) {
		p.vector = 0
	}
	if !v.Varies.Has(n.row) {
		p.row = 0
	}
	if !v.Varies.Has(n.unrolled) {
		p.step = 0
	}
	return instance{v.ID, p}
}

// hoist computes, before a loop begins, whatever the wanted values need that will not change in it.
func (n *nest) hoist(wanted []*loop.Value) {
	const unseen, ready, waiting = 0, 1, 2
	states := make([]uint8, len(n.kernel.Values))
	var isReady func(v *loop.Value) bool
	isReady = func(v *loop.Value) bool {
		if states[v.ID] != unseen {
			return states[v.ID] == ready
		}
		if _, known := n.values.known[instance{id: v.ID}]; known {
			states[v.ID] = ready
			return true
		}
		if states[v.ID] = waiting; n.reloaded[v.ID] {
			return false
		}
		all := v.Form != loop.Reduce && !v.IsEffect() && v.Varies&^n.open == 0
		for _, arg := range v.Args {
			all = isReady(arg) && all
		}
		if all {
			states[v.ID] = ready
			return true
		}
		for i, arg := range v.Args {
			if states[arg.ID] == ready {
				n.each(func(p point) { n.prepare(v, i, p) })
			}
		}
		return false
	}
	for _, v := range wanted {
		if isReady(v) {
			n.each(func(p point) { n.value(v, p) })
		}
	}
}

// effects does the stores and checks at a point. Each follows its operand at once, which frees the register,
// but a store in place waits until everything there has been loaded.
func (n *nest) effects(effects []*loop.Value, p point) {
	effects = slices.SortedStableFunc(slices.Values(effects), func(a, b *loop.Value) int { return a.Args[0].ID - b.Args[0].ID })
	for _, v := range effects {
		switch x := n.value(v.Args[0], p); {
		case v.Form == loop.Check:
			n.Return(x)
		case n.outOfPlace[v.ID]:
			n.store(v, p, x)
		}
	}
	for _, v := range effects {
		if v.Form == loop.Store && !n.outOfPlace[v.ID] {
			n.store(v, p, n.value(v.Args[0], p))
		}
	}
}
