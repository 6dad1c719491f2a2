package fuse

import (
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// request returns the use of v at an index in n, which fusion resolves when it reaches v.
func (f *fusion) request(n *nest, v *tir.Value, at affine.Index, depth int) *use {
	for u := n.uses[v]; u != nil; u = u.previous {
		if u.at.Equal(at) {
			u.depth = max(u.depth, depth)
			return u
		}
	}
	u := &use{nest: n, value: v, at: at, depth: depth, previous: n.uses[v]}
	n.uses[v], n.size = u, n.size+1
	if v.Kind == tir.Leaf {
		n.loads++
	}
	f.demands[v.ID].uses = append(f.demands[v.ID].uses, u)
	return u
}

// requestArg adds the next operand of a use that is being computed.
func (f *fusion) requestArg(u *use, at affine.Index) {
	arg := f.request(u.nest, u.value.Args[len(u.args)], at, u.depth)
	arg.inPrologue = arg.inPrologue || u.inPrologue || u.isFactor() && !u.value.Free()
	u.args = append(u.args, arg)
}

// compute computes a use in its nest by requesting its operands. If it cannot, it requests nothing and says why.
func (f *fusion) compute(u *use, stored bool) (why string) {
	n, v := u.nest, u.value
	u.args = make([]*use, 0, len(v.Args))
	at, ok := n.throughAll(u.at, v.Maps)
	if !ok && u.isFactor() && v.Kind == tir.View && v.Maps[0].Repeats() {
		// To store a broadcast, such as the scales of blocks of weights, is worse than a depth of several axes.
		for _, a := range n.At(loop.Inner) {
			a.Whole = false
		}
		at, ok = n.throughAll(u.at, v.Maps)
	}
	switch {
	case !ok, v.Kind == tir.Iota && u.at.Gathered():
		return whyLayout
	case v.Reduces():
		return f.computeReduction(u, at, stored)
	case v.Kind == tir.View:
		f.requestArg(u, at[0])
	case v.Kind == tir.Gather:
		index := f.request(n, v.Args[1], at[1], u.depth)
		f.requestArg(u, at[0].Plus(affine.Along(n.gatheredAxis(index, v.Limit), v.Stride)))
	default:
		for range v.Args {
			f.requestArg(u, u.at)
		}
	}
	return ""
}

// throughAll returns where each of the maps sends an index.
func (n *nest) throughAll(x affine.Index, maps []affine.Map) (at []affine.Index, ok bool) {
	at = make([]affine.Index, len(maps))
	for i, m := range maps {
		if at[i], ok = n.Through(x, m); !ok {
			return nil, false
		}
	}
	return at, true
}

// computeReduction finds loops for the TADs that start at starts.
func (f *fusion) computeReduction(u *use, starts []affine.Index, stored bool) (why string) {
	n, v := u.nest, u.value
	place, why := placeReduction(u, stored)
	if why == "" {
		why = f.whyReductionLoses(u, place)
	}
	if why != "" {
		return why
	}
	inside, ok := n.throughAll(affine.RowMajor(n.loopsFor(u, place)), v.TADs)
	if !ok {
		return whyTADs
	}
	u.over, n.reductions = loop.Inner, n.reductions+1
	switch place {
	case first:
		n.product, n.interleaved, n.fewTADs = v.IsProduct(), f.interleaved(v), v.BlocksOf > 0 && v.BlocksOf < tir.FewestLanes
	case beside:
		n.multiPass = n.multiPass || u.depth > 0
	case overRows:
		for _, a := range u.row() { // which may have just been split
			a.Level = loop.Inner
		}
		n.interleaved = f.interleaved(v)
	case within:
		u.over = loop.Deep
	}
	for i, arg := range v.Args {
		u.args = append(u.args, f.request(n, arg, starts[i].Plus(inside[i]), u.depth+1))
	}
	return ""
}

// loopsFor returns the axes that will walk a reduction's TADs, and adds them if they are new.
func (n *nest) loopsFor(u *use, place placement) []*affine.Axis {
	level := loop.Inner
	switch place {
	case overRows:
		return u.row()
	case within:
		level = loop.Deep
	}
	if !n.Has(level) {
		n.Walk(u.value.TADs[0], level)
		// A product runs best on a depth of few axes, so a view that would split them is stored.
		for _, a := range n.At(level) {
			a.Whole = level == loop.Deep || u.value.IsProduct()
		}
	}
	return n.At(level)
}
