// Package buffers decides where every buffer lives and what each step waits for: which copies can go, which
// updates are written in place, and how temporaries share one arena.
package buffers

import (
	"fmt"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/loops"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

// Assigned is a plan that has its steps, buffers and arena.
type Assigned struct{ *plan.Plan }

// Assign returns the plan that runs the steps and then commits the updates.
func Assign(list *steps.List) Assigned {
	elideCopies(list)
	undo := writeEarly(list)
	commitUpdates(list)
	p := &plan.Plan{Steps: append(list.Steps, undo...)}
	link(p)
	packArena(p)
	for _, s := range p.Steps {
		if s.Tiling != nil {
			packScratch(s)
		}
	}
	return Assigned{p}
}

func (a Assigned) String() string {
	list := steps.List{Steps: a.Steps}
	return list.Text(steps.Notes{
		Step: func(s *plan.Step) (note string) {
			if len(s.After) > 0 {
				note = fmt.Sprint(", after ", s.After)
			}
			if s.Commit {
				note += ", commits"
			}
			if s.Undoes != nil {
				note += fmt.Sprint(", undoes ", s.Undoes.ID)
			}
			return note
		},
		Buffer: func(b *plan.Buffer) string {
			if b.Home != plan.Temporary && b.Home != plan.Scratch {
				return ""
			}
			return fmt.Sprint(" at ", b.Offset)
		},
		Kernel: func(s *plan.Step, i int) string { return loops.Heading(s.Kernels[i]) },
	}) + fmt.Sprintf("arena of %d bytes\n", a.ArenaBytes)
}
