package planner

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// Note on order. Fusion visits terms from last to first, so when it reaches a term it knows every loop that uses
// it, and at which positions. It then computes the term inside those loops, or gives it a buffer for them to load.
//
// A step's time is the ID of the term that started it, and steps run in order of time. A step may take on the
// storing of an earlier term only if all that term's readers have later times, so no cycle can form.
type fusion struct {
	estimates []estimate
	places    []place
	drafts    []*draft
	updates   []update
	siblings  map[siblingKey]*nest
	shuffles  map[*term]*draft // by order
}

// place is what fusion knows of one term.
type place struct {
	uses   []*use
	stored bool // it needs a buffer whatever its uses decide
	buffer *plan.Buffer
	update bool
	// deadline is the time of the first routine that reads the term.
	deadline int
	// shared is the step for a piece to join.
	shared **draft
	why    string
}

// An update has left a variable's new value in a temporary buffer.
type update struct{ value, variable *plan.Buffer }

// siblingKey is equal for terms that walk the same data in the same way.
type siblingKey struct {
	source          *term
	size, tadLength int
	update          bool
}

// fuse returns the steps that reach the goals, last first.
func fuse(terms []*term, goals []goal) ([]*draft, []update) {
	f := &fusion{
		estimates: estimateTerms(terms),
		places:    make([]place, len(terms)),
		siblings:  map[siblingKey]*nest{},
		shuffles:  map[*term]*draft{},
	}
	for i := range f.places {
		f.places[i].deadline = math.MaxInt
	}
	for _, g := range goals {
		p := &f.places[g.term.id]
		p.stored = true
		switch {
		case g.result != nil:
			p.buffer, p.why = g.result, whyOutput
		case g.variable != nil:
			p.update, p.why = true, whyUpdate
			f.updates = append(f.updates, update{f.bufferOf(g.term), g.variable})
		}
	}
	for _, t := range slices.Backward(terms) {
		if p := &f.places[t.id]; p.stored || len(p.uses) > 0 {
			f.resolve(t, p)
		}
	}
	return f.drafts, f.updates
}

func (f *fusion) bufferOf(t *term) *plan.Buffer {
	p := &f.places[t.id]
	if p.buffer == nil {
		p.buffer = &plan.Buffer{Type: t.dtype, Layout: array.RowMajor(t.dims), Node: t.node}
	}
	return p.buffer
}

// resolve decides where t is computed, now that all its uses are known.
func (f *fusion) resolve(t *term, p *place) {
	switch t.form {
	case leaf:
		p.buffer = t.buffer
	case routine:
		f.startRoutine(t)
	case joined:
		f.fillWith(t.args, f.bufferOf(t))
	case check:
		f.startCheck(t)
	case piece:
		f.startPiece(t, p)
	default:
		p.uses = f.inline(t, p)
		if len(p.uses) == 0 && !p.stored {
			return
		}
		f.bufferOf(t)
		if t.size > 0 && !f.storeFromUser(t, p) && !f.storeFromSibling(t, p) {
			f.startNest(t, p)
		}
	}
	for _, u := range p.uses {
		u.buffer = p.buffer
	}
}

// inline computes t inside the loops that use it, where that pays, and returns the uses that must load it.
func (f *fusion) inline(t *term, p *place) (loads []*use) {
	if !t.free() {
		if why := f.whyStored(t, p); why != "" {
			p.explain(why)
			return p.uses
		}
	}
	for _, u := range p.uses {
		if why := f.expand(u, false); why != "" {
			p.explain(why)
			loads = append(loads, u)
		}
	}
	return loads
}

func (p *place) explain(why string) {
	if p.why == "" {
		p.why = why
	}
}

