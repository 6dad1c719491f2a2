package buffers

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/loops"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

const whyCopyBack = "the new value could not be written in place, because a step still needs the old one or reads the new"

// A committer decides which steps write their variables in place.
type committer struct {
	variableOf map[*plan.Buffer]*plan.Buffer // by new value
	users      map[*plan.Buffer][]*plan.Step
}

// commitUpdates moves the steps that write variables to the end, as the commit phase. A step writes a variable in
// place if no step waits for it, no later commit step reads the old value, and the alias analysis allows.
// Any other new value is copied in after them.
func commitUpdates(list *steps.List, target plan.Target) {
	if len(list.Updates) == 0 {
		return
	}
	c := committer{map[*plan.Buffer]*plan.Buffer{}, map[*plan.Buffer][]*plan.Step{}}
	for _, u := range list.Updates {
		c.variableOf[u.Value] = u.Variable
	}
	for _, s := range list.Steps {
		for _, b := range s.Buffers {
			c.users[b] = append(c.users[b], s)
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(list.Steps), func(s *plan.Step) bool { return !c.isUpdatingKernel(s) })
	if !target.GPU { // whose routines may fail for want of memory
		candidates = append(candidates, slices.DeleteFunc(slices.Clone(list.Steps), func(s *plan.Step) bool { return c.copyFor(s) == nil })...)
	}
	lastReader := map[*plan.Buffer]int{}
	for turn, s := range candidates {
		for _, b := range s.Buffers {
			lastReader[b] = turn
		}
	}

	var commits []*plan.Step
	elided := map[*plan.Step]bool{}
	for turn, s := range candidates {
		for i, b := range s.Buffers {
			variable := c.variableOf[b]
			if variable == nil || !s.Writes(i) || lastReader[variable] > turn {
				continue
			}
			if old := slices.Index(s.Buffers, variable); old < 0 || mayOverwrite(s, old, i) {
				elided[c.copyFor(s)] = true
				b.Home, b.Slot, s.Commit = plan.Variable, variable.Slot, true
			}
		}
		if s.Commit {
			commits = append(commits, s)
		}
	}
	for _, u := range list.Updates {
		if u.Value.Home == plan.Temporary {
			commits = append(commits, copyBack(u))
		}
	}
	list.Steps = append(slices.DeleteFunc(list.Steps, func(s *plan.Step) bool { return s.Commit || elided[s] }), commits...)
	list.Updates = nil
}

// isUpdatingKernel reports whether a step's kernels store a new value, and write nothing that another step touches.
func (c committer) isUpdatingKernel(s *plan.Step) bool {
	updates := false
	for i, b := range s.Buffers {
		if s.Routine == nil && s.Writes(i) {
			if len(c.users[b]) > 1 {
				return false
			}
			updates = updates || c.variableOf[b] != nil
		}
	}
	return updates
}

// copyFor returns the step that copies a variable for a routine to change, if the result is that variable's new
// value and no other step reads it. The routine can then change the variable itself.
func (c committer) copyFor(s *plan.Step) *plan.Step {
	if s.Routine == nil || !s.Routine.Task.InPlace() {
		return nil
	}
	b := s.Buffers[len(s.Buffers)-1]
	if users := c.users[b]; len(users) == 2 && c.variableOf[b] != nil {
		if from, _ := copied(users[0]); from == c.variableOf[b] {
			return users[0]
		}
	}
	return nil
}

func copyBack(u steps.Update) *plan.Step {
	k := &loop.Kernel{}
	var at loop.Address
	if size := u.Value.Len(); size > 1 {
		k.Axes, at.Strides = []loop.Axis{{Len: size}}, []int{1}
	}
	value := k.Add(&loop.Value{Form: loop.Load, Type: u.Value.Type, Buffer: 0, At: at})
	k.Add(&loop.Value{Form: loop.Store, Type: value.Type, Buffer: 1, At: at, Args: []*loop.Value{value}})
	s := &plan.Step{
		Kernels: []*loop.Kernel{k}, Buffers: []*plan.Buffer{u.Value, u.Variable}, Commit: true,
		Nodes: []*ir.Node{u.Variable.Node}, Why: []string{whyCopyBack},
	}
	loops.ChooseFor(s)
	return s
}
