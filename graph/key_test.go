package graph_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// The exact numbers are pinned in internal/testing/suite, where every device meets them.
func TestDrawsFollowTheirDistributions(t *testing.T) {
	const in, out = 200, 100
	key := graph.New().Key(5)
	glorot := math.Sqrt(6.0 / (in + out))
	for name, c := range map[string]struct {
		draw func(tensor.DType, ...any) node
		cdf  func(float64) float64
	}{
		"Uniform":       {key.Uniform, distuv.UnitUniform.CDF},
		"Normal":        {key.Normal, distuv.UnitNormal.CDF},
		"GlorotUniform": {key.GlorotUniform, distuv.Uniform{Min: -glorot, Max: glorot}.CDF},
		"HeNormal":      {key.HeNormal, distuv.Normal{Sigma: math.Sqrt(2.0 / in)}.CDF},
		"LeCunNormal":   {key.LeCunNormal, distuv.Normal{Sigma: math.Sqrt(1.0 / in)}.CDF},
	} {
		for _, dtype := range []tensor.DType{tensor.Float16, f32, f64} {
			values := floats(t, c.draw(dtype, in/4, 4, out))
			slices.Sort(values)
			gap := 0.0
			for i, v := range values {
				gap = max(gap, math.Abs(c.cdf(v)-float64(i)/(in*out)))
			}
			// Kolmogorov's bound, which a fair sample passes 999 times in 1,000.
			if !(gap < 1.95/math.Sqrt(in*out)) {
				t.Errorf("%s in %v is %v from its distribution function", name, dtype, gap)
			}
		}
	}
}

func TestUniformStaysBelowOneInEveryDType(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float16, f32} {
		if top := floats(t, graph.New().Key(1).Uniform(dtype, 20000).Max())[0]; top >= 1 || top < 0.99 {
			t.Errorf("the greatest %v is %v", dtype, top)
		}
	}
}

func TestKeysAreIndependentAndRepeat(t *testing.T) {
	const n = 4096
	g := graph.New()
	root, step := g.Key(0), g.Input("step", tensor.Uint8)
	draw := func(k graph.Key) []float64 { return floats(t, k.Uniform(f64, n), step.From(tensor.Scalar[uint8](1))) }
	var seen [][]float64
	for i, k := range []graph.Key{
		root, g.Key(1), g.Key(1 << 32), root.Split(""), root.Split("a"), root.Split("b"), root.Split("a").Split("b"),
		root.Split("b").Split("a"), root.At(g.Int(0)), root.At(step), root.At(step).At(step), root.At(step).Split("a"), root.Split("a").At(step),
	} {
		values := draw(k)
		for j, other := range seen {
			if r := stat.Correlation(values, other, nil); math.Abs(r) > 4/math.Sqrt(n) {
				t.Errorf("keys %d and %d have the correlation %v", j, i, r)
			}
		}
		seen = append(seen, values)
	}
	near(t, draw(g.Key(0).At(g.Int(1)).Split("a")), draw(root.At(step).Split("a")), 0)
}

func TestDropout(t *testing.T) {
	const n = 10000
	g := graph.New()
	step, ones := g.Input("step", i64), g.Ones(f32, n)
	drop := func(rate float64, at int) []float64 {
		return floats(t, ones.Dropout(g.Key(1).At(step), rate), step.From(tensor.Scalar(at)))
	}
	kept := slices.DeleteFunc(drop(0.75, 0), func(v float64) bool { return v == 0 })
	if deviation := math.Sqrt(n * 0.75 * 0.25); math.Abs(float64(len(kept))-n/4) > 4*deviation {
		t.Errorf("it kept %d of %d", len(kept), n)
	}
	near(t, slices.Compact(kept), []float64{4}, 0)
	near(t, slices.Compact(drop(0, 0)), []float64{1}, 0)
	near(t, slices.Compact(drop(1, 0)), []float64{0}, 0)
	equal(t, slices.Equal(drop(0.5, 3), drop(0.5, 3)), true)
	equal(t, slices.Equal(drop(0.5, 3), drop(0.5, 4)), false)
}

func TestCategoricalFollowsTheSoftmax(t *testing.T) {
	const n = 20000
	g := graph.New()
	for _, dtype := range []tensor.DType{tensor.BFloat16, f32, f64} {
		for _, row := range [][]float64{{0, 1, -inf, -3, 2}, {1e30, -inf, 1e30}, {-5}} {
			logits := constant(g, row).Cast(dtype)
			counts := floats(t, g.Key(3).Categorical(logits.BroadcastTo(2, n/2, len(row))).OneHot(f64, len(row)).Sum(0, 1))
			for class, p := range floats(t, logits.Cast(f64).Softmax(0)) {
				if math.Abs(counts[class]-n*p) > 4*math.Sqrt(n*p*(1-p)) {
					t.Errorf("of the %v logits %v, class %d was drawn %v times in %d", dtype, row, class, counts[class], n)
				}
			}
		}
	}
}

// Like every draw, these are the same in every release.
func TestCategoricalKeepsItsNumbers(t *testing.T) {
	g := graph.New()
	prints(t, g.Key(1).Categorical(g.Zeros(f32, 12, 10)), "int64[12] [4 5 1 4 1 9 9 8 0 0 6 5]")
}

func TestCategoricalWithoutProbabilities(t *testing.T) {
	g := graph.New()
	key := g.Key(1)
	prints(t, key.Categorical(constant(g, []float64{-inf, -inf, 0, nan, inf, 0, -inf, 0}, 4, 2)), "int64[4] [-1 -1 -1 1]")
	prints(t, key.Categorical(g.Zeros(f32, 0, 3)), "int64[0] []")
	fails(t, key.Categorical(g.Zeros(f32, 3, 0)).Err(), graph.ErrShape, "Categorical", "empty")
	fails(t, key.Categorical(g.Zeros(f32)).Err(), graph.ErrShape, "axis of classes")
	fails(t, key.Categorical(nil).Err(), graph.ErrNode)
	fails(t, key.Categorical(graph.New().Zeros(f32, 2)).Err(), graph.ErrNode)
	fails(t, graph.Key{}.Categorical(g.Zeros(f32, 2)).Err(), graph.ErrNode)
}
