//go:build amd64 || arm64

package stress

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func TestSizesThatOverflowAreRefused(t *testing.T) {
	const root = 1 << 32 // its square wraps to 0
	for name, build := range map[string]func(g *graph.Graph, x *graph.Node) *graph.Node{
		"an outer product": func(_ *graph.Graph, x *graph.Node) *graph.Node { return x.Unsqueeze(1).Mul(x).Sum() },
		"a matrix product": func(_ *graph.Graph, x *graph.Node) *graph.Node {
			square := x.Slice(0, 0, 1).BroadcastTo(x.Dim(0).FloorDiv(1024), x.Dim(0).FloorDiv(1024))
			return square.MatMul(square).Sum()
		},
		"a broadcast": func(_ *graph.Graph, x *graph.Node) *graph.Node { return x.BroadcastTo(root, "n").Max() },
		"a reshape":   func(_ *graph.Graph, x *graph.Node) *graph.Node { return x.Reshape(root+1, x.Dim(0)) },
		"a dim":       func(g *graph.Graph, x *graph.Node) *graph.Node { return g.Iota(x.Dim(0).Mul(x.Dim(0))) },
		"a wider dtype": func(_ *graph.Graph, x *graph.Node) *graph.Node {
			return x.BroadcastTo(root/4, "n").Cast(tensor.Float64)
		},
		"a concatenation": func(_ *graph.Graph, x *graph.Node) *graph.Node {
			return graph.Concat(0, slices.Repeat([]*graph.Node{x.BroadcastTo(root/4, "n").Reshape(-1)}, 4)...)
		},
		"one-hot rows": func(_ *graph.Graph, x *graph.Node) *graph.Node { return x.OneHot(tensor.Bool, root) },
		"a gather":     func(_ *graph.Graph, x *graph.Node) *graph.Node { return x.Unsqueeze(0).Take(x, 0) },
		"an input":     func(g *graph.Graph, _ *graph.Node) *graph.Node { return g.Input("y", tensor.Bool, root, root) },
		"a draw":       func(g *graph.Graph, _ *graph.Node) *graph.Node { return g.Key(1).Normal(tensor.Float32, root, root) },
		"an empty shape": func(g *graph.Graph, _ *graph.Node) *graph.Node {
			return g.Zeros(tensor.Float32, root, 0, root).Sum(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			x := g.Input("x", tensor.Uint8, "n")
			_, err := scheduler.Eval(t.Context(), build(g, x), x.From(repeated[uint8](0, root)))
			failsWith(t, err, graph.ErrShape, "size_test.go:")
		})
	}
	if tensor.Of([]uint8{}, root, root).Err() == nil || repeated[uint8](0, math.MaxInt, 2).Err() == nil {
		t.Error("a tensor's size wrapped")
	}
}

func TestWhatNoMachineHoldsIsRefused(t *testing.T) {
	const n = 1 << 45
	g := graph.New()
	x := g.Input("x", tensor.Float32, n)
	_, ranking := x.TopK(n, 0)
	for name, y := range map[string]*graph.Node{
		"a result":   x.Neg(),
		"a sort":     ranking.Max(),
		"an order":   x.Shuffle(g.Key(1).Perm(n)).Max(),
		"a variable": g.Var("v", g.Zeros(tensor.Float32, n)).Max(),
		"a scatter":  x.ScatterAdd(g.Iota(1), g.Ones(tensor.Float32, 1), 0).Max(),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := open(t, g, nil).Eval(t.Context(), y, x.From(repeated[float32](1, n)))
			failsWith(t, err, scheduler.ErrMemory, "TiB", "the largest node is", "size_test.go:")
		})
	}
}

func TestAViewTooLargeToCopyIsRefused(t *testing.T) {
	view := repeated[float32](1, 1<<50)
	if _, err := tensor.Data[float32](view); err == nil {
		t.Error("Data returned no error")
	}
	failsWith(t, graph.New().Const(view).Err(), graph.ErrShape, "Const at size_test.go:", "repeats its elements")
}

// The suite that every device passes has the like for many rows. Here one axis is that long.
func TestAnAxisLongerThanAnInt32(t *testing.T) {
	if os.Getenv("TADPOLE_HUGE") == "" {
		t.Skip("set TADPOLE_HUGE=1 to test more than 2^31 elements, in about 5 GB of memory")
	}
	const n, marked = 1<<31 + 1001, 1<<31 + 7
	data := make([]uint8, n)
	data[5], data[marked], data[n-1] = 1, 9, 9
	g := graph.New()
	x := g.Input("x", tensor.Uint8, "n")
	rt := open(t, g, nil)
	for name, c := range map[string]struct {
		node *graph.Node
		want int64
	}{
		"ArgMax":           {x.ArgMax(), marked},
		"ArgMax of floats": {x.Cast(tensor.Float32).ArgMax(), marked},
		"LastIndex":        {x.Greater(g.Int(0)).LastIndex(), n - 1},
		"reversed":         {x.Step(0, -1).Equal(g.Int(1)).FirstIndex(), n - 6},
		"a count":          {x.Equal(g.Int(0)).Cast(tensor.Int64).Sum(), n - 3},
		"Take":             {x.Take(g.Const(tensor.Of([]int64{marked, 5})), 0).Cast(tensor.Int64).Sum(), 10},
		"Iota":             {g.Iota(x.Dim(0)).Mul(x.Cast(tensor.Int64)).Max(), 9 * (n - 1)},
	} {
		got, err := rt.Eval(t.Context(), c.node, x.From(tensor.Of(data)))
		must(t, err)
		if got := elements[int64](t, got)[0]; got != c.want {
			t.Errorf("%s is %d, want %d", name, got, c.want)
		}
	}
}
