package scalar

import (
	"math"
	"testing"
)

// The values are from mpmath, at 120 digits or more.
func TestIncompleteGamma(t *testing.T) {
	for _, c := range []struct{ a, x, lower, upper float64 }{
		{0.5, 2, 0.9544997361036416, 0.04550026389635842},
		{30, 3, 4.277047721426897e-20, 1},
		{0.5, 5e-324, 2.508114666398235e-162, 1},
		{0.001, 1e-310, 0.49006120611964465, 0.5099387938803553},
		{1e-310, 1, 1, 2.1938393439554e-311},
		{1e8, 1e8 - 5e4, 2.854642139958626e-07, 0.999999714535786},
		{2e5, 204000, 1, 3.165318890347098e-19},
		{1e8, 1e8 + 1e4, 0.8413447464717988, 0.15865525352820117},
	} {
		lower, upper := IGamma(c.a, c.x), IGammac(c.a, c.x)
		if !(math.Abs(lower/c.lower-1) < 1e-12 && math.Abs(upper/c.upper-1) < 1e-12) {
			t.Errorf("%+v: got %v and %v", c, lower, upper)
		}
	}
}

func TestIncompleteGammaTakesAnyArguments(t *testing.T) {
	values := []float64{
		math.NaN(), math.Inf(-1), -1, 0, 5e-324, 1e-300, 1e-8, 1, 200, 1e6, 1e30, math.MaxFloat64, math.Inf(1),
	}
	for _, a := range values {
		for _, x := range values {
			lower, upper := IGamma(a, x), IGammac(a, x)
			ok := math.IsNaN(lower) && math.IsNaN(upper)
			if a > 0 && x >= 0 && !math.IsInf(min(a, x), 1) {
				ok = min(lower, upper) >= 0 && max(lower, upper) <= 1 && math.Abs(lower+upper-1) < 1e-13
			}
			if !ok {
				t.Errorf("(%v, %v) gives %v and %v", a, x, lower, upper)
			}
		}
	}
}
