package cudac

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// pairwise runs a reduction that is no plain sum of products, and for which the planner has found an axis, Row,
// along which loads are reused. The distances from n points to m centroids are one: they are tiled as a product is.
func (e *stepEmitter) pairwise(k *loop.Kernel) []part {
	t, ok := tileReduction(k, loop.Inner, axisGroup{k.Row})
	if !ok || !t.fillsTiles() || len(t.packed[rowGroup]) == 0 {
		return e.reduction(k)
	}
	return e.tiled(t)
}

// nested runs a reduction inside another, such as the distance to each centroid inside the search for the nearest.
// The Inner axes are the tile's columns.
func (e *stepEmitter) nested(k *loop.Kernel) []part {
	t, ok := tileReduction(k, loop.Deep, axesAt(k, loop.Inner))
	if !ok || t.points(rowGroup) < leastTileSide {
		return e.unnested(k)
	}
	return e.tiled(t)
}

// tileReduction arranges the reductions over a level for tiles. The loads that vary along the axes side belong to one
// side of the tile, and the rest to the other.
func tileReduction(k *loop.Kernel, over loop.Level, side axisGroup) (t tiling, ok bool) {
	const mostPacked = 6
	t = tiling{k: k, nested: over == loop.Deep}
	depth := axesAt(k, over)
	var ofRows, ofColumns loop.AxisSet
	for _, v := range k.Values {
		switch {
		case v.IsEffect() && v.Level != loop.Outer:
			return t, false
		case v.Form == loop.Reduce && v.Over == over:
			t.reduces = append(t.reduces, v)
		case v.Form != loop.Load || !depth.varies(v):
		case side.varies(v):
			ofColumns |= v.Varies
		default:
			ofRows |= v.Varies
		}
	}
	if passes, _ := k.Passes(); len(passes) != 1 {
		return t, false
	}

	outer := axesAt(k, loop.Outer).set()
	rows, columns, batch := outer&^ofColumns, outer&ofColumns&^ofRows, outer&ofColumns&ofRows
	if t.nested {
		columns, batch = side.set(), outer&ofColumns
	} else if rows > columns { // the result is contiguous along the last axis, so stores coalesce if that is a column
		rows, columns = columns, rows
	}
	t.groups = [4]axisGroup{rowGroup: axesIn(rows), columnGroup: axesIn(columns), batchGroup: axesIn(batch), depthGroup: depth}

	seen := map[*loop.Value]bool{}
	for _, r := range t.reduces {
		t.findPacked(r.Args[0], seen)
	}
	return t, len(t.packed[columnGroup]) > 0 && len(slices.Concat(t.packed[:]...)) <= mostPacked
}

// findPacked walks from v towards the loads, and packs the first values that belong to the rows alone or to the
// columns alone. In (exp(x) - c)^2 those are exp(x) and c, so exp is computed once for a whole row of the tile.
func (t *tiling) findPacked(v *loop.Value, seen map[*loop.Value]bool) {
	if seen[v] || !t.groups[depthGroup].varies(v) {
		return
	}
	seen[v] = true
	switch {
	case !t.groups[columnGroup].varies(v):
		t.packed[rowGroup] = append(t.packed[rowGroup], v)
	case !t.groups[rowGroup].varies(v):
		t.packed[columnGroup] = append(t.packed[columnGroup], v)
	default:
		for _, arg := range v.Args {
			t.findPacked(arg, seen)
		}
	}
}
