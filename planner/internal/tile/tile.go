// Package tile merges steps that hand each other large temporaries into one step, which runs all their kernels on
// one tile before it takes the next. A temporary then needs room for a tile only, in the cache of the worker that
// has it. That is how attention runs with no [length, length] buffer, however it is spelled.
//
// The pass looks at addresses alone. It needs a way to cut every kernel, along an Outer axis or a product's depth,
// such that each tile reads just what the same tile of an earlier kernel wrote.
package tile

import (
	"cmp"
	"context"
	"slices"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/loops"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

// longestRun bounds the steps from the first of a merger to its last, so that the pass is linear.
const longestRun = 24

// A merger is steps that will become one, with the best tiling found for them.
type merger struct {
	steps []int // ascending
	*tiling
}

// tiler is the state of the pass.
type tiler struct {
	target plan.Target
	steps  []*plan.Step
	// users holds the steps that touch each buffer, in order, and pinned the variables' new values, which outlive them.
	users  map[*plan.Buffer][]int
	pinned map[*plan.Buffer]bool
	// mergerOf is by step.
	mergerOf []*merger
}

// Tile merges steps where that pays, and reports whether it did anywhere.
func Tile(ctx context.Context, chosen loops.Chosen, target plan.Target) (changed bool, err error) {
	if target.GPU {
		return false, nil
	}
	list := chosen.List
	t := &tiler{target: target, steps: list.Steps, users: map[*plan.Buffer][]int{}, pinned: map[*plan.Buffer]bool{}}
	var large []*plan.Buffer
	for _, s := range list.Steps {
		for _, b := range s.Buffers {
			if b.Home == plan.Temporary && b.Bytes() > 4*target.Cached && t.users[b] == nil {
				large, t.users[b] = append(large, b), []int{}
			}
		}
	}
	if len(large) == 0 {
		return false, nil
	}
	t.index(list)
	slices.SortStableFunc(large, func(a, b *plan.Buffer) int { return cmp.Compare(b.Bytes(), a.Bytes()) })
	for _, b := range large {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		changed = t.mergeUsers(b) || changed
	}
	list.Steps = t.merged()
	return changed, nil
}

func (t *tiler) index(list *steps.List) {
	t.mergerOf = make([]*merger, len(t.steps))
	for id, s := range t.steps {
		for _, b := range s.Buffers {
			t.users[b] = append(t.users[b], id)
		}
	}
	for _, u := range list.Updates {
		t.pinned[u.Value] = true
	}
}

// mergeUsers merges all the steps that touch a temporary, with those that they are merged with, if that gains.
func (t *tiler) mergeUsers(b *plan.Buffer) bool {
	users := t.users[b]
	if users[len(users)-1]-users[0] >= longestRun {
		return false
	}
	var members []int
	gained := 0.0
	for _, id := range users {
		switch m := t.mergerOf[id]; {
		case slices.Contains(members, id):
		case m == nil:
			members = append(members, id)
		default:
			members, gained = append(members, m.steps...), gained+m.gain
		}
	}
	slices.Sort(members)
	if m := t.mergerOf[users[0]]; m != nil && len(m.steps) == len(members) || !t.mayMerge(members) {
		return false
	}
	best := t.newNest(members).bestTiling(t.target)
	if best == nil || best.gain <= gained {
		return false
	}
	m := &merger{members, best}
	for _, id := range members {
		t.mergerOf[id] = m
	}
	return true
}

// mayMerge reports whether the steps are plain kernels that could all run where the last does.
func (t *tiler) mayMerge(members []int) bool {
	last := members[len(members)-1]
	if len(members) < 2 || last-members[0] >= longestRun {
		return false
	}
	for _, id := range members {
		s := t.steps[id]
		if s.Routine != nil || s.Fault != nil {
			return false
		}
		for i, b := range s.Buffers {
			if b.Home != plan.Temporary && b.Home != plan.Result { // no step writes the others yet
				continue
			}
			overtaken := func(user int) bool { // a step that needs b before the last member runs
				return user > id && user < last && !slices.Contains(members, user)
			}
			late := func(user int) bool { // a producer that has been moved past the last
				m := t.mergerOf[user]
				return user < id && m != nil && !slices.Contains(members, user) && m.steps[len(m.steps)-1] > last &&
					t.steps[user].Writes(slices.Index(t.steps[user].Buffers, b))
			}
			if s.Writes(i) && (t.pinned[b] || slices.ContainsFunc(t.users[b], overtaken)) || slices.ContainsFunc(t.users[b], late) {
				return false
			}
		}
	}
	return true
}

// merged returns the steps with each merger in the place of its last.
func (t *tiler) merged() (all []*plan.Step) {
	for id, s := range t.steps {
		switch m := t.mergerOf[id]; {
		case m == nil:
			all = append(all, s)
		case id == m.steps[len(m.steps)-1]:
			members := make([]*plan.Step, len(m.steps))
			for i, member := range m.steps {
				members[i] = t.steps[member]
			}
			all = append(all, m.asSteps(members)...)
		}
	}
	return all
}
