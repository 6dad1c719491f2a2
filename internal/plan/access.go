package plan

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// Writes reports whether the step writes Buffers[i].
func (s *Step) Writes(i int) bool {
	if c := s.Control(); c != nil {
		return i >= c.Operands
	}
	if s.Routine != nil {
		return i == len(s.Buffers)-1 && s.Routine.Task != CheckOrder
	}
	for _, k := range s.Kernels {
		for _, v := range slices.Backward(k.Values) { // effects come last
			if !v.IsEffect() {
				break
			}
			if v.Form == loop.Store && v.Buffer == i {
				return true
			}
		}
	}
	return false
}

// Touched returns how many elements of Buffers[i] a routine may read or write.
func (s *Step) Touched(i int) int {
	if s.Routine.Task.Scatters() && s.Writes(i) {
		return min(s.Buffers[i].Len(), s.Buffers[1].Len())
	}
	return s.Buffers[i].Len()
}

// UndoSteps returns the last of the steps, which run only after a failure.
func (p *Plan) UndoSteps() []*Step {
	first := len(p.Steps)
	for first > 0 && p.Steps[first-1].Undoes != nil {
		first--
	}
	return p.Steps[first:]
}

// ForwardSteps returns the steps of a run that succeeds.
func (p *Plan) ForwardSteps() []*Step { return p.Steps[:len(p.Steps)-len(p.UndoSteps())] }
