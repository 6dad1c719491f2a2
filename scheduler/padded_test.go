package scheduler_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// A decoder attends from new tokens to themselves and a past, and gives all that a served or a trained model would.
type decoder struct {
	g                *graph.Graph
	ids, past, mask  *graph.Node
	outputs          []*graph.Node
	program          *scheduler.Program
	random           *rand.Rand
	width, tableRows int
}

func (d *decoder) noise(scale float32, dims ...int) *tensor.Tensor {
	size := 1
	for _, length := range dims {
		size *= length
	}
	values := make([]float32, size)
	for i := range values {
		values[i] = scale * float32(d.random.NormFloat64())
	}
	return tensor.Of(values, dims...)
}

func newDecoder(t *testing.T) *decoder {
	g := graph.New()
	d := &decoder{g: g, random: rand.New(rand.NewPCG(1, 2)), width: 128, tableRows: 50}
	d.ids, d.past = g.Input("ids", tensor.Int64, 1, "new"), g.Input("past", tensor.Float32, 1, "old", d.width)
	d.mask = g.Input("mask", tensor.Float32, 1, "total")
	table := g.Const(d.noise(1, d.tableRows, d.width))
	dense := func(x *graph.Node) *graph.Node { return x.MatMul(g.Const(d.noise(0.1, d.width, d.width))) }
	x := table.Take(d.ids, 0)
	var keys *graph.Node
	for range 4 {
		keys = graph.Concat(1, d.past, dense(x))
		weights := dense(x).MatMul(keys.Transpose(0, 2, 1)).Mul(g.Scalar(0.1)).Add(d.mask.Unsqueeze(1)).Softmax(2)
		x = dense(dense(x.Add(weights.MatMul(keys)).LayerNorm(1e-5, 2)).Tanh())
	}
	last := keys.Slice(1, keys.Dim(1).Sub(1), keys.Dim(1))
	d.outputs = []*graph.Node{x, keys, last, keys.Mean(1), keys.ArgMax(1), graph.Grad(x.Square().Mean(), table)[0]}

	rt := scheduler.New(g, nil)
	t.Cleanup(func() { expect.Success(t, rt.Close()) })
	var err error
	d.program, err = rt.Compile(graph.Func{Outputs: d.outputs})
	expect.Success(t, err)
	return d
}

// feeds returns inputs of those lengths, whose floats have that scale.
func (d *decoder) feeds(old, added int, scale float32) []graph.Arg {
	ids := make([]int64, added)
	for i := range ids {
		ids[i] = d.random.Int64N(int64(d.tableRows))
	}
	return []graph.Arg{d.ids.From(tensor.Of(ids, 1, added)), d.past.From(d.noise(scale, 1, old, d.width)), d.mask.From(d.noise(scale, 1, old+added))}
}

func (d *decoder) with(feeds []graph.Arg, results []tensor.Tensor) []graph.Arg {
	args := slices.Clone(feeds)
	for i, y := range d.outputs {
		args = append(args, y.Into(&results[i]))
	}
	return args
}

func (d *decoder) run(t *testing.T, feeds []graph.Arg) []tensor.Tensor {
	t.Helper()
	results := make([]tensor.Tensor, len(d.outputs))
	expect.Success(t, d.program.Run(t.Context(), d.with(feeds, results)...))
	return results
}

func float64s(t *testing.T, x *tensor.Tensor) []float64 {
	g := graph.New()
	wide, err := scheduler.Eval(t.Context(), g.Const(x).Cast(tensor.Float64))
	expect.Success(t, err)
	values, err := tensor.Data[float64](wide)
	expect.Success(t, err)
	return values
}

// Each run follows one that left NaN in all the padding. Eval plans for the exact lengths.
func TestPaddingReachesNoResult(t *testing.T) {
	d := newDecoder(t)
	for _, lengths := range [][2]int{{73, 1}, {121, 3}, {0, 45}, {4, 57}} {
		old, added := lengths[0], lengths[1]
		if old > added {
			d.run(t, d.feeds(old|7, added, float32(math.NaN())))
		} else {
			d.run(t, d.feeds(old, added|7, float32(math.NaN())))
		}
		feeds := d.feeds(old, added, 1)
		p, err := d.program.Plan(feeds...)
		if expect.Success(t, err); box.Open((*box.Box[plan.Plan])(p)).Bucket == nil {
			t.Fatalf("the lengths %v have a plan of their own", lengths)
		}
		for i, got := range d.run(t, feeds) {
			exact, err := scheduler.Eval(t.Context(), d.outputs[i], feeds...)
			expect.Success(t, err)
			near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-4 }
			if !slices.Equal(got.Shape(), exact.Shape()) || !slices.EqualFunc(float64s(t, &got), float64s(t, exact), near) {
				t.Errorf("at the lengths %v output %d is\n%v\nwant\n%v", lengths, i, &got, exact)
			}
		}
	}
}

func TestLengthsSharePlans(t *testing.T) {
	d, plans := newDecoder(t), map[uuid.UUID]bool{}
	for old := 64; old < 192; old++ {
		p, err := d.program.Plan(d.feeds(old, 1, 1)...)
		expect.Success(t, err)
		plans[box.Open((*box.Box[plan.Plan])(p)).ID] = true
	}
	if len(plans) > 32 {
		t.Errorf("128 lengths took %d plans", len(plans))
	}
}

func TestANewLengthAllocatesNothing(t *testing.T) {
	d := newDecoder(t)
	results := d.run(t, d.feeds(127, 1, 1))
	var runs [][]graph.Arg
	for old := 121; old < 127; old++ {
		runs = append(runs, d.with(d.feeds(old, 1, 1), results))
	}
	allocations := testing.AllocsPerRun(len(runs)-1, func() {
		expect.Success(t, d.program.Run(t.Context(), runs[0]...))
		runs = runs[1:]
	})
	if allocations != 0 {
		t.Errorf("a new length allocates %v times", allocations)
	}
}

