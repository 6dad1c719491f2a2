package cudac

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// This file measures how kernels access memory, which decides how threads are laid out.

// footprint returns the number of points at which v may differ. It is a float because that may overflow an int.
func footprint(k *loop.Kernel, v *loop.Value) float64 {
	n := 1.0
	for axis, a := range k.Axes {
		if v.Varies.Has(axis) {
			n *= float64(a.Len)
		}
	}
	return n
}

// mainAccesses returns the loads and stores of the largest footprint, which make up most of the traffic.
func mainAccesses(k *loop.Kernel) []*loop.Value {
	var accesses []*loop.Value
	most := 0.0
	for _, v := range k.Values {
		if v.Form != loop.Load && v.Form != loop.Store {
			continue
		}
		switch size := footprint(k, v); {
		case size > most:
			most, accesses = size, []*loop.Value{v}
		case size == most:
			accesses = append(accesses, v)
		}
	}
	return accesses
}

// strideAlong estimates how many elements apart an access is at neighbouring points of an axis.
// If it does not vary along the axis the answer is the largest int, so that such axes sort outermost.
func strideAlong(v *loop.Value, axis int) int {
	if !v.Varies.Has(axis) {
		return math.MaxInt
	}
	stride := abs(v.At.Strides[axis])
	for i, g := range v.Gathers {
		if v.Args[i].Varies.Has(axis) {
			stride += abs(g.Stride) * g.Limit
		}
	}
	return stride
}

// byStride returns the axes from v's largest stride to its smallest, which is the order that coalesces v.
func (g axisGroup) byStride(v *loop.Value) axisGroup {
	g = slices.Clone(g)
	slices.SortStableFunc(g, func(a, b int) int { return cmp.Compare(strideAlong(v, b), strideAlong(v, a)) })
	return g
}

// stride returns v's stride along the group's innermost axis.
func (g axisGroup) stride(v *loop.Value) int {
	if len(g) == 0 {
		return math.MaxInt
	}
	return strideAlong(v, g[len(g)-1])
}

// vectorWidth returns how many neighbouring points along the group a thread should take: as many as fill 16 bytes
// of the widest dtype, if some access is contiguous and aligned for that. For dense float32 it is 4.
func (g axisGroup) vectorWidth(k *loop.Kernel, accesses []*loop.Value) int {
	size, aligned := 1, 1
	for _, v := range accesses {
		size = max(size, v.Type.Size())
		if g.stride(v) == 1 {
			aligned = max(aligned, g.alignment(k, v))
		}
	}
	return min(vectorBytes/size, aligned)
}

// alignment returns the largest power of two, up to a vector of bytes, that divides every contiguous
// stretch of v along the group and the offset that it starts at.
func (g axisGroup) alignment(k *loop.Kernel, v *loop.Value) int {
	runs := g.runs(k, v.At.Strides)
	align := vectorBytes
	if len(runs) > 1 {
		align = gcd(align, runs[0].length)
	}
	for _, r := range runs[1:] {
		align = gcd(align, r.stride)
	}
	for axis, stride := range v.At.Strides {
		if !slices.Contains(g, axis) {
			align = gcd(align, stride)
		}
	}
	for _, gather := range v.Gathers {
		align = gcd(align, gather.Stride)
	}
	if runs[0].stride < 0 {
		return gcd(align, v.At.Offset+1)
	}
	return gcd(align, v.At.Offset)
}

// pointBudget returns how many points a thread can take at once before its code
// or the loads that it has in flight grow too large.
func pointBudget(k *loop.Kernel) int {
	const instructions, registers = 4096, 96
	cost, words := 1, 1
	for _, v := range k.Values {
		switch {
		case v.Form == loop.Apply:
			cost += v.Op.Row().Cost * max(v.Type.Size()/4, 1)
		case v.Form == loop.Load && v.Varies != 0, v.Form == loop.Store:
			cost += 4
		}
	}
	for _, v := range mainAccesses(k) {
		if v.Form == loop.Load {
			words += max(v.Type.Size()/4, 1)
		}
	}
	return floorPow2(min(instructions/cost, registers/words))
}
