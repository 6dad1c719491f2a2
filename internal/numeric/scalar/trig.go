package scalar

import (
	"math"

	"github.com/tadpole/tadpole/internal/numeric/approx"
)

// Sin returns the sine. Near a multiple of pi/2, math.Sin and math.Cos keep few bits or none.
func Sin(x float64) float64 { return math.Copysign(1, x) * sinAhead(math.Abs(x), 0) }

// Cos returns the cosine.
func Cos(x float64) float64 { return sinAhead(math.Abs(x), 1) }

// sinAhead returns the sine of a number that is not negative, plus some quarter turns.
func sinAhead(a float64, quarters int64) float64 {
	var r, n float64
	switch {
	case a < 1<<40:
		r, n = a, math.RoundToEven(a*(2/math.Pi))
		for _, part := range approx.HalfPi64 {
			r = math.FMA(-n, part, r)
		}
	case a <= math.MaxFloat64:
		r, n = reduceHuge(a)
	default:
		return math.NaN()
	}
	quarters += int64(n)
	sign, z := float64(1-quarters&2), r*r
	if quarters&1 != 0 {
		return sign * (1 + z*poly(z, approx.Cos64))
	}
	return sign * (r + r*z*poly(z, approx.Sin64))
}

// reduceHuge writes a as n pi/2 + r, less whole turns. It is an integer m times a power of two, and
// approx.Turns says what part of a turn that power is.
func reduceHuge(a float64) (r, n float64) {
	row := (math.Ilogb(a) - 1) / 32
	m, parts := math.Ldexp(a, 51-32*row), approx.Turns[4*row:]
	fraction := func(x float64) float64 { return x - math.RoundToEven(x) }
	first, second, third := product(m, parts[0]), product(m, parts[1]), product(m, parts[2])
	// The first product is a multiple of 2^-52, so it is reduced without error.
	head := fraction(first.high) + fraction(first.low)
	n = math.RoundToEven(4 * (head + fraction(second.high) + second.low + third.high))
	turns := sum(head-n/4, fraction(second.high)).plus(pair{high: second.low}).plus(third)
	turns.low += m * parts[3]
	angle := turns.times(pair{4 * approx.HalfPi64[0], 4 * approx.HalfPi64[1]})
	return angle.high + angle.low, n
}
