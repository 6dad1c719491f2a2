package fuse

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// A nest is a kernel being built, from its stores back to its loads. Its axes grow in number and in levels as
// reductions join.
type nest struct {
	affine.Space
	group *group
	// root counts through the axes that the nest started with.
	root    affine.Index
	effects []effect
	// uses holds the latest use of each value.
	uses map[*tir.Value]*use
	// gathered holds the coordinates that are read from data.
	gathered []coordinate

	// size counts the uses, and loads and reductions two kinds of them. The nest takes no more once size is limit.
	size, loads, reductions, limit int

	checks      bool // it sets the error word
	updates     bool // it stores a variable's new value
	product     bool // its one reduction is a product
	interleaved bool // its TADs interleave in memory
	fewTADs     bool // they are the blocks of so few long TADs that vectors across them would gather from far apart
	multiPass   bool // one reduction over Inner needs another's result
}

// A use is one value at one index in a nest. Fusion resolves it into a load or a computation.
type use struct {
	nest  *nest
	value *tir.Value
	at    affine.Index
	// previous is the nest's use of the same value before this one.
	previous *use
	// depth is the most reductions that lie between the use and an effect.
	depth int
	// inPrologue says that the use feeds a computed operand of a product.
	inPrologue bool

	buffer *plan.Buffer // if loaded
	args   []*use       // if computed
	over   loop.Level   // if a reduction
	// written is what the use has become in the kernel.
	written *loop.Value
}

// An effect stores a value, or with no buffer checks it.
type effect struct {
	value  *use
	buffer *plan.Buffer
	at     affine.Index
}

// A coordinate is an axis whose value a use gives.
type coordinate struct {
	axis  *affine.Axis
	index *use
}

// gatheredAxis returns the coordinate in [0, limit) that an index gives.
func (n *nest) gatheredAxis(index *use, limit int) *affine.Axis {
	for _, c := range n.gathered {
		if c.index == index && c.axis.Len == limit {
			return c.axis
		}
	}
	axis := n.Gather(index.at, limit)
	n.gathered = append(n.gathered, coordinate{axis, index})
	return axis
}

func (n *nest) points() int { return affine.Points(n.Axes) }

func (n *nest) pointsAt(level loop.Level) int { return affine.Points(n.At(level)) }

func (n *nest) storesInner() bool {
	return slices.ContainsFunc(n.effects, func(e effect) bool { return e.value.level() != loop.Outer })
}

// points returns how many different elements the use asks for, counting a gather's repeats.
func (u *use) points() int {
	count := 1
	for _, a := range u.nest.Axes {
		if u.at.VariesAlong(a) {
			count *= a.Len
		}
	}
	return count
}

func (u *use) level() loop.Level {
	level := loop.Outer
	for _, a := range u.nest.Axes {
		if a.Level > level && u.at.VariesAlong(a) {
			level = a.Level
		}
	}
	return level
}

// covers reports whether the use varies along every axis down to its level, so that no loop repeats it.
func (u *use) covers() bool {
	level := u.level()
	return !slices.ContainsFunc(u.nest.Axes, func(a *affine.Axis) bool { return a.Level <= level && !u.at.VariesAlong(a) })
}

// row returns the axes that the use is constant along, if they are the last ones of a nest with no TADs yet.
func (u *use) row() []*affine.Axis {
	axes := u.nest.Axes
	first := slices.IndexFunc(axes, func(a *affine.Axis) bool { return !u.at.VariesAlong(a) })
	if first < 0 || u.nest.Has(loop.Inner) || slices.ContainsFunc(axes[first:], u.at.VariesAlong) {
		return nil
	}
	return axes[first:]
}

// isFactor reports whether the use is an operand of its nest's product, or feeds one.
func (u *use) isFactor() bool { return u.nest.product && u.depth > 0 }
