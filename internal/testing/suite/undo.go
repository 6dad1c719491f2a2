package suite

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// runMovedUpdates has updates that would read the wrong values if they waited for the commit phase, or
// moved ahead to make way for an early write.
func runMovedUpdates(t *testing.T, device *backends.Device) {
	for _, build := range []func(c *sample.Case, a, b, at *graph.Node){
		func(c *sample.Case, a, b, at *graph.Node) { // a scatter changes a's operand in place
			sums := a.CumSum(0)
			c.Assign(a, sums.Step(0, -1))
			c.Assign(b, sums.ScatterAdd(c.Graph.Iota(4), b, 0))
		},
		func(c *sample.Case, a, b, at *graph.Node) { // b takes a value from the middle of a's chain
			once := a.SetSlice(0, at, b.Slice(0, 0, 1))
			c.Assign(b, once.Neg())
			c.Assign(a, once.SetSlice(0, at, b.Slice(0, 1, 2)))
		},
		func(c *sample.Case, a, b, at *graph.Node) { // one step needs b's new value and a's old one
			nextB := b.SetSlice(0, at, a.Slice(0, 0, 1))
			c.Fetch(nextB.Add(a).CumSum(0))
			nextA := a.SetSlice(0, at, at.Unsqueeze(0))
			c.Fetch(nextA.CumSum(0), b.CumSum(0))
			c.Assign(a, nextA)
			c.Assign(b, nextB)
		},
	} {
		c := sample.New()
		a, b := c.Variable(tensor.Of([]int64{1, 2, 3, 4})), c.Variable(tensor.Of([]int64{50, 60, 70, 80}))
		build(c, a, b, c.Feed(tensor.Scalar[int64](2)))
		expect.Success(t, Check(c, device))
	}
}

// runUndo stops a run that writes a variable twice before its commit: by the context at each time that the
// device looks at it, and by a host call between the two writes.
func runUndo(t *testing.T, device *backends.Device) {
	g := graph.New()
	cache, at := g.Var("cache", g.Iota(8)), g.Input("at", tensor.Int64)
	once := cache.SetSlice(0, at, cache.SliceAt(0, at, 2).Neg())
	var refusal error
	call := &ir.HostCall{Name: "refuse", Run: func(_ context.Context, result *tensor.Tensor, _ []*tensor.Tensor) error {
		ir.ArrayOf(result).Bytes()[0] = 1
		return refusal
	}}
	one := graphir.Graph(g).Add(&ir.Node{Op: ir.Host, Call: call, Type: tensor.Uint8, Args: []*ir.Node{graphir.Node(once.Sum())}})
	twice := once.ScatterAdd(at, graphir.WrapNode(one).Cast(tensor.Int64), 0)
	total := twice.Sum()

	rt := scheduler.New(g, &scheduler.Options{Device: device})
	defer func() { expect.Success(t, rt.Close()) }()
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{total}, Updates: []graph.Update{graph.Assign(cache, twice)}})
	expect.Success(t, err)
	holds := func(want ...int64) {
		t.Helper()
		value, err := rt.Get(cache)
		expect.Success(t, err)
		if got, _ := tensor.Data[int64](value); !slices.Equal(got, want) {
			t.Fatalf("the variable is %v, want %v", got, want)
		}
	}
	args := []graph.Arg{at.From(tensor.Scalar[int64](3)), total.Into(new(tensor.Tensor))}
	refusal = errors.New("refused")
	if err := program.Run(t.Context(), args...); !errors.Is(err, refusal) {
		t.Fatalf("the run gave %v", err)
	}
	refusal = nil
	for looks, err := 0, context.Canceled; err != nil; looks++ {
		holds(0, 1, 2, 3, 4, 5, 6, 7)
		ctx := &countdown{Context: t.Context()}
		ctx.left.Store(int64(looks))
		if err = program.Run(ctx, args...); !errors.Is(err, context.Canceled) {
			expect.Success(t, err)
		}
	}
	holds(0, 1, 2, -2, -4, 5, 6, 7)
}
