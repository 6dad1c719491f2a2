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
func commitUpdates(list *steps.List) {
	if len(list.Updates) == 0 {
		return
	}
	c := committer{map[*plan.Buffer]*plan.Buffer{}, usersOf(list.Steps)}
	for _, u := range list.Updates {
		c.variableOf[u.Value] = u.Variable
	}
	movable := canWait(list.Steps)
	candidates := slices.Concat(
		slices.DeleteFunc(slices.Clone(movable), func(s *plan.Step) bool { return !c.isUpdatingKernel(s) }),
		slices.DeleteFunc(movable, func(s *plan.Step) bool { return c.copyFor(s) == nil }))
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

// canWait returns the steps whose operands are the same at the end, because no later step changes one in place.
func canWait(list []*plan.Step) (movable []*plan.Step) {
	changed := map[memory]bool{}
	for _, s := range slices.Backward(list) {
		if !slices.ContainsFunc(s.Buffers, func(b *plan.Buffer) bool { return changed[memoryOf(b)] }) {
			movable = append(movable, s)
		}
		if s.Routine != nil && s.Routine.Task.InPlace() {
			changed[memoryOf(s.Buffers[len(s.Buffers)-1])] = true
		}
	}
	slices.Reverse(movable)
	return movable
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

// usersOf returns the steps that touch each buffer, in order.
func usersOf(list []*plan.Step) map[*plan.Buffer][]*plan.Step {
	users := map[*plan.Buffer][]*plan.Step{}
	for _, s := range list {
		for _, b := range s.Buffers {
			users[b] = append(users[b], s)
		}
	}
	return users
}

// copyKernel copies the elements of b from one of a step's buffers to another.
func copyKernel(b *plan.Buffer, from, to int) *loop.Kernel {
	k := &loop.Kernel{}
	var at loop.Address
	if size := b.Len(); size > 1 {
		k.Axes, at.Strides = []loop.Axis{{Len: size}}, []int{1}
	}
	value := k.Add(&loop.Value{Form: loop.Load, Type: b.Type, Buffer: from, At: at})
	k.Add(&loop.Value{Form: loop.Store, Type: b.Type, Buffer: to, At: at, Args: []*loop.Value{value}})
	return k
}

func copyBack(u steps.Update) *plan.Step {
	s := &plan.Step{
		Kernels: []*loop.Kernel{copyKernel(u.Value, 0, 1)}, Buffers: []*plan.Buffer{u.Value, u.Variable}, Commit: true,
		Nodes: []*ir.Node{u.Variable.Node}, Why: []string{whyCopyBack},
	}
	loops.ChooseFor(s)
	return s
}
