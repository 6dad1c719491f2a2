package scheduler

import (
	"strconv"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestMemoryLimitRefusesBeforeAllocating(t *testing.T) {
	const side = 1024 // a square of 4 MiB
	g := graph.New()
	x := g.Input("x", tensor.Float32, side, 1)
	square := x.Mul(x.Transpose())
	gram := x.MatMul(x.Transpose()).Exp()
	constant := g.Const(zeros(side, 1))
	folded := constant.MatMul(constant.Transpose()).Exp()
	for name, c := range map[string]struct {
		output  *graph.Node
		largest string
	}{
		"destination": {square, "Mul"},
		"temporary":   {gram.MatMul(gram).Sum(), "[1024 1024]"},
		"constant":    {folded.MatMul(folded).MatMul(x), "[1024 1024]"},
		"variable":    {g.Var("table", constant.BroadcastTo(side, side)).Sum(), `Var "table"`},
	} {
		t.Run(name, func(t *testing.T) {
			s, o := newSpy(t)
			o.MemoryLimit = 3 << 20
			var out tensor.Tensor
			p := compile(t, open(t, g, o), outputs(c.output))
			err := p.Run(t.Context(), x.From(zeros(side, 1)), c.output.Into(&out))
			failsWith(t, err, ErrMemory, "limit is 3.00 MiB", "4.00 MiB", c.largest, "memory_test.go:")
			if s.loads.Load() != 0 || s.memories.Load() != 0 || out.DType() != 0 {
				t.Error("something was allocated")
			}
		})
	}

	t.Run("a lent destination is free", func(t *testing.T) {
		p := compile(t, open(t, g, &Options{MemoryLimit: 3 << 20}), outputs(square))
		must(t, p.Run(t.Context(), x.From(zeros(side, 1)), square.Into(zeros(side, side))))
		failsWith(t, p.Run(t.Context(), x.From(zeros(side, 1)), square.Into(new(tensor.Tensor))), ErrMemory)
	})
}

func TestTheWorkingMemoryOfASortCounts(t *testing.T) {
	const n = 1 << 18 // the ranking takes 2 MiB, and sorting it at least as much again
	g := graph.New()
	x := g.Input("x", tensor.Float32, n)
	rank := func(x *graph.Node) *graph.Node {
		_, ranking := x.TopK(n, 0)
		return ranking
	}
	for _, y := range []*graph.Node{rank(x), rank(g.Const(zeros(n))).Max(), g.Var("v", rank(g.Const(zeros(n)))).Max()} {
		_, o := newSpy(t)
		o.MemoryLimit = 7 << 19
		_, err := open(t, g, o).Eval(t.Context(), y, x.From(zeros(n)))
		failsWith(t, err, ErrMemory, "limit is 3.50 MiB")
		_, err = open(t, g, nil).Eval(t.Context(), y, x.From(zeros(n)))
		must(t, err)
	}
}

func TestVariablesShareTheLimit(t *testing.T) {
	g := graph.New()
	zero := g.Const(zeros(1)).BroadcastTo(1 << 18)
	a, b := g.Var("a", zero), g.Var("b", zero)
	r := open(t, g, &Options{MemoryLimit: 3 << 19})
	_, err := r.Get(a)
	must(t, err)
	_, err = r.Get(b)
	failsWith(t, err, ErrMemory, "besides 1.00 MiB of variables", `Var "b"`)
	failsWith(t, r.Set(b, zeros(1<<18)), ErrMemory)
	must(t, r.Set(a, zeros(1<<18)))
}

func TestTheDefaultLimitRefusesWhatNoMachineHas(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	outer := x.Unsqueeze(1).Mul(x)
	// A view that repeats one element costs nothing to feed, however long it is.
	huge := tensor.Strided([]float32{1}, []int{1 << 26}, []int{0})
	if _, err := Eval(t.Context(), outer, x.From(huge)); strconv.IntSize == 64 {
		failsWith(t, err, ErrMemory, "16.0 PiB", "Mul")
	} else {
		failsWith(t, err, graph.ErrShape)
	}
}
