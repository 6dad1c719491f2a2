package cuda

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

var (
	randomShapes = flag.Int("shapes", 0, "how many random shapes and dtypes to try in each family of kernels")
	firstSeed    = flag.Uint64("shapes.seed", 0, "the seed of the first random shape")
)

// maker adds programs of one dtype to a case.
type maker struct {
	*sample.Case
	*rand.Rand
	dtype tensor.DType
}

// drawn feeds whole numbers in [low, high).
func (m maker) drawn(dtype tensor.DType, low, high int, dims ...int) *naive.Value {
	v := naive.New(dtype, dims)
	for i := range v.Elements {
		v.Elements[i] = naive.Int(dtype, int64(low+m.IntN(high-low)))
	}
	return v
}

// small feeds numbers that tie often and add up exactly.
func (m maker) small(dims ...int) *graph.Node {
	return m.Feed(m.drawn(m.dtype, -3, 4, dims...).Tensor())
}

// varied feeds numbers with a few ties, and if they are floats a few NaNs and infinities.
func (m maker) varied(dims ...int) *graph.Node {
	v := m.drawn(m.dtype, -2000, 2000, dims...)
	if m.dtype >= tensor.Float16 {
		for _, special := range []float64{math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)} {
			v.Elements[m.IntN(len(v.Elements))] = naive.Float(m.dtype, special)
		}
	}
	return m.Feed(v.Tensor())
}

func (m maker) indices(limit int, dims ...int) *graph.Node {
	return m.Feed(m.drawn(tensor.Int32, 0, limit, dims...).Tensor())
}

// A family is a computation at any sizes. Each of its samples is a size that reaches one of the emitter's
// strategies on a GPU of one multiprocessor.
type family struct {
	name    string
	build   func(m maker, d []int)
	samples []reach
}

type reach struct {
	dtype    tensor.DType
	dims     []int
	strategy string
}

func floats(strategy string, dims ...int) reach { return reach{tensor.Float32, dims, strategy} }

// real returns x in a dtype that has division and exponentials.
func (m maker) real(x *graph.Node) *graph.Node {
	if m.dtype < tensor.Float16 {
		return x.Cast(tensor.Float32)
	}
	return x
}

