package graph_test

import (
	"math"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestScatters(t *testing.T) {
	g := graph.New()
	x, at, updates := constant(g, []float64{1, 5, 3, 7}), constant(g, []int32{2, 1, 2, 0}), constant(g, []float64{9, 5, 2, nan})
	prints(t, x.Scatter(at, updates, 0), "float64[4] [NaN 5 2 7]")
	prints(t, x.ScatterMax(at, updates, 0), "float64[4] [NaN 5 9 7]")
	prints(t, x.ScatterMinAlong(at, updates, 0), "float64[4] [NaN 5 2 7]")
	prints(t, x.Scatter(g.Int(3), g.Int(0), 0), "float64[4] [1 5 3 0]")
	fails(t, runError(t, x.Scatter(g.Int(4), g.Int(0), 0)), graph.ErrIndex, "Scatter")

	// The last of repeated indices gets the gradient, and ties share it.
	updates = constant(g, []float64{9, 5, 9, 0})
	for y, want := range map[node]string{
		x.Scatter(at, updates, 0):    "float64[8] [0 0 0 1 0 1 1 1]",
		x.ScatterMax(at, updates, 0): "float64[8] [1 0.5 0 1 0.5 0.5 0.5 0]",
	} {
		prints(t, graph.Concat(0, graph.Grad(y.Sum(), x, updates)...), want)
	}
}

func TestSlicesAtRunTimePositions(t *testing.T) {
	g := graph.New()
	x, start := g.Iota(8).Reshape(2, 4), g.Input("start", i64)
	written, read := x.SetSlice(-1, start, g.Zeros(i64, 2, 2)), x.SliceAt(-1, start, 2)
	prints(t, written, "int64[2 4] [[0 1 0 0] [4 5 0 0]]", start.From(tensor.Scalar[int64](2)))
	prints(t, read, "int64[2 2] [[1 2] [5 6]]", start.From(tensor.Scalar[int64](1)))
	prints(t, x.SliceAt(0, g.Int(1), 1), "int64[1 4] [[4 5 6 7]]")
	for _, bad := range []int64{-1, 3, math.MaxInt64} {
		fails(t, runError(t, written, start.From(tensor.Scalar(bad))), graph.ErrIndex, "SetSlice")
		fails(t, runError(t, read, start.From(tensor.Scalar(bad))), graph.ErrIndex, "SliceAt")
	}
	fails(t, x.SliceAt(1, start, 5).Err(), graph.ErrIndex, "SliceAt")
	fails(t, x.SliceAt(2, start, 1).Err(), graph.ErrAxis)
	fails(t, x.SliceAt(1, g.Iota(1), 1).Err(), graph.ErrShape, "scalar")
	fails(t, x.SliceAt(1, start.Cast(f32), 1).Err(), graph.ErrDType, "integer")
	fails(t, x.SetSlice(1, start, g.Iota(2)).Err(), graph.ErrShape, "rank")
	fails(t, x.SetSlice(1, start, g.Zeros(i64, 1, 2)).Err(), graph.ErrShape, "SetSlice")
	fails(t, x.SetSlice(1, nil, x).Err(), graph.ErrNode)
}

func TestLength(t *testing.T) {
	g := graph.New()
	n, used := g.Length("used")
	first := g.Iota(4).Slice(0, 0, used)
	program, err := start(t, g).Compile(graph.Func{Outputs: []node{first}})
	if err != nil {
		t.Fatal(err)
	}
	// The same tensors serve each run, so only the value tells the runs apart.
	fed, result := []int64{0}, new(tensor.Tensor)
	run := func(length int64) error {
		fed[0] = length
		return program.Run(t.Context(), n.From(tensor.Of(fed).Reshape()), first.Into(result))
	}
	for _, length := range []int64{2, 2, 2, 3, 0, 4, 2} {
		if err := run(length); err != nil || int64(result.Shape()[0]) != length {
			t.Errorf("a length of %d gave %v, %v", length, result, err)
		}
	}
	fails(t, run(-1), graph.ErrFeed, "used", "at least 0")
	fails(t, run(5), graph.ErrIndex, "5 (used)")
	fails(t, runError(t, first), graph.ErrFeed, "used")
	fails(t, runError(t, first, n.From(tensor.Of([]int64{1}))), graph.ErrFeed, "scalar")

	x := g.Input("x", i64, "used")
	prints(t, x.Add(n), "int64[2] [7 8]", x.From(tensor.Of([]int64{5, 6})), n.From(tensor.Scalar[int64](2)))
	fails(t, runError(t, x.Add(n), x.From(tensor.Of([]int64{5})), n.From(tensor.Scalar[int64](2))), graph.ErrFeed, "used")
	unnamed, _ := g.Length("")
	fails(t, unnamed.Err(), graph.ErrShape, "name")
}
