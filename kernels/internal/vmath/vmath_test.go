package vmath

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/internal/numeric/scalar"
	"github.com/tadpole/tadpole/kernels/internal/mathtest"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

var stride = flag.Uint64("stride", 4099, "sweep every n-th float32; 1 is exhaustive")

func eachISA(t *testing.T, test func(t *testing.T, isa simd.ISA)) {
	if err := simd.Unavailable(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	for _, isa := range simd.Available() {
		t.Run(isa.Name(), func(t *testing.T) { test(t, isa) })
	}
}

// shape is how a test kernel holds its operands.
type shape struct {
	lanes int
	// uniform is the operand that is broadcast from the first lane, or -1.
	uniform int
	// vectors is how many go through Apply at once.
	vectors int
}

func (s shape) elements() int { return s.lanes * s.vectors }

// kernel returns a function that applies op to some turns of s.elements().
func kernel[T tensor.Elem](t testing.TB, isa simd.ISA, op ir.Op, s shape) func(z, x, y []T, turns int) {
	b, dtype := simd.New(isa), tensor.Of([]T{}).DType()
	at := []simd.Reg{b.Arg(0), b.Arg(1), b.Arg(2)}
	b.LoopN(b.Arg(3), func() {
		bytes, operands := s.lanes*dtype.Size(), make([][]vec, s.vectors)
		for j := range operands {
			for i := range op.Row().Arity {
				x := b.Load(dtype, simd.Mem{Base: at[i], Disp: j * bytes}, s.lanes)
				if i == s.uniform {
					x = b.Uniform(x)
				}
				operands[j] = append(operands[j], x)
			}
		}
		for j, z := range Apply(b, op, operands...) {
			b.Store(z, simd.Mem{Base: at[2], Disp: j * bytes}, s.lanes)
		}
		for _, r := range at {
			b.Advance(r, s.vectors*bytes)
		}
	})
	code, err := b.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return func(z, x, y []T, turns int) {
		args := struct {
			x, y, z *T
			turns   int64
		}{&x[0], &y[0], &z[0], int64(turns)}
		code.Call(unsafe.Pointer(&args))
	}
}

// compile returns a function that applies op to whole slices.
func compile[T tensor.Elem](t *testing.T, isa simd.ISA, op ir.Op, s shape) func(x, y []T) []T {
	run := kernel[T](t, isa, op, s)
	return func(x, y []T) []T {
		n := s.elements()
		z := make([]T, len(x)+n)
		run(z, slices.Grow(x, n), slices.Grow(y, n), (len(x)+n-1)/n)
		return z[:len(x)]
	}
}

func full(isa simd.ISA) shape { return shape{isa.Lanes(), -1, 1} }

func TestAccuracy(t *testing.T) {
	eachISA(t, func(t *testing.T, isa simd.ISA) {
		for _, op := range mathtest.Ops {
			mathtest.Check(t, op, compile[float32](t, isa, op, full(isa)))
			mathtest.Check(t, op, compile[float64](t, isa, op, full(isa)))
		}
	})
}

// The float64 functions, which the portable emitter's tests hold to 4 ULP, are exact enough to judge a float32.
func TestFloat32Sweep(t *testing.T) {
	references := [...]func(float64) float64{
		ir.Exp: scalar.Exp, ir.Log: scalar.Log, ir.Tanh: math.Tanh, ir.Sigmoid: scalar.Sigmoid, ir.Erf: math.Erf,
		ir.Sin: scalar.Sin, ir.Cos: scalar.Cos,
	}
	eachISA(t, func(t *testing.T, isa simd.ISA) {
		for op := ir.Exp; op <= ir.Cos; op++ {
			t.Run(op.String(), func(t *testing.T) { sweep(t, compile[float32](t, isa, op, full(isa)), references[op]) })
		}
	})
}

func sweep(t *testing.T, f func(x, y []float32) []float32, reference func(float64) float64) {
	worst, at, x := 0.0, float32(0), make([]float32, 0, 4096)
	for bits := uint64(0); bits < 1<<32; {
		for x = x[:0]; len(x) < cap(x) && bits < 1<<32; bits += *stride {
			x = append(x, math.Float32frombits(uint32(bits)))
		}
		for i, got := range f(x, x) {
			// The nearest float32 is at most half a unit away.
			if want := reference(float64(x[i])); math.Float32bits(got) != math.Float32bits(float32(want)) {
				if miss := mathtest.Error(tensor.Float32, float64(got), want, 0); miss > worst {
					worst, at = miss, x[i]
				}
			}
		}
	}
	if t.Logf("%.2f ULP at %v", worst, at); worst > mathtest.Promised {
		t.Fail()
	}
}

// Every instruction set gives the same bits, so a sweep of one stands for all.
func TestInstructionSetsAgree(t *testing.T) {
	eachISA(t, testAgreement[float32])
	eachISA(t, testAgreement[float64])
}

func testAgreement[T float32 | float64](t *testing.T, isa simd.ISA) {
	best := simd.Available()[0]
	if isa == best {
		return
	}
	for _, op := range mathtest.Ops {
		x, y := mathtest.Arguments[T](op, 20000)
		want := compile[T](t, best, op, full(best))(x, y)
		agree(t, op, x, y, compile[T](t, isa, op, full(isa))(x, y), func(i int) T { return want[i] })
	}
}

// agree compares printed values, which tells the zeros apart and makes NaN equal itself.
func agree[T tensor.Elem](t *testing.T, op ir.Op, x, y, got []T, want func(i int) T) {
	t.Helper()
	for i := range got {
		if w := want(i); (got[i] != w || got[i] == *new(T)) && fmt.Sprint(got[i]) != fmt.Sprint(w) {
			t.Errorf("%v of %T (%v, %v) = %v, want %v", op, w, x[i], y[i], got[i], w)
			return
		}
	}
}

func matches[T tensor.Elem](t *testing.T, isa simd.ISA, op ir.Op, x, y []T, want func(x, y T) T) {
	t.Helper()
	agree(t, op, x, y, compile[T](t, isa, op, full(isa))(x, y), func(i int) T { return want(x[i], y[i]) })
}

// laneIndependent checks that a result depends neither on its neighbours nor on how the operands are held.
func laneIndependent[T tensor.Elem](t *testing.T, isa simd.ISA, op ir.Op, x, y []T) {
	whole := compile[T](t, isa, op, full(isa))
	for _, s := range []shape{{1, -1, 1}, {isa.Lanes() - 1, -1, 2}, {isa.Lanes(), -1, 4}, {isa.Lanes(), 0, 1}, {isa.Lanes() - 1, 1, 3}} {
		operands := [][]T{slices.Clone(x), slices.Clone(y)}
		for i := 0; s.uniform >= 0 && i < len(x); i++ {
			operands[s.uniform][i] = operands[s.uniform][i-i%s.lanes]
		}
		want := whole(operands[0], operands[1])
		agree(t, op, operands[0], operands[1], compile[T](t, isa, op, s)(x, y), func(i int) T { return want[i] })
	}
}

func testFloats[T float32 | float64](t *testing.T, isa simd.ISA) {
	x, y := mathtest.Arguments[T](ir.Atan2, 5000)
	matches(t, isa, ir.Rem, x, y, func(x, y T) T { return T(math.Mod(float64(x), float64(y))) })
	matches(t, isa, ir.Mod, x, y, scalar.Mod)
	matches(t, isa, ir.FloorDiv, x, y, scalar.FloorDiv)
	for op := range ir.NumOps {
		if Has(op, tensor.Of(x).DType()) {
			x, y := mathtest.Arguments[T](op, 500)
			laneIndependent(t, isa, op, x, y)
		}
	}
	mathtest.CheckExactPowers(t, compile[T](t, isa, ir.Pow, full(isa)))
}

func TestFloats(t *testing.T) {
	eachISA(t, testFloats[float32])
	eachISA(t, testFloats[float64])
}

func testLimits[T float32 | float64](t *testing.T, isa simd.ISA) {
	inf, nan := T(math.Inf(1)), T(math.NaN())
	x := []T{0, inf, -inf}
	for op, want := range map[ir.Op][]T{
		ir.Exp: {1, inf, 0}, ir.Tanh: {0, 1, -1}, ir.Erf: {0, 1, -1}, ir.Sigmoid: {0.5, 1, 0}, ir.Cos: {1, nan, nan},
	} {
		agree(t, op, x, x, compile[T](t, isa, op, full(isa))(x, x), func(i int) T { return want[i] })
	}
}

func TestLimitsAreExact(t *testing.T) {
	eachISA(t, testLimits[float32])
	eachISA(t, testLimits[float64])
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// integerPairs returns pairs of numbers of all sizes, whose second is never 0.
func integerPairs[T integer]() (x, y []T) {
	rng, top := rand.New(rand.NewPCG(1, 2)), T(1)<<(8*unsafe.Sizeof(T(0))-1)
	edges := []T{1, 2, ^T(0), ^T(1), top, top - 1}
	draw := func() T {
		if v := T(rng.Uint64()) >> rng.IntN(64); v != 0 {
			return v
		}
		return edges[rng.IntN(len(edges))]
	}
	for range 4000 {
		x, y = append(x, draw()-T(rng.IntN(2))), append(y, draw())
	}
	for _, edge := range edges {
		x, y = append(x, edges...), append(y, slices.Repeat([]T{edge}, len(edges))...)
	}
	return x, y
}

func testIntegerPow[T integer](t *testing.T, isa simd.ISA) {
	x, y := integerPairs[T]()
	modulus := new(big.Int).Lsh(big.NewInt(1), 64)
	for i := range y {
		y[i] = max(y[i], 0)
	}
	matches(t, isa, ir.Pow, x, y, func(x, y T) T {
		z := new(big.Int).SetUint64(uint64(x))
		return T(z.Exp(z, new(big.Int).SetUint64(uint64(y)), modulus).Uint64())
	})
	laneIndependent(t, isa, ir.Pow, x, y)
}

func testIntegers[T integer](t *testing.T, isa simd.ISA) {
	testIntegerPow[T](t, isa)
	x, y := integerPairs[T]()
	// Estimates go wrong next to multiples of the divisor.
	for i := range x {
		multiple := x[i] / y[i] * y[i]
		x, y = append(x, multiple-1, multiple, multiple+1), append(y, y[i], y[i], y[i])
	}
	floorDiv := func(x, y T) T {
		if x%y != 0 && (x < 0) != (y < 0) {
			return x/y - 1
		}
		return x / y
	}
	matches(t, isa, ir.Div, x, y, func(x, y T) T { return x / y })
	matches(t, isa, ir.Rem, x, y, func(x, y T) T { return x % y })
	matches(t, isa, ir.FloorDiv, x, y, floorDiv)
	laneIndependent(t, isa, ir.FloorDiv, x, y)
	matches(t, isa, ir.Mod, x, y, func(x, y T) T { return x - floorDiv(x, y)*y })
}

func TestIntegers(t *testing.T) {
	eachISA(t, func(t *testing.T, isa simd.ISA) {
		testIntegers[int8](t, isa)
		testIntegers[int16](t, isa)
		testIntegers[int32](t, isa)
		testIntegers[int64](t, isa)
		testIntegers[uint8](t, isa)
		testIntegers[uint16](t, isa)
		testIntegers[uint32](t, isa)
		testIntegers[uint64](t, isa)

		keys, counters := integerPairs[uint64]()
		matches(t, isa, ir.Threefry, keys, counters, random.Threefry)
		laneIndependent(t, isa, ir.Threefry, keys, counters)
	})
}

func BenchmarkFloat32(b *testing.B) {
	x, z := make([]float32, 2048), make([]float32, 2048)
	for i := range x {
		x[i] = float32(i+1) / 500
	}
	for _, isa := range simd.Available() {
		for _, op := range mathtest.Ops {
			s := shape{isa.Lanes(), -1, Interleaving(isa, tensor.Float32)}
			run := kernel[float32](b, isa, op, s)
			b.Run(isa.Name()+"/"+op.String(), func(b *testing.B) {
				for b.Loop() {
					run(z, x, x, len(x)/s.elements())
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(x)), "ns/element")
			})
		}
	}
}
