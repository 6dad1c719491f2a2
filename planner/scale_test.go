package planner_test

import (
	"strconv"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func chain(s *sketch, size int) (end, start *graph.Node) {
	start, y := s.floats(64), s.floats(64)
	end = start
	for range size / 2 {
		end = end.Mul(y).Tanh()
	}
	return end, start
}

// large holds graphs that need about size nodes, in the shapes that would show a pass that is not linear.
var large = []struct {
	name  string
	build func(s *sketch, size int) []*graph.Node
}{
	{"chain", func(s *sketch, size int) []*graph.Node {
		end, _ := chain(s, size)
		return nodes(end)
	}},
	{"gradient of a chain", func(s *sketch, size int) []*graph.Node {
		end, start := chain(s, size/3)
		return graph.Grad(end.Sum(), start)
	}},
	{"chain of cheap values used twice", func(s *sketch, size int) []*graph.Node {
		x := s.floats(64)
		for range size / 2 {
			x = x.Add(x.Step(0, -1))
		}
		return nodes(x)
	}},
	{"chain of views", func(s *sketch, size int) []*graph.Node {
		x := s.floats(6, 10)
		for range size / 2 {
			x = x.Transpose().Reshape(6, 10)
		}
		return nodes(x)
	}},
	{"chain of gathers", func(s *sketch, size int) []*graph.Node {
		table, at := s.indices(64), s.indices(64)
		for range size {
			at = table.Take(at, 0)
		}
		return nodes(at)
	}},
	{"chain of gathers along two axes", func(s *sketch, size int) []*graph.Node {
		x, at := s.floats(8, 8), s.indices(8, 8)
		for i := range size {
			x = x.TakeAlong(at, i%2)
		}
		return nodes(x.Add(s.floats(8, 8, 8).Sum(2)))
	}},
	{"chain of products", func(s *sketch, size int) []*graph.Node {
		x, w := s.floats(16, 16), s.floats(16, 16)
		for range size / 2 {
			x = x.MatMul(w).Tanh()
		}
		return nodes(x)
	}},
	{"gradient of layers", func(s *sketch, size int) []*graph.Node {
		x, weights := s.floats(16, 16), make([]*graph.Node, size/10)
		for i := range weights {
			weights[i] = s.floats(16, 16)
			x = x.MatMul(weights[i]).Tanh()
		}
		return graph.Grad(x.Sum(), weights...)
	}},
	{"chain of reductions", func(s *sketch, size int) []*graph.Node {
		x := s.floats(16, 16)
		for range size / 3 {
			x = x.Sub(x.Max(1).Unsqueeze(1))
		}
		return nodes(x)
	}},
	{"many outputs", func(s *sketch, size int) (outputs []*graph.Node) {
		x := s.floats(64).Exp()
		for i := range size / 2 {
			outputs = append(outputs, x.Add(s.Int(int64(i))))
		}
		return outputs
	}},
	{"sum of many inputs", func(s *sketch, size int) []*graph.Node {
		total := s.floats(64)
		for range size / 2 {
			total = total.Add(s.floats(64))
		}
		return nodes(total)
	}},
	{"sum of many slices", func(s *sketch, size int) []*graph.Node {
		x, total := s.floats(size, 8).Exp(), s.floats(1, 8)
		for i := range size / 2 {
			total = total.Add(x.Slice(0, i, i+1))
		}
		return nodes(total)
	}},
	{"chain of padded images, each read again", func(s *sketch, size int) []*graph.Node {
		images := nodes(s.floats(1, 4, 5, 5).Conv(s.floats(4, 4, 1, 1), nil))
		for i := range size / 8 {
			images = append(images, images[i].Pad(2, 1, 0, s.Int(0)))
		}
		for i, image := range images {
			images[i] = image.Max()
		}
		return images
	}},
	{"wide Concat", func(s *sketch, size int) []*graph.Node {
		x, parts := s.floats(64), make([]*graph.Node, size/2)
		for i := range parts {
			parts[i] = x.Add(s.Int(int64(i)))
		}
		return nodes(graph.Concat(0, parts...).Exp())
	}},
	{"many updates", func(s *sketch, size int) []*graph.Node {
		rate := s.floats().Exp()
		for range size / 2 {
			v := s.variable(s.newName(), 64)
			s.update(v, v.Mul(rate))
		}
		return nil
	}},
}

// A pass that is exponential in any of them would never end.
func TestLargeGraphsKeepTheRules(t *testing.T) {
	for _, c := range large {
		t.Run(c.name, func(t *testing.T) {
			s := newSketch()
			s.plan(t, c.build(s, 600)...)
		})
	}
}

// BenchmarkLargeGraphs plans each at two sizes, so that the time for each node shows whether it grows.
func BenchmarkLargeGraphs(b *testing.B) {
	for _, c := range large {
		for _, size := range []int{10_000, 100_000} {
			b.Run(c.name+"/"+strconv.Itoa(size), func(b *testing.B) {
				s := newSketch()
				s.fetch(c.build(s, size))
				for b.Loop() {
					if _, err := planner.Make(b.Context(), &s.request); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(len(ir.Needed(s.request.Func))), "nodes")
			})
		}
	}
}

// BenchmarkFirstResult compiles a graph of ten ops on a new runtime, and runs it once.
func BenchmarkFirstResult(b *testing.B) {
	g := graph.New()
	x, w := g.Input("x", tensor.Float32, 32, 64), g.Input("w", tensor.Float32, 64)
	y := x.Mul(w).Add(w).Tanh().Sub(x).Abs().Sqrt().Maximum(w).Neg().Div(w).ArgMax(1)
	args := []graph.Arg{x.From(tensor.Of(make([]float32, 32*64), 32, 64)), w.From(tensor.Of(make([]float32, 64)))}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := scheduler.Eval(b.Context(), y, args...); err != nil {
			b.Fatal(err)
		}
	}
}
