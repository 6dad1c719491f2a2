package scalar

import "math"

// Rem returns the exact remainder of x/y, with the sign of x.
func Rem(x, y float64) float64 {
	a, d := math.Abs(x), math.Abs(y)
	if q := math.Trunc(a / d); q < 1<<52 && d <= math.MaxFloat64 {
		// math.Mod takes a step for each bit of the quotient.
		r := math.FMA(-q, d, a)
		if r < 0 {
			r += d
		}
		return math.Copysign(r, x)
	}
	return math.Mod(x, y)
}

// Mod returns the remainder of x/y with the sign of y.
func Mod[T float32 | float64](x, y T) T {
	r := T(Rem(float64(x), float64(y)))
	switch {
	case r == 0:
		return T(math.Copysign(0, float64(y)))
	case (r < 0) != (y < 0):
		return r + y
	}
	return r
}

// FloorDiv returns the quotient that goes with Mod, as NumPy's floor_divide does.
func FloorDiv[T float32 | float64](x, y T) T {
	if y == 0 {
		return x / y
	}
	r := T(Rem(float64(x), float64(y)))
	q := (x - r) / y
	if r != 0 && (r < 0) != (y < 0) {
		q--
	}
	if q == 0 {
		return T(math.Copysign(0, float64(x/y)))
	}
	// The division may have missed the integer by a rounding.
	floor := T(math.Floor(float64(q)))
	if q-floor > 0.5 {
		floor++
	}
	return floor
}
