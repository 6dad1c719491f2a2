package stress

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// fuse is a context that is cancelled by a given look at it, so that no test here needs a clock.
type fuse struct {
	context.Context
	cancel      context.CancelFunc
	looks       atomic.Int64
	cancelledBy int64
}

func newFuse(t *testing.T, cancelledBy int64) *fuse {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return &fuse{Context: ctx, cancel: cancel, cancelledBy: cancelledBy}
}

func (f *fuse) Err() error {
	if f.looks.Add(1) == f.cancelledBy {
		f.cancel()
	}
	return f.Context.Err()
}

// Each case has a step that cannot be cut into short chunks, so it must look at the context from within one.
func TestALongStepLooksAtItsContextAndLeavesVariablesWhole(t *testing.T) {
	const n = 1 << 21
	if testing.Short() {
		t.Skip("the steps are long")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	order := rng.Perm(n)
	data := make([]float32, n)
	for i := range data {
		data[i] = rng.Float32()
	}
	g := graph.New()
	x, p := g.Input("x", tensor.Float32, n), g.Input("p", tensor.Int64, n)
	runs := g.Var("runs", g.Zeros(tensor.Int64))
	_, best := x.TopK(3, 0)
	_, sorted := x.Slice(0, 0, n/2).TopK(n/2, 0)
	points := x.Reshape(-1, 32)
	nearest := func(queries, candidates int) *graph.Node {
		return points.Slice(0, 0, queries).Unsqueeze(1).Sub(points.Slice(0, 0, candidates)).Square().Sum(2).ArgMin(1)
	}

	for name, c := range map[string]struct {
		node     *graph.Node
		portable bool
		looks    int64 // at least
	}{
		"Perm":             {node: g.Key(1).At(p.Slice(0, 0, 1).Sum()).Perm(n).Slice(0, 0, 9), looks: 100},
		"the order check":  {node: x.Shuffle(p).Slice(0, 0, 9).Less(g.Scalar(0.5)), looks: 30},
		"TopK":             {node: best, looks: 30},
		"a sort":           {node: sorted.Slice(0, 0, 9), looks: 100},
		"ScatterAdd":       {node: g.Zeros(tensor.Int64, 2).ScatterAdd(p.And(g.Int(1)), p, 0), looks: 90},
		"nearest":          {node: nearest(64, n/32), looks: 40},
		"portable nearest": {node: nearest(16, 8192), portable: true, looks: 500},
	} {
		t.Run(name, func(t *testing.T) {
			y := c.node.Cast(tensor.Int64)
			rt := open(t, g, &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 2, Portable: c.portable})})
			program := compile(t, rt, y, graph.Assign(runs, runs.Add(g.Int(1))))
			run := func(ctx context.Context, into *tensor.Tensor) error {
				return program.Run(ctx, x.From(tensor.Of(data)), p.From(tensor.Of(order)), y.Into(into))
			}
			var want, got tensor.Tensor
			must(t, run(t.Context(), &want))
			whole := newFuse(t, 0)
			must(t, run(whole, &got))
			looks := whole.looks.Load()
			if looks < c.looks {
				t.Errorf("%d looks at the context, want at least %d", looks, c.looks)
			}

			for fifth := range int64(4) {
				failsWith(t, run(newFuse(t, looks*(1+fifth)/5), &got), context.Canceled)
			}
			must(t, run(t.Context(), &got))
			if !slices.Equal(elements[int64](t, &got), elements[int64](t, &want)) {
				t.Errorf("after the cancelled runs the result is %v, want %v", &got, &want)
			}
			count, err := rt.Get(runs)
			must(t, err)
			if done := elements[int64](t, count)[0]; done != 3 {
				t.Errorf("%d runs made their update, want 3", done)
			}
		})
	}
}

// Whichever look sees the context cancelled, either the run fails and changes nothing, or it changes everything.
func TestCancellingAtAnyMomentUpdatesAllOrNothing(t *testing.T) {
	w := newTwins()
	rt := open(t, w.graph, onFourWorkers())
	reader, updater := compile(t, rt, w.spread), compile(t, rt, w.spread, w.step()...)
	for look := int64(1); ; look++ {
		err := w.checkWhole(newFuse(t, look), updater, 1)
		must(t, w.checkWhole(t.Context(), reader, 1))
		a, getErr := rt.Get(w.a)
		must(t, getErr)
		if updated := elements[float32](t, a)[0] == 1; updated != (err == nil) {
			t.Fatalf("cancelled by look %d, the run returned %v and left %v", look, err, a)
		}
		if err == nil {
			return
		}
		failsWith(t, err, context.Canceled)
	}
}

// The vector code for so many candidates walks them in several calls, which the small cases of the suite never need.
func TestNearestOfManyCandidates(t *testing.T) {
	const queries, candidates, features = 70, 50_001, 24
	rng := rand.New(rand.NewPCG(1, 2))
	data := make([]float32, candidates*features)
	for i := range data {
		data[i] = rng.Float32()
	}
	want := []int{0, candidates - 1}
	for len(want) < queries {
		want = append(want, rng.IntN(candidates))
	}
	var picked []float32
	for _, row := range want {
		picked = append(picked, data[row*features:][:features]...)
	}
	g := graph.New()
	x, among := g.Input("x", tensor.Float32, "n", features), g.Input("among", tensor.Float32, "k", features)
	got, err := scheduler.Eval(t.Context(), x.Unsqueeze(1).Sub(among).Square().Sum(2).ArgMin(1),
		x.From(tensor.Of(picked, queries, features)), among.From(tensor.Of(data, candidates, features)))
	must(t, err)
	if !slices.Equal(elements[int](t, got), want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
