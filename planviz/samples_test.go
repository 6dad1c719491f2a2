package planviz

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

var must = expect.Success

// A sample is a graph whose inputs have fixed shapes and are fed zeros.
type sample struct {
	*graph.Graph
	fn   graph.Func
	args []graph.Arg
}

func newSample() *sample { return &sample{Graph: graph.New()} }

func (s *sample) floats(name string, dims ...int) *graph.Node {
	x := s.Input(name, tensor.Float32, dims)
	s.args = append(s.args, x.From(tensor.Strided([]float32{0}, dims, make([]int, len(dims)))))
	return x
}

func (s *sample) matrix(name string, rows, columns int) *graph.Node {
	x := s.Input(name, tensor.Float32, rows, columns)
	s.args = append(s.args, x.From(tensor.Of(make([]float32, rows*columns), rows, columns)))
	return x
}

func (s *sample) fetch(outputs ...*graph.Node) *sample {
	for _, output := range outputs {
		s.fn.Outputs, s.args = append(s.fn.Outputs, output), append(s.args, output.Into(new(tensor.Tensor)))
	}
	return s
}

func (s *sample) dense(name string, x *graph.Node, width int) (y *graph.Node) {
	s.Scope(name, func() {
		w := s.Var("w", s.Zeros(tensor.Float32, x.Dim(-1), width))
		y = x.MatMul(w).Add(s.Var("b", s.Zeros(tensor.Float32, width)))
	})
	return y
}

func (s *sample) compile(t testing.TB) *scheduler.Program {
	t.Helper()
	rt := scheduler.New(s.Graph, &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 2})})
	t.Cleanup(func() { must(t, rt.Close()) })
	program, err := rt.Compile(s.fn)
	must(t, err)
	return program
}

func (s *sample) plan(t testing.TB) *planner.Plan {
	t.Helper()
	p, err := s.compile(t).Plan(s.args...)
	must(t, err)
	return p
}

func (s *sample) profile(t testing.TB) *planner.Plan {
	t.Helper()
	program := s.compile(t)
	must(t, program.Run(t.Context(), s.args...))
	p, err := program.Profile(t.Context(), s.args...)
	must(t, err)
	return p
}

func render(t testing.TB, write func(io.Writer, *planner.Plan) error, p *planner.Plan) []byte {
	t.Helper()
	var document bytes.Buffer
	must(t, write(&document, p))
	return document.Bytes()
}

// distances has five nodes.
func distances() *sample {
	s := newSample()
	x, centre := s.matrix("points", 4096, 64), s.matrix("centre", 1, 64)
	return s.fetch(x.Sub(centre).Abs().Sum(1).Named("distance"))
}

// transformer has about 50 nodes for each block, or 250 if it trains.
func transformer(blocks int, trains bool) *sample {
	const tokens, width = 64, 64
	s := newSample()
	x := s.matrix("tokens", tokens, width)
	for i := range blocks {
		s.Scope(fmt.Sprint("block", i), func() {
			s.Scope("attention", func() {
				in := x.LayerNorm(1e-5, 1)
				scores := s.dense("query", in, width).MatMul(s.dense("key", in, width).Transpose())
				x = x.Add(scores.Softmax(1).MatMul(s.dense("value", in, width)))
			})
			s.Scope("mlp", func() { x = x.Add(s.dense("down", s.dense("up", x, 4*width).Gelu(), width)) })
		})
	}
	if !trains {
		return s.fetch(x.Named("features"))
	}
	loss, weights := x.Square().Mean().Named("loss"), s.Vars()
	s.fn.Updates = optim.SGD{Rate: s.Scalar(0.01)}.Updates(weights, graph.Grad(loss, weights...))
	return s.fetch(loss)
}

// convolutions has repeated blocks that take Winograd's steps, a named dim and narrow weights.
func convolutions() *sample {
	const channels, side = 64, 32
	s := newSample()
	x := s.Input("pixels", tensor.Float32, "batch", channels, side, side)
	s.args = append(s.args, x.From(tensor.Of(make([]float32, 2*channels*side*side), 2, channels, side, side)))
	for i := range 8 {
		kernel := s.Const(tensor.Of(slices.Repeat([]float32{float32(i)}, channels*channels*9), channels, channels, 3, 3))
		s.Scope(fmt.Sprint("block", i), func() { x = x.Conv(kernel, &graph.ConvOptions{Same: true}).Relu() })
	}
	s.Scope("head", func() { x = x.Mean(2, 3).MatMul(s.Var("w", s.Zeros(tensor.Int8, channels, 10)).Cast(tensor.Float32)) })
	return s.fetch(x)
}

