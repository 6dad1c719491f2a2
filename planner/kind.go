package planner

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
)

// smallArray is the most elements in a SmallArr2DX loop.
const smallArray = 1024

// chooseLoop sets the kind and the TAD plan of a normalised kernel, and says why.
func chooseLoop(k *loop.Kernel) (why string) {
	k.Kind, why = kindOf(k)
	if isMatMul(k) {
		sum := k.Values[slices.IndexFunc(k.Values, func(v *loop.Value) bool { return v.Form == loop.Reduce })]
		k.Kind, k.Contraction, why = loop.MatMul, loop.NewContraction(k, sum), "the loop sums the products of two operands"
	}
	k.Lane, k.Row = len(k.Axes)-1, -1
	_, outer := k.AxesAt(loop.Outer)
	if across, because := runsAcross(k); across {
		k.Vectors, k.Lane, k.Row = loop.Across, outer-1, reusedAlong(k, outer-1)
		if k.Points(loop.Deep) > 1 {
			k.Row = len(k.Axes) - 2
		}
		return why + "; vectors run across TADs, " + because
	}
	if k.Row = transposedAlong(k); k.Row >= 0 {
		k.Vectors = loop.Tiles
		return why + "; an operand lies the other way, and is transposed in tiles"
	}
	k.Row = reusedAlong(k, k.Lane)
	return why
}

// kindOf describes the axes that the loop spends its time in: a TAD's, or all of a broadcast's.
func kindOf(k *loop.Kernel) (loop.Kind, string) {
	first, end := k.AxesAt(loop.Inner)
	reduces := first < end
	if !reduces {
		first = 0
	}
	rank := end - first
	unit, forward, stretched, gathered := true, true, false, false
	for _, v := range k.Values {
		if v.Form != loop.Load && v.Form != loop.Store || v.Varies>>first == 0 {
			continue
		}
		gathered = gathered || v.Gathers != nil
		for _, stride := range v.At.Strides[first:end] {
			unit, forward, stretched = unit && stride == 1, forward && stride > 0, stretched || stride == 0
		}
	}
	switch {
	case gathered:
		return loop.Common, "an operand is read through an index"
	case k.Points(loop.Deep) > 1:
		return loop.Common, "one reduction runs inside another"
	case rank > 5:
		return loop.Common, "more than five axes remain after merging"
	case reduces && isSmallMatrix(k):
		return loop.SmallArr2DX, "the TADs are the columns of a small dense matrix"
	case rank > 1 && stretched:
		return loop.Broadcast2D + loop.Kind(rank-2), "an operand is broadcast along some of the axes, so they do not merge"
	case rank > 1:
		return loop.Rank2 + loop.Kind(rank-2), "the operands' strides keep the axes from merging"
	case !forward:
		return loop.Rank1, "the axes merge into one, which an operand walks backwards"
	case !unit:
		return loop.EWSNonZero, "the axes merge into one, along which an operand has gaps"
	}
	if kind, ok := scalarKind(k); ok && !reduces {
		return kind, "the axes merge into one, and a scalar operand stays in a register"
	}
	return loop.EWS1, "the axes merge into one, along which every operand is contiguous"
}

func isSmallMatrix(k *loop.Kernel) bool {
	load := largest(k, func(v *loop.Value) bool { return v.Form == loop.Load })
	return load != nil && len(k.Axes) == 2 && k.Axes[0].Level == loop.Outer && k.Count(load) <= smallArray &&
		slices.Equal(load.At.Strides, []int{1, k.Axes[0].Len})
}

// scalarKind looks at the first binary op that varies.
func scalarKind(k *loop.Kernel) (loop.Kind, bool) {
	for _, v := range k.Values {
		if v.Form == loop.Apply && len(v.Args) == 2 && v.Varies != 0 {
			if v.Args[0].Varies == 0 {
				return loop.BroadcastScalarX, true
			}
			return loop.BroadcastScalarY, v.Args[1].Varies == 0
		}
	}
	return 0, false
}

func isMatMul(k *loop.Kernel) bool {
	first, end := k.AxesAt(loop.Inner)
	var sums []*loop.Value
	for _, v := range k.Values {
		if v.Form == loop.Reduce || v.IsEffect() && v.Level != loop.Outer {
			sums = append(sums, v)
		}
	}
	if end-first != 1 || len(sums) != 1 || sums[0].Op != ir.Sum {
		return false
	}
	product := sums[0].Args[0]
	return product.Op == ir.Mul && !slices.ContainsFunc(product.Args, func(v *loop.Value) bool {
		if v.Form == loop.Apply && v.Op == ir.Cast && ir.Halves.Has(v.Args[0].Type) {
			v = v.Args[0]
		}
		return v.Form != loop.Load || v.Gathers != nil || v.Level != loop.Inner || k.Covers(v, loop.Inner)
	})
}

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

// reusedAlong returns the longest Outer axis along which a vector that is dear to load stays the same, or -1.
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
	best := -1
	for axis := range outer {
		if axis != lane && invariant.Has(axis) && (best < 0 || k.Axes[axis].Len >= k.Axes[best].Len) {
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
