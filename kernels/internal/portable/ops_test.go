package portable

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

func access(k *loop.Kernel, form loop.Form, t tensor.DType, buffer int, strides []int, args ...*loop.Value) *loop.Value {
	return k.Add(&loop.Value{Form: form, Type: t, Buffer: buffer, At: loop.Address{Strides: strides}, Args: args})
}

func runWhole(k *loop.Kernel, buffers []unsafe.Pointer) (fault bool) {
	p := Compile(k)
	lo, hi := wholeBox(k)
	return p.Run(context.Background(), buffers, lo, hi, scratchFor(p))
}

// applied runs one op over vectors.
func applied[To, From any](op ir.Op, to, from tensor.DType, operands ...[]From) []To {
	z, k := make([]To, len(operands[0])), &loop.Kernel{Axes: []loop.Axis{{Len: len(operands[0])}}, Row: -1}
	v := &loop.Value{Form: loop.Apply, Op: op, Type: to}
	for i := range operands {
		v.Args = append(v.Args, access(k, loop.Load, from, i+1, []int{1}))
	}
	access(k, loop.Store, to, 0, []int{1}, k.Add(v))
	runWhole(k, append(pointers(z), pointers(operands...)...))
	return z
}

func expect[To, From tensor.Elem](t *testing.T, op ir.Op, want []To, operands ...[]From) {
	t.Helper()
	got := applied[To](op, tensor.Of(want).DType(), tensor.Of(operands[0]).DType(), operands...)
	// Printing tells the zeros apart, and makes NaN equal itself.
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%v%v = %v, want %v", op, operands, got, want)
	}
}

func TestEdgeCases(t *testing.T) {
	x, y := []int8{7, -7, 7, -7, -128}, []int8{2, 2, -2, -2, -1}
	expect(t, ir.Div, []int8{3, -3, -3, 3, -128}, x, y)
	expect(t, ir.Rem, []int8{1, -1, 1, -1, 0}, x, y)
	expect(t, ir.FloorDiv, []int8{3, -4, -4, 3, -128}, x, y)
	expect(t, ir.Mod, []int8{1, 1, -1, -1, 0}, x, y)
	expect(t, ir.Abs, []int8{7, 7, 7, 7, -128}, x)
	expect(t, ir.ShiftLeft, []int8{28, -28, 0, 0, 0}, x, y)
	expect(t, ir.ShiftRight, []int8{1, -2, 0, -1, -1}, x, y)
	expect(t, ir.Pow, []uint8{1, 243, 0, 255}, []uint8{0, 3, 2, 255}, []uint8{0, 5, 8, 255})
	expect(t, ir.Not, []bool{true, false}, []bool{false, true})
	expect(t, ir.Less, []bool{true, false}, []bool{false, true}, []bool{true, true})

	nan, inf, negativeZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	a, b := []float64{1, -1, 6, -0.5, nan, 1, 1}, []float64{0.1, inf, -3, -2, 1, nan, 0}
	expect(t, ir.FloorDiv, []float64{9, -1, -2, 0, nan, nan, inf}, a, b)
	expect(t, ir.Mod, []float64{0.09999999999999995, inf, negativeZero, -0.5, nan, nan, nan}, a, b)
	expect(t, ir.Minimum, []float64{0.1, -1, -3, -2, nan, nan, 0}, a, b)
	expect(t, ir.Round, []float64{0, 2, 2, negativeZero}, []float64{0.5, 1.5, 2.5, -0.5})

	wide := []float64{nan, inf, -inf, -0.9, 1 << 63, 127.9, -128.9}
	expect(t, ir.Cast, []int8{0, 127, -128, 0, 127, 127, -128}, wide)
	expect(t, ir.Cast, []int64{0, math.MaxInt64, math.MinInt64, 0, math.MaxInt64, 127, -128}, wide)
	expect(t, ir.Cast, []uint64{0, math.MaxUint64, 0, 0, 1 << 63, 127, 0}, wide)
	expect(t, ir.Cast, []bool{true, false}, []float64{nan, negativeZero})
}

