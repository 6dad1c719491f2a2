package main

import (
	"cmp"
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

const (
	geluCubic   = 0.044715
	normEpsilon = 1e-5
	topCount    = 10
)

var geluScale = math.Sqrt(2 / math.Pi)

// workload is one row of peers/workloads.md.
type workload struct {
	name string
	// size holds the lengths that inputs and flops are worked out from, and dtype is Float32 unless set.
	size   []int
	dtype  tensor.DType
	inputs func(size []int) []operand
	flops  func(size []int) float64
	build  func(g *graph.Graph, in []*graph.Node) graph.Func
	want   func(in []operand) []expected
	// tolerance applies to floating-point results, and nearTies is the share of indices that rounding may change.
	tolerance, nearTies float64
	// integers says that the workload makes sense in Int32 too.
	integers bool
}

// standard returns the trial that the peers run.
func (w *workload) standard() trial {
	return trial{workload: w, name: w.name, size: w.size, dtype: cmp.Or(w.dtype, tensor.Float32)}
}

// resized returns the workload under another name, at another size.
func (w workload) resized(name string, size ...int) *workload {
	w.name, w.size = name, size
	return &w
}

func outputs(nodes ...*graph.Node) graph.Func { return graph.Func{Outputs: nodes} }

func oneArray(s []int) []operand      { return []operand{normal(s...)} }
func arrayAndRow(s []int) []operand   { return []operand{normal(s...), normal(s[1])} }
func pointsCentres(s []int) []operand { return []operand{normal(s[0], s[2]), normal(s[1], s[2])} }

func flopsEach(n float64) func([]int) float64 {
	return func(s []int) float64 { return n * float64(s[0]) * float64(s[1]) * float64(s[2]) }
}

// workloads is in the order of peers/workloads.md.
var workloads = []*workload{
	&bcastRow, &bcastCol, bcastRow.resized("bcast_row_l2", 256, 256), &bcastNCHW, &bcastShort,
	&bcastTransposed, &bcast5D, &bcastF64, &chain, &geluTanh,
	&argmaxOfRows, &argmaxOfCols, &argmaxOfAll, argmaxOfRows.resized("argmax_short", 1_000_000, 10),
	&argmaxOfTADs, &absArgmaxOfRows, &nearest, &nearestGemm,
	&shuffleRows, &shuffleCols, &shuffleVector, &softmax, &layerNorm,
	&matMul, matMul.resized("matmul_skinny", 128, 784, 256), &mlpStep, &tinyGraph,
	&sortVector, sortVector.resized("sort_rows", 10_000, 100), &argsort, &topOfProduct,
}

var bcastRow = workload{
	name: "bcast_row", size: []int{4096, 4096}, inputs: arrayAndRow, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Add(in[1])) },
	want: func(in []operand) []expected {
		x, b := in[0], in[1]
		return like(x, func(i int) float64 { return x.at(i) + b.at(i%b.dims[0]) })
	},
}

var bcastCol = workload{
	name: "bcast_col", size: []int{4096, 4096}, integers: true,
	inputs: func(s []int) []operand { return []operand{normal(s...), normal(s[0], 1)} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Mul(in[1])) },
	want: func(in []operand) []expected {
		x, b := in[0], in[1]
		return like(x, func(i int) float64 { return x.at(i) * b.at(i/x.dims[1]) })
	},
}

var bcastNCHW = workload{
	name: "bcast_nchw", size: []int{32, 64, 56, 56}, inputs: arrayAndRow, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func {
		x, b := in[0], in[1]
		return outputs(x.Add(b.Along(x, 1)))
	},
	want: func(in []operand) []expected {
		x, b, pixels := in[0], in[1], product(in[0].dims[2:])
		return like(x, func(i int) float64 { return x.at(i) + b.at(i/pixels%b.dims[0]) })
	},
}

var bcastShort = workload{
	name: "bcast_short", size: []int{1_000_000, 3}, inputs: arrayAndRow, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Sub(in[1])) },
	want: func(in []operand) []expected {
		x, b := in[0], in[1]
		return like(x, func(i int) float64 { return x.at(i) - b.at(i%b.dims[0]) })
	},
}

var bcastTransposed = workload{
	name: "bcast_transposed", size: []int{2048, 2048}, integers: true,
	inputs: func(s []int) []operand { return []operand{normal(s...), normal(s[1], s[0])} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Add(in[1].Transpose())) },
	want: func(in []operand) []expected {
		a, b, rows, cols := in[0], in[1], in[0].dims[0], in[0].dims[1]
		return like(a, func(i int) float64 { return a.at(i) + b.at(i%cols*rows+i/cols) })
	},
}

