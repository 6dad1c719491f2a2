package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// lowerGoals gives each output and update a value of its own to be stored.
func (l *lowering) lowerGoals() {
	claimed := map[*tir.Value]bool{}
	claim := func(v *tir.Value) *tir.Value {
		if claimed[v] || l.needsCopy(v, l.shapes.Of(l.Node)) {
			v = l.Copy(v, "")
		}
		claimed[v] = true
		return v
	}
	// An update has the first claim on a scatter, which may then work in the variable's memory.
	scatters := map[*ir.Node]*tir.Value{}
	for _, update := range l.request.Func.Updates {
		l.Node = update.Value
		if v := l.flat(l.operand(update.Value)); isScatter(v) && !claimed[v] {
			scatters[update.Var], claimed[v] = v, true
		}
	}
	for slot, n := range l.request.Func.Outputs {
		l.Node = n
		v, dims := l.flat(l.operand(n)), l.shapes.Of(n)
		if v.Size == 0 {
			continue
		}
		result := &plan.Buffer{Home: plan.Result, Slot: slot, Type: n.Type, Layout: l.resultLayout(slot, dims), Node: n}
		if !result.Dense() {
			place := affine.Of(result.Layout).Merged()
			v = l.Unique(tir.Value{Kind: tir.Concat, Type: v.Type, Dims: dims, Args: []*tir.Value{v}, Maps: []affine.Map{place}})
		}
		l.Goals = append(l.Goals, tir.Goal{Value: claim(v), Result: result})
	}
	for _, update := range l.request.Func.Updates {
		l.Node = update.Value
		variable, v := l.operands[update.Var].value, l.flat(l.operand(update.Value))
		if v.Size == 0 || v == variable {
			continue
		}
		switch {
		case scatters[update.Var] != nil:
			v = scatters[update.Var]
		case v.Kind == tir.Gather && v.Op == ir.Shuffle && v.Args[0] == variable && !l.target.GPU:
			v = l.shuffleInPlace(v)
		default:
			v = claim(v)
		}
		l.Goals = append(l.Goals, tir.Goal{Value: v, Variable: variable.Buffer})
	}
}

// needsCopy reports whether v cannot be computed straight into a destination of some shape.
func (l *lowering) needsCopy(v *tir.Value, dims []int) bool {
	return v.Kind == tir.Leaf || l.onHost[v] && !slices.Equal(v.Dims, dims)
}

func (l *lowering) resultLayout(slot int, dims []int) array.Layout {
	if given := l.request.Results; !l.target.GPU && slot < len(given) {
		if layout := given[slot]; layout.Strides != nil && slices.Equal(layout.Dims, dims) {
			return layout
		}
	}
	return array.RowMajor(dims)
}

// shuffleInPlace returns a routine that nothing else reads, and that could shuffle a variable where it lies.
func (l *lowering) shuffleInPlace(v *tir.Value) *tir.Value {
	r := &plan.Routine{Task: plan.Permute, Rows: v.Size / v.Limit / v.Stride, Len: v.Limit, Width: v.Stride}
	return l.inPlace(r, v.Args[0], v.Args[1])
}
