package onnx

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/stat"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

var algebraCases = []opCase{
	{12, "y = Einsum x x equation=ab,cb", "float32[2 2] [[14 32] [32 77]]"},
	{12, "y = Einsum x equation=ba", "float32[3 2] [[1 4] [2 5] [3 6]]"},
	{12, square + "y = Einsum s [1.,10.] equation=z...aa,a->z...", "float32[1 1] [[41]]"},
	{12, "y = Einsum x [2.] [1.,0.] equation=ab,b,a->b", "float32[3] [2 4 6]"},
	{11, "weight m FLOAT 2,3,3 0,2,0,1,0,0,0,0,3,1,2,3,2,4,6,0,0,1; d = Det m; y = Add d 0.", "float32[2] [-6 0]"},
	{14, "y = Trilu x 1 upper=0", "float32[2 3] [[1 2 0] [4 5 6]]"},
	{9, "y = EyeLike x k=1 dtype=7", "int64[2 3] [[0 1 0] [0 0 1]]"},
	{14, "y = CumSum x -1 reverse=1 exclusive=1", "float32[2 3] [[5 3 0] [11 6 0]]"},
	{26, "y = CumProd [2,3,4] 0 exclusive=1", "int64[3] [1 2 6]"},
	{26, "y = BitCast [1.] to=6", "int32[1] [1065353216]"},
	{11, "y = ScatterElements [1,2,3] [0,-1,0] [7,8,9]", "int64[3] [9 2 8]"},
	{18, "y = ScatterElements [1,2,3] [0,0,2,2] [9,7,0,1] reduction=max", "int64[3] [9 2 3]"},
	{18, "weight i INT64 2,1 -1,1; y = ScatterND x i x reduction=add", "float32[2 3] [[1 2 3] [9 12 15]]"},
	{24, "weight u FLOAT 2,2 7,8,9,0; y = TensorScatter x u [2,1] axis=1 mode=circular", "float32[2 3] [[8 2 7] [4 9 0]]"},
	{10, "y = ReverseSequence x [3,0] batch_axis=0 time_axis=1", "float32[2 3] [[3 2 1] [4 5 6]]"},
	{13, "y = NegativeLogLikelihoodLoss x [1,-100] [1.,3.,1.] ignore_index=-100", "float32[] -2"},
	{13, "l = Mul x 1000.; y = SoftmaxCrossEntropyLoss l [0,1] reduction=sum", "float32[] 3000"},
	{15, "y,m,v = BatchNormalization x [1.,1.,2.] [0.,1.,0.] [0.,0.,0.] [1.,1.,1.] training_mode=1 epsilon=1.75 momentum=0.5",
		"float32[2 3] [[-0.75 0.25 -1.5] [0.75 1.75 1.5]]; float32[3] [1.25 1.75 2.25]; float32[3] [1.625 1.625 1.625]"},
	{17, "y = HannWindow 3 periodic=0", "float32[3] [0 1 0]"},
	{17, "y = MelWeightMatrix 1 8 8000 0. 4000.", "float32[5 1] [[1] [0.5] [0] [0] [0]]"},
	{17, "s = Reshape x [1,6,1]; f = STFT s 3 [1.,2.]; r = Round f; y = Add r 0.", "float32[1 2 2 2] [[[[5 0] [-3 0]] [[14 0] [-6 0]]]]"},
	{20, "s = Reshape x [6,1]; f = DFT s onesided=1; b = DFT f inverse=1 onesided=1; y = Round b", "float32[6 1] [[1] [2] [3] [4] [5] [6]]"},
	{15, "y = Bernoulli [0.,1.] dtype=9", "bool[2] [false true]"},
	{7, "l = Mul x 1000.; y = Multinomial l sample_size=2", "int32[2 2] [[2 2] [2 2]]"},
	{1, "y = RandomNormalLike x mean=3. scale=0.", "float32[2 3] [[3 3 3] [3 3 3]]"},
}

// The lengths take each path: one product, two and three factors, a small prime, and a large one.
func TestDFTMatchesGonum(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, n := range []int{1, 12, 400, 2 * 67, 521, 3 * 4096} {
		signal := mapped(span(0, n), func(int) complex128 { return complex(rng.NormFloat64(), rng.NormFloat64()) })
		asTensor := func(values []complex128) *tensor.Tensor {
			return tensor.Of(slices.Concat(mapped(values, func(z complex128) []float64 { return []float64{real(z), imag(z)} })...), n, 2)
		}
		r := newRunner(t, parsed(t, 20, fmt.Sprintf("input x DOUBLE %d,2; y = DFT x", n)))
		got := must(r.Run(t.Context(), tensors{"x": asTensor(signal)}))(t)["y"]
		if err := compare(got, asTensor(fourier.NewCmplxFFT(n).Coefficients(nil, signal)), tolerance{absolute: 1e-9}); err != nil {
			t.Errorf("length %d: %v", n, err)
		}
	}
}

func TestRandomOpsDrawTheirDistributions(t *testing.T) {
	for text, want := range map[string][2]float64{
		"y = RandomUniform shape=[9999] low=2. high=8.":                                   {5, 3},
		"y = RandomNormal shape=[9999] mean=-1. scale=2.":                                 {-1, 4},
		"p = Expand 0.25 [9999]; y = Bernoulli p":                                         {0.25, 0.1875},
		"weight on BOOL , 1; p = Expand 1. [9999]; y = Dropout p 0.75 on":                 {1, 3},
		"a = RandomNormal shape=[9999]; b = RandomNormalLike a; y = Sub a b":              {0, 2},
		"a = RandomNormal shape=[9] seed=1.; b = RandomNormalLike a seed=1.; y = Sub a b": {0, 0},
	} {
		mean, variance := stat.MeanVariance(floats(must(newRunner(t, parsed(t, 22, text)).Run(t.Context(), nil))(t)["y"]), nil)
		if err := compare(tensor.Of([]float64{mean, variance}), tensor.Of(want[:]), tolerance{0.05, 0.04}); err != nil {
			t.Errorf("%s: the mean and variance: %v", text, err)
		}
	}
}

func TestRandomOpsDrawAnewForEachRun(t *testing.T) {
	m := parsed(t, 22, "run = RandomUniform shape=[4]")
	draws := func() []string {
		r := newRunner(t, m)
		return mapped(span(0, 2), func(int) string { return oneLine(must(r.Run(t.Context(), nil))(t)["run"]) })
	}
	if first, second := draws(), draws(); first[0] == first[1] || !slices.Equal(first, second) {
		t.Errorf("two runners drew %q and %q", first, second)
	}
	keyed := mapped([]uint64{1, 1, 2}, func(seed uint64) string {
		g := graph.New()
		return oneLine(evaluate(t, must(m.Import(g, &Options{Key: g.Key(seed)}))(t).Outputs[0]))
	})
	if keyed[0] != keyed[1] || keyed[0] == keyed[2] {
		t.Errorf("the seeds 1, 1 and 2 drew %q", keyed)
	}
}