// whyStored returns the reason to give t a buffer, if there is one.
func (f *fusion) whyStored(t *term, p *place) string {
	e := f.estimates[t.id]
	switch {
	case p.stored:
		return whyRoutine
	case t.kept && t.op == ir.Identity:
		return whyScattered
	case t.kept:
		return whySplit
	case t.form == apply && t.op == ir.Cast && t.dtype == tensor.Float32 && ir.Halves.Has(t.args[0].dtype) &&
		!slices.ContainsFunc(p.uses, func(u *use) bool { return !u.nest.readsHalves || u.nest.count >= maxUses }):
		return ""
	case repeatsWork(p.uses) && (t.form == reduce || !e.cheaperThanBuffer(t)):
		return whyShared
	}
	for _, u := range p.uses {
		if u.nest.count >= maxUses {
			return whyFull
		}
		if t.form != reduce && !affordable(u, e) {
			return whyRepeated
		}
	}
	return ""
}

// repeatsWork reports whether a term's uses together compute much more than it holds. A few that each take a part do not,
// such as the blocks and the tail of a long TAD, or all of it and the first element of each row, as LayerNorm takes.
func repeatsWork(uses []*use) bool {
	const few = 4
	if len(uses) < 2 || len(uses) > few {
		return len(uses) > few
	}
	left := uses[0].term.size + uses[0].term.size/8
	for _, u := range uses {
		if left -= u.points(); left < 0 {
			return true
		}
	}
	return false
}

// affordable reports whether computing an elementwise use in its loop repeats little or no work.
func affordable(u *use, e estimate) bool {
	const tinyLoop = 1 << 12 // instructions; less than starting a step costs on a GPU, and not much more on a CPU
	n, count := u.nest, u.points()
	switch {
	case count == 1:
		return true
	case n.matMul && u.level() != loop.Outer:
		return u.covers()
	case points(n.axes) <= tinyLoop/max(e.cost, 1):
		return true
	case count > u.term.size:
		return e.cost <= repeatable
	case u.covers():
		return true
	case u.row() != nil && points(u.row()) == e.tadLength:
		return true // once the reduction joins, this is computed once for each TAD
	}
	return e.cost <= repeatable && u.level() == loop.Outer
}

// storeFromUser has the first loop that uses t compute and store it, if that loop visits each element once.
func (f *fusion) storeFromUser(t *term, p *place) bool {
	if len(p.uses) == 0 || t.kept || t.free() {
		return false
	}
	first := slices.MinFunc(p.uses, func(a, b *use) int { return a.nest.draft.time - b.nest.draft.time })
	others := slices.DeleteFunc(slices.Clone(p.uses), func(u *use) bool { return u == first })
	n := first.nest
	// A step that others wait for cannot update a variable in place.
	blocksUpdate := n.updates && (len(others) > 0 || p.deadline < math.MaxInt)
	if blocksUpdate || !n.draft.precedes(others, p.deadline) || !f.store(first, p) {
		return false
	}
	p.uses = others
	return true
}

// storeFromSibling has a loop over the same data compute and store t too.
func (f *fusion) storeFromSibling(t *term, p *place) bool {
	n := f.siblings[f.siblingKey(t, p)]
	return n != nil && n.draft.precedes(p.uses, p.deadline) && f.store(&use{nest: n, term: t, at: n.root}, p)
}

func (f *fusion) siblingKey(t *term, p *place) siblingKey {
	e := f.estimates[t.id]
	if e.source == nil || t.form == gather || p.update && len(p.uses) > 0 {
		e.source = t // which no other term shares
	}
	return siblingKey{e.source, t.size, e.tadLength, p.update}
}

// store computes a use in its nest and stores it there, if the loop IR allows.
func (f *fusion) store(u *use, p *place) bool {
	n := u.nest
	switch {
	case n.checks, n.count >= maxUses, u.at.isGathered(), u.points() != u.term.size:
		return false
	case u.term.form != reduce && !u.covers():
		return false
	case u.level() != loop.Outer && (n.has(loop.Deep) || n.matMul):
		return false
	case f.expand(u, true) != "":
		return false
	}
	n.effects = append(n.effects, effect{u, p.buffer, u.at})
	n.updates = n.updates || p.update
	return true
}
