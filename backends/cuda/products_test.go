package cuda

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends/cuda/internal/compiler"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// A contraction gives its axes and layouts as a testKernel takes them.
type contraction struct {
	axes, a, b, result string
	dtype              tensor.DType
	// fused adds a prologue to each operand, and an epilogue.
	fused  bool
	stores int
}

func (c contraction) kernel(rng *rand.Rand) *testKernel {
	k, wide := newTestKernel(c.axes, rng), c.dtype
	if ir.Halves.Has(c.dtype) {
		wide = tensor.Float32
	} else if c.dtype == tensor.Int8 {
		wide = tensor.Int32
	}
	operand := func(layout string) *loop.Value {
		v := k.cast(k.load(c.dtype, layout), wide)
		if !c.fused {
			return v
		}
		// A scale along the first dimension, and zeros at the start of the last, as padding has. Halves are rounded again.
		words := strings.Fields(layout)
		inside := k.apply(ir.Less, k.literal(tensor.Int64, 0), k.index(words[len(words)-1]))
		v = k.apply(ir.Where, inside, k.apply(ir.Mul, v, k.load(wide, words[0])), k.literal(wide, 0))
		return k.cast(k.cast(v, c.dtype), wide)
	}
	y := k.contract(operand(c.a), operand(c.b))
	if c.fused {
		bias := k.load(wide, strings.Fields(c.result)[0])
		y = k.apply(ir.Maximum, k.apply(ir.Add, y, bias), k.load(wide, c.result))
	}
	k.storeMany(y, c.result, c.stores)
	return k
}

func TestContractions(t *testing.T) {
	const tiled, split = `^\d+ x \d+ tiles[^<]*<<<[^>]*>>>$`, `^\d+ x \d+ tiles.*, then`
	for name, c := range map[string]struct {
		contraction
		launches string
	}{
		"convolution": {
			contraction{"n2 o12 y5 x8 : c3 r3 s3", "o c r s", "n c y+r x+s", "n o y x", tensor.Float32, true, 1}, tiled,
		},
		"grouped, strided and dilated, channels last": {
			contraction{"n2 y3 x5 g2 o8 : r2 s3 c4", "n 2y+3r 2x+s g c", "g -r -s c o", "n y x g o", tensor.Float16, true, 2}, tiled,
		},
		"windows on both sides": {
			contraction{"i3 j5 y4 x3 : r3 s2 t2", "i+r j+s t", "y+s 2x+t r", "y i x j", tensor.Int8, true, 1}, tiled,
		},
		"gradient of a convolution's weights": {
			contraction{"o9 c2 r3 s3 : n3 y14 x12", "n o y x", "n c y+r x+s", "o c r s", tensor.Float32, true, 3}, split,
		},
		"depthwise": {
			contraction{"n2 y5 x6 c8 : r3 s3", "n y+r x+s c", "r s c", "n y x c", tensor.Float32, true, 1}, `^across TADs`,
		},
		"many stores": {
			contraction{"y7 x6 o40 : r2 c5", "y+r x c", "r c o", "y x o", tensor.Float32, true, 64}, tiled,
		},
		"halves in place": {
			contraction{"b2 t65 n128 : h4 d64", "b t h d", "n h d", "b t n", tensor.Float16, false, 1}, `^cuBLAS on float16$`,
		},
		"halves packed, many stores": {
			contraction{"t33 b2 h3 n24 : s5 d90 e2", "b s t d e", "s d h e n", "b h t n", tensor.BFloat16, true, 64},
			`>>>, then [^<]*<<<[^>]*>>>, then cuBLAS on bfloat16, then`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			launches := c.kernel(rand.New(rand.NewPCG(1, 0))).check(t, resized(t, 1))
			if !regexp.MustCompile(c.launches).MatchString(launches) {
				t.Errorf("it runs as %q, want %q", launches, c.launches)
			}
		})
	}
}

func TestRandomContractions(t *testing.T) {
	if *randomShapes == 0 {
		t.Skip("it needs -shapes, and takes long without a GPU")
	}
	for seed := *firstSeed; seed < *firstSeed+uint64(*randomShapes); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 2))
			c := randomContraction(rng)
			t.Logf("%+v", c)
			t.Log(c.kernel(rng).check(t, resized(t, []int{1, 1, 4, 132}[rng.IntN(4)])))
		})
	}
}

