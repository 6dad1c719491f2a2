package scheduler

import (
	"context"
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
)

// initialise gives their first values to those of vars that have none, and to the variables that these read.
func (e *engine) initialise(ctx context.Context, call string, vars []*ir.Node) error {
	if len(e.vars.missing(vars)) == 0 {
		return nil
	}
	if err := e.lockVariables(ctx, exclusive); err != nil {
		return err
	}
	defer e.unlockVariables(exclusive)
	for _, level := range e.initialisationLevels(e.vars.missing(vars)) {
		if err := e.initialiseTogether(ctx, call, level); err != nil {
			return err
		}
	}
	return nil
}

// initialisationLevels groups the variables to initialise, so that each reads only those of earlier groups.
func (e *engine) initialisationLevels(missing []*ir.Node) (groups [][]*ir.Node) {
	hasValue := func(n *ir.Node) bool { return n.Op == ir.Var && e.vars.find(n) != nil }
	waits := map[*ir.Node]int{} // the number of groups that must come before a node can be computed
	for stack := slices.Clone(missing); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if _, seen := waits[n]; !seen && !hasValue(n) {
			waits[n] = 0
			stack = append(stack, n.Args...)
		}
	}
	for _, n := range slices.SortedFunc(maps.Keys(waits), func(a, b *ir.Node) int { return a.ID - b.ID }) {
		for _, arg := range n.Args {
			waits[n] = max(waits[n], waits[arg])
		}
		if n.Op == ir.Var {
			if waits[n] == len(groups) {
				groups = append(groups, nil)
			}
			groups[waits[n]] = append(groups[waits[n]], n)
			waits[n]++
		}
	}
	return groups
}

// initialiseTogether copies the first values that are constants, and computes the rest in one plan,
// straight into the variables' memory.
func (e *engine) initialiseTogether(ctx context.Context, call string, vars []*ir.Node) error {
	var copied []*ir.Node
	var computed ir.Func
	for _, v := range vars {
		if first := v.Args[0]; first.Op == ir.Const {
			copied = append(copied, v)
		} else {
			computed.Updates = append(computed.Updates, ir.Update{Var: v, Value: first})
		}
	}
	p, err := e.makePlan(ctx, &plan.Request{Func: computed})
	if err != nil {
		return err
	}
	need := demandOf(p, e.target)
	need.addSetup(p)
	need.addVariables(vars)
	return e.create(ctx, call, vars, need, func(fresh map[*ir.Node]device.Memory) error {
		for _, v := range copied {
			if err := fresh[v].Write(ctx, ir.ArrayOf(v.Args[0].Value)); err != nil {
				return e.noteLoss(err)
			}
		}
		return e.runOnce(ctx, call, p, need, &device.Bindings{Variables: e.vars.memoryOf(p.Variables, fresh)})
	})
}
