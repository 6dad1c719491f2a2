package planner

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
)

// request returns the use of t at a position in n, which fusion resolves when it reaches t.
func (f *fusion) request(n *nest, t *term, at position, depth int) *use {
	for _, u := range n.uses[t] {
		if u.at.equal(at) {
			u.depth = max(u.depth, depth)
			return u
		}
	}
	u := &use{nest: n, term: t, at: at, depth: depth}
	n.uses[t] = append(n.uses[t], u)
	n.count++
	f.places[t.id].uses = append(f.places[t.id].uses, u)
	return u
}

// expand computes a use in its nest by requesting its operands. If it cannot, it requests nothing and says why.
func (f *fusion) expand(u *use, stored bool) (why string) {
	n, t := u.nest, u.term
	switch t.form {
	case ramp:
		if u.at.isGathered() {
			return whyLayout
		}
	case apply:
		for _, arg := range t.args {
			u.args = append(u.args, f.request(n, arg, u.at, u.depth))
		}
	case view, gather, reduce:
		at, ok := n.through(u.at, t.window)
		switch {
		case !ok:
			return whyLayout
		case t.form == reduce:
			return f.expandReduce(u, at, stored)
		case t.form == gather:
			picked, ok := n.through(u.at, t.pick)
			if !ok {
				return whyLayout
			}
			index := n.indexAxis(f.request(n, t.args[1], picked, u.depth), t.limit)
			at = at.plus(position{moves: []move{{index, t.stride}}})
		}
		u.args = []*use{f.request(n, t.args[0], at, u.depth)}
	}
	return ""
}

// expandReduce finds loops for the TAD that starts at start.
func (f *fusion) expandReduce(u *use, start position, stored bool) (why string) {
	n, t := u.nest, u.term
	var inside position
	var ok bool
	switch level, covers := u.level(), u.covers(); {
	case n.checks || u.points() > t.size:
		return whyRepeated
	case n.matMul || t.matMul && u.at.isGathered():
		return whyMatMul
	case covers && !n.has(loop.Inner):
		inside, ok = n.reduceFirst(u)
	case covers && level == loop.Outer:
		inside, ok = n.reduceAgain(u)
	case covers && level == loop.Inner && !stored:
		inside, ok = n.reduceWithin(u)
	case t.op.Row().Class == ir.IndexReduction && f.estimates[t.args[0].id].tadLength > 0:
		return whyNested
	default:
		inside, ok = n.reduceRows(u)
	}
	switch {
	case !ok && t.matMul:
		return whyMatMul
	case !ok:
		return whyTADs
	}
	u.args = []*use{f.request(n, t.args[0], start.plus(inside), u.depth+1)}
	return ""
}

// reduceFirst gives a loop its TADs. What it computed so far becomes the reduction's epilogue.
func (n *nest) reduceFirst(u *use) (position, bool) {
	t := u.term
	if t.matMul && len(n.axes) > 0 && !t.isRowOrColumn(u.at.stride(n.axes[len(n.axes)-1])) {
		return position{}, false // vectors would run across the batch, where nothing is reused
	}
	u.over, n.matMul, n.interleaved = loop.Inner, t.matMul, t.interleaved()
	n.fewTADs, n.readsHalves = t.fewTADs, t.matMul && t.onGPU
	inside := n.walk(t.tad, loop.Inner)
	n.axes[len(n.axes)-1].whole = t.matMul
	return inside, true
}

// isRowOrColumn reports whether a distance between elements of a matrix product stays within one matrix.
func (t *term) isRowOrColumn(distance int) bool {
	rank := len(t.dims)
	return rank < 2 || abs(distance) < t.dims[rank-2]*t.dims[rank-1] || t.dims[rank-2]*t.dims[rank-1] == 1
}

// interleaved reports whether a reduction's neighbours in memory belong to different TADs.
func (t *term) interleaved() bool { return t.tad.distance(t.args[0].fast) == 0 }

// fitsCache is the number of elements that several passes can walk, in any order, at little cost.
const fitsCache = 1 << 14

// reduceAgain runs another reduction over the loop's TADs: beside the others, or in an earlier pass.
func (n *nest) reduceAgain(u *use) (position, bool) {
	t, inner := u.term, n.axesAt(loop.Inner)
	earlier := u.depth > 0
	switch {
	case t.matMul, points(inner) != t.tad.size():
		return position{}, false
	case earlier && n.has(loop.Deep):
		return position{}, false
	case points(n.axes) > fitsCache && (t.interleaved() != n.interleaved || earlier && !t.contiguous()):
		return position{}, false
	}
	inside, ok := n.through(rowMajor(inner), t.tad)
	if ok {
		u.over, n.multiPass = loop.Inner, n.multiPass || earlier
	}
	return inside, ok
}

// contiguous reports whether each of a reduction's TADs is a run of its operand.
func (t *term) contiguous() bool { return t.tad.distance(1) == 1 }

// reduceRows makes TADs of the axes that a reduction's result is broadcast along, as in softmax.
// The loop then reads each TAD from memory once, and again from the cache.
func (n *nest) reduceRows(u *use) (position, bool) {
	t, row := u.term, u.row()
	if row == nil || t.matMul || points(row) != t.tad.size() || !t.contiguous() && points(n.axes) > fitsCache {
		return position{}, false
	}
	inside, ok := n.through(rowMajor(row), t.tad)
	if ok {
		for _, a := range u.row() { // which through may have split
			a.level = loop.Inner
		}
		u.over, n.interleaved = loop.Inner, t.interleaved()
	}
	return inside, ok
}

// reduceWithin nests a reduction inside the one that reads it, as in nearest centroid.
func (n *nest) reduceWithin(u *use) (position, bool) {
	t, deep := u.term, n.axesAt(loop.Deep)
	count, length, depth := points(n.axesAt(loop.Outer)), points(n.axesAt(loop.Inner)), t.tad.size()
	// Each vector of TADs keeps its own operand in the cache, and walks the whole of the other without a pause.
	deepest, longest := 1<<13, 1<<26
	if t.matMul && t.onGPU { // a large product is better left to cuBLAS
		longest = 1 << 16
	}
	switch {
	case u.depth != 1, n.multiPass, n.storesInner(), len(t.tad.dims) != 1, depth > deepest, length > longest/depth:
		return position{}, false
	case (count < fewestLanes || n.fewTADs) && count*length*depth > fitsCache: // too few TADs to fill the lanes
		return position{}, false
	case len(deep) > 0 && deep[0].length != depth:
		return position{}, false
	}
	u.over = loop.Deep
	if len(deep) > 0 {
		return n.through(rowMajor(deep), t.tad)
	}
	inside := n.walk(t.tad, loop.Deep)
	n.axes[len(n.axes)-1].whole = true
	return inside, true
}