func TestEveryOpRunsOnEveryDType(t *testing.T) {
	for op := ir.Neg; op < ir.Where; op++ {
		for dtype := tensor.Bool; dtype <= tensor.Float64; dtype++ {
			if !op.Row().Types.Has(dtype) || ir.Halves.Has(dtype) {
				continue
			}
			result, operands := dtype, slices.Repeat([][]uint64{{0, 0}}, op.Row().Arity)
			if op.Row().Class == ir.Comparison {
				result = tensor.Bool
			}
			if z := applied[uint64](op, result, dtype, operands...); result.Size() < 8 && z[1] != 0 {
				t.Errorf("%v on %v writes past its result", op, dtype)
			}
		}
	}
}

// Values just beside the middle between two halves are those that rounding twice gets wrong.
func TestCastsToHalvesRoundOnce(t *testing.T) {
	var wide []float64
	var want []uint16
	for bits := range uint16(0x7bff) {
		middle := (float64(float16.Frombits(bits).Float32()) + float64(float16.Frombits(bits+1).Float32())) / 2
		wide = append(wide, math.Nextafter(middle, 0), middle, -math.Nextafter(middle, 1e9))
		want = append(want, bits, bits+bits&1, 0x8001+bits)
	}
	wide, want = append(wide, 1e300, -1e-300, math.Inf(-1)), append(want, 0x7c00, 0x8000, 0xfc00)
	if !slices.Equal(applied[uint16](ir.Cast, tensor.Float16, tensor.Float64, wide), want) {
		t.Error("Float64 to Float16 is misrounded")
	}

	var integers []int64
	for shift := range 55 {
		for _, middle := range []int64{257 << shift, -259 << shift} {
			integers = append(integers, middle-1, middle, middle+1)
		}
	}
	integers = append(integers, math.MinInt64, math.MaxInt64)
	for i, got := range applied[uint16](ir.Cast, tensor.BFloat16, tensor.Int64, integers) {
		want, _ := new(big.Float).SetPrec(8).SetInt64(integers[i]).Float32()
		if math.Float32frombits(uint32(got)<<16) != want {
			t.Errorf("BFloat16(%d) = %#x, want %v", integers[i], got, want)
		}
	}
}

// rowReduction reduces buffer 1, a Float32 matrix, into buffer 0.
func rowReduction(op ir.Op, result tensor.DType, vectors loop.Vectors, rows, length int) *loop.Kernel {
	k := &loop.Kernel{Axes: []loop.Axis{{Len: rows}, {Len: length, Level: loop.Inner}}, Vectors: vectors, Row: -1}
	if vectors == loop.Along {
		k.Lane = 1
	}
	x := access(k, loop.Load, tensor.Float32, 1, []int{length, 1})
	total := k.Add(&loop.Value{Form: loop.Reduce, Op: op, Type: result, Over: loop.Inner, Args: []*loop.Value{x}})
	access(k, loop.Store, result, 0, []int{1, 0}, total)
	return k
}

func TestFirstNaNWins(t *testing.T) {
	const length = 3000
	x := slices.Repeat([]float32{float32(math.Inf(-1))}, 2*length)
	x[1500], x[1700], x[2500], x[2600] = 1, float32(math.NaN()), float32(math.NaN()), 2
	for _, vectors := range []loop.Vectors{loop.Along, loop.Across} {
		for _, op := range []ir.Op{ir.ArgMax, ir.ArgMin} {
			got := make([]int64, 2)
			runWhole(rowReduction(op, tensor.Int64, vectors, 2, length), append(pointers(got), pointers(x)...))
			if !slices.Equal(got, []int64{1700, 0}) {
				t.Errorf("%v %v gives %v", op, vectors, got)
			}
		}
	}
}

