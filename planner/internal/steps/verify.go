package steps

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
)

// Verify returns the first way in which a kernel breaks the loop IR's rules, or a step reads what none has written.
func (l *List) Verify() error {
	written := map[*plan.Buffer]bool{}
	for id, s := range l.Steps {
		for i, b := range s.Buffers {
			overwrites := s.Writes(i) && (s.Routine == nil || !s.Routine.Task.InPlace())
			if (b.Home == plan.Temporary || b.Home == plan.Result) && b.Len() > 0 && !written[b] && !overwrites {
				return fmt.Errorf("step %d reads its buffer %d before any step writes it", id, i)
			}
			written[b] = true
		}
		for _, k := range s.Kernels {
			if err := verifyKernel(k, s); err != nil {
				return fmt.Errorf("step %d: %w\n%v", id, err, k)
			}
		}
	}
	return nil
}

func verifyKernel(k *loop.Kernel, s *plan.Step) error {
	passes, _ := k.Passes()
	first, end := k.AxesAt(loop.Deep)
	deep := first < end
	switch {
	case end-first > 1, deep && len(passes) != 1:
		return fmt.Errorf("it has %d deep axes and %d passes", end-first, len(passes))
	case slices.ContainsFunc(k.Axes, func(a loop.Axis) bool { return a.Len < 2 }):
		return errors.New("it has a trivial axis")
	}
	for _, v := range k.Values {
		computes := v.Form == loop.Reduce || v.Form == loop.Apply && !slices.Contains([]ir.Op{ir.Cast, ir.Bitcast, ir.Where}, v.Op)
		switch {
		case v.Form == loop.Store && (!k.Covers(v, v.Level) || deep && v.Level != loop.Outer):
			return fmt.Errorf("r%d stores to one address several times, or inside a deep nest", v.ID)
		case computes && ir.Halves.Has(v.Args[0].Type):
			return fmt.Errorf("r%d computes in a half type", v.ID)
		case (v.Form == loop.Load || v.Form == loop.Store) && !inBounds(k, v, s):
			return fmt.Errorf("r%d reaches outside its buffer", v.ID)
		}
	}
	return nil
}

func inBounds(k *loop.Kernel, v *loop.Value, s *plan.Step) bool {
	low, high := v.At.Offset, v.At.Offset
	walk := func(stride, length int) {
		low, high = low+min(stride*(length-1), 0), high+max(stride*(length-1), 0)
	}
	for axis, stride := range v.At.Strides {
		walk(stride, k.Axes[axis].Len)
	}
	for _, g := range v.Gathers {
		walk(g.Stride, g.Limit)
	}
	if s.Tiling != nil {
		for level, count := range s.Tiling.Counts {
			walk(s.Tiling.Moves[v.Buffer][level], count)
		}
	}
	first, last := s.Buffers[v.Buffer].Reach()
	return first <= low && high <= last
}
