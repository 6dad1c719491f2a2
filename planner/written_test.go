package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/nn"
)

func TestCompositesKeepTheirNames(t *testing.T) {
	for want, build := range map[string]func(s *sketch, x *graph.Node) *graph.Node{
		"Relu":          func(_ *sketch, x *graph.Node) *graph.Node { return x.Relu() },
		"Clip":          func(s *sketch, x *graph.Node) *graph.Node { return x.Clip(s.Scalar(0), s.Scalar(6)) },
		"Exp Softmax":   func(_ *sketch, x *graph.Node) *graph.Node { return x.Exp().Softmax(-1) },
		"LayerNorm Mul": func(s *sketch, x *graph.Node) *graph.Node { return x.LayerNorm(1e-5, -1).Mul(s.floats(8)) },
		"MaxPool":       func(_ *sketch, x *graph.Node) *graph.Node { return x.MaxPool([]int{2, 2}, nil) },
		"Conv Relu": func(s *sketch, x *graph.Node) *graph.Node {
			return x.Conv(s.floats(4, 4, 3, 3), &graph.ConvOptions{Same: true}).Relu()
		},
		"Linear": func(s *sketch, x *graph.Node) *graph.Node {
			return nn.NewLinear(s.Graph, s.Key(1), "fc", 8, 8, nil).Apply(x)
		},
	} {
		s := newSketch()
		_, p := s.plan(t, build(s, s.floats(2, 4, 8, 8)))
		var got []string
		for _, step := range factsOf(t, p).Steps {
			got = append(got, step.Written...)
			if !strings.Contains(p.String(), strings.Join(step.Written, " ")+" ->") {
				t.Errorf("the text lacks %q:\n%s", step.Written, p)
			}
		}
		if strings.Join(slices.Compact(got), " ") != want {
			t.Errorf("got %q, want %s:\n%s", got, want, p)
		}
	}
}

func TestNodesKnowTheirComposite(t *testing.T) {
	s := newSketch()
	_, p := s.plan(t, s.floats(4, 8).Sin().Softmax(1).Cos())
	nodes := factsOf(t, p).Nodes
	mark := nodes[len(nodes)-2]
	for _, n := range nodes {
		within := n.Called == "Softmax" && n.ID != mark.ID
		if n.Op != "Const" && within != (n.PartOf != nil && *n.PartOf == mark.ID) || (n.Composite == "Softmax") != (n.ID == mark.ID) {
			t.Errorf("got %+v, where the mark is %+v", n, mark)
		}
	}
}

func TestAConvolutionCountsAsAProduct(t *testing.T) {
	s := newSketch()
	var y *graph.Node
	s.Scope("stem", func() { y = s.floats(1, 4, 8, 8).Conv(s.floats(4, 4, 3, 3), nil) })
	_, p := s.plan(t, y.Relu())
	if !slices.ContainsFunc(factsOf(t, p).Steps, func(step report.Step) bool { return step.Work == "matmul" && step.Scope == "stem" }) {
		t.Errorf("no step is the product of its scope:\n%s", p)
	}
}
