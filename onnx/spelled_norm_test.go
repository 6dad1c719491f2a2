package onnx

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/tensor"
)

const (
	centring = "m = ReduceMean x axes=[-1]; d = Sub x m; "
	variance = "v = ReduceMean q axes=[1]; a = Add e v; "
)

// layerNorms spell y out from x, an epsilon e, and the numbers one, two, half and minusHalf.
var layerNorms = []string{
	centring + "q = Pow d two;" + variance + "s = Sqrt a; y = Div d s",
	centring + "q = Mul d d;" + variance + "s = Sqrt a; r = Reciprocal s; y = Mul r d",
	centring + "q = Mul d d;" + variance + "s = Pow a half; r = Div one s; y = Mul d r",
	centring + "again = Sub x m; q = Pow again two;" + variance + "r = Pow a minusHalf; y = Mul d r",
}

// spelled runs a normalisation in Float16, or in Float32, on one row.
func spelled(t *testing.T, half bool, text string, row ...float32) *tensor.Tensor {
	start := "input row FLOAT 1,n; x = Identity row;"
	for name, value := range map[string]string{"e": "0.001", "one": "1.", "two": "2.", "half": "0.5", "minusHalf": "-0.5"} {
		if start += "weight " + name + " FLOAT , " + value + ";"; half {
			start = strings.Replace(start, name+" FLOAT , "+value, name+" FLOAT16 , "+halfBits(parseFloat(value)), 1)
		}
	}
	if half {
		start = strings.Replace(start, "Identity row", "Cast row to=10", 1)
	}
	r := newRunner(t, parsed(t, 17, start+text+"; result = Cast y to=1"))
	return must(r.Run(t.Context(), tensors{"row": tensor.Of(row, 1, len(row))}))(t)["result"]
}

func TestSpelledOutNormsDoNotOverflowInFloat16(t *testing.T) {
	row := []float32{1000, -500, 250, 250}
	for _, text := range append(slices.Clone(layerNorms),
		"q = Pow x two;"+variance+"s = Sqrt a; r = Div one s; y = Mul x r",
		"q = Mul x x; v = ReduceSum q [1]; a = Max v e; s = Sqrt a; y = Div x s",
		"v = ReduceSumSquare x; s = Sqrt v; y = Div x s",
		centring+"q = Pow d two; v = ReduceMean q; s = Sqrt v; a = Add s e; y = Div d a",
		centring+"q = Mul d d;"+variance+"s = Sqrt a; r = Reciprocal s; u = Mul x r; w = Mul m r; y = Sub u w",
		centring+"q = Mul x x; mq = ReduceMean q; qm = Mul m m; v = Sub mq qm; a = Add v e; s = Sqrt a; y = Div d s",
	) {
		if err := compare(spelled(t, true, text, row...), spelled(t, false, text, row...), tolerance{2e-3, 1e-3}); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	root2 := float32(math.Sqrt2)
	if err := compare(spelled(t, true, layerNorms[0], row...), tensor.Of([]float32{root2, -root2, 0, 0}, 1, 4), onnxTolerance); err != nil {
		t.Error(err)
	}
}

func TestNearMissesOfLayerNormKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string][]float32{
		centring + "q = Pow d two; v = ReduceMean q axes=[0]; a = Add v one; s = Sqrt a; y = Div d s": {-0.70710678, 0.70710678},
		centring + "q = Pow x two; v = ReduceMean q axes=[1]; a = Add v 4.; s = Sqrt a; y = Div d s":  {-1. / 3, 1. / 3},
		centring + "q = Pow d two; v = ReduceMean q; a = Add v [3.,15.]; s = Sqrt a; y = Div d s":     {-0.5, 0.25},
		centring + "q = Pow d two; v = ReduceMean q; a = Add v -0.75; s = Sqrt a; y = Div d s":        {-2, 2},
	} {
		if err := compare(spelled(t, false, text, 1, 3), tensor.Of(want, 1, 2), modelTolerance); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNormalisationsOfEqualValuesAreZero(t *testing.T) {
	const n = 768
	row := slices.Repeat([]float32{100000.1}, n)
	const image = "weight gain FLOAT 1 1.; weight bias FLOAT 1 0.; image = Unsqueeze x [0];"
	for _, text := range append(slices.Clone(layerNorms),
		"y = LayerNormalization x one",
		"y = MeanVarianceNormalization x axes=[1]",
		image+"z = InstanceNormalization image gain bias; y = Squeeze z [0]",
	) {
		if err := compare(spelled(t, false, text, row...), tensor.Of(make([]float32, n), 1, n), tolerance{}); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
