package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// A pointer is a slot in a register. Loops move it as they go, and move it back when they end.
type pointer struct {
	simd.Reg
	strides []int
	size    int // bytes in an element
	panel   int // see pack.panel
	// perBlock says that each block of TADs reuses the memory, so the Outer loops leave the pointer where it is.
	perBlock bool
}

func (n *nest) loadPointers() {
	k := n.kernel
	add := func(slot int, strides []int, size int) {
		if n.pointers[slot] == nil {
			n.pointers[slot] = &pointer{Reg: n.Arg(slot), strides: strides, size: size, panel: n.panels[slot]}
		}
	}
	for _, v := range k.Values {
		switch v.Form {
		case loop.Index:
			add(v.Buffer, v.At.Strides, 1)
		case loop.Load, loop.Store:
			add(v.Buffer, v.At.Strides, v.Type.Size())
		}
		if slot, materialised := n.materialised[v.ID]; materialised {
			strides, _ := n.materialisedLayout(k, n.lanes)
			add(slot, strides, v.Type.Size())
			n.pointers[slot].perBlock = true
		}
		if s, ok := n.prefetchers[v.ID]; ok {
			add(s.slot, s.strides, v.Type.Size())
		}
		if ahead, ok := n.ahead[v.ID]; ok {
			add(ahead.place, v.Args[0].At.Strides, 1)
			add(ahead.indices, make([]int, len(k.Axes)), 1)
		}
	}
	if n.resumes || n.suspends {
		add(n.state, make([]int, len(k.Axes)), 1)
	}
}

// distance returns the bytes that some steps along an axis take.
func (n *nest) distance(ptr *pointer, axis, steps int) int {
	if axis == n.lane && ptr.panel > 0 {
		width := n.blockLength(axis, n.lanes)
		return (steps/width*ptr.panel + steps%width) * ptr.size
	}
	return steps * ptr.strides[axis] * ptr.size
}

func (n *nest) moves(ptr *pointer, axis int) bool {
	return !ptr.perBlock || n.kernel.Axes[axis].Level != loop.Outer
}

func (n *nest) advance(pointers []*pointer, axis, steps int) {
	for _, ptr := range pointers {
		if bytes := n.distance(ptr, axis, steps); bytes != 0 && n.moves(ptr, axis) {
			n.Advance(ptr.Reg, bytes)
		}
	}
}

// usedSince returns, once each, the pointers used since the mark.
func (n *nest) usedSince(mark int) []*pointer {
	var distinct []*pointer
	for _, ptr := range n.used[mark:] {
		if !slices.Contains(distinct, ptr) {
			distinct = append(distinct, ptr)
		}
	}
	n.used = append(n.used[:mark], distinct...)
	return distinct
}

// memory returns the address of a point's first lane, moved by offset elements.
func (n *nest) memory(slot, offset int, p point) simd.Mem {
	ptr := n.pointers[slot]
	n.used = append(n.used, ptr)
	at := simd.Mem{Base: ptr.Reg, Disp: offset * ptr.size}
	for axis, steps := range n.origin {
		if !n.moves(ptr, axis) {
			steps = 0
		}
		switch axis {
		case n.lane:
			steps += p.vector * n.lanes
		case n.row:
			steps += p.row
		case n.unrolled:
			steps += p.step
		}
		at.Disp += n.distance(ptr, axis, steps)
	}
	return at
}

func (n *nest) laneStride(v *loop.Value) int {
	if n.lane < 0 {
		return 0
	}
	return v.At.Strides[n.lane]
}

func (n *nest) load(v *loop.Value, p point) simd.Vec {
	if indexVaries(v, n.lane) {
		if s, ok := n.transposeBlockAt(v, p); ok {
			return n.loadTransposed(v, s, p)
		}
		return n.gatherLanes(v, p)
	}
	at := n.rowAddress(v, p)
	stride, width, size := n.laneStride(v), n.width(p.vector), v.Type.Size()
	lane := func(i int) simd.Mem { return at.Plus(i * stride * size) }
	switch {
	case stride == 0:
		return n.Broadcast(v.Type, at)
	case stride == 1 && n.panels[v.Buffer] > 0 && size == 4:
		return n.Load(v.Type, at, n.lanes) // a panel is padded, and a whole vector is quicker
	case stride == 1:
		n.prefetchRow(v, p, at)
		return n.Load(v.Type, at, width)
	case stride == -1 && width == n.lanes && size >= 4:
		x := n.Load(v.Type, lane(width-1), width)
		for distance := 1; distance < width; distance *= 2 {
			x = n.SwapLanes(x, distance)
		}
		return x
	}
	if s, ok := n.transposeBlockAt(v, p); ok {
		return n.loadTransposed(v, s, p)
	}
	return n.LoadLanes(v.Type, width, lane)
}

func (n *nest) store(v *loop.Value, p point, x simd.Vec) {
	at, stride, width := n.memory(v.Buffer, v.At.Offset, p), n.laneStride(v), n.width(p.vector)
	switch {
	case stride == 1 && width == n.lanes && slices.Contains(n.streamed, v.Buffer):
		if x.Uniform() {
			x = n.Var(x, width)
		}
		n.Stream(x, at)
	case stride == 1 || width == 1:
		n.Store(x, at, width)
	default:
		if s, ok := n.transposeBlockAt(v, p); ok {
			n.storeTransposed(v, s, p)
		} else {
			n.StoreLanes(x, width, func(i int) simd.Mem { return at.Plus(i * stride * v.Type.Size()) })
		}
	}
}
