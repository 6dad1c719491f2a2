package suite

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// runCumSum holds running sums to two promises that the naive evaluator's slack is too wide for: over non-negative
// values they never fall, and they stay accurate along a long Float32 axis.
func runCumSum(t *testing.T, device *backends.Device, limit int) {
	for _, shape := range [][3]int{{1, limit, 1}, {3, limit / 9, 3}, {2, limit / 14, 7}, {1, limit / 300, 300}, {1, 17, 2100}} {
		length, width := shape[1], shape[2]
		random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, shape[0]*length*width)
		for i := range values {
			values[i] = float32(random.IntN(2)) * random.Float32() // after a zero, any change of rounding shows
		}
		sums, err := cumSum(t, device, tensor.Of(values, shape[:]...))
		if err != nil {
			t.Fatal(err)
		}
		exact := make([]float64, len(values))
		for i, sum := range sums {
			exact[i] = float64(values[i])
			if i/width%length > 0 {
				exact[i] += exact[i-width]
				if sum < sums[i-width] {
					t.Fatalf("shape %v: the sum falls at element %d, from %v to %v", shape, i, sums[i-width], sum)
				}
			}
			if !(math.Abs(float64(sum)-exact[i]) <= 5e-7*exact[i]) {
				t.Fatalf("shape %v: element %d is %v, want %v", shape, i, sum, exact[i])
			}
		}
	}
}

func cumSum(t *testing.T, device *backends.Device, values *tensor.Tensor) ([]float32, error) {
	x := graph.New().Input("x", values.DType(), values.Shape())
	runtime := scheduler.New(x.Graph(), &scheduler.Options{Device: device})
	defer func() {
		if err := runtime.Close(); err != nil {
			t.Error(err)
		}
	}()
	sums, err := runtime.Eval(t.Context(), x.CumSum(1), x.From(values))
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](sums)
}
