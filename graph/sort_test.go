package graph_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestSortIsStableAndPutsNaNLast(t *testing.T) {
	x := constant(graph.New(), []float64{2, nan, -inf, 2, 1, 0}, 2, 3)
	prints(t, x.Sort(-1), "float64[2 3] [[-Inf 2 NaN] [0 1 2]]")
	prints(t, x.ArgSort(0), "int64[2 3] [[0 1 0] [1 0 1]]")
	prints(t, x.Slice(1, 0, 0).Sort(1).Sum(), "float64[] 0")
}

func TestQuantile(t *testing.T) {
	x := graph.New().Input("x", f64, "n")
	for _, c := range []struct {
		x       []float64
		q, want float64
	}{
		{[]float64{7}, 0.3, 7},
		{[]float64{4, 1, 3, 2}, 0.5, 2.5},
		{[]float64{40, 10, 30, 20}, 0.1, 13},
		{[]float64{4, 1, 3}, 0, 1},
		{[]float64{4, 1, 3}, 1, 4},
		{[]float64{4, nan, 3}, 0, nan},
		{[]float64{1, 2, inf}, 0.5, 2},
		{[]float64{1, 2, inf}, 1, inf},
		{[]float64{-inf, 2, 3}, 0.25, -inf},
		{[]float64{-math.MaxFloat64, math.MaxFloat64}, 0.5, 0},
	} {
		near(t, floats(t, x.Quantile(c.q), x.From(tensor.Of(c.x))), []float64{c.want}, 1e-15)
	}
	fails(t, runError(t, x.Quantile(0.5), x.From(tensor.Of([]float64{}))), graph.ErrShape, "empty")
	prints(t, x.Graph().Iota(12).Cast(tensor.Float16).Reshape(2, 3, 2).Quantile(0.5, 2, 0), "float16[3] [3.5 5.5 7.5]")
}

func TestSearchSortedCountsWhatSortsBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ranked := []float64{-inf, -1, 0, 2, 5, inf, nan}
	for _, n := range []int{0, 1, 2, 3, 4, 7, 8, 33} {
		var rows, values, wantLeft, wantRight []float64
		for range 2 {
			ranks := make([]int, n)
			for i := range ranks {
				ranks[i] = random.IntN(len(ranked))
			}
			slices.Sort(ranks)
			for _, rank := range ranks {
				rows = append(rows, ranked[rank])
			}
			for rank, v := range ranked {
				left, _ := slices.BinarySearch(ranks, rank)
				right, _ := slices.BinarySearch(ranks, rank+1)
				values, wantLeft, wantRight = append(values, v), append(wantLeft, float64(left)), append(wantRight, float64(right))
			}
		}
		for _, length := range []any{n, "n"} {
			g := graph.New()
			x, v := g.Input("x", f64, 2, length), constant(g, values, 2, len(ranked))
			feed := x.From(tensor.Of(rows, 2, n))
			near(t, floats(t, x.SearchSorted(v, false), feed), wantLeft, 0)
			near(t, floats(t, x.SearchSorted(v, true), feed), wantRight, 0)
		}
	}
	g := graph.New()
	edges := constant(g, []uint8{10, 20, 30})
	prints(t, edges.SearchSorted(constant(g, []uint8{0, 20, 21, 255}, 2, 2), false), "int64[2 2] [[0 1] [2 3]]")
	prints(t, edges.SearchSorted(g.Int(20), true), "int64[] 2")
}
