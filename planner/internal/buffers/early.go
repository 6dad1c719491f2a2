package buffers

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/loops"
	"github.com/tadpole/tadpole/planner/internal/steps"
	"github.com/tadpole/tadpole/tensor"
)

const (
	whySaved = "a scatter writes a variable before the commit, so what it overwrites is kept"
	whyUndo  = "it runs only if the run fails, to put back what a scatter overwrote"
)

// writeEarly lets scatters change a variable before the commit phase, where the run goes on to use what they make of
// it, as attention does with a cache. It returns the steps that undo this if the run fails.
func writeEarly(list *steps.List) (undo []*plan.Step) {
	users, early := usersOf(list.Steps), map[*plan.Buffer]bool{}
	list.Updates = slices.DeleteFunc(list.Updates, func(u steps.Update) bool {
		if !gainsFromWritingEarly(u, users[u.Value]) || !dropCopy(list, u, users[u.Value][0]) {
			return false
		}
		u.Value.Home, u.Value.Slot, early[u.Value] = plan.Variable, u.Variable.Slot, true
		return true
	})
	var all []*plan.Step
	for _, s := range list.Steps {
		if early[scatteredInto(s)] {
			save, restore := saveAndRestore(s)
			all, undo = append(all, save), append(undo, restore)
		}
		all = append(all, s)
	}
	list.Steps = all
	slices.Reverse(undo)
	return undo
}

// scatteredInto returns the buffer that a scatter changes, or nil for any other step.
func scatteredInto(s *plan.Step) *plan.Buffer {
	if s.Routine == nil || !s.Routine.Task.Scatters() {
		return nil
	}
	return s.Buffers[len(s.Buffers)-1]
}

// gainsFromWritingEarly reports whether a new value is a copy of its variable that scatters change a part of.
// A lone scatter whose result nothing reads needs no undoing: it can wait for the commit phase.
func gainsFromWritingEarly(u steps.Update, users []*plan.Step) bool {
	if len(users) < 3 {
		return false
	}
	if from, _ := copied(users[0]); from != u.Variable {
		return false
	}
	saved := 0
	for _, s := range users[1:] {
		if scatteredInto(s) == u.Value {
			saved += s.Buffers[1].Len()
		} else if s.Writes(slices.Index(s.Buffers, u.Value)) {
			return false
		}
	}
	return saved > 0 && saved <= u.Value.Len()
}

// dropCopy removes the step that copies a variable, and puts every reader of the old value before every user of the
// new one. It reports false, and changes nothing, if one of those readers needs the new value first.
func dropCopy(list *steps.List, u steps.Update, copying *plan.Step) bool {
	readsOld := func(s *plan.Step) bool { return slices.Contains(s.Buffers, u.Variable) }
	first, end := slices.Index(list.Steps, copying), len(list.Steps)
	for !readsOld(list.Steps[end-1]) {
		end--
	}
	// A step is delayed if it must follow one that is. Those have read or written this memory.
	read, written, called := map[memory]bool{}, map[memory]bool{memoryOf(u.Value): true}, false
	var ahead, delayed []*plan.Step
	for _, s := range list.Steps[first+1 : end] {
		calls := s.Routine != nil && s.Routine.Call != nil || s.Control() != nil
		waits := calls && called // calls keep their order, and must not run if an earlier check fails
		for i, b := range s.Buffers {
			waits = waits || written[memoryOf(b)] || read[memoryOf(b)] && s.Writes(i)
		}
		switch {
		case !waits:
			ahead = append(ahead, s)
			continue
		case readsOld(s):
			return false
		}
		delayed, called = append(delayed, s), called || calls || s.Fault != nil
		for i, b := range s.Buffers {
			m := memoryOf(b)
			read[m], written[m] = true, written[m] || s.Writes(i)
		}
	}
	list.Steps = slices.Replace(list.Steps, first, end, append(ahead, delayed...)...)
	return true
}

// saveAndRestore returns the step that keeps what a scatter will overwrite, and the one that puts it back. The indices
// are kept too, since a later step may change their buffer in place.
func saveAndRestore(scatter *plan.Step) (save, restore *plan.Step) {
	r := *scatter.Routine
	indices, updates, data := scatter.Buffers[0], scatter.Buffers[1], scatter.Buffers[2]
	temporaryLike := func(b *plan.Buffer) *plan.Buffer { return &plan.Buffer{Type: b.Type, Layout: b.Layout, Node: b.Node} }
	keptIndices, kept := temporaryLike(indices), temporaryLike(updates)
	kept.Node = data.Node
	save = &plan.Step{
		Kernels: []*loop.Kernel{copyKernel(indices, 0, 1), gatherKernel(&r, indices.Type, data.Type)},
		Buffers: []*plan.Buffer{indices, keptIndices, data, kept}, Nodes: scatter.Nodes, Why: []string{whySaved},
	}
	loops.ChooseFor(save)
	r.Task = plan.Scatter
	return save, &plan.Step{
		Routine: &r, Buffers: []*plan.Buffer{keptIndices, kept, data}, Undoes: scatter, Nodes: scatter.Nodes, Why: []string{whyUndo},
	}
}

// gatherKernel stores in buffer 3 the elements of buffer 2 that a scatter with the indices in buffer 0 touches.
func gatherKernel(r *plan.Routine, indexType, dataType tensor.DType) *loop.Kernel {
	k := &loop.Kernel{}
	lengths := []int{r.Rows, r.Count, r.Width}
	address := func(strides ...int) (at loop.Address) {
		for axis, length := range lengths {
			if length > 1 {
				at.Strides = append(at.Strides, strides[axis])
			}
		}
		return at
	}
	for _, length := range lengths {
		if length > 1 {
			k.Axes = append(k.Axes, loop.Axis{Len: length})
		}
	}
	each, pick := address(r.Count*r.Width, r.Width, 1), address(0, 1, 0)
	if r.Along {
		pick = address(r.Count*r.Width, r.Width, 1)
	}
	index := k.Add(&loop.Value{Form: loop.Load, Type: indexType, Buffer: 0, At: pick})
	element := k.Add(&loop.Value{
		Form: loop.Load, Type: dataType, Buffer: 2, At: address(r.Len*r.Width, 0, 1),
		Args: []*loop.Value{index}, Gathers: []loop.Gather{{Stride: r.Width, Limit: r.Len}},
	})
	k.Add(&loop.Value{Form: loop.Store, Type: dataType, Buffer: 3, At: each, Args: []*loop.Value{element}})
	return k
}