var families = []family{
	{"broadcast", func(m maker, d []int) {
		m.Fetch(m.varied(d...).Sub(m.small(d[2])).Mul(m.small(d[0], 1, 1)).Step(1, -1))
	}, []reach{floats("2 x 4 points", 9, 130, 16), floats("map", 3, 2001, 3), {tensor.Int8, []int{3, 50, 64}, "x 16 points"}}},
	{"transpose", func(m maker, d []int) {
		m.Fetch(m.varied(d[0], d[2], d[1]).Transpose(0, 2, 1).Add(m.small(d...)))
	}, []reach{floats("64 x 64 tiles", 2, 68, 132), floats("4 x 512 tiles", 2, 3, 1500), {tensor.Float64, []int{1, 700, 5}, "tiles"}}},
	{"shuffle", func(m maker, d []int) {
		order := m.Feed(tensor.Of(m.Perm(d[1])))
		m.Fetch(m.varied(d...).Shuffle(order, 1), m.small(d[1], 3).Shuffle(order))
	}, []reach{floats("order small", 2, 300, 8), floats("order mark", 2, 4200, 1), floats("rows in shared memory", 70, 260, 1)}},
	{"rows", func(m maker, d []int) {
		x := m.varied(d...)
		m.Fetch(x.ArgMax(1), x.Min(1), m.small(d...).Sum(1))
	}, []reach{
		floats("thread per TAD", 4101, 10), floats("8 threads per TAD", 130, 100), floats("128 threads per TAD", 9, 1001),
		floats("256 threads per TAD <<<8, 256>>>", 8, 5000), floats(", then", 1, 40004), {tensor.Int64, []int{2, 17001}, ", then"},
	}},
	{"columns", func(m maker, d []int) {
		x := m.varied(d...)
		m.Fetch(x.ArgMin(1), x.Max(1), m.small(d...).Sum(1))
	}, []reach{floats("across TADs, 1 ", 1, 5, 1100), floats(", then", 1, 300, 132), floats("across TADs, 64 ", 3, 700, 3)}},
	{"two axes", func(m maker, d []int) {
		x := m.varied(d...)
		m.Fetch(x.ArgMax(0, 2), x.ArgMin(1, 3))
	}, []reach{floats("across TADs", 6, 5, 7, 32)}},
	{"softmax", func(m maker, d []int) {
		m.Fetch(m.real(m.small(d...)).Softmax(1))
	}, []reach{
		floats("64 threads per TAD", 9, 1000, 1), floats("512 threads per TAD", 4, 9000, 1),
		floats("across TADs", 2, 70, 40), floats(", then", 1, 70000, 1),
	}},
	{"product", func(m maker, d []int) {
		m.Fetch(m.small(d[0], d[1], d[3]).MatMul(m.small(d[0], d[2], d[3]).Transpose(0, 2, 1)).Add(m.small(d[2])))
	}, []reach{
		floats("128 x 128 tiles", 1, 130, 100, 20), floats("tiles", 3, 9, 33, 5), floats(", then", 1, 12, 10, 700),
		{tensor.BFloat16, []int{1, 40, 16, 32}, "tiles"},
	}},
	{"plain product", func(m maker, d []int) {
		a, b := m.small(d[2], d[0]).Transpose(), m.small(d[2], d[1])
		m.Fetch(a.MatMul(b), m.small(d[0], d[2]).MatMul(b).Abs())
	}, []reach{
		floats("cuBLAS on float32", 165, 160, 161), {tensor.Float16, []int{165, 160, 161}, "cuBLAS on float16"},
		{tensor.Int32, []int{20, 36, 40}, "tiles"},
	}},
	{"mixed precision heads", func(m maker, d []int) {
		heads := func() *graph.Node { return m.small(d...).Transpose(0, 2, 1, 3).Cast(tensor.BFloat16) }
		m.Fetch(heads().MatMul(heads().Transpose(0, 1, 3, 2)))
	}, []reach{floats("cuBLAS on bfloat16", 2, 130, 2, 64)}},
	{"product over two axes", func(m maker, d []int) {
		a := m.small(d[3], d[0], 1, d[1], d[4]).Transpose(1, 2, 3, 0, 4)
		m.Fetch(a.Mul(m.small(d[2], 1, d[4], d[3]).Transpose(0, 1, 3, 2)).Sum(3, 4))
	}, []reach{floats("tiles", 3, 7, 20, 5, 6)}},
	{"product with prologues", func(m maker, d []int) {
		a := m.small(d[0], d[2]).Mul(m.small(d[0], 1)).Maximum(m.small(d[2]))
		m.Fetch(a.MatMul(m.small(9, d[1]).Take(m.indices(9, d[2]), 0)))
	}, []reach{floats("tiles", 19, 35, 21)}},
	{"pointwise convolution", func(m maker, d []int) {
		m.Fetch(m.small(d[1], d[2]).MatMul(m.small(d[0], d[2], d[3])))
	}, []reach{floats("cuBLAS", 3, 40, 41, 900)}},
	{"matrix times vector", func(m maker, d []int) {
		m.Fetch(m.small(d...).MatMul(m.small(d[1], 1)), m.small(1, d[0]).MatMul(m.small(d...)))
	}, []reach{floats("across TADs", 70, 130)}},
	{"distances", func(m maker, d []int) {
		m.Fetch(m.small(d[0], 1, d[2]).Sub(m.small(d[1], d[2])).Abs().Sum(2))
	}, []reach{floats("tiles", 40, 50, 20), floats("tiles", 70, 9, 70)}},
	{"nearest", func(m maker, d []int) {
		m.Fetch(m.small(d[0], 1, d[2]).Sub(m.small(d[1], d[2])).Square().Sum(2).ArgMin(1))
	}, []reach{floats("128 x 64 tiles", 140, 70, 20), floats("tiles", 300, 5, 3), floats(", then", 16, 2100, 64), floats("per TAD", 2, 90, 40)}},
	{"product into argmin", func(m maker, d []int) {
		centres := m.small(d[1], d[2])
		m.Fetch(centres.Square().Sum(1).Sub(m.small(d[0], d[2]).MatMul(centres.Transpose())).ArgMin(1))
	}, []reach{floats("tiles", 150, 64, 32)}},
	{"top", func(m maker, d []int) {
		_, positions := m.varied(d[0], d[1]).TopK(min(d[1], d[2]), 1)
		m.Fetch(positions)
	}, []reach{floats("sort select", 5, 2700, 3), floats("sort runs", 7, 50, 50), {tensor.Int64, []int{1, 9000, 8500}, "sort merge"}}},
	{"scatter", func(m maker, d []int) {
		m.Fetch(m.small(d[0], d[1], d[3]).ScatterAdd(m.indices(d[1], d[2]), m.small(d[0], d[2], d[3]), 1))
	}, []reach{floats("scatter serial", 2, 9, 20, 5), floats("scatter carry", 2, 7, 2500, 3)}},
	{"scatter along", func(m maker, d []int) {
		m.Fetch(m.small(d[0], d[1], d[3]).ScatterAddAlong(m.indices(d[1], d[0], d[2], d[3]), m.small(d[0], d[2], d[3]), 1))
	}, []reach{floats("scatter carry", 3, 4, 200, 2)}},
	{"other scatters", func(m maker, d []int) {
		x, indices, updates := m.varied(d[0], d[1], d[3]), m.indices(d[1], d[2]), m.varied(d[0], d[2], d[3])
		m.Fetch(x.Scatter(indices, updates, 1), x.ScatterMax(indices, updates, 1))
		m.Fetch(x.ScatterAlong(m.indices(d[1], d[0], d[2], d[3]), updates, 1))
	}, []reach{floats("scatter serial", 2, 9, 20, 5), floats("scatter carry", 2, 7, 300, 3)}},
}

