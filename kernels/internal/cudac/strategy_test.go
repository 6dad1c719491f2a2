package cudac

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// These tests see only which strategy is chosen. backends/cuda runs each of them, and checks its results.

// A builder makes a step of one kernel, with a buffer for each access.
type builder struct {
	*loop.Kernel
	buffers []*plan.Buffer
}

func newBuilder(outer []int, inner ...int) *builder {
	k := &loop.Kernel{Lane: len(outer) + len(inner) - 1, Row: -1}
	for _, n := range outer {
		k.Axes = append(k.Axes, loop.Axis{Len: n})
	}
	for _, n := range inner {
		k.Axes = append(k.Axes, loop.Axis{Len: n, Level: loop.Inner})
	}
	return &builder{Kernel: k}
}

func (b *builder) access(form loop.Form, dtype tensor.DType, strides []int, args ...*loop.Value) *loop.Value {
	length := 1
	for axis, stride := range strides {
		length += (b.Axes[axis].Len - 1) * stride
	}
	memory := &plan.Buffer{Type: dtype}
	memory.Dims = []int{length}
	b.buffers = append(b.buffers, memory)
	return b.Add(&loop.Value{Form: form, Type: dtype, Buffer: len(b.buffers) - 1, At: loop.Address{Strides: strides}, Args: args})
}

func (b *builder) load(strides ...int) *loop.Value {
	return b.access(loop.Load, tensor.Float32, strides)
}

func (b *builder) cast(v *loop.Value, to tensor.DType) *loop.Value {
	return b.Add(&loop.Value{Form: loop.Apply, Op: ir.Cast, Type: to, Args: []*loop.Value{v}})
}

func (b *builder) widened(half tensor.DType, strides ...int) *loop.Value {
	return b.cast(b.access(loop.Load, half, strides), tensor.Float32)
}

func (b *builder) apply(op ir.Op, args ...*loop.Value) *loop.Value {
	return b.Add(&loop.Value{Form: loop.Apply, Op: op, Type: args[0].Type, Args: args})
}

func (b *builder) store(v *loop.Value) *builder {
	b.access(loop.Store, v.Type, denseStrides(b.Kernel, loop.Outer, len(b.Axes)), v)
	return b
}

func (b *builder) sum(v *loop.Value) *builder {
	return b.store(b.Add(&loop.Value{Form: loop.Reduce, Op: ir.Sum, Type: v.Type, Over: loop.Inner, Args: []*loop.Value{v}}))
}

func (b *builder) product(x, y *loop.Value) *builder {
	b.sum(b.apply(ir.Mul, x, y))
	b.Kind, b.Vectors, b.Contraction = loop.MatMul, loop.Across, loop.NewContraction(b.Kernel, b.Values[len(b.Values)-2])
	return b
}

// want checks the strategies of the step's launches, joined by " | ", against a regular expression.
func (b *builder) want(t *testing.T, o cudajob.Options, pattern string) {
	t.Helper()
	job, err := Emit(&plan.Step{Kernels: []*loop.Kernel{b.Kernel}, Buffers: b.buffers}, o)
	if err != nil {
		t.Fatal(err)
	}
	var strategies []string
	for _, l := range job.Launches {
		strategies = append(strategies, l.Strategy)
	}
	if got := strings.Join(strategies, " | "); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("kind %v with vectors %v runs as %q, want %q", b.Kind, b.Vectors, got, pattern)
	}
}

var (
	turing = cudajob.Options{BLAS: true}
	ampere = cudajob.Options{BLAS: true, BFloat16: true}
)

const tiledOnly = `^\d+ x \d+ tiles, [^|]*$`

func TestTheKindAndTheTADPlanSelectTheStrategy(t *testing.T) {
	b := newBuilder([]int{128, 256}, 256)
	b.product(b.load(256, 0, 1), b.load(0, 1, 256)).want(t, ampere, `^cuBLAS on float32$`)
	b.want(t, cudajob.Options{}, tiledOnly)
	b.Kind, b.Contraction, b.Row = loop.Broadcast2D, nil, 0
	b.want(t, ampere, tiledOnly)
	b.Row = -1
	b.want(t, ampere, `^across TADs`)
	b.Vectors = loop.Along
	b.want(t, ampere, `threads per TAD`)

	b = newBuilder([]int{256, 256})
	b.store(b.load(1, 256)).want(t, ampere, `^map`)
	b.Vectors, b.Row = loop.Tiles, 0
	b.want(t, ampere, `tiles in shared memory`)

	b = newBuilder([]int{256, 256})
	picked := b.access(loop.Load, tensor.Float32, []int{256, 0}, b.access(loop.Load, tensor.Int32, []int{0, 1}))
	picked.Gathers = []loop.Gather{{Stride: 1, Limit: 256}}
	b.store(picked).want(t, ampere, `^map`)
	b.Kind = loop.Common
	b.want(t, ampere, `^gather from`)
}

func TestProductsGoToCUBLASWhereTheyAreMatrices(t *testing.T) {
	// A 3 x 3 convolution of [32, 34, 34] to [64, 32, 32]. Packing its windows would take nine times the image.
	b := newBuilder([]int{64, 32, 32}, 32, 3, 3)
	b.product(b.load(288, 0, 0, 9, 3, 1), b.load(0, 34, 1, 34*34, 34, 1)).want(t, ampere, tiledOnly)
	b = newBuilder([]int{64, 32, 32}, 32, 3, 3)
	b.product(b.widened(tensor.Float16, 288, 0, 0, 9, 3, 1), b.widened(tensor.Float16, 0, 34, 1, 34*34, 34, 1))
	b.want(t, ampere, tiledOnly)

	// A 1 x 1 convolution of four images, a depthwise one, and a matrix times a vector.
	b = newBuilder([]int{4, 64, 1024}, 32)
	b.product(b.load(0, 32, 0, 1), b.load(32*1024, 0, 1, 1024)).want(t, ampere, `^cuBLAS on float32$`)
	b = newBuilder([]int{32, 32, 32}, 5, 5)
	b.product(b.load(25, 0, 0, 5, 1), b.load(36*36, 36, 1, 36, 1)).want(t, ampere, `^across TADs`)
	b = newBuilder([]int{4096}, 4096)
	b.product(b.load(4096, 1), b.load(0, 1)).want(t, ampere, `^\d+ threads per TAD`)

	b = newBuilder([]int{256, 256}, 256)
	b.product(b.apply(ir.Exp, b.load(256, 0, 1)), b.load(0, 1, 256)).want(t, ampere, tiledOnly)
}

func TestHalvesGoToCUBLASAsHalves(t *testing.T) {
	b := newBuilder([]int{256, 256}, 256)
	b.product(b.widened(tensor.Float16, 256, 0, 1), b.widened(tensor.Float16, 0, 1, 256)).want(t, turing, `^cuBLAS on float16$`)

	b = newBuilder([]int{256, 256}, 256)
	b.product(b.widened(tensor.BFloat16, 256, 0, 1), b.widened(tensor.BFloat16, 0, 1, 256)).want(t, ampere, `^cuBLAS on bfloat16$`)
	b.want(t, turing, `^map[^|]*\| map[^|]*\| cuBLAS on float32$`)

	// Mixed precision rounds a float32 operand in the prologue.
	b = newBuilder([]int{256, 256}, 256)
	rounded := b.cast(b.cast(b.load(1, 0, 256), tensor.BFloat16), tensor.Float32)
	b.product(rounded, b.widened(tensor.BFloat16, 0, 1, 256)).want(t, ampere, `^map[^|]*\| cuBLAS on bfloat16$`)
}
