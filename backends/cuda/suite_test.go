package cuda

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// Each case runs twice, and so once as a graph; then again with an allocation for each buffer.
func TestSuite(t *testing.T) {
	t.Parallel()
	r := openRig(t, setup{})
	t.Log(r.device)
	o := suite.Options{OpChecks: 500, DAGChecks: 250, Twins: []*backends.Device{openRig(t, setup{exact: true}).device}}
	if r.standin != nil {
		o.OpChecks, o.DAGChecks, o.MaxElements, o.SkipLongSum = 120, 60, 20_000, true
	}
	if testing.Short() {
		o.OpChecks, o.DAGChecks, o.DTypes = o.OpChecks/10, o.DAGChecks/10, []tensor.DType{tensor.Float32}
	}
	r.runtime(t, graph.New()) // which keeps the frames and the pool from one case to the next
	suite.Run(t, r.device, o)
}

func TestRandomBitsAreTheCPUs(t *testing.T) {
	t.Parallel()
	g := graph.New()
	step := g.Input("step", tensor.Int64) // which keeps the planner from folding the draws
	key := g.Key(7).Split("test").At(step)
	draws := map[string]*graph.Node{"Perm": key.Perm(3001)}
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64} {
		draws["Uniform "+dtype.String()] = key.Uniform(dtype, 7, 143)
		draws["Normal "+dtype.String()] = key.Normal(dtype, 7, 143)
	}
	var all []*graph.Node
	for _, draw := range draws {
		all = append(all, draw)
	}
	draw := func(d *backends.Device) map[string]*tensor.Tensor {
		results := map[string]*tensor.Tensor{}
		args := []graph.Arg{step.From(tensor.Scalar(1<<40 + int64(3)))}
		for name, n := range draws {
			results[name] = new(tensor.Tensor)
			args = append(args, n.Into(results[name]))
		}
		check(t, compile(t, newRuntime(t, g, d), outputs(all...)).Run(t.Context(), args...))
		return results
	}
	got, want := draw(openRig(t, setup{}).device), draw(cpu.New(nil))
	for name := range draws {
		wantElements(t, name, ir.ArrayOf(got[name]).Bytes(), ir.ArrayOf(want[name]).Bytes())
	}
}

// The maths functions are CUDA's own, so only a GPU shows their rounding.
func TestMathsKeepsItsBoundsOverTheWholeRange(t *testing.T) {
	t.Parallel()
	r, n := openRig(t, setup{}), 1<<18
	if r.standin != nil {
		t.Skip("the stand-in has the host's maths functions")
	}
	random := rand.New(rand.NewPCG(1, 0))
	for dtype, exponents := range map[tensor.DType]int{tensor.Float32: 150, tensor.Float64: 1075} {
		c := sample.New()
		draw := func() *graph.Node {
			data := make([]float64, n)
			for i := range data {
				reach := []int{exponents, 10, 2}[i%3]
				data[i] = math.Ldexp(4*random.Float64()-2, random.IntN(2*reach)-reach)
			}
			if dtype == tensor.Float32 {
				return c.Feed(tensor.Of(mapped(data, func(v float64) float32 { return float32(v) })))
			}
			return c.Feed(tensor.Of(data))
		}
		x, y := draw(), draw()
		c.Fetch(x.Exp(), x.Log(), x.Tanh(), x.Sigmoid(), x.Erf(), x.Sin(), x.Cos(), x.Sqrt(), x.Div(y), x.Abs().Pow(y), x.Atan2(y))
		if err := suite.Check(c, r.device); err != nil {
			t.Errorf("%v: %v", dtype, err)
		}
	}
}
