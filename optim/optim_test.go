package optim_test

import (
	"errors"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/tensor"
)

func list(nodes ...*graph.Node) []*graph.Node { return nodes }

func TestStateIsNamedAfterItsVariable(t *testing.T) {
	g := graph.New()
	w, b := g.Var("w", g.Ones(tensor.Float16, 2)), g.Var("b", g.Ones(tensor.Float64))
	rate := g.Scalar(0.1)
	for _, o := range []optimiser{
		optim.SGD{Rate: rate}, optim.SGD{Rate: rate, Momentum: rate}, optim.AdamW{Rate: rate},
		optim.RMSProp{Rate: rate}, optim.AdaGrad{Rate: rate},
	} {
		o.Updates(list(w), list(w))
	}
	optim.Adam{Rate: rate}.Updates(list(w, b), list(w, b))
	g.Scope("again", func() { optim.Adam{Rate: rate}.Updates(list(b), list(b)) })

	var got []string
	for _, v := range g.Vars()[2:] {
		got = append(got, v.String())
	}
	// Checkpoints hold these names.
	want := []string{
		"sgd/w/velocity float32[2]", "adamw/w/step int64[]", "adamw/w/mean float32[2]", "adamw/w/square float32[2]",
		"rmsprop/w/square float32[2]", "adagrad/w/sum float32[2]",
		"adam/w/step int64[]", "adam/w/mean float32[2]", "adam/w/square float32[2]",
		"adam/b/step int64[]", "adam/b/mean float64[]", "adam/b/square float64[]",
		"again/adam/b/step int64[]", "again/adam/b/mean float64[]", "again/adam/b/square float64[]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGroupsOfVariablesHaveTheirOwnRates(t *testing.T) {
	g := graph.New()
	a, b := g.Var("a", g.Ones(tensor.Float32)), g.Var("b", g.Ones(tensor.Float32))
	fed := g.Input("rate", tensor.Float32)
	rt, train := compile(t, g, graph.Func{Updates: slices.Concat(
		optim.Adam{Rate: g.Scalar(0.5)}.Updates(list(a), list(a)),
		optim.Adam{Rate: fed}.Updates(list(b), list(b)),
	)})
	run(t, train, fed.From(tensor.Scalar[float32](0.25)))
	near(t, append(floats(t, rt, a), floats(t, rt, b)...), []float64{0.5, 0.75}, 1e-6)
}

// In Float16, both the square of this gradient and Epsilon are 0.
func TestHalvesSurviveTinyGradients(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		g := graph.New()
		w := g.Var("w", g.Ones(dtype, 2))
		grad := g.Const(tensor.Of([]float64{0, 1e-4})).Cast(dtype)
		rt, train := compile(t, g, graph.Func{Updates: optim.Adam{Rate: g.Scalar(0.25)}.Updates(list(w), list(grad))})
		run(t, train)
		near(t, floats(t, rt, w), []float64{1, 0.75}, 0)
	}
}

func TestClipping(t *testing.T) {
	for _, c := range []struct{ scale, want float64 }{{0, 0}, {0.125, 0.125}, {1, 0.5}, {0x1p100, 0.5}} {
		g := graph.New()
		rt, _ := compile(t, g, graph.Func{})
		grads := list(g.Scalar(3*c.scale).Cast(tensor.Float32), g.Scalar(2*c.scale).Cast(tensor.BFloat16).BroadcastTo(4))
		clipped, norm := optim.ClipByGlobalNorm(grads, 2.5)
		near(t, floats(t, rt, norm), []float64{5 * c.scale}, 0)
		near(t, floats(t, rt, clipped[0]), []float64{3 * c.want}, 1e-6)
		near(t, floats(t, rt, clipped[1]), slices.Repeat([]float64{2 * c.want}, 4), 0)
	}
}

