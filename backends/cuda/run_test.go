package cuda

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// branches returns a graph of chains that cannot be fused, and that cross and meet.
func branches() (g *graph.Graph, x, y *graph.Node) {
	g = graph.New()
	x = g.Input("x", tensor.Int32, 24, 24)
	chains := []*graph.Node{x, x.Neg(), x.Square(), x.Abs(), x.Not()}
	for range 3 {
		next := make([]*graph.Node, len(chains))
		for i, c := range chains {
			next[i] = c.MatMul(chains[(i+2*(i%2))%len(chains)].Transpose())
		}
		chains = next
	}
	y = chains[0]
	for _, c := range chains[1:] {
		y = y.Add(c)
	}
	return g, x, y
}

func branchFeed(seed uint64) *tensor.Tensor {
	return tensor.Of(mapped(smallNumbers(seed, 24*24), func(v float32) int32 { return int32(v) }), 24, 24)
}

func TestBranchesOverlapAndReuseMemory(t *testing.T) {
	t.Parallel()
	r := openRig(t, setup{})
	g, x, y := branches()
	program, reference := compile(t, r.runtime(t, g), outputs(y)), newRuntime(t, g, cpu.New(nil))

	p := planOf(t, program, x.From(branchFeed(0)))
	streams, temporaries := map[int]bool{}, 0
	for _, step := range p.Steps {
		streams[step.Placement.Stream] = true
		if at := step.Placement; at.Emitter != "cuda" || !strings.Contains(at.Sharing, "<<<") || !strings.Contains(at.Source(), "__global__") {
			t.Errorf("step %d is placed as %+v", step.ID, at)
		}
	}
	for _, b := range p.Buffers {
		if b.Home == plan.Temporary {
			temporaries += b.Bytes()
		}
	}
	if len(streams) < 3 || p.ArenaBytes >= temporaries {
		t.Errorf("the plan has %d streams, and %d bytes for temporaries of %d", len(streams), p.ArenaBytes, temporaries)
	}

	for seed := range uint64(4) {
		got := new(tensor.Tensor)
		check(t, program.Run(t.Context(), x.From(branchFeed(seed)), y.Into(got)))
		want, err := reference.Eval(t.Context(), y, x.From(branchFeed(seed)))
		check(t, err)
		wantElements(t, fmt.Sprint("run ", seed), elements[int32](t, got), elements[int32](t, want))
	}
}

func TestTheStandinSeesALostWait(t *testing.T) {
	t.Parallel()
	r := openStandin(t, setup{})
	g, x, y := branches()
	program := compile(t, r.runtime(t, g), outputs(y))
	p := planOf(t, program, x.From(branchFeed(0)))
	order := device.Order{Streams: mapped(p.Steps, func(s *plan.Step) int { return s.Placement.Stream })}
	for _, step := range p.Steps {
		step.After = nil
	}
	unordered, err := r.gpu.Load(t.Context(), p, order)
	check(t, err)
	defer unordered.Free()
	_ = unordered.Run(t.Context(), &device.Bindings{
		Feeds: []*array.Array{ir.ArrayOf(branchFeed(0))}, Results: []*array.Array{ir.ArrayOf(branchFeed(1))},
	})
	if len(r.standin.Caught()) == 0 {
		t.Error("steps ran with no events between their streams, and nothing was caught")
	}
}

// counter is a program with a small feed, a check, a small result and an update.
type counter struct {
	graph                     *graph.Graph
	step                      graph.Func
	divisor, quotients, total *graph.Node
}

func newCounter() counter {
	c := counter{graph: graph.New()}
	c.divisor = c.graph.Input("divisor", tensor.Int32, 3)
	c.total = c.graph.Var("total", c.graph.Const(tensor.Of([]int32{0, 0, 0})))
	c.quotients = c.graph.Int(12).Div(c.divisor)
	c.step = graph.Func{
		Outputs: []*graph.Node{c.quotients},
		Updates: []graph.Update{graph.Assign(c.total, c.total.Add(c.quotients))},
	}
	return c
}

func (c counter) args(into *tensor.Tensor, divisors ...int32) []graph.Arg {
	return []graph.Arg{c.divisor.From(tensor.Of(divisors)), c.quotients.Into(into)}
}

func TestAWarmRunIsOneGraphAndOneWait(t *testing.T) {
	t.Parallel()
	r, c := openStandin(t, setup{}), newCounter()
	runtime := r.runtime(t, c.graph)
	program, args := compile(t, runtime, c.step), c.args(new(tensor.Tensor), 1, 2, 3)
	calls := func() []int {
		return mapped([]string{
			"cuGraphLaunch", "cuStreamSynchronize", "cuEventSynchronize", "cuStreamBeginCapture", "cuLaunchKernel",
			"cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemsetD32Async", "cuEventRecord", "cuMemAlloc", "cuMemHostAlloc",
		}, r.standin.Calls)
	}
	for range 2 {
		check(t, program.Run(t.Context(), args...))
	}
	want := calls()
	for range 5 {
		check(t, program.Run(t.Context(), args...))
		want[0]++
		want[1]++
	}
	wantElements(t, "calls", calls(), want)
	wantElements(t, "total", valueOf[int32](t, runtime, c.total), []int32{7 * 12, 7 * 6, 7 * 4})
}

func TestAWarmRunAllocatesNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool forget")
	}
	c := newCounter()
	program, args := compile(t, openRig(t, setup{}).runtime(t, c.graph), c.step), c.args(new(tensor.Tensor), 1, 2, 3)
	ctx := t.Context()
	run := func() { check(t, program.Run(ctx, args...)) }
	run()
	if got := testing.AllocsPerRun(20, run); got != 0 {
		t.Errorf("a run allocates %v times", got)
	}
}

// A larger plan moves the frame's memory, under the graphs of the smaller ones.
func TestGraphsFollowTheFrame(t *testing.T) {
	t.Parallel()
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	y := x.Neg()
	program := compile(t, openRig(t, setup{}).runtime(t, g), outputs(y))
	for run, n := range []int{10, 10, 10, 3000, 10, 10, 3000, 3000, 70_000, 3000, 10, 70_000, 10} {
		data, got := smallNumbers(uint64(run), n), new(tensor.Tensor)
		check(t, program.Run(t.Context(), x.From(tensor.Of(data)), y.Into(got)))
		wantElements(t, fmt.Sprint("run ", run), elements[float32](t, got), mapped(data, func(v float32) float32 { return -v }))
	}
}

func TestLargeTensorsAreCopiedInChunks(t *testing.T) {
	t.Parallel()
	r := openRig(t, setup{})
	rows, columns := 611, 523
	if r.standin == nil {
		rows *= 120 // enough for the largest pieces
	}
	g := graph.New()
	x := g.Input("x", tensor.Float32, rows, columns)
	v := g.Var("v", g.Scalar(0).Cast(tensor.Float32).BroadcastTo(rows, columns))
	y := x.Add(v)
	runtime := r.runtime(t, g)
	program := compile(t, runtime, outputs(y))
	for seed, strides := range [][]int{{columns, 1}, {1, rows}} {
		view := func(data []float32) *tensor.Tensor { return tensor.Strided(data, []int{rows, columns}, strides) }
		data, got := smallNumbers(uint64(seed), rows*columns), make([]float32, rows*columns)
		check(t, runtime.Set(v, view(data)))
		wantElements(t, "the variable", valueOf[float32](t, runtime, v), elements[float32](t, view(data)))
		check(t, program.Run(t.Context(), x.From(view(data)), y.Into(view(got))))
		wantElements(t, "the sum", got, mapped(data, func(v float32) float32 { return 2 * v }))
	}
}