var bcast5D = workload{
	name: "bcast_5d", size: []int{16, 24, 32, 20, 64}, want: want5D, integers: true,
	inputs: func(s []int) []operand {
		return []operand{normal(s[0], 1, s[2], 1, s[4]), normal(1, s[1], 1, s[3], s[4])}
	},
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Mul(in[1])) },
}

var bcastF64 = workload{
	name: "bcast_f64", size: []int{2048, 2048}, dtype: tensor.Float64,
	inputs: func(s []int) []operand { return []operand{normal(s...), divisor(s[1])} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Div(in[1])) },
	want: func(in []operand) []expected {
		x, b := in[0], in[1]
		return like(x, func(i int) float64 { return x.at(i) / b.at(i%b.dims[0]) })
	},
}

var chain = workload{
	name: "chain", size: []int{4096, 1024}, tolerance: 1e-5,
	inputs: func(s []int) []operand {
		return []operand{normal(s...), normal(s[1]), divisor(s[1]), normal(s[1]), normal(s[1])}
	},
	build: func(g *graph.Graph, in []*graph.Node) graph.Func {
		x, mean, scale, gain, bias := in[0], in[1], in[2], in[3], in[4]
		return outputs(x.Sub(mean).Div(scale).Mul(gain).Add(bias).Maximum(g.Scalar(0)))
	},
	want: func(in []operand) []expected {
		x, mean, scale, gain, bias := in[0], in[1], in[2], in[3], in[4]
		return like(x, func(i int) float64 {
			j := i % x.dims[1]
			return max((x.at(i)-mean.at(j))/scale.at(j)*gain.at(j)+bias.at(j), 0)
		})
	},
}

var geluTanh = workload{
	name: "gelu_tanh", size: []int{4096, 1024}, inputs: oneArray, tolerance: 1e-5,
	build: func(g *graph.Graph, in []*graph.Node) graph.Func {
		x := in[0]
		inner := x.Add(g.Scalar(geluCubic).Mul(x).Mul(x).Mul(x)).Mul(g.Scalar(geluScale))
		return outputs(g.Scalar(0.5).Mul(x).Mul(inner.Tanh().Add(g.Scalar(1))))
	},
	want: func(in []operand) []expected {
		return like(in[0], func(i int) float64 {
			x := in[0].at(i)
			return x / 2 * (1 + math.Tanh(geluScale*(x+geluCubic*x*x*x)))
		})
	},
}

var argmaxOfRows = workload{
	name: "argmax_rows", size: []int{4096, 4096}, inputs: oneArray, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgMax(1)) },
	want:  func(in []operand) []expected { return argmaxRows(in[0], in[0].at) },
}

var argmaxOfCols = workload{
	name: "argmax_cols", size: []int{4096, 4096}, inputs: oneArray, want: wantArgmaxCols, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgMax(0)) },
}

var argmaxOfAll = workload{
	name: "argmax_all", size: []int{4096, 4096}, inputs: oneArray, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgMax()) },
	want: func(in []operand) []expected {
		return only(1, func(int) float64 { return argmax(len(in[0].values), in[0].at) })
	},
}

var argmaxOfTADs = workload{
	name: "argmax_tad", size: []int{64, 128, 32, 32}, inputs: oneArray, want: wantArgmaxTAD, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgMax(0, 2)) },
}

var absArgmaxOfRows = workload{
	name: "absargmax_rows", size: []int{4096, 4096}, inputs: oneArray, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgAbsMax(1)) },
	want: func(in []operand) []expected {
		return argmaxRows(in[0], func(i int) float64 { return math.Abs(in[0].at(i)) })
	},
}

var nearest = workload{
	name: "nearest", size: []int{20000, 64, 32}, inputs: pointsCentres, flops: flopsEach(3),
	want: wantNearest, nearTies: 2e-4,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func {
		x, centres := in[0], in[1]
		return outputs(x.Unsqueeze(1).Sub(centres).Square().Sum(2).ArgMin(1))
	},
}

var nearestGemm = workload{
	name: "nearest_gemm", size: []int{20000, 64, 32}, inputs: pointsCentres, flops: flopsEach(2),
	want: wantNearest, nearTies: 2e-4,
	build: func(g *graph.Graph, in []*graph.Node) graph.Func {
		x, centres := in[0], in[1]
		products := x.MatMul(centres.Transpose())
		return outputs(centres.Square().Sum(1).Sub(products.Mul(g.Scalar(2))).ArgMin(1))
	},
}