func matMul(m, n, depth int) *loop.Kernel {
	k := &loop.Kernel{
		Axes: []loop.Axis{{Len: m}, {Len: n}, {Len: depth, Level: loop.Inner}}, Vectors: loop.Across, Lane: 1, Kind: loop.MatMul,
	}
	const t = tensor.Float32
	factors := []*loop.Value{access(k, loop.Load, t, 1, []int{depth, 0, 1}), access(k, loop.Load, t, 2, []int{0, 1, n})}
	product := k.Add(&loop.Value{Form: loop.Apply, Op: ir.Mul, Type: t, Args: factors})
	sum := k.Add(&loop.Value{Form: loop.Reduce, Op: ir.Sum, Type: t, Over: loop.Inner, Args: []*loop.Value{product}})
	access(k, loop.Store, t, 0, []int{n, 1, 0}, sum)
	k.Contraction = loop.NewContraction(k, sum)
	return k
}

func TestSumsDoNotDependOnTheBox(t *testing.T) {
	rng, x := rand.New(rand.NewPCG(1, 2)), make([]float32, 300*300)
	for i := range x {
		x[i] = float32(rng.NormFloat64() * math.Exp(10*rng.NormFloat64()))
	}
	for _, k := range []*loop.Kernel{
		rowReduction(ir.Sum, tensor.Float32, loop.Along, 300, 300),
		rowReduction(ir.Sum, tensor.Float32, loop.Across, 300, 300), matMul(37, 41, 300),
	} {
		whole, pieces := make([]float32, k.Points(loop.Outer)), make([]float32, k.Points(loop.Outer))
		runWhole(k, pointers(whole, x, x))
		lo, hi := wholeBox(k)
		if runInBoxes(rng, Compile(k), pointers(pieces, x, x), lo, hi, 8); !slices.Equal(whole, pieces) {
			t.Errorf("the box changes the result of\n%s", Compile(k).Source())
		}
	}
}

func TestCheck(t *testing.T) {
	k, wrong := &loop.Kernel{Axes: []loop.Axis{{Len: 3000}}, Row: -1}, make([]bool, 3000)
	k.Add(&loop.Value{Form: loop.Check, Args: []*loop.Value{access(k, loop.Load, tensor.Bool, 0, []int{1})}})
	for _, wrong[1234] = range []bool{false, true} {
		if fault := runWhole(k, pointers(wrong)); fault != wrong[1234] {
			t.Errorf("fault = %v", fault)
		}
	}
}

// rowBroadcast subtracts the vector in buffer 2 from each row of buffer 1.
func rowBroadcast(rows, length int) *loop.Kernel {
	k := &loop.Kernel{Axes: []loop.Axis{{Len: rows}, {Len: length}}, Lane: 1, Row: -1}
	const t = tensor.Float32
	args := []*loop.Value{access(k, loop.Load, t, 1, []int{length, 1}), access(k, loop.Load, t, 2, []int{0, 1})}
	access(k, loop.Store, t, 0, []int{length, 1}, k.Add(&loop.Value{Form: loop.Apply, Op: ir.Sub, Type: t, Args: args}))
	return k
}

func TestShortRowsShareATile(t *testing.T) {
	const want = `for i0 < 1000000 by 341
  for i1 < 3 by 3
    r0[i0:341 i1:3] = load float32 b1[3*i0 + i1]
    r1[i1:3] = load float32 b2[i1] (hoisted)
    r2[i0:341 i1:3] = spread r1 (hoisted)
    r3[i0:341 i1:3] = Sub float32 r0 r2
    store b0[3*i0 + i1] r3
`
	if got := Compile(rowBroadcast(1_000_000, 3)).Source(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func BenchmarkKernels(b *testing.B) {
	const n = 1 << 20
	buffers := pointers(make([]float32, n), slices.Repeat([]float32{1}, n), slices.Repeat([]float32{2}, n))
	for name, k := range map[string]*loop.Kernel{
		"long rows": rowBroadcast(1024, 1024), "short rows": rowBroadcast(n/3, 3), "matmul": matMul(256, 256, 256),
		"sum":    rowReduction(ir.Sum, tensor.Float32, loop.Along, 1024, 1024),
		"argmax": rowReduction(ir.ArgMax, tensor.Int64, loop.Across, n/10, 10),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				runWhole(k, buffers)
			}
		})
	}
}
