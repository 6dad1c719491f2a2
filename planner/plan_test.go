package planner_test

import (
	"context"
	"strconv"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/tensor"
)

// A sketch builds a graph whose inputs have fixed shapes, and plans it without any data.
type sketch struct {
	*graph.Graph
	request plan.Request
	names   int
}

func newSketch() *sketch {
	return &sketch{Graph: graph.New(), request: plan.Request{Target: plan.CPU(16, 4)}}
}

func (s *sketch) newName() string {
	s.names++
	return "x" + strconv.Itoa(s.names)
}

func (s *sketch) typed(t tensor.DType, dims ...int) *graph.Node {
	n := s.Input(s.newName(), t, dims)
	s.request.Inputs = append(s.request.Inputs, graphir.Node(n))
	s.request.Feeds = append(s.request.Feeds, array.RowMajor(dims))
	return n
}

func (s *sketch) floats(dims ...int) *graph.Node { return s.typed(tensor.Float32, dims...) }

func (s *sketch) indices(dims ...int) *graph.Node { return s.typed(tensor.Int64, dims...) }

func (s *sketch) variable(name string, dims ...int) *graph.Node {
	return s.Var(name, s.Const(tensor.Scalar(float32(0))).BroadcastTo(dims))
}

func (s *sketch) update(v, value *graph.Node) {
	s.request.Func.Updates = append(s.request.Func.Updates, ir.Update{Var: graphir.Node(v), Value: graphir.Node(value)})
}

func (s *sketch) fetch(outputs []*graph.Node) {
	for _, n := range outputs {
		s.request.Func.Outputs = append(s.request.Func.Outputs, graphir.Node(n))
	}
}

// A failer is a test, or one case of a property test.
type failer interface {
	Helper()
	Fatal(args ...any)
	Context() context.Context
}

func (s *sketch) plan(t failer, outputs ...*graph.Node) (*plan.Plan, *planner.Plan) {
	t.Helper()
	s.fetch(outputs)
	if err := s.request.Func.Check(box.Open((*box.Box[ir.Graph])(s.Graph))); err != nil {
		t.Fatal(err)
	}
	public, err := planner.MakeVerified(t.Context(), &s.request)
	if err != nil {
		t.Fatal(err)
	}
	p := box.Open((*box.Box[plan.Plan])(public))
	return p, public
}
