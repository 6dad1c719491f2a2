package scalar

import (
	"math"

	"github.com/tadpole/tadpole/internal/numeric/approx"
)

// Pow returns x^y, with the special cases of C's pow. The error of math.Pow grows with y.
func Pow(x, y float64) float64 {
	if x == 0 || x == 1 || x-x != 0 || y-y != 0 || x < 0 && y != math.Trunc(y) {
		return math.Pow(x, y)
	}
	z := preciseExp(preciseLog(math.Abs(x)).times(pair{high: y}))
	if half := y / 2; x < 0 && half != math.Trunc(half) {
		return -z
	}
	return z
}

// preciseLog writes x as 2^n (1+s)/(1-s), whose logarithm is n ln 2 + 2s + 2s^3/3 + ...
func preciseLog(x float64) pair {
	m, n := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, n = 2*m, n-1
	}
	d := sum(m, 1)
	s := pair{high: (m - 1) / d.high}
	s.low = (math.FMA(-s.high, d.high, m-1) - s.high*d.low) / d.high
	z := s.times(s)
	factor := sum(2.0/3, (z.high+z.low)*poly(z.high, approx.LogTail64)+approx.TwoThirdsLow)
	whole := pair{high: float64(n)}.times(pair{approx.Ln2For64[0], approx.Ln2For64[1]})
	return whole.plus(s.times(pair{high: 2}.plus(z.times(factor))))
}

// preciseExp rounds just once, so that a power that can be exact is.
func preciseExp(x pair) float64 {
	if math.Abs(x.high) > 750 {
		return math.Exp(x.high)
	}
	n := math.RoundToEven(x.high * math.Log2E)
	r, low := math.FMA(-n, approx.Ln2For64[0], x.high), x.low-n*approx.Ln2For64[1]
	head, tail := sum(1, r), r*r*poly(r, approx.ExpTail64)
	return math.Ldexp(head.high+(tail+(head.low+low*(head.high+tail))), int(n))
}
