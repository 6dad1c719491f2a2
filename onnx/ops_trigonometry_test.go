package onnx

import (
	"math"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

var trigonometry = map[string]func(float64) float64{
	"Tan": math.Tan, "Asin": math.Asin, "Acos": math.Acos, "Atan": math.Atan,
	"Sinh": math.Sinh, "Cosh": math.Cosh, "Asinh": math.Asinh, "Acosh": math.Acosh, "Atanh": math.Atanh,
}

func TestTrigonometryIsAccurateEverywhere(t *testing.T) {
	magnitudes := []float32{0, 1, 1 - 0x1p-24, 1 + 0x1p-23, 88.9, 89.4, 1 << 28, math.MaxFloat32, float32(math.Inf(1)), float32(math.NaN())}
	for v := 1e-37; v < 1e38; v *= 1.07 {
		magnitudes = append(magnitudes, float32(v))
	}
	x := append(mapped(magnitudes, func(v float32) float32 { return -v }), magnitudes...)
	for op, f := range trigonometry {
		got := must(newRunner(t, parsed(t, 22, "input x FLOAT n; y = "+op+" x")).Run(t.Context(), tensors{"x": tensor.Of(x)}))(t)
		want := mapped(x, func(v float32) float32 { return float32(f(float64(v))) })
		if err := compare(got["y"], tensor.Of(want), tolerance{relative: 5e-7}); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}

func TestGradientsAtCorners(t *testing.T) {
	for _, c := range []struct {
		text    string
		x, want []float32
	}{
		{"Sinh x", []float32{0, -2}, []float32{1, 3.7621957}},
		{"Cosh x", []float32{0, -2}, []float32{0, -3.6268604}},
		{"Asinh x", []float32{0, -1e30}, []float32{1, 1e-30}},
		{"Acosh x", []float32{1.25, 1e30}, []float32{4. / 3, 1e-30}},
		{"Atanh x", []float32{0, -0.5}, []float32{1, 4. / 3}},
		{"Asin x", []float32{0, -0.6}, []float32{1, 1.25}},
		{"Selu x", []float32{1000, -1000}, []float32{1.050701, 0}},
		{"Celu x alpha=2.", []float32{1000, -2}, []float32{1, 0.36787944}},
		{"ReduceL2 x", []float32{0, 0}, []float32{0, 0}},
		{"ReduceL2 x", []float32{3, -4}, []float32{0.6, -0.8}},
	} {
		nodes := must(parsed(t, 22, "input x FLOAT 2; y = "+c.text).Import(graph.New(), nil))(t)
		x := nodes.Inputs[0]
		got := evaluate(t, graph.Grad(nodes.Outputs[0].Sum(), x)[0], x.From(tensor.Of(c.x)))
		if err := compare(got, tensor.Of(c.want), tolerance{relative: 1e-5}); err != nil {
			t.Errorf("%s at %v: %v", c.text, c.x, err)
		}
	}
}
