package graph_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// The devices' suite holds each device to the naive evaluator on these programs.
func TestLoopsAndBranchesEqualTheirUnrolledForms(t *testing.T) {
	results := func(seed uint64, unrolled bool) (all [][]float64) {
		c, given := sample.Flow(seed, unrolled), map[*ir.Node]*tensor.Tensor{}
		for _, g := range c.Given {
			given[graphir.Node(g.Node)] = g.Value.Tensor()
		}
		if err := c.Records().Check(graphir.Graph(c.Graph)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		outputs, _, err := naive.Run(c.Records(), given)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, output := range outputs {
			data, _ := tensor.Data[float64](output.Tensor())
			all = append(all, data)
		}
		return all
	}
	for seed := range uint64(400) {
		got, want := results(seed, false), results(seed, true)
		for i := range want {
			if !slices.EqualFunc(got[i], want[i], func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*(1+math.Abs(b)) }) {
				t.Fatalf("seed %d: output %d is\n%v\nbut unrolled\n%v", seed, i, got[i], want[i])
			}
		}
	}
}

func countTo(limit node) node {
	g := limit.Graph()
	return graph.While([]node{g.DimValue(0)},
		func(s []node) node { return s[0].Less(limit) },
		func(s []node) []node { return []node{s[0].Add(g.Int(1))} })[0]
}

