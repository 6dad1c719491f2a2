// Package scalar has the floating-point functions that the standard library lacks, or gets wrong by more than
// 4 ULP somewhere. They serve the portable emitter and untyped numbers. docs/accuracy.md gives the errors.
package scalar

import (
	"math"
	"slices"
)

// Exp returns e^x. On amd64, math.Exp overflows too early.
func Exp(x float64) float64 {
	if x > 700 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// Log returns the natural logarithm. On amd64, math.Log misreads a subnormal.
func Log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p52) - 52*math.Ln2
	}
	return math.Log(x)
}

// Sigmoid returns 1/(1+e^-x).
func Sigmoid(x float64) float64 {
	e := math.Exp(-math.Abs(x))
	if x < 0 {
		return e / (1 + e)
	}
	return 1 / (1 + e)
}

// Atan2 returns the angle of the point (x, y). math.Atan2 loses the sign when y/x underflows.
func Atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

// pair is a number in two parts, of which the second is far smaller.
type pair struct{ high, low float64 }

func sum(x, y float64) pair {
	high := x + y
	part := high - x
	return pair{high, (x - (high - part)) + (y - part)}
}

func product(x, y float64) pair {
	high := float64(x * y) // the conversion stops the compiler from fusing this into a later sum
	return pair{high, math.FMA(x, y, -high)}
}

func (x pair) plus(y pair) pair {
	z := sum(x.high, y.high)
	return pair{z.high, z.low + (x.low + y.low)}
}

func (x pair) times(y pair) pair {
	z := product(x.high, y.high)
	return pair{z.high, z.low + (x.high*y.low + x.low*y.high)}
}

func poly(x float64, terms []float64) (z float64) {
	for _, term := range slices.Backward(terms) {
		z = z*x + term
	}
	return z
}
