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
