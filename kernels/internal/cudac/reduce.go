package cudac

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// A threadLayout says how a block's threads divide TADs and their elements.
type threadLayout struct {
	threadGroup
	// tads is the number of neighbouring TADs that a thread takes.
	tads int
	// A thread takes count vectors of width elements from each of its TADs at a time.
	width, count int
	strategy     string
}

// step returns the number of a TAD's elements that its thread group takes at a time.
func (c threadLayout) step() int { return c.size * c.width * c.count }

// along lays a group's threads along each TAD, for TADs that are contiguous.
func (e *stepEmitter) along(k *loop.Kernel, inner axisGroup, passes int) threadLayout {
	tads, length, budget := k.Points(loop.Outer), inner.points(k), pointBudget(k)
	bytes := 4
	for _, v := range mainAccesses(k) {
		bytes = max(bytes, v.Type.Size())
	}
	elements := min(rowBytes/bytes, budget) // for each thread
	if length <= elements && (passes == 1 || length <= 4) {
		// Short TADs lie side by side, so a few together make up whole vectors.
		together := min(floorPow2(2*elements/length), floorPow2(tads/e.threads), 4)
		return threadLayout{threadGroup{1, 1, blockThreads}, together, length, 1, "thread per TAD"}
	}
	c := threadLayout{tads: 1, width: min(inner.vectorWidth(k, mainAccesses(k)), elements)}
	vectors, most := ceilDiv(length, c.width), blockThreads
	c.count = clamp(elements/c.width, 1, 8)
	if passes > 1 {
		// A TAD that fits its thread group's registers is read only once.
		most, c.count = 2*blockThreads, elements/c.width
		if vectors > most*c.count && vectors <= 2*most*c.count && 2*elements <= budget {
			c.count *= 2
		}
	}
	size := max(ceilPow2(ceilDiv(vectors, c.count)), min(8, floorPow2(vectors/2)))
	for size < vectors && tads*size < e.threads/4 {
		size *= 2
	}
	size = min(size, most)
	c.threadGroup, c.count = threadGroup{size, 1, max(size, rowBlock)}, min(c.count, ceilDiv(vectors, size))
	c.strategy = fmt.Sprintf("%d threads per TAD", size)
	return c
}

// across lays neighbouring threads on neighbouring TADs, for TADs that are interleaved, such as columns.
func (e *stepEmitter) across(k *loop.Kernel, outer axisGroup, lead *loop.Value) threadLayout {
	tads, length, budget := outer.points(k), k.Points(loop.Inner), pointBudget(k)
	c := threadLayout{tads: min(outer.vectorWidth(k, mainAccesses(k)), budget, 4), width: 1}
	if tads*length < e.threads {
		c.tads = 1
	}
	c.count = clamp(min(columnPoints, budget)/c.tads, 1, 8)
	neighbours := outer.runs(k, lead.At.Strides)[0].length
	stride := min(ceilPow2(ceilDiv(neighbours, c.tads)), columnThreads)
	size := min(ceilPow2(ceilDiv(length, 2*c.count)), blockThreads/stride)
	if length <= 2*c.count {
		c.count = length
	}
	c.threadGroup = threadGroup{size, blockThreads / size, blockThreads}
	c.strategy = fmt.Sprintf("across TADs, %d threads each", size)
	return c
}

// reduction runs a kernel with Outer and Inner axes.
func (e *stepEmitter) reduction(k *loop.Kernel) []part {
	passes, after := k.Passes()
	outer, inner := axesAt(k, loop.Outer), axesAt(k, loop.Inner)
	var c threadLayout
	lead := leadingAccess(k)
	if lead != nil {
		outer = outer.byStride(lead)
	}
	// The planner also lays vectors across TADs that are short and contiguous, to which along gives a thread or a few each.
	if k.Vectors != loop.Along && lead != nil && len(outer) > 0 && outer.stride(lead) <= inner.stride(lead) {
		c = e.across(k, outer, lead)
	} else {
		c = e.along(k, inner, len(passes))
	}
	tads, length := outer.points(k), inner.points(k)
	groups := c.block / c.size
	blocks := ceilDiv(tads, groups*c.tads)

	// Slices cost a launch for each pass, so they must be long enough to repay it.
	wanted := e.threads / c.block
	if blocks >= wanted || length < 8*c.step() {
		wanted = 1
	} else {
		wanted *= sliceWaves
	}
	split := splitTADs(length, c.step(), 2, blocks, wanted)
	if split.count > 1 && len(passes) > 1 {
		return e.passByPass(k, passes)
	}

	n := e.nest(k, outer, inner)
	digits, grid := n.blockDigits(blocks, split.count)
	threadIndex, groupIndex := n.digit("thread", c.stride, c.size, c.block), n.digit("thread", c.size, groups, c.block)
	if c.stride > 1 {
		groupIndex = n.digit("thread", 1, groups, c.block)
	}
	first := n.unsigned(sum(times(digits[0], groups*c.tads), times(groupIndex, c.tads)))
	points := with(origin, 0, vectorRun{c.tads, 1, 0}.indices(first, (blocks*groups-1)*c.tads, tads))

	var t *accumulators
	for _, pass := range passes {
		n.compute(pass.Before, points)
		t = n.begin(pass.Reduces, points)
		c.walk(n, threadIndex, digits[1], split.span, func(indices []index) {
			elements := with(points, 1, indices)
			n.run(pass.Body, elements)
			t.fold(elements, 1)
		})
		t.merge(c.threadGroup)
		t.end()
	}
	if c.size > 1 && split.count == 1 && mayStoreOverLoad(k, after) {
		n.line("__syncthreads();") // the leader must not overwrite what the group's other threads have yet to load
	}
	n.asLeader(threadIndex, func() {
		if split.count > 1 {
			split.save(t, digits[1])
		} else {
			n.run(after, points)
		}
	})
	return append([]part{n.part(c.strategy, grid, c.block)}, e.merged(k, split)...)
}

// mayStoreOverLoad reports whether a store among values has the address of one of k's loads.
// Only then can the planner have given their buffers the same memory.
func mayStoreOverLoad(k *loop.Kernel, values []*loop.Value) bool {
	return slices.ContainsFunc(values, func(store *loop.Value) bool {
		return store.Form == loop.Store && slices.ContainsFunc(k.Values, func(load *loop.Value) bool {
			return load.Form == loop.Load && load.At.Equal(store.At)
		})
	})
}

// leadingAccess returns the access whose layout matters most, if there is any.
func leadingAccess(k *loop.Kernel) *loop.Value {
	if all := mainAccesses(k); len(all) > 0 {
		return all[0]
	}
	return nil
}

// walk visits a thread's elements of one slice of a TAD. If that takes one step there is no loop,
// and so what a pass loads or computes stays in registers for the next.
func (c threadLayout) walk(n *nest, threadIndex, slice string, span int, visit func([]index)) {
	length, mine := n.groups[1].points(n.k), vectorRun{c.width, c.count, c.size * c.width}
	first, last := times(threadIndex, c.width), (c.size-1)*c.width
	if length <= c.step() {
		visit(mine.indices(n.unsigned(first), last, length))
		return
	}
	n.loopOver(slice, span, length, first, c.step(), func(at string) {
		visit(mine.indices(at, (length-1)/c.step()*c.step()+last, length))
	})
}

// asLeader writes what only the first thread of each thread group does.
func (n *nest) asLeader(threadIndex string, body func()) {
	if threadIndex == "" {
		body()
		return
	}
	n.block(fmt.Sprintf("if (%s == 0)", threadIndex), body)
}
