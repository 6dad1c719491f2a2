package graph_test

import (
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

func TestTheGradientOfManySelectionsFillsOneTensor(t *testing.T) {
	const n = 40
	for name, c := range map[string]struct {
		length            any
		part              func(x node, i int) node
		concats, scatters int
	}{
		"rows":                     {n, func(x node, i int) node { return x.Slice(0, i, i+1) }, 1, 0},
		"rows of a named axis":     {"n", func(x node, i int) node { return x.Slice(0, i, i+1) }, 1, 0},
		"rows of a view made anew": {n, func(x node, i int) node { return x.Transpose().Slice(1, i, i+1) }, 1, 0},
		"one row again and again":  {n, func(x node, _ int) node { return x.Slice(0, 3, 4) }, 1, 0},
		"sliding windows":          {n + 2, func(x node, i int) node { return x.Slice(0, i, i+3) }, 3, 0},
		"short prefixes":           {4 * n, func(x node, i int) node { return x.Slice(0, 0, i+1) }, 4, n - 4},
		"rows from the end":        {"n", func(x node, i int) node { return x.Slice(0, x.Dim(0).Sub(i+1), x.Dim(0).Sub(i)) }, 4, n - 4},
		"gathers":                  {n, func(x node, i int) node { return x.Take(x.Graph().Int(int64(i/2)).Cast(i64), 0) }, 0, n},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			x, loss := g.Input("x", f64, c.length, 2), g.Scalar(0)
			for i := range n {
				loss = loss.Add(c.part(x, i).Sin().Sum())
			}
			whole := map[ir.Op]int{} // the nodes of the gradient that are as large as x
			for _, n := range ir.Needed(graphir.Func(graph.Func{Outputs: graph.Grad(loss, x)})) {
				if ir.Product(n.Shape).Equal(ir.Product(graphir.Node(x).Shape)) {
					whole[n.Op]++
				}
			}
			if whole[ir.Concat] != c.concats || whole[ir.ScatterAdd] != c.scatters || whole[ir.Add] > c.concats {
				t.Errorf("got %v, want %d Concats and %d ScatterAdds", whole, c.concats, c.scatters)
			}
		})
	}
}

func TestEqualViewsKeepTheirOwnGradientsWhenAskedFor(t *testing.T) {
	g := graph.New()
	x := constant(g, []float64{1, 2, 3})
	a, b, c := x.Slice(0, 0, 2), x.Slice(0, 0, 2), x.Slice(0, 0, 2)
	loss := a.Add(b.Mul(g.Int(10))).Add(c.Mul(g.Int(100))).Sum()
	prints(t, graph.Concat(0, graph.Grad(loss, a, x)...), "float64[5] [1 1 111 111 0]")
	prints(t, graph.Concat(0, graph.Grad(loss, b, x)...), "float64[5] [10 10 111 111 0]")
}
