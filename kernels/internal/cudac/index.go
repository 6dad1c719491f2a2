package cudac

import (
	"fmt"
	"math/bits"

	"github.com/tadpole/tadpole/internal/loop"
)

// An index is a run-time number plus a constant. Keeping the two apart shows which accesses
// are neighbours, and so can become one vector access.
type index struct {
	// base is a C name, or empty for zero. It is a multiple of align, which is then 0.
	base  string
	align int
	plus  int
	// guard is the condition for the index to be in range, or empty if it always is.
	guard string
}

func (i index) String() string { return orZero(sum(i.base, number(i.plus))) }

// An axisGroup is some of a kernel's axes, flattened in row-major order so that one index walks them all.
type axisGroup []int

func axesAt(k *loop.Kernel, level loop.Level) axisGroup {
	var g axisGroup
	for axis, end := k.AxesAt(level); axis < end; axis++ {
		g = append(g, axis)
	}
	return g
}

func axesIn(set loop.AxisSet) axisGroup {
	var g axisGroup
	for ; set != 0; set &= set - 1 {
		g = append(g, bits.TrailingZeros64(uint64(set)))
	}
	return g
}

func (g axisGroup) set() (set loop.AxisSet) {
	for _, axis := range g {
		set |= 1 << axis
	}
	return set
}

func (g axisGroup) points(k *loop.Kernel) int {
	n := 1
	for _, axis := range g {
		n *= k.Axes[axis].Len
	}
	return n
}

func (g axisGroup) varies(v *loop.Value) bool {
	return v.Varies&g.set() != 0
}

// A run is neighbouring axes of a group that merge into one for some address. The coordinate along it is
// index / step % length. A dense [3, 5] has one run of length 15, and its transpose has two.
type run struct{ step, length, stride int }

// runs returns the group's runs for an address, innermost first.
func (g axisGroup) runs(k *loop.Kernel, strides []int) []run {
	var runs []run
	step := 1
	for i := len(g) - 1; i >= 0; i-- {
		length, stride := k.Axes[g[i]].Len, strides[g[i]]
		if last := len(runs) - 1; last >= 0 && stride == runs[last].stride*runs[last].length {
			runs[last].length *= length
		} else {
			runs = append(runs, run{step, length, stride})
		}
		step *= length
	}
	return runs
}

// A point has an index for each of a nest's groups.
type point [4]index

// with returns each of the points with each of the indices for a group.
func with(points []point, g int, indices []index) []point {
	var product []point
	for _, p := range points {
		for _, i := range indices {
			p[g] = i
			product = append(product, p)
		}
	}
	return product
}

// origin is the point whose indices are all zero, for with to start from.
var origin = []point{{}}

// A vectorRun is the indices that one thread takes: count vectors of width neighbours, which start stride apart.
type vectorRun struct{ width, count, stride int }

// indices lists those of a thread that starts at base, a multiple of the width that is at most last.
// Indices that may reach limit get a guard, and those that must are left out.
func (s vectorRun) indices(base string, last, limit int) []index {
	var indices []index
	together := gcd(s.width, limit) // so many neighbours are in range or out of it as one
	for u := range s.count {
		for j := range s.width {
			i := index{base: base, plus: u*s.stride + j}
			if i.plus >= limit {
				break
			}
			if base != "" {
				i.align = s.width
			}
			if first := i.plus - i.plus%together; last+first >= limit {
				i.guard = fmt.Sprintf("%s < %d", base, limit-first)
			}
			indices = append(indices, i)
		}
	}
	return indices
}

// unsigned names a sum of coordinates. They are unsigned so that division is cheap and overflow harmless.
func (n *nest) unsigned(expr string) string {
	if expr == "" {
		return ""
	}
	return n.let("c", n.uint, expr)
}

// digit returns number / step % length, where the number is below end.
func (n *nest) digit(number string, step, length, end int) string {
	if length == 1 || number == "" {
		return ""
	}
	if step > 1 {
		number += fmt.Sprintf(" / %d", step)
	}
	if step*length < end {
		number += fmt.Sprintf(" %% %d", length)
	}
	return n.unsigned(number)
}

// coordinate returns where an index is along a run. It keeps as much of the constant out of the division as it can:
// if base is a multiple of 4, (base + 1) % 8 is base % 8 + 1, so four neighbours share one division and one load.
func (n *nest) coordinate(i index, r run, outermost bool) index {
	moved := func(by int) string {
		if by == 0 {
			return i.base
		}
		return fmt.Sprintf("(%s + %d)", i.base, by)
	}
	switch {
	case i.base == "":
		return index{plus: i.plus / r.step % r.length}
	case r.step == 1 && outermost:
		return i
	case r.step == 1:
		align, within := gcd(i.align, r.length), i.plus%r.length
		base := fmt.Sprintf("%s %% %d", moved(within-within%align), r.length)
		return index{base: n.unsigned(base), align: align, plus: within % align}
	}
	align := gcd(i.align, r.step)
	if outermost {
		within := i.plus % r.step
		base := fmt.Sprintf("%s / %d", moved(within-within%align), r.step)
		return index{base: n.unsigned(base), align: max(i.align/r.step*(align/r.step), 1), plus: i.plus / r.step}
	}
	within := i.plus % (r.step * r.length)
	base := fmt.Sprintf("%s / %d %% %d", moved(within-within%align), r.step, r.length)
	return index{base: n.unsigned(base), align: 1}
}

// A term is an index times a stride.
type term struct {
	index
	stride int
}

// terms returns what an address adds to its offset at a point.
func (n *nest) terms(strides []int, p point) []term {
	var terms []term
	for g, axes := range n.groups {
		runs := axes.runs(n.k, strides)
		for i, r := range runs {
			if r.stride != 0 {
				terms = append(terms, term{n.coordinate(p[g], r, i == len(runs)-1), r.stride})
			}
		}
	}
	return terms
}

// offset adds up terms into a signed count of elements.
func (n *nest) offset(constant int, guard string, terms ...term) index {
	total := index{plus: constant, guard: guard}
	var parts []string
	for _, t := range terms {
		total.plus += t.plus * t.stride
		total.align = gcd(total.align, t.align*t.stride)
		parts = append(parts, times(t.base, t.stride))
	}
	if expr := sum(parts...); expr != "" {
		total.base = n.let("o", n.int, expr)
	}
	return total
}
