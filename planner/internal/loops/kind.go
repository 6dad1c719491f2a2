package loops

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// smallArray is the most elements in a SmallArr2DX loop.
const smallArray = 1024

// chooseLoop sets the kind and the TAD plan of a normalised kernel, and says why.
func chooseLoop(k *loop.Kernel) (why string) {
	if k.Kind == loop.MatMul { // which only fusion knows
		sum := k.Values[slices.IndexFunc(k.Values, func(v *loop.Value) bool { return v.Form == loop.Reduce })]
		k.Contraction, why = loop.NewContraction(k, sum), "the loop sums the products of two operands"
	} else {
		k.Kind, why = kindOf(k)
	}
	k.Vectors, k.Lane, k.Row = loop.Along, len(k.Axes)-1, -1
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
