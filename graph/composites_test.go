package graph_test

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// internal/testing/suite holds the primitives to the naive evaluator. That cannot show that a composite is the right
// mixture of them, so these values are worked out apart.

func TestMagnitudesOfTheLowestIntegerAndNaN(t *testing.T) {
	g := graph.New()
	a, b := constant(g, []int8{-128, 5, -5, 127}), constant(g, []int8{127, -5, 0, -128})
	prints(t, a.AbsMaximum(b), "int8[4] [-128 -5 -5 -128]")
	prints(t, a.AbsMinimum(b), "int8[4] [127 -5 0 127]")
	prints(t, b.ArgAbsMax(), "int64[] 3")
	prints(t, a.ArgAbsMin(), "int64[] 1")
	prints(t, constant(g, []uint8{1, 255, 128}).ArgAbsMax(), "int64[] 1")

	x, y := constant(g, []float32{float32(nan), 1, -3}), constant(g, []float32{1, float32(nan), 2})
	prints(t, x.AbsMaximum(y), "float32[3] [NaN NaN -3]")
	prints(t, x.AbsMinimum(y), "float32[3] [NaN NaN 2]")
	prints(t, y.ArgAbsMin(), "int64[] 1")
}

func TestRotationsMatchGos(t *testing.T) {
	g := graph.New()
	const pattern = 0x8123456789abcdef
	counts := []int64{-65, -8, -1, 0, 1, 7, 8, 31, 32, 64, 100}
	for size, rotate := range map[int]func(k int) uint64{
		1: func(k int) uint64 { return uint64(bits.RotateLeft8(pattern&0xff, k)) },
		2: func(k int) uint64 { return uint64(bits.RotateLeft16(pattern&0xffff, k)) },
		4: func(k int) uint64 { return uint64(bits.RotateLeft32(pattern&0xffffffff, k)) },
		8: func(k int) uint64 { return bits.RotateLeft64(pattern, k) },
	} {
		step := tensor.DType(bits.Len(uint(size)) - 1)
		for _, dtype := range []tensor.DType{tensor.Int8 + step, tensor.Uint8 + step} {
			x, y := constant(g, []uint64{pattern}).Cast(dtype), constant(g, counts).Cast(dtype)
			both := graph.Concat(0, x.RotateLeft(y), x.RotateRight(y)).Cast(tensor.Uint8 + step).Cast(tensor.Uint64)
			got := elements[uint64](t, eval(t, both))
			for i, k := range counts {
				equal(t, [2]uint64{got[i], got[len(counts)+i]}, [2]uint64{rotate(int(k)), rotate(-int(k))})
			}
		}
	}
}

func TestElementwiseCompositesAtTheEdges(t *testing.T) {
	g := graph.New()
	x, n := constant(g, []float64{-inf, -2, 0, 3, nan}), constant(g, []int32{math.MinInt32, 0, 7})
	prints(t, x.Sign(), "float64[5] [-1 -1 0 1 NaN]")
	prints(t, n.Sign(), "int32[3] [-1 0 1]")
	prints(t, n.Cast(tensor.Uint32).Sign(), "uint32[3] [1 0 1]")
	prints(t, n.Relu(), "int32[3] [0 0 7]")
	prints(t, x.Cast(tensor.Float16).IsInf(), "bool[5] [true false false false false]")
	prints(t, x.IsFinite(), "bool[5] [false true true true false]")
	prints(t, n.IsFinite(), "bool[3] [true true true]")
	prints(t, g.Int(6).DivOrZero(x), "float64[5] [-0 -3 0 2 NaN]")
	prints(t, g.Int(14).DivOrZero(n), "int32[3] [0 0 2]")
	prints(t, x.Clip(g.Int(1), g.Int(-1)), "float64[5] [-1 -1 -1 -1 NaN]")
	prints(t, x.GreaterEqual(g.Int(0)), "bool[5] [false false true true false]")
}

func TestPowersOfHalves(t *testing.T) {
	g := graph.New()
	for _, half := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		x := constant(g, []float32{-3, 1.5}).Cast(half)
		near(t, floats(t, x.Pow(g.Int(2))), []float64{9, 2.25}, 0)
		near(t, floats(t, x.Pow(g.Int(3))), []float64{-27, 3.375}, 0)
	}
}