var shuffleRows = workload{
	name: "shuffle_rows", size: []int{60000, 784}, integers: true,
	inputs: func(s []int) []operand { return []operand{normal(s...), normal(s[0], 10), order(s[0])} },
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func {
		x, y, p := in[0], in[1], in[2]
		return outputs(x.Shuffle(p), y.Shuffle(p))
	},
	want: func(in []operand) []expected {
		return []expected{shuffledRows(in[0], in[2]), shuffledRows(in[1], in[2])}
	},
}

var shuffleCols = workload{
	name: "shuffle_cols", size: []int{2048, 4096}, integers: true,
	inputs: func(s []int) []operand { return []operand{normal(s...), order(s[1])} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Shuffle(in[1], 1)) },
	want: func(in []operand) []expected {
		x, p, cols := in[0], in[1], in[0].dims[1]
		return like(x, func(i int) float64 { return x.at(i - i%cols + int(p.indices[i%cols])) })
	},
}

var shuffleVector = workload{
	name: "shuffle_vector", size: []int{1 << 22}, integers: true,
	inputs: func(s []int) []operand { return []operand{normal(s...), order(s[0])} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Shuffle(in[1])) },
	want:   func(in []operand) []expected { return []expected{shuffledRows(in[0], in[1])} },
}

var softmax = workload{
	name: "softmax", size: []int{4096, 1000}, inputs: oneArray, want: wantSoftmax, tolerance: 1e-6,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Softmax(1)) },
}

var layerNorm = workload{
	name: "layernorm", size: []int{4096, 1024}, want: wantLayerNorm, tolerance: 1e-4,
	inputs: func(s []int) []operand { return []operand{normal(s...), normal(s[1]), normal(s[1])} },
	build: func(g *graph.Graph, in []*graph.Node) graph.Func {
		x, gain, bias := in[0], in[1], in[2]
		centred := x.Sub(x.Mean(1).Unsqueeze(1))
		deviation := centred.Square().Mean(1).Unsqueeze(1).Add(g.Scalar(normEpsilon)).Sqrt()
		return outputs(centred.Div(deviation).Mul(gain).Add(bias))
	},
}

var matMul = workload{
	name: "matmul_1024", size: []int{1024, 1024, 1024}, flops: flopsEach(2), want: wantMatMul, tolerance: 1e-3,
	inputs: func(s []int) []operand { return []operand{normal(s[0], s[1]), normal(s[1], s[2])} },
	build:  func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].MatMul(in[1])) },
}

var tinyGraph = workload{
	name: "tiny_graph", size: []int{8, 8},
	inputs: func(s []int) []operand { return []operand{normal(s...), normal(s...)} },
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func {
		a, b := in[0], in[1]
		return outputs(a.Add(b).Mul(a).Sub(b).Abs().Sqrt().Mul(b).Maximum(a).Neg().Add(b).ArgMax(1))
	},
	want: func(in []operand) []expected {
		return argmaxRows(in[0], func(i int) float64 {
			a, b := in[0].at(i), in[1].at(i)
			return -max(math.Sqrt(math.Abs((a+b)*a-b))*b, a) + b
		})
	},
}

var sortVector = workload{
	name: "sort_vector", size: []int{1_000_000}, inputs: oneArray, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].Sort(-1)) },
	want: func(in []operand) []expected {
		x, length := in[0], in[0].dims[len(in[0].dims)-1]
		order := argsortRows(len(x.values), length, x.at)
		return like(x, func(i int) float64 { return x.at(i - i%length + order[i]) })
	},
}

var argsort = workload{
	name: "argsort", size: []int{1_000_000}, inputs: oneArray, integers: true,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func { return outputs(in[0].ArgSort(0)) },
	want: func(in []operand) []expected {
		order := argsortRows(in[0].dims[0], in[0].dims[0], in[0].at)
		return like(in[0], func(i int) float64 { return float64(order[i]) })
	},
}

var topOfProduct = workload{
	name: "matmul_top10", size: []int{64, 384, 100_000}, inputs: matMul.inputs, flops: flopsEach(2),
	want: wantTopOfProduct, nearTies: 4e-3,
	build: func(_ *graph.Graph, in []*graph.Node) graph.Func {
		_, positions := in[0].MatMul(in[1]).TopK(topCount, 1)
		return outputs(positions)
	},
}