// randomContraction gives each of Batch, M, N and K up to three axes. Half are large enough for cuBLAS.
func randomContraction(rng *rand.Rand) contraction {
	lengths, points := map[string]int{}, []int{12, 40, 165, 165}[rng.IntN(4)]
	group := func(letters string, points int) []string {
		axes := strings.Split(letters, "")[:1+rng.IntN(len(letters))]
		for _, axis := range axes[1:] {
			lengths[axis] = 2 + rng.IntN(3)
			points /= lengths[axis]
		}
		lengths[axes[0]] = points + 2 + rng.IntN(4)
		return axes
	}
	batch, m, n, k := group("gh", 0), group("abc", points), group("xyz", points), group("rst", points)
	if rng.IntN(2) == 0 {
		batch = nil
	}
	// A plain contraction keeps each group's axes together and has no windows or prologues, so its operands are matrices.
	plain := rng.IntN(3) == 0
	order := func(groups ...[]string) []string {
		rng.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
		axes := slices.Concat(groups...)
		if !plain && rng.IntN(2) == 0 {
			rng.Shuffle(len(axes), func(i, j int) { axes[i], axes[j] = axes[j], axes[i] })
		}
		return axes
	}
	layout := func(axes []string) string {
		joints := []string{" ", " ", " ", " -", " 2", "+", "+2"}
		if plain {
			joints = joints[:1]
		}
		return axes[0] + strings.Join(mapped(axes[1:], func(axis string) string { return joints[rng.IntN(len(joints))] + axis }), "")
	}
	sized := func(axes []string) string {
		return strings.Join(mapped(axes, func(axis string) string { return fmt.Sprint(axis, lengths[axis]) }), " ")
	}
	dtypes := []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Int8}
	return contraction{
		axes: sized(order(batch, m, n)) + " : " + sized(k),
		a:    layout(order(batch, m, k)), b: layout(order(batch, n, k)), result: strings.Join(order(batch, m, n), " "),
		dtype: dtypes[rng.IntN(len(dtypes))], fused: !plain && rng.IntN(3) > 0, stores: []int{1, 1, 2, 5}[rng.IntN(4)],
	}
}

func TestBFloat16IsWidenedOnOlderGPUs(t *testing.T) {
	t.Parallel()
	r := openRig(t, setup{exact: true})
	r.gpu.context.Arch = 75
	m := maker{sample.New(), rand.New(rand.NewPCG(1, 0)), tensor.BFloat16}
	m.Fetch(m.small(161, 165).Transpose().MatMul(m.small(161, 160)))
	check(t, suite.Check(m.Case, r.device))
	if launches := launchesOf(t, m.Case, r.device); !strings.Contains(launches, "cuBLAS on float32") {
		t.Errorf("the launches are:\n%s", launches)
	}
}

// CUDA allows 4 KiB of parameters. The kernel is only compiled, since g++ would take long over it.
func TestAKernelOverHundredsOfBuffersCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("NVRTC takes seconds")
	}
	t.Parallel()
	k := newTestKernel("m64 n64 : k32", rand.New(rand.NewPCG(1, 0)))
	chain := func(v *loop.Value, loads int, layout string) *loop.Value {
		for range loads {
			x := k.load(tensor.Float32, layout)
			v = k.apply(ir.Maximum, k.apply(ir.Add, k.apply(ir.Mul, v, x), k.apply(ir.Abs, x)), k.apply(ir.Sub, x, v))
		}
		return v
	}
	total := k.contract(chain(k.load(tensor.Float32, "m k"), 100, "m k"), k.load(tensor.Float32, "k n"))
	k.storeMany(chain(total, 234, "m n"), "m n", 64)

	job, prelude, err := kernels.CUDA(&plan.Step{Kernels: []*loop.Kernel{k.Kernel}, Buffers: k.buffers}, cudajob.Options{Multiprocessors: 1})
	check(t, err)
	l := job.Launches[0]
	if len(l.Buffers) != 400 {
		t.Errorf("the kernel takes %d buffers", len(l.Buffers))
	}
	_, err = openRig(t, setup{}).gpu.modules.compiler.Build(t.Context(), prelude, []compiler.Kernel{{Name: l.Name, Source: l.Source}})
	check(t, err)
}
