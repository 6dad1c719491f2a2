package buffers

import (
	"fmt"
	"math/big"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

// Verify checks that the commit phase comes last and cannot fail, that an earlier write of a variable can be undone,
// and that of two steps that share memory which one writes, the later waits for the earlier. Running a plan would
// show a missing wait only by chance.
func (a Assigned) Verify() error {
	waitsFor := make([]big.Int, len(a.Steps))
	undone := map[*plan.Step]bool{}
	for _, s := range a.UndoSteps() {
		undone[s], undone[s.Undoes] = true, true
	}
	for id, s := range a.Steps {
		if id > 0 && a.Steps[id-1].Commit && !s.Commit && s.Undoes == nil {
			return fmt.Errorf("step %d follows a commit step", id)
		}
		for i, b := range s.Buffers {
			switch {
			case b.ID >= len(a.Buffers) || a.Buffers[b.ID] != b:
				return fmt.Errorf("step %d has a buffer that is not the plan's buffer %d", id, b.ID)
			case b.Home == plan.Variable && s.Writes(i) && (!s.Commit && !undone[s] || s.Fault != nil):
				return fmt.Errorf("step %d writes a variable before the commit, or can fail in it", id)
			}
		}
		for _, earlier := range s.After {
			if earlier >= id {
				return fmt.Errorf("step %d waits for step %d", id, earlier)
			}
			waitsFor[id].Or(&waitsFor[id], &waitsFor[earlier]).SetBit(&waitsFor[id], earlier, 1)
		}
		for other := range id {
			if waitsFor[id].Bit(other) == 0 && conflict(s, a.Steps[other]) {
				return fmt.Errorf("step %d may run beside step %d, with which it shares memory", id, other)
			}
		}
	}
	return (&steps.List{Steps: a.Steps}).Verify()
}

func conflict(s, other *plan.Step) bool {
	for i, a := range s.Buffers {
		for j, b := range other.Buffers {
			overlap := a.Home == plan.Variable && a.Slot == b.Slot ||
				a.Home == plan.Temporary && a.Offset < b.Offset+b.Bytes() && b.Offset < a.Offset+a.Bytes()
			if (a == b || a.Home == b.Home && overlap) && (s.Writes(i) || other.Writes(j)) {
				return true
			}
		}
	}
	return false
}
