package scheduler_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// recurrence returns a program with an If and a While inside a Scan, and its arguments for a number of trips.
func recurrence(t *testing.T, o *scheduler.Options) (*scheduler.Program, func(trips int) []graph.Arg) {
	type nodes = []*graph.Node
	g := graph.New()
	xs, w := g.Input("xs", tensor.Float32, "trips", 8, 16), g.Var("w", g.Ones(tensor.Float32, 16, 16))
	_, ys := graph.Scan(nodes{g.Zeros(tensor.Float32, 8, 16)}, nodes{xs}, func(h, x nodes) (next, y nodes) {
		sum := x[0].MatMul(w).Add(h[0].MatMul(w))
		next = graph.If(sum.Sum().Less(g.Int(0)), func() nodes { return nodes{sum.Tanh()} }, func() nodes {
			return graph.While(nodes{sum},
				func(s nodes) *graph.Node { return s[0].Max().Less(g.Int(3)) },
				func(s nodes) nodes { return nodes{s[0].Add(g.Int(1))} })
		})
		return nodes{next[0].Sin()}, next
	})
	rt := scheduler.New(g, o)
	t.Cleanup(func() { _ = rt.Close() })
	p, err := rt.Compile(graph.Func{Outputs: ys})
	if err != nil {
		t.Fatal(err)
	}
	return p, func(trips int) []graph.Arg {
		return []graph.Arg{xs.From(tensor.Of(make([]float32, trips*8*16), trips, 8, 16)), ys[0].Into(new(tensor.Tensor))}
	}
}

func TestATripAllocatesNothing(t *testing.T) {
	p, argsFor := recurrence(t, nil)
	args, ctx := argsFor(50), t.Context()
	run := func() {
		if err := p.Run(ctx, args...); err != nil {
			t.Fatal(err)
		}
	}
	run()
	if allocations := testing.AllocsPerRun(10, run); allocations > 0 {
		t.Errorf("a run allocates %v times", allocations)
	}
}

func TestPlansAndProfilesShowBodies(t *testing.T) {
	p, argsFor := recurrence(t, nil)
	profile, err := p.Profile(t.Context(), argsFor(1000)...)
	if err != nil {
		t.Fatal(err)
	}
	var passes strings.Builder
	if err := profile.WritePasses(t.Context(), &passes); err != nil || !strings.Contains(passes.String(), "== fuse, body 1 of If") {
		t.Error(err, passes.String())
	}
	for _, want := range []string{"Scan", " trips", ".then.0", ".else.", ".cond.0", ".body.0"} {
		if !strings.Contains(profile.String(), want) {
			t.Errorf("the plan lacks %q:\n%v", want, profile)
		}
	}
	var r report.Plan
	text, err := json.Marshal(profile)
	if err := errors.Join(err, json.Unmarshal(text, &r)); err != nil {
		t.Fatal(err)
	}
	scan, products := r.Steps[len(r.Steps)-1], 0
	for _, step := range scan.Bodies[0].Steps {
		if step.Work == "matmul" {
			products++
		}
		if step.Time.Elapsed > scan.Time.Elapsed {
			t.Errorf("a step of the body took %v of the loop's %v", step.Time.Elapsed, scan.Time.Elapsed)
		}
	}
	if scan.Trips != 1000 || products != 1 {
		t.Errorf("want 1000 trips with only the state's product in each:\n%v", profile)
	}
}

func TestMemoryLimitHoldsForALoopsResults(t *testing.T) {
	p, argsFor := recurrence(t, &scheduler.Options{MemoryLimit: 1 << 20})
	if err := p.Run(t.Context(), argsFor(10)...); err != nil {
		t.Error(err)
	}
	if err := p.Run(t.Context(), argsFor(3000)...); !errors.Is(err, scheduler.ErrMemory) {
		t.Error(err)
	}
}
