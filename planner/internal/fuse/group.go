package fuse

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// A group is a step being built: independent nests, or a routine.
//
// Its time is the ID of the value that started it, and steps run in order of time. A group may take on the
// storing of an earlier value only if all that value's readers have later times, so no cycle can form.
type group struct {
	time     int
	nests    []*nest
	routine  *tir.Value
	operands []*demand
	fault    error
	why      []string
}

const (
	// mostNests bounds the kernels of a step, whose buffers are the parameters of one launch.
	mostNests = 8
	// mostParts bounds the parts of a Concat that one nest writes, and sizePerPart is the room that each adds to it.
	mostParts, sizePerPart = 64, 48
)

// precedes reports whether g runs before all of a value's readers, and so may store it.
func (g *group) precedes(readers []*use, deadline int) bool {
	return g.time < deadline && !slices.ContainsFunc(readers, func(u *use) bool { return u.nest.group.time <= g.time })
}

func (f *fusion) newGroup(v *tir.Value) *group {
	g := &group{time: v.ID, fault: v.Fault}
	f.groups = append(f.groups, g)
	return g
}

// newNest adds to g a nest over the dims.
func (g *group) newNest(dims []int, why string) *nest {
	n := &nest{group: g, uses: map[*tir.Value]*use{}, limit: usualSize}
	n.root = n.Walk(affine.Dense(dims), loop.Outer)
	g.nests = append(g.nests, n)
	if !slices.Contains(g.why, why) {
		g.why = append(g.why, why)
	}
	return n
}

// startNest gives v a nest of its own. Shuffles by one order share a step.
func (f *fusion) startNest(v *tir.Value, d *demand) {
	var g *group
	isShuffle := v.Kind == tir.Gather && v.Op == ir.Shuffle
	if isShuffle {
		g = f.shuffles[v.Args[1]]
	}
	if g == nil || len(g.nests) == mostNests || !g.precedes(d.uses, d.deadline) {
		g = f.newGroup(v)
	}
	if isShuffle {
		f.shuffles[v.Args[1]] = g
	}
	d.explain(whyRoutine)
	n := g.newNest(v.Dims, d.why)
	if !f.store(&use{nest: n, value: v, at: n.root}, d) {
		panic("planner: a value does not fit a nest over its own axes")
	}
	f.siblings[f.siblingKey(v, d)] = n
}

func (f *fusion) startCheck(v *tir.Value) {
	n := f.newGroup(v).newNest(v.Dims, whyCheck)
	n.checks = true
	n.effects = []effect{{value: f.request(n, v.Args[0], n.root, 0)}}
}

// startParts has a Concat's parts write into its buffer, in as few steps as may be. Parts of one shape that are
// computed from the same data share a nest, and with it their common work.
func (f *fusion) startParts(v *tir.Value, d *demand) {
	type likeness struct {
		source   *tir.Value
		size     int
		lastAxis int
	}
	var g *group
	buffer, alike := f.bufferOf(v), map[likeness]*nest{}
	for i, part := range slices.Backward(v.Args) {
		place, e := v.Maps[i], f.estimates[part.ID]
		key := likeness{source: e.source, size: part.Size}
		if e.tadLength > 0 {
			key.source = part
		}
		if rank := len(place.Dims); rank > 0 {
			key.lastAxis = place.Dims[rank-1]
		}
		var at affine.Index
		n, fits := alike[key], false
		if n != nil && len(n.effects) < mostParts {
			at, fits = n.Through(n.root, place)
		}
		if !fits {
			if g == nil || len(g.nests) == mostNests {
				g = f.newGroup(v)
			}
			n = g.newNest(place.Dims, cmp.Or(d.why, whyPart))
			at, _ = n.Through(n.root, place) // the map has the nest's own axes
			alike[key] = n
		}
		n.effects, n.limit = append(n.effects, effect{f.request(n, part, n.root, 0), buffer, at}), n.limit+sizePerPart
	}
}

func (f *fusion) startRoutine(v *tir.Value) {
	g := f.newGroup(v)
	g.routine = v
	for _, arg := range v.Args {
		d := &f.demands[arg.ID]
		d.stored, d.deadline = true, v.ID
		g.operands = append(g.operands, d)
	}
	switch {
	case v.Bodies != nil:
		g.operands = append(g.operands, f.outputsOf(v)...)
	case v.Routine.Task.InPlace():
		g.operands[len(v.Args)-1].buffer = f.bufferOf(v)
	case v.Routine.Task != plan.CheckOrder:
		f.bufferOf(v)
		g.operands = append(g.operands, &f.demands[v.ID])
	}
}

// outputsOf returns what a routine with bodies writes. Each is a temporary, until the value that reads it says otherwise.
func (f *fusion) outputsOf(v *tir.Value) []*demand {
	d := &f.demands[v.ID]
	for _, buffer := range v.Outputs[len(d.outputs):] {
		d.outputs = append(d.outputs, &demand{buffer: &buffer})
	}
	return d.outputs
}
