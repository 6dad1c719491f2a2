package graph_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func ExampleCall() {
	cbrt := func(_ context.Context, in, out []*tensor.Tensor) error {
		x, errX := tensor.Data[float64](in[0])
		y, errY := tensor.Data[float64](out[0])
		for i := range min(len(x), len(y)) {
			y[i] = math.Cbrt(x[i])
		}
		return errors.Join(errX, errY)
	}
	g := graph.New()
	x := g.Const(tensor.Of([]float64{1, -8}))
	y := graph.Call("cbrt", cbrt, []graph.Type{{DType: x.DType(), Dims: []any{x.Shape()}}}, x)[0]
	y = y.WithGradient(func(y, dy *graph.Node) []*graph.Node { return []*graph.Node{dy.Mul(y).Div(x.Mul(g.Int(3)))} }, x)

	loss := y.Print(os.Stdout, "roots").Square().Sum().Mul(g.Int(3))
	slopes, err := scheduler.Eval(context.Background(), graph.Grad(loss, x)[0])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(slopes)
	// Output:
	// roots: float64[2]
	// [ 1 -2]
	// float64[2]
	// [ 2 -1]
}

func TestCallWithSeveralResults(t *testing.T) {
	g, calls := graph.New(), 0
	x := g.Input("x", i32, "n", 1)
	results := graph.Call("odd", func(_ context.Context, in, out []*tensor.Tensor) error {
		calls++
		for i, v := range elements[int32](t, in[0]) {
			elements[bool](t, out[0])[i] = v%2 == 1
			elements[float64](t, out[2])[0] += float64(v)
		}
		return nil
	}, []graph.Type{{DType: tensor.Bool, Dims: []any{"n"}}, {DType: f32, Dims: []any{0}}, {DType: f64}}, x.Transpose())
	all := graph.Concat(0, results[0].Cast(f64), results[1].Cast(f64), results[2].Unsqueeze(0))
	prints(t, all, "float64[4] [1 0 1 6]", x.From(tensor.Of([]int32{1, 2, 3}, 3, 1)))
	prints(t, all, "float64[1] [0]", x.From(tensor.Of([]int32{}, 0, 1)))
	if calls != 2 {
		t.Errorf("two runs made %d calls", calls)
	}
}

func TestAFailedCallChangesNoVariable(t *testing.T) {
	g := graph.New()
	cache, count := g.Var("cache", g.Iota(4)), g.Var("count", g.Zeros(i64))
	written := cache.SetSlice(0, count, g.Ones(i64, 2).Neg())
	var misbehave func(out []*tensor.Tensor) error
	line, y := here(), graph.Call("mine", func(_ context.Context, _, out []*tensor.Tensor) error { return misbehave(out) },
		[]graph.Type{{DType: i64}}, written.Sum())[0]
	rt := start(t, g)
	program, err := rt.Compile(graph.Func{Updates: []graph.Update{graph.Assign(cache, written), graph.Assign(count, y.Add(g.Int(1)))}})
	if err != nil {
		t.Fatal(err)
	}
	holds := func(want string) {
		t.Helper()
		if got, err := rt.Eval(t.Context(), graph.Concat(0, cache, count.Unsqueeze(0))); err != nil || !strings.HasSuffix(got.String(), want) {
			t.Errorf("the variables are %v, %v", got, err)
		}
	}
	for words, f := range map[string]func(out []*tensor.Tensor) error{
		"EOF":                func([]*tensor.Tensor) error { return io.EOF },
		"panic: lost":        func([]*tensor.Tensor) error { panic("lost") },
		"index out of range": func(out []*tensor.Tensor) error { return out[1].Err() },
		"replaced result 0":  func(out []*tensor.Tensor) error { out[0] = tensor.Scalar[int64](1); return nil },
	} {
		misbehave = f
		err := program.Run(t.Context())
		fails(t, err, err, words, `Call "mine" at `+line)
		if words == "EOF" {
			fails(t, err, io.EOF)
		}
		holds("[0 1 2 3 0]")
	}
	misbehave = func([]*tensor.Tensor) error { return nil }
	if err := program.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	holds("[-1 -1  2  3  1]")
}

func TestCallMistakes(t *testing.T) {
	g := graph.New()
	x, scalar := g.Zeros(f32), []graph.Type{{DType: f32}}
	f := func(context.Context, []*tensor.Tensor, []*tensor.Tensor) error { return nil }
	fails(t, graph.Call("f", f, scalar)[0].Err(), graph.ErrNode, "Call")
	fails(t, graph.Call("f", f, scalar, nil)[0].Err(), graph.ErrNode)
	fails(t, graph.Call("f", nil, scalar, x)[0].Err(), graph.ErrValue, "function")
	fails(t, graph.Call("f", f, nil, x)[0].Err(), graph.ErrValue, "result")
	fails(t, graph.Call("f", f, []graph.Type{{DType: f32}, {}}, x)[1].Err(), graph.ErrDType, "result 1")
	fails(t, graph.Call("f", f, []graph.Type{{DType: f32, Dims: []any{"none"}}}, x)[0].Err(), graph.ErrShape, "none")
	fails(t, graph.Call("f", f, scalar, g.Scalar(1))[0].Err(), graph.ErrDType)
	fails(t, graph.Grad(graph.Call("f", f, scalar, x)[0], x)[0].Err(), graph.ErrGradient)
	fails(t, x.Print(nil, "x").Err(), graph.ErrValue, "writer")
	fails(t, g.Int(1).Print(io.Discard, "x").Err(), graph.ErrDType, "untyped")
}
