package loops

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// runsAcross reports whether each vector lane should reduce a TAD of its own.
func runsAcross(k *loop.Kernel) (across bool, because string) {
	_, outer := k.AxesAt(loop.Outer)
	lane, last := outer-1, len(k.Axes)-1
	if lane < 0 || lane == last {
		return false, ""
	}
	main := largest(k, func(v *loop.Value) bool {
		return v.Level != loop.Outer && (v.Form == loop.Load || v.Form == loop.Store)
	})
	store := largest(k, func(v *loop.Value) bool { return v.Form == loop.Store && v.Level == loop.Inner })
	if store != nil {
		main = store
	}
	// Ending a TAD costs a vector of its own many steps, and more if it tracks positions.
	short := 24
	if store != nil {
		short = 15 // since the stores have to be transposed back
	} else if hasIndexReduction(k) {
		short = 48
	}
	switch {
	case k.Kind == loop.SmallArr2DX:
		return true, "which interleave"
	case k.Points(loop.Deep) > 1:
		return true, "so that both reductions stay in registers"
	case main == nil:
		return false, ""
	case store == nil && isBlockProduct(k, lane):
		return true, "in register blocks that reuse both operands"
	case main.Gathers == nil && k.Axes[lane].Len < 4 && k.Axes[last].Len >= 256 && reach(main, lane) == 0:
		return false, "" // too few to fill the lanes, so they are transposed instead
	case main.Gathers == nil && reach(main, lane) < reach(main, last):
		return true, "which interleave"
	case main.Gathers != nil && main.At.Strides[lane] == 1:
		return true, "which interleave"
	}
	return k.Axes[last].Len <= short && k.Axes[lane].Len >= 8, "which are short"
}

// isBlockProduct reports whether the loop pairs the rows of one operand with the columns of another,
// in numbers that repay laying the columns out for vectors.
func isBlockProduct(k *loop.Kernel, lane int) bool {
	row, last := reusedAlong(k, lane), len(k.Axes)-1
	if row < 0 || !slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		return v.Form == loop.Load && v.Level == loop.Inner && v.Varies.Has(row) && !v.Varies.Has(lane)
	}) {
		return false
	}
	few := min(max(k.Axes[last].Len/16, 8), 32) // each dot product ends by merging its lanes
	dotProducts := k.Axes[last].Len >= 64 && !slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		return v.Form == loop.Load && v.Level == loop.Inner && v.At.Strides[last] != 1
	})
	return !dotProducts || min(k.Axes[row].Len, k.Axes[lane].Len) > few
}

// reusedAlong returns an Outer axis along which a vector that is expensive to load stays the same, or -1.
// It is the last one that fills a register block, or else the longest.
func reusedAlong(k *loop.Kernel, lane int) int {
	_, outer := k.AxesAt(loop.Outer)
	deepest := loop.Outer
	if len(k.Axes) > 0 {
		deepest = k.Axes[len(k.Axes)-1].Level
	}
	var invariant loop.AxisSet
	for _, v := range k.Values {
		switch {
		case v.Form != loop.Load || v.Level != deepest:
		case deepest != loop.Outer && v.Varies.Has(lane):
			invariant |= ^v.Varies
		default:
			for _, index := range v.Args {
				if index.Varies.Has(lane) {
					invariant |= ^index.Varies
				}
			}
		}
	}
	const fillsBlock = 6
	best := -1
	for axis := range outer {
		if axis != lane && invariant.Has(axis) && (best < 0 || k.Axes[axis].Len >= min(k.Axes[best].Len, fillsBlock)) {
			best = axis
		}
	}
	return best
}

// transposedAlong returns the Outer axis along which the largest load that is strided along the lanes
// is contiguous, or -1.
func transposedAlong(k *loop.Kernel) int {
	_, outer := k.AxesAt(loop.Outer)
	load := largest(k, func(v *loop.Value) bool {
		return v.Form == loop.Load && v.Gathers == nil && k.Lane >= 0 && abs(v.At.Strides[k.Lane]) > 1 &&
			slices.Contains(v.At.Strides[:outer], 1)
	})
	if load == nil {
		return -1
	}
	return slices.Index(load.At.Strides, 1)
}
