package tir

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
)

// Facts is what follows about a value from its operands.
type Facts struct {
	// Constant says that the value is the same in every run.
	Constant bool
	// SourceBytes is the size of the largest leaf that the value is computed from.
	SourceBytes int
	// Bound, unless 0, exceeds every element, and no element is negative.
	Bound int
	// Neighbours is the distance between two elements that probably come from adjacent memory:
	// 1 for a dense matrix, and the length of a row for its transpose.
	Neighbours int
	// Crossing, unless 0, is the greater Neighbours of two operands that lie different ways in memory.
	Crossing int
	// SplitPoints are those of the views that the value is computed from.
	SplitPoints affine.SplitPoints
}

// Analysis is a table of the facts of a program's values. The program may grow meanwhile, but not be pruned.
type Analysis struct {
	program *Program
	facts   []Facts
}

func Analyse(p *Program) *Analysis { return &Analysis{p, make([]Facts, 0, len(p.Values))} }

// Of returns v's facts.
func (a *Analysis) Of(v *Value) *Facts {
	if cap(a.facts) <= v.ID {
		a.facts = slices.Grow(a.facts, 2*len(a.program.Values)-len(a.facts))
	}
	for len(a.facts) <= v.ID {
		a.facts = append(a.facts, a.derive(a.program.Values[len(a.facts)]))
	}
	return &a.facts[v.ID]
}

func (a *Analysis) derive(v *Value) Facts {
	f := Facts{Constant: true, Neighbours: 1}
	for _, arg := range v.Args {
		f.Constant, f.SourceBytes = f.Constant && a.facts[arg.ID].Constant, max(f.SourceBytes, a.facts[arg.ID].SourceBytes)
	}
	switch v.Kind {
	case Leaf:
		f.Constant, f.SourceBytes = v.Buffer.Home == plan.Constant, v.Bytes()
	case Iota:
		f.Bound = v.Size
	case View:
		x := &a.facts[v.Args[0].ID]
		f.Bound, f.Neighbours, f.SplitPoints = x.Bound, max(v.Maps[0].Distance(x.Neighbours), 1), v.Maps[0].SplitPoints()
	case Apply:
		f.Neighbours = a.facts[v.Args[v.Main()].ID].Neighbours
		for _, arg := range v.Args {
			x := &a.facts[arg.ID]
			f.SplitPoints, f.Crossing = f.SplitPoints.Join(x.SplitPoints), max(f.Crossing, x.Crossing)
			if x.Neighbours != f.Neighbours && arg.Footprint() == arg.Size {
				f.Crossing = max(x.Neighbours, f.Neighbours)
			}
		}
	case Gather:
		f.Bound, f.SplitPoints = a.facts[v.Args[0].ID].Bound, v.Maps[0].SplitPoints().Join(v.Maps[1].SplitPoints())
	case Reduce:
		if v.Op.Row().Class == ir.IndexReduction {
			f.Bound = v.TADs[0].Size()
		}
	case Routine:
		f.Bound, f.Constant = v.Limit, f.Constant && !v.Routine.Ordered() && v.Bodies == nil
	}
	return f
}