// control has a Scan of 20 trips, an If that takes its second branch, and a While of 3 trips.
func control() *sample {
	type nodes = []*graph.Node
	s := newSample()
	xs, w := s.matrix("xs", 20, 64), s.Var("w", s.Ones(tensor.Float32, 64, 64))
	var h nodes
	s.Scope("rnn", func() {
		h, _ = graph.Scan(nodes{s.Zeros(tensor.Float32, 1, 64)}, nodes{xs}, func(h, x nodes) (next, y nodes) {
			return nodes{h[0].MatMul(w).Add(x[0]).Tanh().MatMul(w).Softmax(1)}, nil
		})
	})
	h = graph.If(xs.Sum().Greater(s.Scalar(1)), func() nodes { return nodes{h[0].Relu()} }, func() nodes { return nodes{h[0].Exp()} })
	h = graph.While(nodes{s.Zeros(tensor.Int32), h[0]},
		func(state nodes) *graph.Node { return state[0].Less(s.Int(3)) },
		func(state nodes) nodes { return nodes{state[0].Add(s.Int(1)), state[1].Sqrt()} })
	return s.fetch(h[1].Named("h"))
}

// padded has a length that its plan reads as it runs.
func padded() *sample {
	s := newSample()
	x := s.Input("x", tensor.Float32, 2, "time")
	s.args = append(s.args, x.From(tensor.Of(make([]float32, 2*120), 2, 120)))
	for range 100 {
		x = x.Sin()
	}
	return s.fetch(x.Softmax(1))
}

// chain has no scopes, and a step for every three nodes.
func chain(steps int) *sample {
	s := newSample()
	x, w := s.matrix("x", 8, 8), s.matrix("w", 8, 8)
	for range steps {
		x = w.MatMul(x).Tanh().Transpose()
	}
	return s.fetch(x)
}

// awkwardNames would each break some format if it were pasted in.
var awkwardNames = []string{
	`say "hi"`, "two\nlines", "<b>bold<b> & &amp;", "</script><script>console.error('ran')</script>", "<!--",
	"重み", "وزن", `back\slash \N \G \`, "{{.}} ${x} -> ; }", "bell\a\x00\xff\u202e",
}

// awkward uses each of awkwardNames for an input, a variable, a scope and an output.
func awkward() *sample {
	s := newSample()
	for i, name := range awkwardNames {
		x := s.floats(name, 4, 4+i)
		s.Scope(name, func() {
			v := s.Var("v", s.Zeros(tensor.Float32, 4+i, 4))
			y := x.MatMul(v).Exp()
			s.fn.Updates = append(s.fn.Updates, graph.Assign(v, x.Transpose().MatMul(y)))
			s.fetch(y.Named("y"))
		})
	}
	return s
}

// shownNames is how awkwardNames should read.
var shownNames = []string{
	`say "hi"`, `two\nlines`, "<b>bold<b> & &amp;", "</script><script>console.error('ran')</script>", "<!--",
	"重み", "وزن", `back\slash \N \G \`, "{{.}} ${x} -> ; }", `bell\a\x00` + "\ufffd" + `\u202e`,
}

// assorted has routines, a step of many loops, scalars, empty tensors and a transposed copy.
func assorted() *sample {
	s := newSample()
	x := s.matrix("x", 48, 40)
	order := s.Input("order", tensor.Int64, 3)
	s.args = append(s.args, order.From(tensor.Of([]int64{2, 0, 1})))
	best, _ := x.TopK(3, 1)
	var parts []*graph.Node
	for i := range 6 {
		parts = append(parts, x.Slice(0, i, 2*i+1))
	}
	return s.fetch(
		best.Shuffle(order, 1), x.ScatterAdd(order, best, 1), graph.Concat(0, parts...), x.Transpose(), x.Sum().Sqrt(),
		x.Slice(0, 0, 0).Exp(), x.Reshape(6, 8, 40).Transpose(1, 0, 2).Max(2), s.Ones(tensor.Float32), order)
}

// onStreams relabels a profiled plan as a GPU would.
func onStreams(p *planner.Plan) *planner.Plan {
	record := *subjectOf(p).record
	record.Steps = slices.Clone(record.Steps)
	for i, step := range record.Steps {
		relabelled := *step
		relabelled.Placement = plan.Placement{Emitter: "cuda", Sharing: "map <<<300, 256>>>", Chunks: 300, Stream: i % 2}
		record.Steps[i] = &relabelled
	}
	return (*planner.Plan)(box.New(record))
}
