package planner

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
)

// maxUses bounds a kernel, and with it register pressure and the time to compile.
const maxUses = 400

// A nest is a kernel being built, from its stores back to its loads.
type nest struct {
	draft   *draft
	axes    []*axis // the loops; their number and levels grow as reductions join
	made    int     // axes ever made, for their IDs
	root    position
	effects []effect
	uses    map[*term][]*use
	count   int // of uses
	indices []*axis

	checks      bool // it sets the error word
	updates     bool // it stores a variable's new value
	matMul      bool
	readsHalves bool // it is a matrix product for a GPU, whose tensor cores take halves as they are
	interleaved bool // its TADs interleave in memory
	fewTADs     bool // see term.fewTADs
	multiPass   bool // one reduction over Inner needs another's result
}

// A use is one term at one position in a nest. Fusion resolves it into a load or a computation.
type use struct {
	nest *nest
	term *term
	at   position
	// depth is the most reductions that lie between the use and an effect.
	depth int

	buffer *plan.Buffer // if loaded
	args   []*use       // if computed
	over   loop.Level   // if a reduction
}

// An effect stores a value, or with no buffer checks it.
type effect struct {
	value  *use
	buffer *plan.Buffer
	at     position
}

func (n *nest) newAxis(length int, level loop.Level) *axis {
	n.made++
	return &axis{id: n.made, length: length, level: level}
}

// walk adds a loop for each of w's axes, and returns the position that w gives them.
func (n *nest) walk(w window, level loop.Level) position {
	p := position{offset: w.offset}
	for i, length := range w.dims {
		if length > 1 {
			a := n.newAxis(length, level)
			n.axes, p.moves = append(n.axes, a), append(p.moves, move{a, w.strides[i]})
		}
	}
	return p.current()
}

func (n *nest) split(a *axis, minor int) {
	a.major, a.minor = n.newAxis(a.length/minor, a.level), n.newAxis(minor, a.level)
	i := slices.Index(n.axes, a)
	n.axes = slices.Replace(n.axes, i, i+1, a.major, a.minor)
}

// indexAxis returns the coordinate that an index gives on a gathered axis.
func (n *nest) indexAxis(index *use, limit int) *axis {
	for _, a := range n.indices {
		if a.index == index && a.length == limit {
			return a
		}
	}
	a := n.newAxis(limit, loop.Outer)
	a.index, a.follows, a.whole = index, index.at.loops(), true
	n.indices = append(n.indices, a)
	return a
}

func (n *nest) axesAt(level loop.Level) []*axis {
	return slices.DeleteFunc(slices.Clone(n.axes), func(a *axis) bool { return a.level != level })
}

func (n *nest) has(level loop.Level) bool {
	return slices.ContainsFunc(n.axes, func(a *axis) bool { return a.level == level })
}

func (n *nest) storesInner() bool {
	return slices.ContainsFunc(n.effects, func(e effect) bool { return e.value.level() != loop.Outer })
}

func points(axes []*axis) int {
	count := 1
	for _, a := range axes {
		count *= a.length
	}
	return count
}

// points returns how many different elements the use asks for, counting a gather's repeats.
func (u *use) points() int {
	count := 1
	for _, a := range u.nest.axes {
		if u.at.variesAlong(a) {
			count *= a.length
		}
	}
	return count
}

func (u *use) level() loop.Level {
	level := loop.Outer
	for _, a := range u.nest.axes {
		if a.level > level && u.at.variesAlong(a) {
			level = a.level
		}
	}
	return level
}

// covers reports whether the use varies along every axis down to its level, so that no loop repeats it.
func (u *use) covers() bool {
	level := u.level()
	return !slices.ContainsFunc(u.nest.axes, func(a *axis) bool { return a.level <= level && !u.at.variesAlong(a) })
}

// row returns the axes that the use is constant along, if they are the last ones of a nest with no TADs yet.
func (u *use) row() []*axis {
	axes := u.nest.axes
	first := slices.IndexFunc(axes, func(a *axis) bool { return !u.at.variesAlong(a) })
	if first < 0 || u.nest.has(loop.Inner) || slices.ContainsFunc(axes[first:], u.at.variesAlong) {
		return nil
	}
	return axes[first:]
}
