// Package fold moves what is the same in every run into a program that runs once.
package fold

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// Folded constants stay in memory, so only those of modest size are folded. Past alwaysFolded one must also be no
// larger than what it is made from: a mask is quicker to recompute than to read, and narrow weights should stay narrow.
const (
	alwaysFolded = 1 << 16
	neverFolded  = 1 << 24
)

// Folded is a program in two parts.
type Folded struct {
	// Setup has no feeds or variables. Its outputs are, in order, the Constants that have no Value.
	Setup, Main *tir.Program
	// Constants are leaves of Main.
	Constants []*plan.Buffer
}

// Fold replaces the constant operands of values that vary by leaves. It changes p, which becomes Main. A program that
// is constant throughout stays as it is: whoever runs it means it to be computed. Known is as in a [plan.Request].
func Fold(p *tir.Program, known func(plan.Digest) *tensor.Tensor) *Folded {
	f, facts := &Folded{Setup: &tir.Program{}, Main: p}, tir.Analyse(p)
	if !slices.ContainsFunc(p.Goals, func(g tir.Goal) bool { return !facts.Of(g.Value).Constant }) {
		return f
	}
	copies := copier{f.Setup, map[*tir.Value]*tir.Value{}}
	var once []tir.Goal
	p.Goals = slices.DeleteFunc(p.Goals, func(g tir.Goal) bool {
		constantCheck := g.Value.Fault != nil && facts.Of(g.Value).Constant
		if constantCheck {
			once = append(once, g)
		}
		return constantCheck
	})
	chosen := worthFolding(p, facts)
	if len(chosen)+len(once) == 0 {
		return f
	}

	keys, slot := digests(p, facts), 0
	for _, v := range chosen {
		b := &plan.Buffer{Home: plan.Constant, Type: v.Type, Layout: array.RowMajor(v.Dims), Node: v.Node, Key: keys[v.ID]}
		if known != nil {
			b.Value = known(b.Key)
		}
		if b.Value == nil {
			result := &plan.Buffer{Home: plan.Result, Slot: slot, Type: v.Type, Layout: b.Layout, Node: v.Node}
			once, slot = append(once, tir.Goal{Value: v, Result: result}), slot+1
		}
		f.Constants = append(f.Constants, b)
	}
	copies.copyGoals(p, facts, once)
	for i, v := range chosen {
		*v = tir.Value{ID: v.ID, Kind: tir.Leaf, Type: v.Type, Dims: v.Dims, Size: v.Size, Node: v.Node, Buffer: f.Constants[i]}
	}
	p.Prune()
	return f
}

// worthFolding returns the last constant values of modest size on the way to the goals, last first.
func worthFolding(p *tir.Program, facts *tir.Analysis) (chosen []*tir.Value) {
	// A value is wanted if every run needs it, and foldable if one that varies depends on it. A product's packed
	// weights are folded whatever their size, since that is why they were packed. If they are narrow, what is
	// packed lies under the ops that widen them.
	type state struct{ wanted, foldable, packed, pinned bool }
	states := make([]state, len(p.Values))
	for _, g := range p.Goals {
		states[g.Value.ID] = state{wanted: true, pinned: true}
	}
	for _, v := range slices.Backward(p.Values) {
		s, f := states[v.ID], facts.Of(v)
		if !s.wanted {
			continue
		}
		widens := v.Kind == tir.View || v.Kind == tir.Apply && v.Bytes() > f.SourceBytes
		modest := s.packed && !widens || v.Bytes() <= max(alwaysFolded, min(f.SourceBytes, neverFolded))
		if f.Constant && s.foldable && modest && !s.pinned && !v.Free() {
			chosen = append(chosen, v)
			continue
		}
		for i, arg := range v.Args {
			a := &states[arg.ID]
			a.wanted, a.foldable, a.packed = true, a.foldable || s.foldable || !f.Constant, a.packed || v.Packed && i == 1
			a.packed = a.packed || v.Bodies != nil && arg.Kind == tir.Copy // for a product inside a body
			a.packed = a.packed || s.packed && f.Constant && widens
			// Each run changes the copy that a routine works on, so each must make it.
			a.pinned = a.pinned || v.Kind == tir.Routine && v.Routine.Task.InPlace() && i == len(v.Args)-1
		}
	}
	return chosen
}

// A copier fills the setup with copies, since a constant may be needed by both programs.
type copier struct {
	setup  *tir.Program
	copies map[*tir.Value]*tir.Value
}

func (c copier) copyGoals(p *tir.Program, facts *tir.Analysis, goals []tir.Goal) {
	for _, v := range p.Values {
		if !facts.Of(v).Constant {
			continue
		}
		twin := *v
		twin.ID, twin.Args = len(c.setup.Values), slices.Clone(v.Args)
		for i, arg := range v.Args {
			twin.Args[i] = c.copies[arg]
		}
		if v.Kind == tir.Leaf {
			twin.Buffer = new(*v.Buffer) // each plan numbers its own buffers
		}
		c.copies[v], c.setup.Values = &twin, append(c.setup.Values, &twin)
	}
	for _, g := range goals {
		g.Value = c.copies[g.Value]
		c.setup.Goals = append(c.setup.Goals, g)
	}
	c.setup.Prune()
}

func (f *Folded) String() string {
	if len(f.Setup.Goals) == 0 {
		return f.Main.String()
	}
	return "once:\n" + f.Setup.String() + "on every run:\n" + f.Main.String()
}

// Verify checks both programs.
func (f *Folded) Verify() error {
	if err := f.Setup.Verify(); err != nil {
		return err
	}
	return f.Main.Verify()
}
