package scheduler

import (
	"context"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// A first run that is cancelled at any of its stages runs no step, keeps nothing, and spoils no later run.
func TestCancellingAFirstRun(t *testing.T) {
	for stage, hook := range map[string]func(*spy) *func() error{
		"generating code":       func(s *spy) *func() error { return &s.onLoad },
		"allocating a variable": func(s *spy) *func() error { return &s.onAlloc },
		"copying a first value": func(s *spy) *func() error { return &s.onWrite },
	} {
		t.Run(stage, func(t *testing.T) {
			s, options := newSpy(t)
			g := graph.New()
			v := g.Var("v", g.Const(vector(1, 2)))
			y, r := v.Add(v), open(t, g, options)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			*hook(s) = func() error {
				cancel()
				return nil
			}
			s.onRun = func(*plan.Plan) error {
				t.Error("a plan ran")
				return nil
			}
			p, got := compile(t, r, outputs(y)), new(tensor.Tensor)
			failsWith(t, p.Run(ctx, y.Into(got)), context.Canceled)
			if kept := s.memories.Load(); kept != 0 {
				t.Errorf("%d variables were kept", kept)
			}
			s.onRun = nil
			must(t, p.Run(t.Context(), y.Into(got)))
			holds[float32](t, got, 2, 4)
		})
	}
}
