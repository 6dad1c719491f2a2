// Package loops chooses how each kernel runs. It orders and merges the axes, and from what remains picks the
// loop kind and the TAD plan, which emitters obey.
package loops

import (
	"context"
	"fmt"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/steps"
)

// Chosen is steps whose kernels are in normal form.
type Chosen struct{ *steps.List }

// Choose replaces each kernel by its normal form, and adds the reasons for its loop to its step.
func Choose(ctx context.Context, list *steps.List) (Chosen, error) {
	for _, s := range list.Steps {
		if err := ctx.Err(); err != nil {
			return Chosen{}, err
		}
		ChooseFor(s)
	}
	return Chosen{list}, nil
}

// ChooseFor is Choose for one step.
func ChooseFor(s *plan.Step) {
	for i, k := range s.Kernels {
		s.Kernels[i] = normalised(k)
		s.WhyLoop = append(s.WhyLoop, chooseLoop(s.Kernels[i]))
	}
}

func (c Chosen) String() string {
	return c.Text(steps.Notes{Kernel: func(s *plan.Step, i int) string { return Heading(s.Kernels[i]) + s.Kernels[i].String() }})
}

// Heading returns a line with a kernel's kind and TAD plan.
func Heading(k *loop.Kernel) string {
	text := k.Kind.String()
	if k.Lane >= 0 {
		text += fmt.Sprintf(", vectors %v on i%d", k.Vectors, k.Lane)
	}
	if k.Row >= 0 {
		text += fmt.Sprintf(", rows on i%d", k.Row)
	}
	return text + "\n"
}

// Verify checks that no axes are left to merge, and that the TAD plan names axes that there are.
func (c Chosen) Verify() error {
	for id, s := range c.Steps {
		for _, k := range s.Kernels {
			switch {
			case len(normalised(k).Axes) < len(k.Axes):
				return fmt.Errorf("step %d has axes that merge\n%v", id, k)
			case k.Lane >= len(k.Axes) || k.Row >= len(k.Axes) || k.Row == k.Lane && k.Row >= 0:
				return fmt.Errorf("step %d has vectors on axis %d and rows on axis %d\n%v", id, k.Lane, k.Row, k)
			case (k.Kind == loop.MatMul) != (k.Contraction != nil):
				return fmt.Errorf("step %d has the kind %v and the contraction %v", id, k.Kind, k.Contraction)
			}
		}
	}
	return c.List.Verify()
}