func TestMistakes(t *testing.T) {
	g := graph.New()
	n, rate := g.Scalar, g.Scalar(0.1)
	w, count := g.Var("w", g.Ones(tensor.Float32, 2)), g.Var("count", g.Zeros(tensor.Int32))
	foreign := graph.New().Input("x", tensor.Float32, 2)
	rt, _ := compile(t, g, graph.Func{})
	compiled := func(updates []graph.Update) error {
		_, err := rt.Compile(graph.Func{Updates: updates})
		return err
	}
	with := func(o optimiser) (err error) {
		g.Scope(g.Ones(tensor.Bool).String(), func() { err = compiled(o.Updates(list(w), list(w))) })
		return err
	}
	of := func(vars, grads []*graph.Node) error { return compiled(optim.Adam{Rate: rate}.Updates(vars, grads)) }
	clip := func(limit float64, grads ...*graph.Node) error {
		clipped, norm := optim.ClipByGlobalNorm(grads, limit)
		if len(clipped) != len(grads) || len(grads) > 0 && clipped[0].Err() == nil {
			return nil
		}
		return norm.Err()
	}
	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{with(optim.SGD{}), graph.ErrNode, "Rate is required"},
		{with(optim.AdamW{}), graph.ErrNode, "optim.AdamW.Updates at"},
		{with(optim.SGD{Rate: rate, Nesterov: true}), graph.ErrNode, "Nesterov needs a Momentum"},
		{with(optim.SGD{Rate: n(-1)}), graph.ErrValue, "Rate is -1"},
		{with(optim.SGD{Rate: n(math.NaN())}), graph.ErrValue, "Rate is NaN"},
		{with(optim.SGD{Rate: w}), graph.ErrShape, "Rate must be a scalar"},
		{with(optim.SGD{Rate: count}), graph.ErrDType, "Rate must be a float"},
		{with(optim.SGD{Rate: foreign}), graph.ErrNode, "another graph"},
		{with(optim.SGD{Rate: w.Sum(3)}), graph.ErrAxis, "Sum"},
		{with(optim.Adam{Rate: rate, Beta2: g.Int(1)}), graph.ErrValue, "Beta2 is 1, but must be at least 0 and below 1"},
		{with(optim.RMSProp{Rate: rate, Decay: n(99)}), graph.ErrValue, "Decay is 99"},
		{with(optim.AdaGrad{Rate: rate, Epsilon: n(-1)}), graph.ErrValue, "Epsilon is -1"},
		{of(list(w), nil), graph.ErrNode, "1 variables and 0 gradients"},
		{of(list(nil), list(nil)), graph.ErrNode, "nil"},
		{of(list(w), list(foreign)), graph.ErrNode, "another graph"},
		{of(list(w.Neg()), list(w)), graph.ErrNode, "is not a variable"},
		{of(list(w, w), list(w, w)), graph.ErrNode, `"w" is listed twice`},
		{of(list(count), list(count)), graph.ErrDType, `"count"`},
		{of(list(w), list(w.Cast(tensor.Float64))), graph.ErrDType, "optim.Adam.Updates(float32[2], float64[2]) at"},
		{of(list(w), list(w.Sum())), graph.ErrShape, "one shape"},
		{of(list(count), graph.Grad(w.Sum(), count)), graph.ErrGradient, "Grad("},
		{errors.Join(of(list(w), list(w)), of(list(w), list(w))), graph.ErrName, "already used"},
		{clip(1), graph.ErrNode, "no gradients"},
		{clip(0, w), graph.ErrValue, "optim.ClipByGlobalNorm(float32[2]) at"},
		{clip(1, w, count), graph.ErrDType, "gradient 1"},
		{clip(1, w, nil), graph.ErrNode, "nil"},
		{optim.StepDecay{Rate: 1, Factor: 0.5}.At(count).Err(), graph.ErrValue, "Every is 0"},
		{optim.ExponentialDecay{Rate: 1, Factor: -1}.At(count).Err(), graph.ErrValue, "optim.ExponentialDecay.At(int32[]) at"},
		{optim.WarmupCosine{Rate: 1, Warmup: 5, Steps: 5}.At(count).Err(), graph.ErrValue, "Warmup is 5 and Steps 5"},
		{optim.WarmupCosine{Rate: -1, Steps: 5}.At(count).Err(), graph.ErrValue, "Rate is -1"},
		{warmupCosine.At(rate.Cast(tensor.Float32)).Err(), graph.ErrDType, "integer"},
		{warmupCosine.At(g.Iota(2)).Err(), graph.ErrShape, "scalar"},
		{warmupCosine.At(nil).Err(), graph.ErrNode, "nil"},
	} {
		if !errors.Is(c.err, c.kind) || !strings.Contains(c.err.Error(), c.text) || !strings.Contains(c.err.Error(), " at optim_test.go:") {
			t.Errorf("got %v, want a %q with %q and this file's name", c.err, c.kind, c.text)
		}
	}
	if err := of(nil, nil); err != nil {
		t.Errorf("no variables: %v", err)
	}
}

// mlpStep returns a step that draws a minibatch, drops out, clips and follows a schedule.
func mlpStep(t *testing.T) (step func()) {
	const rows, batch, width = 32, 4, 8
	g := graph.New()
	key, count := g.Key(1), g.Var("count", g.Zeros(tensor.Int64))
	data := g.Var("data", key.Split("data").Normal(tensor.Float32, rows, width))
	w1 := g.Var("w1", key.Split("w1").HeNormal(tensor.Float32, width, width))
	w2 := g.Var("w2", key.Split("w2").GlorotUniform(tensor.Float32, width, width))
	x := data.Take(key.Split("batch").At(count).Perm(rows).Slice(0, 0, batch), 0)
	loss := x.MatMul(w1).Relu().Dropout(key.Split("dropout").At(count), 0.1).MatMul(w2).CrossEntropy(x.ArgMax(1)).Mean()
	grads, _ := optim.ClipByGlobalNorm(graph.Grad(loss, w1, w2), 1)
	updates := optim.AdamW{Rate: warmupCosine.At(count)}.Updates(list(w1, w2), grads)
	updates = append(updates, graph.Assign(count, count.Add(g.Int(1))))

	_, train := compile(t, g, graph.Func{Outputs: list(loss), Updates: updates})
	into := loss.Into(new(tensor.Tensor))
	step = func() { run(t, train, into) }
	step()
	return step
}

func TestAWarmStepAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, mlpStep(t)); allocations != 0 {
		t.Errorf("a step allocates %v times", allocations)
	}
}

func TestTheHeapIsFlatOver100000Steps(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	step := mlpStep(t)
	before := heap()
	for range 100_000 {
		step()
	}
	if growth := heap() - before; growth > 32<<10 {
		t.Errorf("the heap grew by %d bytes", growth)
	}
}

func TestTheGuidesCodeIsThatOfTheExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	guide, guideErr := os.ReadFile("../docs/training.md")
	examples, err := os.ReadFile("guide_test.go")
	if err := errors.Join(guideErr, err); err != nil {
		t.Fatal(err)
	}
	snippets := regexp.MustCompile("(?s)```go(.*?)```").FindAllStringSubmatch(string(guide), -1)
	if len(snippets) == 0 {
		t.Error("the guide has no code")
	}
	for _, snippet := range snippets {
		if !strings.Contains(words(string(examples)), words(snippet[1])) {
			t.Errorf("guide_test.go lacks:%s", snippet[1])
		}
	}
}
