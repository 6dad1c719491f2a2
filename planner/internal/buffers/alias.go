package buffers

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

// mayOverwrite is the alias analysis, which decides every write in place. It reports whether a step may write one of
// its buffers over another that it reads, given that no later step reads that one. It may if each point reads just
// the address that it writes, since then no point reads what another wrote. Anything less certain means no.
func mayOverwrite(s *plan.Step, read, written int) bool {
	if len(s.Kernels) != 1 || s.Buffers[read].Type.Size() != s.Buffers[written].Type.Size() {
		return false
	}
	var at *loop.Address
	for _, v := range s.Kernels[0].Values {
		if v.Form == loop.Load && v.Buffer == read || v.Form == loop.Store && v.Buffer == written {
			if v.Gathers != nil || at != nil && !v.At.Equal(*at) {
				return false
			}
			at = &v.At
		}
	}
	return true
}

// copied returns the buffers of a step that only copies all of one to the other, element for element, or else nil.
func copied(s *plan.Step) (from, to *plan.Buffer) {
	if len(s.Kernels) != 1 || len(s.Buffers) != 2 || len(s.Kernels[0].Values) != 2 {
		return nil, nil
	}
	k := s.Kernels[0]
	from, to = s.Buffers[0], s.Buffers[1]
	if k.Values[0].Form != loop.Load || !mayOverwrite(s, 0, 1) || k.Points(loop.Outer) != from.Len() || from.Len() != to.Len() ||
		!from.Dense() || !to.Dense() {
		return nil, nil
	}
	return from, to
}

// elideCopies drops each copy that a routine would change in place, if nothing needs the temporary that it copies
// again. The two become one buffer, so a chain of scatters costs what it touches.
func elideCopies(list *steps.List) {
	// needed holds the buffers that a later step touches, and fixed those that a host call sees the shape of.
	needed, changed, fixed := map[*plan.Buffer]bool{}, map[*plan.Buffer]bool{}, map[*plan.Buffer]bool{}
	for _, u := range list.Updates {
		needed[u.Value] = true
	}
	for _, s := range list.Steps {
		if r := s.Routine; r != nil && r.Task == plan.Call {
			for _, b := range s.Buffers {
				fixed[b] = true
			}
		}
	}
	merged := map[*plan.Buffer]*plan.Buffer{}
	for i, s := range slices.Backward(list.Steps) {
		from, to := copied(s)
		elide := from != nil && changed[to] && from.Home == plan.Temporary && !needed[from] && !fixed[from]
		if s.Routine != nil && s.Routine.Task.InPlace() {
			changed[s.Buffers[len(s.Buffers)-1]] = true
		}
		for j, b := range s.Buffers {
			if needed[b] = true; merged[b] != nil {
				s.Buffers[j] = merged[b]
			}
		}
		if elide {
			merged[from], list.Steps[i] = s.Buffers[1], nil
		}
	}
	list.Steps = slices.DeleteFunc(list.Steps, func(s *plan.Step) bool { return s == nil })
}
