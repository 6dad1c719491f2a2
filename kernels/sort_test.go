package kernels_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// unsorted returns elements with many equals, and for floats with zeros, infinities and NaNs of both signs.
func unsorted(random *rand.Rand, t tensor.DType, dims []int) *tensor.Tensor {
	v, spread := naive.New(t, dims), int64(2)<<random.IntN(60)
	for i := range v.Elements {
		v.Elements[i] = naive.Int(t, random.Int64N(2*spread)-spread)
		if ir.Floats.Has(t) && random.IntN(len(v.Elements)/8+4) == 0 {
			v.Elements[i] = naive.Float(t, math.Copysign([]float64{0, math.Inf(1), math.NaN()}[random.IntN(3)], random.NormFloat64()))
		}
	}
	return v.Tensor()
}

// The suite's axes are too short to leave the registers.
func TestLongAxesSortAsTheNaiveEvaluatorHasThem(t *testing.T) {
	suite.Configure(t, 150, 0)
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		length, axis := 1+random.IntN(16<<random.IntN(11)), random.IntN(3)
		dtypes, c := sample.AllDTypes(), sample.New()
		dims := slices.Insert([]int{1 + random.IntN(3), 1 + random.IntN(3)}, axis, length)
		x := c.Feed(unsorted(random, dtypes[random.IntN(len(dtypes))], dims))
		descending, _ := x.TopK(length, axis)
		greatest, positions := x.TopK(1+random.IntN(min(length, 1<<random.IntN(12))), axis)
		c.Fetch([][]*graph.Node{{x.Sort(axis)}, {x.ArgSort(axis)}, {descending}, {greatest, positions}}[random.IntN(4)]...)
		emitters := kernels.Emitters()
		if err := suite.Check(c, suite.Fenced(emitters[random.IntN(len(emitters))])); err != nil {
			t.Fatal(err)
		}
	})
}
