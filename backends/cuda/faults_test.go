package cuda

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func TestAFailedCheckChangesNoVariable(t *testing.T) {
	t.Parallel()
	const n = 176
	c := newCounter()
	// Nothing but the error word ties this product, which is cuBLAS's, to the check.
	ones := c.graph.Var("ones", c.graph.Scalar(1).Cast(tensor.Float32).BroadcastTo(n, n))
	product := c.graph.Var("product", c.graph.Scalar(0).Cast(tensor.Float32).BroadcastTo(n, n))
	c.step.Updates = append(c.step.Updates, graph.Assign(product, ones.MatMul(ones)))
	runtime := openRig(t, setup{}).runtime(t, c.graph)
	program, zeros := compile(t, runtime, c.step), make([]float32, n*n)

	for round := range int32(3) { // command by command, then as a graph
		check(t, runtime.Set(product, tensor.Of(zeros, n, n)))
		if err := program.Run(t.Context(), c.args(new(tensor.Tensor), 1, 0, 3)...); !errors.Is(err, graph.ErrValue) {
			t.Fatalf("a zero divisor gave %v", err)
		}
		wantElements(t, "total", valueOf[int32](t, runtime, c.total), []int32{12 * round, 6 * round, 4 * round})
		wantElements(t, "product", valueOf[float32](t, runtime, product), zeros)

		check(t, program.Run(t.Context(), c.args(new(tensor.Tensor), 1, 2, 3)...))
		wantElements(t, "product", valueOf[float32](t, runtime, product), mapped(zeros, func(float32) float32 { return n }))
	}
}

func TestACancelledRunCommitsNothing(t *testing.T) {
	t.Parallel()
	c := newCounter()
	ctx, cancel := context.WithCancel(t.Context())
	halfWay := hostCall(c.graph, c.quotients, func(result, x []int32) error {
		copy(result, x)
		cancel()
		return nil
	})
	runtime := openRig(t, setup{}).runtime(t, c.graph)
	program := compile(t, runtime, graph.Func{Updates: []graph.Update{graph.Assign(c.total, halfWay.Neg())}})
	feed := c.divisor.From(tensor.Of([]int32{1, 2, 3}))
	if err := program.Run(ctx, feed); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantElements(t, "total", valueOf[int32](t, runtime, c.total), []int32{0, 0, 0})
	check(t, program.Run(t.Context(), feed))
	wantElements(t, "total", valueOf[int32](t, runtime, c.total), []int32{-12, -6, -4})
}

func TestMoreThanTheGPUHasIsAnError(t *testing.T) {
	t.Parallel()
	r, c := openRig(t, setup{}), newCounter()
	program := compile(t, r.runtime(t, c.graph), c.step)
	check(t, program.Run(t.Context(), c.args(new(tensor.Tensor), 1, 2, 3)...))
	_, err := r.gpu.Alloc(t.Context(), int(2*r.gpu.context.Memory))
	if !errors.Is(err, scheduler.ErrMemory) || !strings.Contains(err.Error(), r.gpu.context.Name) {
		t.Errorf("got %v", err)
	}
	check(t, program.Run(t.Context(), c.args(new(tensor.Tensor), 1, 2, 3)...))
}

func TestIdleMemoryIsGivenUpForNew(t *testing.T) {
	t.Parallel()
	const n = 100_000
	r := openStandin(t, setup{})
	g := graph.New()
	x := g.Input("x", tensor.Float32, n)
	y, data := x.Max(), smallNumbers(1, n)
	program := compile(t, r.runtime(t, g), outputs(y))
	run := func() error { return program.Run(t.Context(), x.From(tensor.Of(data)), y.Into(new(tensor.Tensor))) }
	r.standin.LimitMemory(6 * n) // room for the feed or for the block below
	check(t, errors.Join(run(), run()))

	m, err := r.gpu.Alloc(t.Context(), 4*n)
	check(t, err)
	if err := run(); !errors.Is(err, scheduler.ErrMemory) {
		t.Errorf("a run with no room gave %v", err)
	}
	m.Free()
	check(t, errors.Join(run(), run()))
}

// Whichever allocation fails, the run either succeeds or changes nothing, and nothing is leaked.
func TestEveryAllocationMayFail(t *testing.T) {
	t.Parallel()
	r, c := openStandin(t, setup{}), newCounter()
	failures := 0
	for nth := 1; nth < 12; nth++ {
		runtime := r.runtime(t, c.graph)
		program, args := compile(t, runtime, c.step), c.args(new(tensor.Tensor), 1, 2, 3)
		r.standin.FailAllocation(nth)
		err := program.Run(t.Context(), args...)
		r.standin.FailAllocation(0)
		if errors.Is(err, scheduler.ErrMemory) {
			failures++
			err = program.Run(t.Context(), args...)
		}
		check(t, err)
		wantElements(t, fmt.Sprint("total after failure ", nth), valueOf[int32](t, runtime, c.total), []int32{12, 6, 4})
		check(t, runtime.Close())
		if r.standin.Live(standin.DeviceAllocation)+r.standin.Live(standin.PinnedAllocation) != 0 {
			t.Fatalf("memory is left after failure %d", nth)
		}
	}
	if failures == 0 {
		t.Error("no run failed")
	}
}

func TestAStickyFaultLosesTheDevice(t *testing.T) {
	t.Parallel()
	const illegalAddress = 700
	for _, goodRuns := range []int{0, 1, 2} { // while the variable is initialised, captured, and replayed
		t.Run(fmt.Sprint(goodRuns), func(t *testing.T) {
			r, c := openStandin(t, setup{}), newCounter()
			runtime := r.runtime(t, c.graph)
			program, args := compile(t, runtime, c.step), c.args(new(tensor.Tensor), 1, 2, 3)
			for range goodRuns {
				check(t, program.Run(t.Context(), args...))
			}
			r.standin.Fault(illegalAddress)
			first := program.Run(t.Context(), args...)
			_, later := runtime.Get(c.total)
			another := compile(t, r.runtime(t, c.graph), c.step).Run(t.Context(), args...)
			for _, err := range []error{first, later, another} {
				if !errors.Is(err, scheduler.ErrDeviceLost) || !strings.Contains(err.Error(), "(700)") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}
