package loops

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
)

// normalised returns k with its axes ordered by stride, and those merged that every operand walks evenly.
func normalised(k *loop.Kernel) *loop.Kernel {
	order := make([]int, len(k.Axes))
	for i := range order {
		order[i] = i
	}
	guides := [...]*loop.Value{loop.Outer: outerGuide(k), loop.Inner: innerGuide(k), loop.Deep: nil}
	slices.SortStableFunc(order, func(a, b int) int {
		level := k.Axes[a].Level
		if guide := guides[level]; level == k.Axes[b].Level && guide != nil {
			return cmp.Compare(reach(guide, b), reach(guide, a))
		}
		return cmp.Compare(level, k.Axes[b].Level)
	})

	var axes []loop.Axis
	var from []int // for each merged axis, the axis of k that gives its strides
	for _, a := range order {
		if last := len(axes) - 1; last >= 0 && walkEvenly(k, from[last], a) {
			axes[last].Len *= k.Axes[a].Len
			from[last] = a
		} else {
			axes, from = append(axes, k.Axes[a]), append(from, a)
		}
	}
	return k.Rewrite(axes, func(v *loop.Value) {
		if strides := v.At.Strides; strides != nil {
			v.At.Strides = make([]int, len(from))
			for i, a := range from {
				v.At.Strides[i] = strides[a]
			}
		}
	})
}

// reach sorts an axis by its stride in v. One that v does not vary along goes outermost.
func reach(v *loop.Value, axis int) uint {
	return uint(abs(v.At.Strides[axis]) - 1)
}

// walkEvenly reports whether every access steps from the end of inner to the next of outer by one more stride.
func walkEvenly(k *loop.Kernel, outer, inner int) bool {
	return k.Axes[outer].Level == k.Axes[inner].Level && !slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		return v.At.Strides != nil && v.At.Strides[outer] != v.At.Strides[inner]*k.Axes[inner].Len
	})
}

// outerGuide returns the access whose memory order the Outer axes follow. That is the largest one, and a store
// if there is a choice or operands are reused, because stores cost more to scatter than loads to gather.
func outerGuide(k *loop.Kernel) *loop.Value {
	store := largest(k, func(v *loop.Value) bool { return v.Form == loop.Store })
	load := largest(k, func(v *loop.Value) bool { return v.Form == loop.Load && v.Gathers == nil })
	reduces := k.Points(loop.Inner) > 1
	if store == nil || reduces && store.Level == loop.Outer && load != nil && k.Covers(load, loop.Inner) {
		return load
	}
	return store
}

// innerGuide is outerGuide for a TAD's axes. Those of an index reduction stay in the order that numbers them.
func innerGuide(k *loop.Kernel) *loop.Value {
	if hasIndexReduction(k) {
		return nil
	}
	if store := largest(k, func(v *loop.Value) bool { return v.Form == loop.Store && v.Level == loop.Inner }); store != nil {
		return store
	}
	// A byte of 4-bit weights serves two steps. To follow those bytes would put that axis outermost, and read them twice.
	first, end := k.AxesAt(loop.Inner)
	depth := loop.AxisSet(1)<<end - 1<<first
	if whole := largest(k, func(v *loop.Value) bool { return v.Form == loop.Load && v.Varies&depth == depth }); k.Kind == loop.MatMul && whole != nil {
		return whole
	}
	return largest(k, func(v *loop.Value) bool { return v.Form == loop.Load })
}

func hasIndexReduction(k *loop.Kernel) bool {
	return slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		return v.Form == loop.Reduce && v.Over == loop.Inner && v.Op.Row().Class == ir.IndexReduction
	})
}

// largest returns the first of the chosen values that touches the most bytes, or nil.
func largest(k *loop.Kernel, chosen func(*loop.Value) bool) *loop.Value {
	var best *loop.Value
	for _, v := range k.Values {
		if chosen(v) && (best == nil || k.Bytes(v) > k.Bytes(best)) {
			best = v
		}
	}
	return best
}

func abs(n int) int { return max(n, -n) }