func TestClipKeepsNaNFromEveryOperand(t *testing.T) {
	g := graph.New()
	x, low, high := constant(g, []float64{nan, 1, 1}), constant(g, []float64{0, nan, 0}), constant(g, []float64{2, 2, nan})
	prints(t, x.Clip(low, high), "float64[3] [NaN NaN NaN]")
}

func TestReductionsOfNothingAndOfScalars(t *testing.T) {
	g := graph.New()
	empty, scalar := g.Ones(f32, 2, 0), g.Scalar(3).Cast(f32)
	prints(t, empty.Mean(1), "float32[2] [NaN NaN]")
	prints(t, empty.Any(1), "bool[2] [false false]")
	prints(t, empty.All(), "bool[] true")
	prints(t, empty.Softmax(0), "float32[2 0] []")
	prints(t, scalar.Mean(), "float32[] 3")
	prints(t, scalar.Variance(), "float32[] 0")
	prints(t, scalar.LogSumExp(), "float32[] 3")
	prints(t, constant(g, []float64{-inf, -inf, 1, inf}, 2, 2).LogSumExp(1), "float64[2] [-Inf +Inf]")
}

func TestStatisticsKeepTheirDigits(t *testing.T) {
	g := graph.New()
	prints(t, constant(g, []float32{1e6 - 1, 1e6, 1e6 + 1, 1e6}).Variance(), "float32[] 0.5")
	// Neither the sum nor the count fits in a Float16.
	prints(t, g.Ones(tensor.Float16, 100_000).Mean(), "float16[] 1")
}

func TestViewsAndShuffles(t *testing.T) {
	g := graph.New()
	x := g.Iota(12).Reshape(2, 2, 3)
	square := g.Iota(4).Reshape(2, 2)
	prints(t, x.Shuffle(constant(g, []int{5, 0, 1, 2, 4, 3}), 2, 0), "int64[2 2 3] [[[8 0 1] [11 3 4]] [[2 7 6] [5 10 9]]]")
	prints(t, square.Along(x, 1, 0).BroadcastTo(2, 2, 1), "int64[2 2 1] [[[0] [2]] [[1] [3]]]")
	prints(t, x.Slice(0, 1, 2).Squeeze(), "int64[2 3] [[6 7 8] [9 10 11]]")
	prints(t, g.Iota(7).Step(0, -3), "int64[3] [6 3 0]")
	prints(t, g.Iota(7).Step(0, math.MaxInt), "int64[1] [0]")
	prints(t, g.Iota(0).Step(0, -2), "int64[0] []")
	prints(t, g.Iota(2).MatMul(square), "int64[2] [2 3]")
	prints(t, square.MatMul(g.Iota(2)), "int64[2] [1 3]")

	values, indices := constant(g, []float32{2, float32(nan), 5, 2}).TopK(3, 0)
	prints(t, values, "float32[3] [NaN 5 2]")
	prints(t, indices, "int64[3] [1 2 0]")
}

func TestEqualValuesHaveNoSpread(t *testing.T) {
	x := graph.New().Input("x", f32, "rows", "n", 3)
	rt := start(t, x.Graph())
	for _, n := range []int{1, 7, 768} {
		var values []float32
		for _, v := range []float32{0.1, 3000.7, -100000.1, 12345678, 3e38} {
			values = append(values, slices.Repeat([]float32{v}, 3*n)...)
		}
		for _, y := range []node{x.LayerNorm(1e-12, 1), x.LayerNorm(1e-5, 1, 2), x.Variance(1), x.Variance(2, 1)} {
			greatest, err := rt.Eval(t.Context(), y.Abs().Max(), x.From(tensor.Of(values, 5, n, 3)))
			if err != nil || elements[float32](t, greatest)[0] != 0 {
				t.Errorf("%v with n = %d: %v, %v", y, n, greatest, err)
			}
		}
	}
	prints(t, x.Variance(1), "float32[1 3] [[NaN NaN NaN]]", x.From(tensor.Of([]float32{}, 1, 0, 3)))
}