func (f family) instance(dtype tensor.DType, dims []int, rng *rand.Rand) *sample.Case {
	m := maker{sample.New(), rng, dtype}
	f.build(m, dims)
	return m.Case
}

// resized returns a device that divides work as if it had so many multiprocessors.
func resized(t *testing.T, multiprocessors int) *backends.Device {
	r := openRig(t, setup{exact: true})
	r.gpu.context.Multiprocessors = multiprocessors
	return r.device
}

// launchesOf describes the launches of a case's plan.
func launchesOf(t *testing.T, c *sample.Case, device *backends.Device) string {
	var args []graph.Arg
	for _, given := range c.Given {
		args = append(args, given.Node.From(given.Value.Tensor()))
	}
	steps := planOf(t, compile(t, newRuntime(t, c.Graph, device), c.Func()), args...).Steps
	return strings.Join(mapped(steps, func(s *plan.Step) string { return s.Placement.Sharing }), "\n")
}

func TestEachStrategyIsReachedAndRight(t *testing.T) {
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			device := resized(t, 1)
			for _, s := range f.samples {
				c := f.instance(s.dtype, s.dims, rand.New(rand.NewPCG(1, 0)))
				if err := suite.Check(c, device); err != nil {
					t.Errorf("%v %v: %v", s.dtype, s.dims, err)
				} else if launches := launchesOf(t, c, device); !strings.Contains(launches, s.strategy) {
					t.Errorf("%v %v does not use %q:\n%s", s.dtype, s.dims, s.strategy, launches)
				}
			}
		})
	}
}

// The suite runs such sizes on a GPU. The stand-in would take hours, so here they are only compiled.
func TestHugeTensorsGetWideOffsets(t *testing.T) {
	t.Parallel()
	const n = 46_400 // the square is just past 2^31
	g := graph.New()
	x, order := g.Input("x", tensor.Uint8, n, n), g.Input("order", tensor.Int32, n)
	args := []graph.Arg{x.From(tensor.Strided([]uint8{0}, []int{n, n}, []int{0, 0})), order.From(tensor.Of(make([]int32, n)))}
	runtime := openRig(t, setup{}).runtime(t, g)
	for _, y := range []*graph.Node{x.Neg(), x.Transpose(), x.ArgMax(0), x.ArgMax(1), x.Shuffle(order, 1), x.MatMul(x)} {
		steps := planOf(t, compile(t, runtime, outputs(y)), args...).Steps
		if at := steps[len(steps)-1].Placement; !strings.Contains(at.Source(), "const i64 o") {
			t.Errorf("%v, as %s, has no 64-bit offset", y, at.Sharing)
		}
	}
}

func TestRandomShapes(t *testing.T) {
	if *randomShapes == 0 {
		t.Skip("it needs -shapes, and takes long without a GPU")
	}
	dtypes := []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float64, tensor.Float16, tensor.Int8, tensor.Int32, tensor.Uint64}
	for seed := *firstSeed; seed < *firstSeed+uint64(*randomShapes); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 1))
			device := resized(t, []int{1, 1, 4, 132}[rng.IntN(4)])
			for _, f := range families {
				dtype, dims := dtypes[rng.IntN(len(dtypes))], randomDims(rng, len(f.samples[0].dims))
				if err := suite.Check(f.instance(dtype, dims, rng), device); err != nil {
					t.Errorf("%s, %v %v: %v", f.name, dtype, dims, err)
				}
			}
		})
	}
}

// randomDims divides about 2^17 elements unevenly among the axes, and often rounds a length for vectors.
func randomDims(rng *rand.Rand, rank int) []int {
	cuts := []float64{0, 17}
	for range rank - 1 {
		cuts = append(cuts, 17*rng.Float64())
	}
	slices.Sort(cuts)
	dims := make([]int, rank)
	for axis := range dims {
		round := 1 << rng.IntN(5)
		if dims[axis] = int(math.Exp2(cuts[axis+1] - cuts[axis])); dims[axis] > round {
			dims[axis] -= dims[axis] % round
		}
	}
	return dims
}