func TestGoroutinesRunOneProgram(t *testing.T) {
	t.Parallel()
	r := openRig(t, setup{})
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n", 32)
	y := x.MatMul(x.Transpose()).Sum(1).Add(x.Max(1))
	program, reference := compile(t, r.runtime(t, g), outputs(y)), newRuntime(t, g, cpu.New(nil))
	var group sync.WaitGroup
	for worker := range uint64(2 * maxRuns) {
		group.Go(func() {
			for run := range uint64(4) {
				rows := 32 + 8*int(worker%2)
				feed, got := x.From(tensor.Of(smallNumbers(10*worker+run, rows*32), rows, 32)), new(tensor.Tensor)
				want, err := reference.Eval(t.Context(), y, feed)
				if err := errors.Join(err, program.Run(t.Context(), feed, y.Into(got))); err != nil {
					t.Error(err)
				} else if !slices.Equal(ir.ArrayOf(got).Bytes(), ir.ArrayOf(want).Bytes()) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		})
	}
	group.Wait()
}

func TestBLASIsUsed(t *testing.T) {
	t.Parallel()
	const n = 176
	g := graph.New()
	x := g.Input("x", tensor.Float32, n, n)
	y, feed := x.MatMul(x), x.From(tensor.Of(smallNumbers(1, n*n), n, n))
	want, err := newRuntime(t, g, cpu.New(nil)).Eval(t.Context(), y, feed)
	check(t, err)
	for emitter, s := range map[string]setup{"cublas": {}, "cuda": {noBLAS: true}} {
		t.Run(emitter, func(t *testing.T) {
			r := openRig(t, s)
			if _, err := r.gpu.blas(); err != nil && !s.noBLAS {
				t.Skipf("this machine has no cuBLAS: %v", err)
			}
			program, got := compile(t, r.runtime(t, g), outputs(y)), new(tensor.Tensor)
			if at := planOf(t, program, feed).Steps[0].Placement; at.Emitter != emitter {
				t.Errorf("the product is placed as %+v", at)
			}
			for range 2 {
				check(t, program.Run(t.Context(), feed, y.Into(got)))
				wantElements(t, "the product", elements[float32](t, got), elements[float32](t, want))
			}
		})
	}
}

func TestAProfileTimesEveryStep(t *testing.T) {
	t.Parallel()
	g, x, y := branches()
	program := compile(t, openRig(t, setup{}).runtime(t, g), outputs(y))
	for range 3 { // the later ones would be graphs
		profiled, err := program.Profile(t.Context(), x.From(branchFeed(0)), y.Into(new(tensor.Tensor)))
		check(t, err)
		p := planRecord(profiled)
		spans := p.Profile.Spans
		if len(spans) != len(p.Steps) {
			t.Fatalf("%d steps have %d spans", len(p.Steps), len(spans))
		}
		for i, step := range p.Steps {
			span := spans[i]
			if span.Step != i || span.Track != step.Placement.Stream || span.Start < 0 || span.End < span.Start {
				t.Errorf("step %d, on stream %d, has the span %+v", i, step.Placement.Stream, span)
			}
			for _, before := range step.After {
				if spans[before].Start > span.End {
					t.Errorf("the span %+v ends before %+v starts", span, spans[before])
				}
			}
		}
	}
}

func TestAProfileCountsTheRunsOfNestedBodies(t *testing.T) {
	t.Parallel()
	type nodes = []*graph.Node
	g := graph.New()
	repeat := func(trips int, state nodes, body func(nodes) nodes) nodes {
		final, _ := graph.Scan(state, nodes{g.Iota(trips)}, func(state, _ nodes) (next, y nodes) { return body(state), nil })
		return final
	}
	x := g.Input("x", tensor.Int32, 2)
	y := repeat(3, nodes{x}, func(state nodes) nodes {
		return repeat(4, state, func(state nodes) nodes { return nodes{state[0].Add(x)} })
	})[0]
	program := compile(t, openRig(t, setup{}).runtime(t, g), outputs(y))
	profiled, err := program.Profile(t.Context(), x.From(tensor.Of([]int32{1, 2})), y.Into(new(tensor.Tensor)))
	check(t, err)
	if runs := slices.Sorted(maps.Values(planRecord(profiled).Profile.Runs)); !slices.Equal(runs, []int{3, 12}) {
		t.Errorf("the bodies ran %v times", runs)
	}
}

// hostCall returns a node of x's shape, computed by Go code.
func hostCall(g *graph.Graph, x *graph.Node, run func(result, x []int32) error) *graph.Node {
	call := &ir.HostCall{Name: "test", Ordered: true}
	call.Run = func(_ context.Context, result *tensor.Tensor, args []*tensor.Tensor) error {
		to, _ := tensor.Data[int32](result)
		from, _ := tensor.Data[int32](args[0])
		return run(to, from)
	}
	arg := graphir.Node(x)
	n := graphir.Graph(g).Add(&ir.Node{Op: ir.Host, Type: arg.Type, Shape: arg.Shape, Args: []*ir.Node{arg}, Call: call})
	return (*graph.Node)(unsafe.Pointer(n))
}

func TestHostCallsComeBetweenKernels(t *testing.T) {
	t.Parallel()
	c := newCounter()
	var calls int
	var failure error
	reverse := func(result, x []int32) error {
		calls++
		copy(result, x)
		slices.Reverse(result)
		return failure
	}
	reversed := hostCall(c.graph, c.quotients, reverse)
	restored := hostCall(c.graph, reversed.Neg(), reverse)
	runtime := openRig(t, setup{}).runtime(t, c.graph)
	program := compile(t, runtime, graph.Func{
		Outputs: []*graph.Node{restored},
		Updates: []graph.Update{graph.Assign(c.total, c.total.Add(reversed).Sub(restored))},
	})
	got := new(tensor.Tensor)
	run := func(divisors ...int32) error {
		return program.Run(t.Context(), c.divisor.From(tensor.Of(divisors)), restored.Into(got))
	}
	for range 3 {
		check(t, run(1, 2, 3))
		wantElements(t, "the result", elements[int32](t, got), []int32{-12, -6, -4})
	}
	if err := run(1, 0, 3); !errors.Is(err, graph.ErrValue) || calls != 6 {
		t.Errorf("a zero divisor gave %v, and %d calls in all", err, calls)
	}
	failure = errors.New("the call failed")
	if err := run(1, 2, 3); !errors.Is(err, failure) {
		t.Errorf("got %v, want the call's error", err)
	}
	wantElements(t, "total", valueOf[int32](t, runtime, c.total), []int32{3 * 16, 3 * 12, 3 * 16})
}
