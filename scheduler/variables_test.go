package scheduler

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

func TestVariablesAreInitialisedOnFirstUse(t *testing.T) {
	s, o := newSpy(t)
	g := graph.New()
	a := g.Var("a", g.Const(vector(1, 2)))
	b := g.Var("b", a.Add(a))
	c := g.Var("c", a.Mul(b))
	late := g.Var("late", a)
	broken := g.Var("broken", a.Take(g.Const(tensor.Of([]int32{5})), 0))
	r := open(t, g, o)

	variableHolds(t, r, c, 2, 8)
	if n := s.memories.Load(); n != 3 {
		t.Errorf("%d variables were made, want a, b and c", n)
	}
	must(t, r.Set(a, vector(5, 6)))
	variableHolds(t, r, b, 2, 4)
	variableHolds(t, r, late, 5, 6)
	variableHolds(t, open(t, g, nil), late, 1, 2)

	_, err := r.Get(broken)
	failsWith(t, err, graph.ErrIndex)
	must(t, r.Set(broken, vector(7)))
	variableHolds(t, r, broken, 7)
}

func TestALongChainOfVariables(t *testing.T) {
	g := graph.New()
	v := g.Var("0", g.Const(vector(0)))
	for i := range 300 {
		v = g.Var(fmt.Sprint(i+1), v.Add(g.Scalar(1)))
	}
	variableHolds(t, open(t, g, nil), v, 300)
}

func TestGetAndSetCopy(t *testing.T) {
	g := graph.New()
	v, empty := g.Var("v", g.Const(zeros(2, 2))), g.Var("empty", g.Const(zeros(0, 3)))
	r := open(t, g, nil)
	lent := []float32{1, 2, 3, 4}
	must(t, r.Set(v, tensor.Of(lent, 2, 2).Transpose()))
	clear(lent)
	got, err := r.Get(v)
	must(t, err)
	data, err := tensor.Data[float32](got)
	must(t, err)
	clear(data)
	variableHolds(t, r, v, 1, 3, 2, 4)
	variableHolds(t, r, empty)

	failsWith(t, r.Set(v, zeros(4)), graph.ErrShape, `Var "v" (float32[2 2]`, "float32[4]", "Set at variables_test.go:")
	failsWith(t, r.Set(v, tensor.Of(make([]int32, 4), 2, 2)), graph.ErrDType, "int32")
	failsWith(t, r.Set(v, nil), graph.ErrValue)
	failsWith(t, r.Set(v, new(tensor.Tensor)), graph.ErrValue)
	failsWith(t, r.Set(v, tensor.Of(lent, 3, 3)), graph.ErrValue)
	failsWith(t, r.Set(v.Neg(), zeros(2, 2)), graph.ErrNode, "not a variable")
	other := graph.New()
	for _, n := range []*graph.Node{nil, v.Neg(), other.Var("v", other.Const(zeros(1)))} {
		_, err = r.Get(n)
		failsWith(t, err, graph.ErrNode)
	}
	variableHolds(t, r, v, 1, 3, 2, 4)
}

func TestARunReadsTheValuesFromBeforeIt(t *testing.T) {
	g := graph.New()
	a, b := g.Var("a", g.Const(vector(1, 2))), g.Var("b", g.Const(vector(3, 4)))
	r := open(t, g, nil)
	swap := compile(t, r, graph.Func{Outputs: []*graph.Node{a}, Updates: []graph.Update{graph.Assign(a, b), graph.Assign(b, a)}})
	var before tensor.Tensor
	must(t, swap.Run(t.Context(), a.Into(&before)))
	holds[float32](t, &before, 1, 2)
	variableHolds(t, r, a, 3, 4)
	must(t, swap.Run(t.Context()))
	variableHolds(t, r, b, 3, 4)
}

func TestUpdatesAllHappenOrNoneDoes(t *testing.T) {
	g := graph.New()
	order := g.Input("order", tensor.Int32, 3)
	count, table := g.Var("count", g.Const(vector(0))), g.Var("table", g.Const(vector(1, 2, 3)))
	r := open(t, g, nil)
	p := compile(t, r, updates(graph.Assign(count, count.Add(g.Scalar(1))), graph.Assign(table, table.Shuffle(order))))
	good := order.From(tensor.Of([]int32{2, 0, 1}))

	failsWith(t, p.Run(t.Context(), order.From(tensor.Of([]int32{2, 0, 0}))), graph.ErrIndex)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	failsWith(t, p.Run(cancelled, good), context.Canceled)
	variableHolds(t, r, count, 0)
	variableHolds(t, r, table, 1, 2, 3)

	must(t, p.Run(t.Context(), good))
	variableHolds(t, r, count, 1)
	variableHolds(t, r, table, 3, 1, 2)
}

func TestALostDeviceFailsEveryLaterCall(t *testing.T) {
	s, o := newSpy(t)
	g := graph.New()
	v, c := g.Var("v", g.Const(vector(1))), g.Const(vector(1))
	r := open(t, g, o)
	p := compile(t, r, updates(graph.Assign(v, v.Neg())))
	must(t, p.Run(t.Context()))

	passing := errors.New("passing trouble")
	s.onRun = func(*plan.Plan) error { return passing }
	failsWith(t, p.Run(t.Context()), passing)
	variableHolds(t, r, v, -1)

	s.onRun = func(*plan.Plan) error { return fmt.Errorf("%w: smoke", ErrDeviceLost) }
	failsWith(t, p.Run(t.Context()), ErrDeviceLost)
	s.onRun = nil
	for _, err := range everyCall(t, r, p, v, c) {
		failsWith(t, err, ErrDeviceLost, "smoke")
	}
}

// everyCall makes each call but Close, with a float32 variable of one element and a node that needs no feed.
func everyCall(t *testing.T, r *Runtime, p *Program, v, n *graph.Node) []error {
	_, compileErr := r.Compile(outputs(n))
	_, evalErr := r.Eval(t.Context(), n)
	_, getErr := r.Get(v)
	_, planErr := p.Plan()
	_, profileErr := p.Profile(t.Context())
	return []error{compileErr, evalErr, getErr, planErr, profileErr, r.Set(v, vector(1)), p.Run(t.Context())}
}

func TestReplaceChangesAllOrNothing(t *testing.T) {
	s, o := newSpy(t)
	g := graph.New()
	a, b, c := g.Var("a", g.Const(vector(1))), g.Var("b", g.Const(vector(2))), g.Var("c", g.Const(vector(3)))
	r := open(t, g, o)
	store, vars := r.engine(), []*ir.Node{graphir.Node(a), graphir.Node(b), graphir.Node(c)}
	good := []*tensor.Tensor{vector(4), vector(5), vector(6)}
	variableHolds(t, r, a, 1)

	failsWith(t, store.Replace(t.Context(), vars, []*tensor.Tensor{vector(4), vector(5), zeros(2)}), graph.ErrShape)
	s.onAlloc = func() error {
		if s.memories.Load() == 2 {
			return ErrMemory
		}
		return nil
	}
	failsWith(t, store.Replace(t.Context(), vars, good), ErrMemory, `Var "c"`)
	s.onAlloc = nil
	values, err := store.Read(t.Context(), vars)
	must(t, err)
	for i, value := range values {
		holds(t, value, float32(i+1))
	}

	must(t, store.Replace(t.Context(), vars, good))
	variableHolds(t, r, c, 6)
	s.onWrite = func() error { return errors.New("cable out") }
	failsWith(t, store.Replace(t.Context(), vars, good), ErrDeviceLost, "cable out")
	_, err = r.Get(a)
	failsWith(t, err, ErrDeviceLost)
}
