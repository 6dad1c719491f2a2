package graph_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func TestCumSumAndItsGradientMatchLoops(t *testing.T) {
	d := newDraw(1)
	for _, c := range []struct{ outer, n, inner int }{
		{2, 0, 3}, {0, 20, 1}, {3, 1, 2}, {2, 16, 1}, {1, 17, 5}, {3, 256, 1}, {2, 257, 3}, {1, 4097, 1}, {1, 1<<17 + 5, 1},
	} {
		// Small whole numbers add exactly in any order.
		values := make([]float32, c.outer*c.n*c.inner)
		for i := range values {
			values[i] = float32(d.IntN(19) - 9)
		}
		forwards, backwards := slices.Clone(values), slices.Clone(values)
		for i := range values {
			if last := len(values) - 1; i/c.inner%c.n > 0 {
				forwards[i] += forwards[i-c.inner]
				backwards[last-i] += backwards[last-i+c.inner]
			}
		}
		for _, length := range []any{c.n, "n"} {
			x := graph.New().Input("x", f32, c.outer, length, c.inner)
			sums, feed := x.CumSum(-2), x.From(tensor.Of(values, c.outer, c.n, c.inner))
			if !slices.Equal(elements[float32](t, eval(t, sums, feed)), forwards) {
				t.Errorf("wrong sums for %+v and the length %v", c, length)
			}
			slope := graph.Grad(sums.Mul(x.StopGradient()).Sum(), x)[0]
			if !slices.Equal(elements[float32](t, eval(t, slope, feed)), backwards) {
				t.Errorf("wrong gradient for %+v and the length %v", c, length)
			}
		}
	}
}

func TestCumSumAtTheEdges(t *testing.T) {
	g := graph.New()
	prints(t, constant(g, []int8{100, 100, -100}).CumSum(0), "int8[3] [100 -56 100]")
	prints(t, constant(g, []float64{1, inf, 2, nan, 3}).Pad(0, 20, 20, g.Int(1)).CumSum(0).Slice(0, 19, 25), "float64[6] [20 21 +Inf +Inf NaN NaN]")
	prints(t, g.Ones(tensor.Float16, 3000).CumSum(0).Max(), "float16[] 3000")
	fails(t, g.Ones(f32).CumSum(0).Err(), graph.ErrAxis)
	prints(t, g.Ones(f32, slices.Repeat([]int{1}, 31), 3).CumSum(-1).Sum(), "float32[] 6")
	fails(t, node(nil).CumSum(0).Err(), graph.ErrNode)
}

func TestProdGradientIsTheProductOfTheOthers(t *testing.T) {
	for _, c := range []struct{ x, want []float64 }{
		{[]float64{0, inf}, []float64{inf, 0}},
		{[]float64{2, nan, 3}, []float64{nan, 6, nan}},
		{[]float64{2, -inf, 3}, []float64{-inf, 6, -inf}},
		{[]float64{4, 1e308, 2}, []float64{inf, 8, inf}},
		{[]float64{7, 0, 5}, []float64{0, 35, 0}},
		{[]float64{0, 4, 0}, []float64{0, 0, 0}},
		{[]float64{nan}, []float64{1}},
		{nil, nil},
	} {
		x := graph.New().Input("x", f64, "n")
		near(t, floats(t, graph.Grad(x.Prod(), x)[0], x.From(tensor.Of(c.x))), c.want, 0)
	}
}

func BenchmarkCumSum(b *testing.B) {
	for _, c := range [][3]int{{1, 1 << 22, 1}, {1 << 12, 1 << 10, 1}, {1 << 19, 8, 1}, {1, 1 << 12, 1 << 10}, {1, 1 << 20, 4}, {1, 1 << 21, 2}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			x := graph.New().Input("x", f32, c[:])
			y, rt := x.CumSum(1), scheduler.New(x.Graph(), nil)
			defer rt.Close() //nolint:errcheck // the runs report any failure
			program, err := rt.Compile(graph.Func{Outputs: []node{y}})
			args := []graph.Arg{x.From(tensor.Of(slices.Repeat([]float32{0.1}, 1<<22), c[:]...)), y.Into(new(tensor.Tensor))}
			for err == nil && b.Loop() {
				err = program.Run(b.Context(), args...)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
