package stress

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// located is a node, with the line that it was written on.
type located struct {
	*graph.Node
	source string
}

func here(n *graph.Node) located {
	_, _, line, _ := runtime.Caller(1)
	return located{n, fmt.Sprint("mistakes_test.go:", line)}
}

func TestAMistakeNamesItsOpShapesAndLine(t *testing.T) {
	g := graph.New()
	x, y := g.Input("x", tensor.Float32, "n", 3), g.Input("y", tensor.Float32, "m", 3)
	indices, unfed := g.Input("indices", tensor.Int32, 2), here(g.Input("unfed", tensor.Float32, 7))
	feeds := []graph.Arg{x.From(zeros(2, 3)), y.From(zeros(5, 3)), indices.From(tensor.Of([]int32{0, 2}))}
	for _, c := range []struct {
		located
		sentinel error
		words    []string
	}{
		{here(x.MatMul(y.Slice(0, 0, 4))), graph.ErrShape, []string{"MatMul", "float32[n 3]", "float32[4 3]"}},
		{here(x.Add(y)), graph.ErrShape, []string{"Add", "float32[2 3]", "float32[5 3]"}},
		{here(x.Reshape(4, -1)), graph.ErrShape, []string{"Reshape", "float32[2 3]"}},
		{here(x.Sum(1).Mul(indices)), graph.ErrDType, []string{"Mul", "float32[n]", "int32[2]"}},
		{here(x.ArgMax(2)), graph.ErrAxis, []string{"ArgMax", "float32[n 3]"}},
		{here(x.Softmax(-3)), graph.ErrAxis, []string{"Softmax", "float32[n 3]"}},
		{here(x.Take(indices, 0)), graph.ErrIndex, []string{"Take", "float32[2 3]", "int32[2]"}},
		{here(x.Shuffle(indices)), graph.ErrIndex, []string{"Shuffle", "float32[2 3]", "int32[2]"}},
		{here(x.Slice(0, 1, 3)), graph.ErrIndex, []string{"Slice", "float32[2 3]"}},
		{here(indices.Mod(indices)), graph.ErrValue, []string{"Mod", "int32[2]"}},
		{unfed, graph.ErrFeed, []string{`"unfed"`, "float32[7]"}},
	} {
		_, err := scheduler.Eval(t.Context(), c.Abs().Max(), feeds...) // later ops must not take the blame
		failsWith(t, err, c.sentinel, append(c.words, c.source)...)
	}
}

func TestCheckFiniteBlamesTheFirstNode(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	input := here(g.Input("dirty", tensor.Float32))
	runs := g.Var("runs", g.Zeros(tensor.Int64))
	values := make([]float32, 100_000)
	values[len(values)-1] = 100
	overflow := here(x.Exp())
	root := here(x.Sqrt())
	logarithm := here(x.Neg().Log1p())
	rt := open(t, g, &scheduler.Options{CheckFinite: true})
	run := func(y *graph.Node) error {
		return compile(t, rt, y, graph.Assign(runs, runs.Add(g.Int(1)))).Run(t.Context(),
			x.From(tensor.Of(values)), input.From(tensor.Scalar(float32(math.NaN()))), y.Into(new(tensor.Tensor)))
	}

	for _, c := range []struct {
		culprit located
		output  *graph.Node
		op      string
	}{
		{overflow, overflow.Sub(overflow.Node).Sum(), "Exp"},
		{overflow, overflow.Tanh(), "Exp"},            // though the output is finite
		{overflow, x.Log().Add(overflow.Node), "Exp"}, // which was built before the Log
		{root, graph.Grad(root.Sum(), x)[0], "Grad"},  // whose slope at 0 is infinite
		{logarithm, logarithm.Neg(), "Log1p"},
		{input, input.Add(x), `"dirty"`},
		{here(x.Mul(x).Mul(x).Cast(tensor.Float16)), nil, "Cast"},
	} {
		if c.output == nil {
			c.output = c.culprit.Node
		}
		err := run(c.output)
		failsWith(t, err, graph.ErrNotFinite, c.op, c.culprit.source)
	}

	// Stable composites and infinite constants raise no false alarm.
	masked := x.Greater(g.Scalar(1)).Where(x, g.Scalar(-1e30))
	for _, y := range []*graph.Node{
		masked.Softmax(0), x.LogSoftmax(0), x.LogSumExp(), x.Sigmoid(), x.Softplus(), x.Log1p(), x.Neg().Expm1(), x.Gelu(), x.DivOrZero(x),
		x.Minimum(g.Scalar(math.Inf(1))), graph.Grad(x.Softplus().Sum(), x)[0], graph.Grad(x.Square().Pow(g.Scalar(2)).Sum(), x)[0],
		g.Key(1).Normal(tensor.Float32, "n"), x.IsNaN(), x.IsInf(),
	} {
		must(t, run(y))
	}
}
