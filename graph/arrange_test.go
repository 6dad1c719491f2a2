package graph_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestArrangingWithFixedAndNamedLengths(t *testing.T) {
	for _, dims := range [][]any{{2, 3}, {"rows", "columns"}} {
		x := graph.New().Input("x", i32, dims...)
		feed := x.From(tensor.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3))
		for want, n := range map[string]node{
			"int32[2 1] [[1] [4]]":                             x.Split(-1, 1, -1)[0],
			"int32[2 2] [[2 3] [5 6]]":                         x.Split(-1, []int{1, 2, 0})[1],
			"int32[2 6] [[1 2 3 1 2 3] [4 5 6 4 5 6]]":         x.Tile(2),
			"int32[1 4 3] [[[1 2 3] [4 5 6] [1 2 3] [4 5 6]]]": x.Tile(1, x.Dim(0), 1),
			"int32[2 3] [[3 1 2] [6 4 5]]":                     x.Roll(1, 7),
			"int32[2 3] [[2 3 1] [5 6 4]]":                     x.Roll(-1, -1),
			"int32[2 3] [[1 2 3] [4 5 6]]":                     x.Roll(0, 2),
			"int32[2 3] [[1 2 3] [0 5 6]]":                     x.Triu(0),
			"int32[2 3] [[0 0 3] [0 0 0]]":                     x.Triu(2),
			"int32[2 3] [[0 0 0] [4 0 0]]":                     x.Tril(-1),
			"int32[2 3] [[1 2 0] [4 5 6]]":                     x.Tril(x.Dim(1).Sub(x.Dim(0))),
			"int32[2 3] [[0 0 0] [4 0 0]] ":                    x.Tril(x.Dim(0).Sub(x.Dim(1))),
			"bool[2 3] [[true false false] [true true false]]": x.Cast(tensor.Bool).Tril(0),
			"int32[] 0": x.Tile(0).Roll(1, 3).Sum(),
		} {
			prints(t, n, strings.TrimSpace(want), feed)
		}
	}
	prints(t, constant(graph.New(), []float64{1, nan, inf, 2}, 2, 2).Triu(0).Tril(0), "float64[2 2] [[1 0] [0 2]]")
}

func TestSmallComposites(t *testing.T) {
	g := graph.New()
	x := constant(g, []float64{3, -4, 1, 1}, 2, 2)
	near(t, floats(t, x.Norm(1)), []float64{5, math.Sqrt2}, 1e-15)
	near(t, floats(t, x.Std(-1)), []float64{3.5, 0}, 0)
	near(t, floats(t, x.Rsqrt()), []float64{1 / math.Sqrt(3), nan, 1, 1}, 1e-15)
	near(t, floats(t, x.Silu())[:2], []float64{3 / (1 + math.Exp(-3)), -4 / (1 + math.Exp(4))}, 1e-15)
	near(t, floats(t, graph.Grad(x.Std(1).Sum(), x)[0]), []float64{0.5, -0.5, 0, 0}, 0)
	near(t, floats(t, graph.Grad(x.Sub(g.Int(1)).Norm(1).Sum(), x)[0])[2:], []float64{0, 0}, 0)
	prints(t, constant(g, []float32{300, 400}).Cast(tensor.Float16).Norm(), "float16[] 500")

	row := constant(g, []float64{2, -1, 3, nan, 4})
	prints(t, row.CumProd(0), "float64[5] [2 -2 -6 NaN NaN]")
	prints(t, row.CumMax(0), "float64[5] [2 2 3 NaN NaN]")
	prints(t, row.CumMin(0), "float64[5] [2 -1 -1 NaN NaN]")

	prints(t, x.SegmentSum(constant(g, []int{2, 2}), 3), "float64[3 2] [[0 0] [0 0] [4 -3]]")
	prints(t, x.SegmentSum(constant(g, []int{1, 0, 0, 1}, 2, 2), 2), "float64[2] [-3 4]")
	prints(t, g.Ones(tensor.Float16, 3000).SegmentSum(g.Zeros(i32, 3000), 1), "float16[1] [3000]")
}