func TestResultsDoNotDependOnEarlierLengths(t *testing.T) {
	fresh, used := newDecoder(t), newDecoder(t)
	feeds, same := fresh.feeds(100, 1, 1), used.feeds(100, 1, 1)
	for _, old := range []int{104, 128, 97, 3, 99} {
		used.run(t, used.feeds(old, 1, 1))
	}
	got := used.run(t, same)
	for i, want := range fresh.run(t, feeds) {
		if !slices.Equal(float64s(t, &got[i]), float64s(t, &want)) {
			t.Errorf("output %d differs", i)
		}
	}
}

func TestMistakesInAPaddedRunNameTheTrueShapes(t *testing.T) {
	d := newDecoder(t)
	results := make([]tensor.Tensor, len(d.outputs))
	feeds := d.feeds(0, 45, 1)
	feeds[0] = d.ids.From(tensor.Of(slices.Repeat([]int64{50}, 45), 1, 45))
	if err := d.program.Run(t.Context(), d.with(feeds, results)...); !errors.Is(err, graph.ErrIndex) || !strings.Contains(err.Error(), "[1 45]") {
		t.Errorf("a bad index gives %v", err)
	}
	feeds = d.feeds(73, 1, 1)
	feeds[2] = d.mask.From(d.noise(1, 1, 75))
	if err := d.program.Run(t.Context(), d.with(feeds, results)...); !errors.Is(err, graph.ErrShape) || !strings.Contains(err.Error(), "75") {
		t.Errorf("a mask that is too long gives %v", err)
	}
}

// A Length's own value, and all that is counted by it, must be the true one and not the bucket's.
func TestALengthIsPaddedToo(t *testing.T) {
	g := graph.New()
	used, length := g.Length("used")
	cache := g.Var("cache", g.Iota(300).Cast(tensor.Float32))
	weights := g.Ones(tensor.Float32, 64, 64).Div(g.Scalar(64))
	mean := cache.Slice(0, 0, length).Mean().BroadcastTo(64, 64)
	for range 100 { // enough other work that padding wastes little
		mean = mean.MatMul(weights)
	}
	y := mean.Max().Add(used.Cast(tensor.Float32))
	rt := scheduler.New(g, nil)
	defer func() { expect.Success(t, rt.Close()) }()
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{y}})
	expect.Success(t, err)
	for _, n := range []int64{1, 9, 100, 128, 257, 299, 300} {
		var got tensor.Tensor
		feed := used.From(tensor.Scalar(n))
		expect.Success(t, program.Run(t.Context(), feed, y.Into(&got)))
		if want := float64(n-1)/2 + float64(n); math.Abs(float64s(t, &got)[0]-want) > 1e-2 {
			t.Errorf("for %d elements got %v, want %v", n, &got, want)
		}
		p, err := program.Plan(feed)
		if expect.Success(t, err); n == 100 && box.Open((*box.Box[plan.Plan])(p)).Bucket == nil {
			t.Error("a Length of 100 has a plan of its own")
		}
	}
	if err := program.Run(t.Context(), used.From(tensor.Scalar(int64(301))), y.Into(new(tensor.Tensor))); err == nil {
		t.Error("a length beyond the cache is no error")
	}
}

func TestAPaddedPlanShowsTheTrueLengths(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 2, "time steps")
	y := x
	for range 100 {
		y = y.Sin()
	}
	rt := scheduler.New(g, nil)
	t.Cleanup(func() { _ = rt.Close() })
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{y}})
	if err != nil {
		t.Fatal(err)
	}
	for _, length := range []int{120, 125} {
		args := []graph.Arg{x.From(tensor.Of(make([]float32, 2*length), 2, length)), y.Into(new(tensor.Tensor))}
		planned, planErr := program.Plan(args...)
		profiled, runErr := program.Profile(t.Context(), args...)
		want := fmt.Sprintf("time steps is %d, padded to 128", length)
		if planErr != nil || runErr != nil || !strings.Contains(planned.String(), want) || !strings.Contains(profiled.String(), want) {
			t.Errorf("want %q in\n%v\n%v\n%v %v", want, planned, profiled, planErr, runErr)
		}
	}
}

// bucketed compiles y under enough further nodes that its lengths share plans, and returns that output too.
func bucketed(t *testing.T, y *graph.Node) (*scheduler.Program, *graph.Node) {
	for range 100 {
		y = y.Sin()
	}
	rt := scheduler.New(y.Graph(), nil)
	t.Cleanup(func() { _ = rt.Close() })
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{y}})
	expect.Success(t, err)
	return program, y
}

func TestADimThatDividesByZeroFailsInABucketToo(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	y := x.Mul(g.DimValue(x.Dim(0).FloorDiv(x.Dim(0).Sub(125))).Cast(tensor.Float32))
	program, y := bucketed(t, y)
	err := program.Run(t.Context(), x.From(tensor.Of(make([]float32, 125))), y.Into(new(tensor.Tensor)))
	if !errors.Is(err, graph.ErrShape) {
		t.Errorf("got %v", err)
	}
}

func TestAPaddedSortNeedsNoPositions(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 1, "rows", 32)
	program, _ := bucketed(t, x.Sort(2))
	p, err := program.Plan(x.From(tensor.Of(make([]float32, 125*32), 1, 125, 32)))
	if expect.Success(t, err); !strings.Contains(p.String(), "padded to") || strings.Contains(p.String(), "TopK") {
		t.Errorf("the plan is\n%v", p)
	}
}
