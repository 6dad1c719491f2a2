package suite

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/tensor"
)

// runKeys holds a device to the golden vectors, which no release may change.
// They were worked out apart from this module, in Python, on JAX's Threefry.
func runKeys(t *testing.T, device *backends.Device) {
	g, runtime := open(t, device)
	step := g.Input("step", tensor.Int64)
	key := g.Key(42)
	for _, c := range []struct {
		name string
		draw node
		want []float64
	}{
		{
			"Uniform Float64",
			key.Uniform(tensor.Float64, 3), []float64{0.310253506728692, 0.9927533956129645, 0.10647242714658389},
		},
		{
			"Uniform Float32",
			key.Uniform(tensor.Float32, 3), []float64{0.3102535009384155, 0.9927533864974976, 0.10647237300872803},
		},
		{"Uniform Float16", key.Uniform(tensor.Float16, 3), []float64{0.31005859375, 0.99267578125, 0.1064453125}},
		{"Uniform BFloat16", key.Uniform(tensor.BFloat16, 3), []float64{0.30859375, 0.9921875, 0.10546875}},
		{
			"Normal", key.Normal(tensor.Float64, 2, 2),
			[]float64{1.4022911627419004, -0.10735236392421559, 0.1350265160089975, -0.38741715992300524},
		},
		{"Split", key.Split("dropout").Uniform(tensor.Float64, 2), []float64{0.039738589453310214, 0.078921289138015}},
		{"At", key.At(step).Uniform(tensor.Float64, 2), []float64{0.09264807493404947, 0.42672159654185793}},
		{"At, then Split", key.At(step).Split("a").Uniform(tensor.Float64, 2), []float64{0.590957491762482, 0.6437144201351059}},
		{"Perm", key.Perm(10), []float64{5, 6, 1, 4, 3, 9, 8, 7, 0, 2}},
		{"At, then Perm", key.At(step).Perm(10), []float64{1, 7, 6, 3, 9, 5, 0, 8, 4, 2}},
	} {
		got := evaluate[float64](t, runtime, c.draw.Cast(tensor.Float64), step.From(tensor.Scalar(7)))
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gives %v, want %v", c.name, got, c.want)
		}
	}
}
