package fuse

import (
	"github.com/tadpole/tadpole/internal/loop"
)

// A placement is a way for a reduction to run in a nest.
type placement uint8

const (
	// first gives a nest its TADs. What it computed so far becomes the reduction's epilogue.
	first placement = iota
	// beside runs over the TADs that the nest has: with its other reductions, or in an earlier pass.
	beside
	// overRows makes TADs of the axes that the result is broadcast along, as in softmax.
	// The nest then reads each TAD from memory once, and again from the cache.
	overRows
	// within nests the reduction inside the one that reads it, as in nearest centroid.
	within
)

// placeReduction returns the one placement that the loop IR allows a reduction, or why there is none.
// A stored one must also be written to memory there.
func placeReduction(u *use, stored bool) (place placement, why string) {
	n, v := u.nest, u.value
	length := v.TADs[0].Size()
	var legal bool
	switch level, covers := u.level(), u.covers(); {
	case n.checks || u.points() > v.Size:
		return 0, whyRepeated
	case n.product || v.IsProduct() && u.at.Gathered():
		return 0, whyProduct
	case covers && !n.Has(loop.Inner):
		place, legal = first, true
	case covers && level == loop.Outer:
		place, legal = beside, !v.IsProduct() && n.pointsAt(loop.Inner) == length && (u.depth == 0 || !n.Has(loop.Deep))
	case covers && level == loop.Inner && !stored:
		place = within
		legal = u.depth == 1 && !n.multiPass && !n.storesInner() && len(v.TADs[0].Dims) == 1 &&
			(!n.Has(loop.Deep) || n.pointsAt(loop.Deep) == length)
	default:
		place, legal = overRows, !v.IsProduct() && u.row() != nil && rowLength(u) == length
	}
	switch {
	case legal:
		return place, ""
	case v.IsProduct():
		return 0, whyProduct
	}
	return 0, whyTADs
}

// mayStore reports whether a nest visits each element of a use's value once, where it is allowed to store.
func mayStore(u *use) bool {
	n := u.nest
	switch {
	case n.checks, u.at.Gathered(), u.points() != u.value.Size:
		return false
	case !u.value.Reduces() && !u.covers():
		return false
	}
	return u.level() == loop.Outer || !n.Has(loop.Deep) && !n.product
}
