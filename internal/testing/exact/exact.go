// Package exact computes the elementary functions slowly and to far more bits than a float64 has. It is the
// reference for the tests of the fast ones, and for fitting their polynomials. Arguments must be finite.
package exact

import (
	"math"
	"math/big"
	"sync"
)

// Real is a number that does not change. An operation keeps the precision of its more precise operand.
type Real struct{ f *big.Float }

const (
	precision = 256
	// widePrecision is enough to count the turns in any float64.
	widePrecision = 1024 + precision
)

// Of returns x as a Real.
func Of(x float64) Real { return Real{big.NewFloat(x).SetPrec(precision)} }

func (x Real) with(bits uint) Real { return Real{new(big.Float).SetPrec(bits).Set(x.f)} }

// Add returns x + y.
func (x Real) Add(y Real) Real { return Real{new(big.Float).Add(x.f, y.f)} }

// Sub returns x - y.
func (x Real) Sub(y Real) Real { return Real{new(big.Float).Sub(x.f, y.f)} }

// Mul returns x * y.
func (x Real) Mul(y Real) Real { return Real{new(big.Float).Mul(x.f, y.f)} }

// Div returns x / y.
func (x Real) Div(y Real) Real { return Real{new(big.Float).Quo(x.f, y.f)} }

// Sqrt returns the square root of x.
func (x Real) Sqrt() Real { return Real{new(big.Float).Sqrt(x.f)} }

// Scale returns x times 2^n.
func (x Real) Scale(n int) Real { return Real{new(big.Float).SetMantExp(x.f, n)} }

// Round returns the nearest integer.
func (x Real) Round() Real {
	n, _ := x.Add(Of(0.5 * float64(x.f.Sign()))).f.Int(nil)
	return Real{new(big.Float).SetPrec(x.f.Prec()).SetInt(n)}
}

// Float returns the nearest float64.
func (x Real) Float() float64 {
	f, _ := x.f.Float64()
	return f
}

// series adds up first and the terms that next makes, each from the one before, until they no longer count.
func series(first Real, next func(term Real, k float64) Real) Real {
	sum, term := first, first
	for k := 1.0; term.f.Sign() != 0 && term.f.MantExp(nil) > sum.f.MantExp(nil)-int(sum.f.Prec()); k++ {
		term = next(term, k)
		sum = sum.Add(term)
	}
	return sum
}

// oddPowers returns x + x*z/3 + x*z^2/5 + ...
func oddPowers(x, z Real) Real {
	return series(x, func(term Real, k float64) Real { return term.Mul(z).Mul(Of(2*k - 1)).Div(Of(2*k + 1)) })
}

var (
	// Pi returns pi, to enough bits to reduce any float64.
	Pi = sync.OnceValue(func() Real { return Atan(Of(1).with(widePrecision)).Scale(2) })
	// Ln2 returns the natural logarithm of 2.
	Ln2 = sync.OnceValue(func() Real { return logNearOne(Of(2)) })
)

// Exp returns e^x.
func Exp(x Real) Real {
	n := x.Div(Ln2()).Round()
	r := x.Sub(n.Mul(Ln2()))
	return series(Of(1), func(term Real, k float64) Real { return term.Mul(r).Div(Of(k)) }).Scale(int(n.Float()))
}

// Log returns the natural logarithm of a positive x.
func Log(x Real) Real {
	n := x.Mul(Of(math.Sqrt2)).f.MantExp(nil) - 1
	return logNearOne(x.Scale(-n)).Add(Ln2().Mul(Of(float64(n))))
}

func logNearOne(x Real) Real {
	s := x.Sub(Of(1)).Div(x.Add(Of(1)))
	return oddPowers(s, s.Mul(s)).Scale(1)
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x Real) Real {
	if x.f.MantExp(nil) < -precision/4 {
		return x
	}
	e := Exp(x.Scale(1))
	return e.Sub(Of(1)).Div(e.Add(Of(1)))
}

// Erf returns the error function of x, from the series whose terms all have one sign.
func Erf(x Real) Real {
	z := x.Mul(x)
	sum := series(x, func(term Real, k float64) Real { return term.Mul(z).Div(Of(k + 0.5)) })
	return sum.Scale(1).Div(Exp(z)).Div(Pi().with(precision).Sqrt())
}

// Sin returns the sine of x.
func Sin(x Real) Real {
	turn := Pi().Scale(1)
	r := x.Sub(x.Div(turn).Round().Mul(turn)).with(precision)
	z := r.Mul(r)
	return series(r, func(term Real, k float64) Real { return term.Mul(z).Div(Of(-2 * k * (2*k + 1))) })
}

// Cos returns the cosine of x.
func Cos(x Real) Real { return Sin(x.Add(Pi().Scale(-1))) }

// Atan returns the arctangent of x.
func Atan(x Real) Real {
	const halvings = 4
	for range halvings {
		x = x.Div(x.Mul(x).Add(Of(1)).Sqrt().Add(Of(1)))
	}
	return oddPowers(x, Of(0).Sub(x.Mul(x))).Scale(halvings)
}