func TestMistakesInControlFlowNameBothShapesAndTheLine(t *testing.T) {
	g := graph.New()
	x, flag := g.Input("x", tensor.Float32, 3, 4), g.Input("flag", tensor.Bool)
	give := func(nodes ...node) func() []node { return func() []node { return nodes } }
	scan := func(state, xs []node, next ...node) node {
		final, _ := graph.Scan(state, xs, func(_, _ []node) (_, _ []node) { return next, nil })
		return final[0]
	}
	while := func(cond node, next ...node) node {
		return graph.While([]node{x}, func([]node) node { return cond }, func([]node) []node { return next })[0]
	}
	for want, c := range map[string]struct {
		result   node
		sentinel error
	}{
		"returns float32[3 4], but the other returns float32[4 3]": {graph.If(flag, give(x), give(x.Transpose()))[0], graph.ErrShape},
		"returns float32[3 4], but the other returns bool[]":       {graph.If(flag, give(x), give(flag))[0], graph.ErrDType},
		"returns 2 nodes, but the other returns 1":                 {graph.If(flag, give(x, x), give(x))[1], graph.ErrShape},
		"the condition must be bool":                               {graph.If(x.Sum(), give(x), give(x))[0], graph.ErrDType},
		"a branch is nil":                                          {graph.If(flag, nil, give(x))[0], graph.ErrNode},
		"needs a dtype":                                            {graph.If(flag, give(g.Int(1)), give(g.Int(2)))[0], graph.ErrDType},
		"starts as float32[3 4], but the body returns float32[4]":  {scan([]node{x}, []node{x}, x.Sum(0)), graph.ErrShape},
		"lengths 3 and 5 must be equal":                            {scan([]node{x}, []node{x, g.Iota(5)}, x), graph.ErrShape},
		"needs a sequence":                                         {scan([]node{x}, nil, x), graph.ErrShape},
		"needs an axis":                                            {scan([]node{x}, []node{flag}, x), graph.ErrShape},
		"a node is nil":                                            {scan([]node{x}, []node{x}, nil), graph.ErrNode},
		"1 states, but the body returned 2":                        {while(flag, x, x), graph.ErrShape},
		"must have rank 0":                                         {while(x.Less(x), x), graph.ErrShape},
		"use Scan":                                                 {graph.Grad(while(flag, x).Sum(), x)[0], graph.ErrGradient},
	} {
		err := c.result.Err()
		if !errors.Is(err, c.sentinel) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "control_test.go:") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNamedDimsOfAStateAreCheckedWhenBound(t *testing.T) {
	g := graph.New()
	a, b := g.Input("a", tensor.Float32, "n"), g.Input("b", tensor.Float32, "m")
	final, _ := graph.Scan([]node{a}, []node{a}, func(_, x []node) (_, _ []node) { return []node{x[0].BroadcastTo("m")}, nil })
	_, err := scheduler.Eval(t.Context(), final[0], a.From(tensor.Of([]float32{1, 2})), b.From(tensor.Of([]float32{1, 2, 3})))
	if !errors.Is(err, graph.ErrShape) || !strings.Contains(err.Error(), "starts as [n], but the body returns [m]: lengths 2 (n) and 3 (m)") {
		t.Error(err)
	}
}

func TestAnArgumentOfABodyCannotBeUsedOutside(t *testing.T) {
	g := graph.New()
	var escaped node
	graph.Scan(nil, []node{g.Iota(3)}, func(_, x []node) (_, _ []node) {
		escaped = x[0].Neg()
		return nil, x
	})
	if _, err := scheduler.Eval(t.Context(), escaped); !errors.Is(err, graph.ErrNode) {
		t.Error(err)
	}
}

func TestOnlyWhatRunsCanFail(t *testing.T) {
	g := graph.New()
	flag, xs, index := g.Input("flag", tensor.Bool), g.Input("xs", tensor.Int64, "n"), g.Input("index", tensor.Int64)
	bad := func() []node { return []node{g.Iota(3).Take(index, 0)} }
	branch := graph.If(flag, bad, func() []node { return []node{g.Int(7)} })[0]
	loop, _ := graph.Scan([]node{index}, []node{xs}, func(_, _ []node) (_, _ []node) { return bad(), nil })
	for trips, fails := range []bool{false, true, true} {
		for _, y := range []node{branch, loop[0], branch.Add(loop[0])} {
			_, err := scheduler.Eval(t.Context(), y,
				flag.From(tensor.Scalar(fails)), xs.From(tensor.Of(make([]int64, trips))), index.From(tensor.Scalar(int64(3))))
			if errors.Is(err, graph.ErrIndex) != fails || !fails && err != nil {
				t.Errorf("with %d trips: %v", trips, err)
			}
		}
	}
	_, err := scheduler.Eval(t.Context(), branch.Add(bad()[0]), flag.From(tensor.Scalar(false)), index.From(tensor.Scalar(int64(3))))
	if !errors.Is(err, graph.ErrIndex) {
		t.Error("a check in a branch that was not taken hid the same check outside:", err)
	}
}

func TestAnEndlessWhileEndsWithItsContext(t *testing.T) {
	g := graph.New()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := scheduler.Eval(ctx, countTo(g.Int(math.MaxInt64).Cast(tensor.Int64))); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestNestingHasALimit(t *testing.T) {
	g := graph.New()
	flag := g.Input("flag", tensor.Bool)
	var nest func(depth int) []node
	nest = func(depth int) []node {
		if depth == 0 {
			return []node{flag}
		}
		return graph.If(flag, func() []node { return nest(depth - 1) }, func() []node { return []node{flag} })
	}
	for _, depth := range []int{ir.MaxNesting, ir.MaxNesting + 1} {
		_, err := scheduler.Eval(t.Context(), nest(depth)[0], flag.From(tensor.Scalar(true)))
		if (err != nil) != (depth > ir.MaxNesting) {
			t.Errorf("at depth %d: %v", depth, err)
		}
	}
}

func BenchmarkTripOfAScalarWhile(b *testing.B) {
	g := graph.New()
	limit := g.Input("limit", tensor.Int64)
	count, rt := countTo(limit), scheduler.New(g, nil)
	defer func() { expect.Success(b, rt.Close()) }()
	b.ReportAllocs()
	if _, err := rt.Eval(b.Context(), count, limit.From(tensor.Scalar(int64(b.N)))); err != nil {
		b.Fatal(err)
	}
}
