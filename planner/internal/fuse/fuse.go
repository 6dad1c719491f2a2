// Package fuse groups values into loop nests, and gives a buffer to each value that crosses from one to another.
//
// It visits values from last to first, so when it reaches one it knows every nest that uses it, and at which
// indices. It then computes the value inside those nests, or stores it for them to load. Each such choice has
// three parts: legal.go says what the loop IR allows, profit.go what pays, and the rest carry it out.
package fuse

import (
	"context"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/steps"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// fusion is the state of the pass.
type fusion struct {
	target    plan.Target
	facts     *tir.Analysis
	estimates []estimate
	demands   []demand
	groups    []*group
	updates   []steps.Update
	siblings  map[siblingKey]*nest
	shuffles  map[*tir.Value]*group // by order
}

// demand is what later values want of one.
type demand struct {
	uses []*use
	// stored says that it needs a buffer whatever its uses decide, and update that it is a variable's new value.
	stored, update bool
	buffer         *plan.Buffer
	// deadline is the time of the first routine that reads the value.
	deadline int
	why      string
	// outputs has the buffers that a routine with bodies writes.
	outputs []*demand
}

// explain gives the reason that the value is stored, unless it has one.
func (d *demand) explain(why string) {
	if d.why == "" {
		d.why = why
	}
}

// siblingKey is equal for values that walk the same data in the same way.
type siblingKey struct {
	source          *tir.Value
	size, tadLength int
	update          bool
}

// Fuse returns the steps that reach the program's goals. Their kernels have the axes that fusion gave them,
// and no kind yet but for a product's.
func Fuse(ctx context.Context, p *tir.Program, target plan.Target) (*steps.List, error) {
	f := &fusion{
		target: target, facts: tir.Analyse(p), estimates: estimateValues(p.Values), demands: make([]demand, len(p.Values)),
		siblings: map[siblingKey]*nest{}, shuffles: map[*tir.Value]*group{},
	}
	for i := range f.demands {
		f.demands[i].deadline = math.MaxInt
	}
	for _, g := range p.Goals {
		d := &f.demands[g.Value.ID]
		d.stored = true
		switch {
		case g.Result != nil:
			d.buffer, d.why = g.Result, whyOutput
		case g.Variable != nil:
			d.update, d.why = true, whyUpdate
			f.updates = append(f.updates, steps.Update{Value: f.bufferOf(g.Value), Variable: g.Variable})
		}
	}
	for _, v := range slices.Backward(p.Values) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if d := &f.demands[v.ID]; d.stored || len(d.uses) > 0 {
			f.resolve(v, d)
		}
	}
	list := &steps.List{Steps: make([]*plan.Step, 0, len(f.groups)), Updates: f.updates}
	for _, g := range slices.Backward(f.groups) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		list.Steps = append(list.Steps, g.step())
	}
	return list, nil
}

func (f *fusion) bufferOf(v *tir.Value) *plan.Buffer {
	d := &f.demands[v.ID]
	if d.buffer == nil {
		d.buffer = &plan.Buffer{Type: v.Type, Layout: array.RowMajor(v.Dims), Node: v.Node}
	}
	return d.buffer
}

// resolve decides where v is computed, now that all its uses are known.
func (f *fusion) resolve(v *tir.Value, d *demand) {
	for _, u := range d.uses {
		u.at = u.at.Canonical() // axes may have been split since it was requested
	}
	switch v.Kind {
	case tir.Leaf:
		d.buffer = v.Buffer
	case tir.Routine:
		f.startRoutine(v)
	case tir.Output:
		f.outputsOf(v.Args[0])[v.Bits].buffer = f.bufferOf(v)
	case tir.Concat:
		f.startParts(v, d)
	case tir.Check:
		f.startCheck(v)
	default:
		if d.uses = f.inline(v, d); len(d.uses) == 0 && !d.stored {
			return
		}
		f.bufferOf(v)
		if v.Size > 0 && !f.storeFromUser(v, d) && !f.storeFromSibling(v, d) {
			f.startNest(v, d)
		}
	}
	for _, u := range d.uses {
		u.buffer = d.buffer
	}
}

// inline computes v inside the nests that use it, where that pays, and returns the uses that must load it.
func (f *fusion) inline(v *tir.Value, d *demand) (loads []*use) {
	if !v.Free() {
		if why := f.whyStored(v, d); why != "" {
			d.explain(why)
			return d.uses
		}
	}
	for _, u := range d.uses {
		if why := f.compute(u, false); why != "" {
			d.explain(why)
			loads = append(loads, u)
		}
	}
	return loads
}

// storeFromUser has the first nest that uses v compute and store it, if that nest visits each element once.
func (f *fusion) storeFromUser(v *tir.Value, d *demand) bool {
	if len(d.uses) == 0 || v.Free() || v.Kind == tir.Copy || v.BlocksOf != 0 {
		return false
	}
	first := slices.MinFunc(d.uses, func(a, b *use) int { return a.nest.group.time - b.nest.group.time })
	others := slices.DeleteFunc(slices.Clone(d.uses), func(u *use) bool { return u == first })
	// A step that others wait for cannot update a variable in place.
	blocksUpdate := first.nest.updates && (len(others) > 0 || d.deadline < math.MaxInt)
	if blocksUpdate || !first.nest.group.precedes(others, d.deadline) || !f.join(first, d) {
		return false
	}
	d.uses = others
	return true
}

// storeFromSibling has a nest over the same data compute and store v too.
func (f *fusion) storeFromSibling(v *tir.Value, d *demand) bool {
	n := f.siblings[f.siblingKey(v, d)]
	return n != nil && n.group.precedes(d.uses, d.deadline) && f.join(&use{nest: n, value: v, at: n.root}, d)
}

func (f *fusion) siblingKey(v *tir.Value, d *demand) siblingKey {
	e := f.estimates[v.ID]
	if e.source == nil || v.Kind == tir.Gather || v.Why != "" || d.update && len(d.uses) > 0 {
		e.source = v // which no other value shares
	}
	return siblingKey{e.source, v.Size, e.tadLength, d.update}
}

// join computes and stores a use in a nest that was started for another value, if that is legal and pays.
func (f *fusion) join(u *use, d *demand) bool { return mayStore(u) && f.paysToJoin(u) && f.store(u, d) }

func (f *fusion) store(u *use, d *demand) bool {
	if f.compute(u, true) != "" {
		return false
	}
	n := u.nest
	n.effects, n.updates = append(n.effects, effect{u, d.buffer, u.at}), n.updates || d.update
	return true
}
