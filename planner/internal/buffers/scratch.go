package buffers

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
)

// packScratch places the buffers that the kernels of a tiled step hand each other. One that a single kernel writes
// takes the place of one that dies there, if the alias analysis allows, as a softmax's result does that of its scores.
func packScratch(s *plan.Step) {
	last, writers := make([]int, len(s.Buffers)), make([][]int, len(s.Buffers))
	for turn, k := range s.Kernels {
		for _, v := range k.Values {
			if v.Form == loop.Load {
				last[v.Buffer] = turn
			} else if v.Form == loop.Store && !slices.Contains(writers[v.Buffer], turn) {
				writers[v.Buffer] = append(writers[v.Buffer], turn)
			}
		}
	}
	taken := make([]bool, len(s.Buffers))
	for i, b := range s.Buffers { // which are in the order that kernels first touch them
		if b.Home != plan.Scratch {
			continue
		}
		turn := writers[i][0]
		alone := &plan.Step{Kernels: s.Kernels[turn : turn+1], Buffers: s.Buffers}
		over := -1
		for j, old := range s.Buffers[:i] {
			if old.Home == plan.Scratch && !taken[j] && last[j] == turn && old.Bytes() == b.Bytes() && len(writers[i]) == 1 && mayOverwrite(alone, j, i) {
				over = j
			}
		}
		if over >= 0 {
			b.Offset, taken[over] = s.Buffers[over].Offset, true
		} else {
			b.Offset, s.Tiling.ScratchBytes = s.Tiling.ScratchBytes, s.Tiling.ScratchBytes+padded(b)
		}
	}
}
