package mathtest

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/exact"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// A function is one row of the accuracy table in docs/ops.md. A unary one ignores y.
type function struct {
	name   string
	build  func(x, y *graph.Node) *graph.Node
	want   func(x, y exact.Real) exact.Real
	draw   func(d drawer) (x, y float64)
	bounds [2]float64 // in ULP, for Float32 and Float64
	// ofArgument counts ULP of x rather than of the result, for a formula that cancels as its result vanishes.
	ofArgument bool
}

func unary(op func(*graph.Node) *graph.Node) func(x, _ *graph.Node) *graph.Node {
	return func(x, _ *graph.Node) *graph.Node { return op(x) }
}

var one = exact.Of(1)

func gelu(x, _ exact.Real) exact.Real {
	return x.Mul(one.Add(exact.Erf(x.Div(exact.Of(2).Sqrt())))).Scale(-1)
}

func geluTanh(x, _ exact.Real) exact.Real {
	cubic := exact.Of(44715).Div(exact.Of(1e6)).Mul(x).Mul(x).Mul(x)
	return x.Mul(one.Add(exact.Tanh(exact.Of(2).Div(exact.Pi()).Sqrt().Mul(x.Add(cubic))))).Scale(-1)
}

// lowerGamma sums the series of P(a, x), for an a that is a whole number of halves.
func lowerGamma(a, x exact.Real) exact.Real {
	gamma, n := one, a
	for ; n.Float() > 0; n = n.Sub(one) {
		gamma = gamma.Mul(n)
	}
	if n.Float() < 0 {
		gamma = gamma.Mul(exact.Pi().Sqrt())
	}
	sum := one
	for term, n := one, a.Add(one); term.Div(sum).Float() > 0x1p-250; n = n.Add(one) {
		term = term.Mul(x).Div(n)
		sum = sum.Add(term)
	}
	return sum.Mul(exact.Exp(exact.Log(x).Mul(a).Sub(x))).Div(gamma)
}

func gammaArguments(d drawer) (a, x float64) {
	a = float64(1+d.IntN(int(d.oneOf(8, 100)))) / 2
	return a, d.oneOf(100*(1-d.Float64()), a*math.Exp2(d.within(1)), math.Abs(d.magnitude(-12, 3)))
}

func upTo(limit float64) func(d drawer) (x, y float64) {
	return func(d drawer) (x, y float64) { return d.oneOf(d.within(limit), d.within(2), d.magnitude(-100, 0)), 0 }
}

var functions = []function{
	{
		name: "Log1p", build: unary((*graph.Node).Log1p), bounds: [2]float64{4, 4},
		want: func(x, _ exact.Real) exact.Real { return exact.Log(x.Add(one)) },
		draw: func(d drawer) (x, y float64) {
			return d.oneOf(d.magnitude(-100, -1), d.within(0.999), math.Abs(d.magnitude(-2, 126))), 0
		},
	},
	{
		name: "Expm1", build: unary((*graph.Node).Expm1), draw: upTo(88), bounds: [2]float64{4, 4},
		want: func(x, _ exact.Real) exact.Real { return exact.Exp(x).Sub(one) },
	},
	{
		name: "Softplus", build: unary((*graph.Node).Softplus), draw: upTo(88), bounds: [2]float64{4, 4},
		want: func(x, _ exact.Real) exact.Real { return exact.Log(exact.Exp(x).Add(one)) },
	},
	{name: "Gelu", build: unary((*graph.Node).Gelu), want: gelu, draw: upTo(10), bounds: [2]float64{3, 3}, ofArgument: true},
	{name: "GeluTanh", build: unary((*graph.Node).GeluTanh), want: geluTanh, draw: upTo(10), bounds: [2]float64{3, 3}, ofArgument: true},
	{name: "IGamma", build: (*graph.Node).IGamma, want: lowerGamma, draw: gammaArguments, bounds: [2]float64{1, 2000}},
	{
		name: "IGammac", build: (*graph.Node).IGammac, draw: gammaArguments, bounds: [2]float64{1, 2000},
		want: func(a, x exact.Real) exact.Real { return one.Sub(lowerGamma(a, x)) },
	},
}

func TestTheOtherFunctionsKeepTheirBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("the reference takes seconds")
	}
	for _, f := range functions {
		for i, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			t.Run(f.name+"/"+dtype.String(), func(t *testing.T) { f.check(t, dtype, f.bounds[i]) })
		}
	}
}

func (f function) check(t *testing.T, dtype tensor.DType, bound float64) {
	d := drawer{rand.New(rand.NewPCG(1, uint64(dtype))), limitsOf(dtype), dtype}
	var xs, ys []float64
	var wants []exact.Real
	for range *samples {
		x, y := f.draw(d)
		x, y = round(dtype, x), round(dtype, y)
		xs, ys, wants = append(xs, x), append(ys, y), append(wants, f.want(exact.Of(x), exact.Of(y)))
	}
	for _, device := range []*backends.Device{cpu.New(nil), cpu.New(&cpu.Options{Portable: true})} {
		worst, at := 0.0, 0
		for i, got := range f.run(t, device, dtype, xs, ys) {
			scale := wants[i].Float()
			if f.ofArgument {
				scale = xs[i]
			}
			unit := max(math.Ilogb(scale), d.lowest) - d.fraction
			if miss := math.Abs(exact.Of(got).Sub(wants[i]).Scale(-unit).Float()); miss > worst {
				worst, at = miss, i
			}
		}
		t.Logf("%v: %.2f ULP at (%v, %v)", device, worst, xs[at], ys[at])
		if worst > bound {
			t.Fail()
		}
	}
}

func (f function) run(t *testing.T, device *backends.Device, dtype tensor.DType, xs, ys []float64) []float64 {
	g := graph.New()
	x, y := g.Input("x", tensor.Float64, "n"), g.Input("y", tensor.Float64, "n")
	rt := scheduler.New(g, &scheduler.Options{Device: device})
	result, err := rt.Eval(t.Context(), f.build(x.Cast(dtype), y.Cast(dtype)).Cast(tensor.Float64), x.From(tensor.Of(xs)), y.From(tensor.Of(ys)))
	if err != nil {
		t.Fatal(err)
	}
	got, err := tensor.Data[float64](result)
	if err := errors.Join(err, rt.Close()); err != nil {
		t.Fatal(err)
	}
	return got
}
