// Package mathtest holds an implementation of the elementary functions to package exact.
package mathtest

import (
	"flag"
	"math"
	"testing"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/exact"
	"github.com/tadpole/tadpole/tensor"
)

var samples = flag.Int("samples", 1000, "random arguments for each function and dtype")

// Promised is the greatest error that the functions may have, in ULP.
const Promised = 4

// Ops lists the functions under that promise.
var Ops = []ir.Op{ir.Exp, ir.Log, ir.Tanh, ir.Sigmoid, ir.Erf, ir.Sin, ir.Cos, ir.Pow, ir.Atan2}

// Check tries f on special, hard and random arguments, and logs the greatest error. A unary op ignores y.
func Check[T float32 | float64](t *testing.T, op ir.Op, f func(x, y []T) []T) {
	t.Helper()
	x, y := Arguments[T](op, *samples)
	worst, at, got, dtype := 0.0, 0, f(x, y), tensor.Of(x).DType()
	for i := range x {
		want, low := reference(op, float64(x[i]), float64(y[i]))
		if miss := Error(dtype, float64(got[i]), want, low); miss > worst {
			worst, at = miss, i
		}
	}
	t.Logf("%v %v: %.2f ULP at (%v, %v), which gives %v", op, dtype, worst, x[at], y[at], got[at])
	if worst > Promised {
		t.Fail()
	}
}

// Error returns how far got is from want + low, in units of the last place of want in a dtype. An infinity
// counts as the number after the greatest. A wrong NaN or sign, or a missed zero or infinity, is infinitely far.
func Error(dtype tensor.DType, got, want, low float64) float64 {
	switch {
	case math.IsNaN(got) && math.IsNaN(want):
		return 0
	case math.IsNaN(got), math.IsNaN(want), math.Signbit(got) != math.Signbit(want):
		return math.Inf(1)
	case math.IsInf(got, 0) && got == round(dtype, want), got == 0 && want == 0:
		return 0
	case math.IsInf(want, 0), want == 0 && dtype == tensor.Float32:
		return math.Inf(1)
	}
	l := limitsOf(dtype)
	unit := max(math.Ilogb(want), l.lowest) - l.fraction
	if math.IsInf(got, 0) {
		return 1 + math.Ldexp(math.Abs(l.greatest-math.Abs(want)), -unit)
	}
	return math.Abs(math.Ldexp(got-want, -unit) - math.Ldexp(low, -unit))
}

// reference returns the true value in two parts. It leaves to the standard library the arguments whose result
// is fixed by IEEE 754, or lies far beyond where a float64 can tell it from its limit.
func reference(op ir.Op, x, y float64) (want, low float64) {
	ordinary := func(x float64) bool { return x != 0 && math.Abs(x) <= math.MaxFloat64 }
	within := func(limit float64) bool { return ordinary(x) && math.Abs(x) < limit }
	var z exact.Real
	switch one := exact.Of(1); {
	case op == ir.Exp && within(750):
		z = exact.Exp(exact.Of(x))
	case op == ir.Log && ordinary(x) && x > 0:
		z = exact.Log(exact.Of(x))
	case op == ir.Tanh && within(50):
		z = exact.Tanh(exact.Of(x))
	case op == ir.Sigmoid && within(750):
		z = one.Div(one.Add(exact.Exp(exact.Of(-x))))
	case op == ir.Erf && within(7):
		z = exact.Erf(exact.Of(x))
	case op == ir.Sin && ordinary(x):
		z = exact.Sin(exact.Of(x))
	case op == ir.Cos && ordinary(x):
		z = exact.Cos(exact.Of(x))
	case op == ir.Pow && ordinary(x) && ordinary(y) && (x > 0 || y == math.Trunc(y)):
		z = power(x, y)
	case op == ir.Atan2 && ordinary(x) && ordinary(y):
		if z = exact.Atan(exact.Of(x).Div(exact.Of(y))); y < 0 {
			z = z.Add(exact.Pi().Mul(exact.Of(math.Copysign(1, x))))
		}
	default:
		return standard(op, x, y), 0
	}
	if want = z.Float(); math.IsInf(want, 0) {
		return want, 0
	}
	return want, z.Sub(exact.Of(want)).Float()
}

func power(x, y float64) exact.Real {
	exponent := exact.Log(exact.Of(math.Abs(x))).Mul(exact.Of(y))
	if rough := exponent.Float(); math.Abs(rough) > 1000 {
		exponent = exact.Of(math.Copysign(1000, rough))
	}
	if x < 0 && math.Mod(y, 2) != 0 {
		return exact.Of(-1).Mul(exact.Exp(exponent))
	}
	return exact.Exp(exponent)
}

func standard(op ir.Op, x, y float64) float64 {
	switch op {
	case ir.Sigmoid:
		return 1 / (1 + math.Exp(-x))
	case ir.Pow:
		return math.Pow(x, y)
	case ir.Atan2:
		return math.Atan2(x, y)
	}
	return [...]func(float64) float64{
		ir.Exp: math.Exp, ir.Log: math.Log, ir.Tanh: math.Tanh, ir.Erf: math.Erf, ir.Sin: math.Sin, ir.Cos: math.Cos,
	}[op](x)
}

// CheckExactPowers checks that pow is exact for the powers of small integers that T can hold.
func CheckExactPowers[T float32 | float64](t *testing.T, pow func(x, y []T) []T) {
	t.Helper()
	var x, y, want []T
	limit := math.Ldexp(2, limitsOf(tensor.Of(x).DType()).fraction)
	for base := 2.0; base < 300; base++ {
		for n, z := 1, -base; math.Abs(z) < limit; n, z = n+1, -base*z {
			x, y, want = append(x, T(-base)), append(y, T(n)), append(want, T(z))
		}
		x, y, want = append(x, T(base*base)), append(y, 0.5), append(want, T(base))
	}
	for i, got := range pow(x, y) {
		if got != want[i] {
			t.Errorf("%v^%v = %v", x[i], y[i], got)
		}
	}
}
