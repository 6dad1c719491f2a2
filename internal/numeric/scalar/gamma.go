package scalar

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/tadpole/tadpole/internal/numeric/approx"
)

// IGamma returns the regularised lower incomplete gamma function, or NaN unless a > 0 and x >= 0.
func IGamma(a, x float64) float64 { return incompleteGamma(a, x, false) }

// IGammac returns 1 - IGamma(a, x), without cancellation.
func IGammac(a, x float64) float64 { return incompleteGamma(a, x, true) }

// incompleteGamma keeps from mathext the arguments on which that panics or goes wrong.
func incompleteGamma(a, x float64, upper bool) float64 {
	const smallestNormal, lift = 0x1p-1022, 52
	either := func(p, q float64) float64 {
		if upper {
			return q
		}
		return p
	}
	switch {
	case !(a > 0 && x >= 0), math.IsInf(a, 1) && math.IsInf(x, 1):
		return math.NaN()
	case x == 0, math.IsInf(a, 1):
		return either(0, 1)
	case math.IsInf(x, 1):
		return either(1, 0)
	case a < smallestNormal: // the upper function is proportional to a
		return either(1, IGammac(a*(1<<lift), x)/(1<<lift))
	case x < smallestNormal: // the lower function is proportional to x^a
		p, q, change := IGamma(a, x*(1<<lift)), IGammac(a, x*(1<<lift)), -lift*math.Ln2*a
		return either(p*math.Exp(change), q-p*math.Expm1(change))
	case a > 1e5 && math.Abs(x-a) > 4*math.Sqrt(a):
		tail := gammaTail(a, x)
		if x < a {
			return either(tail, 1-tail)
		}
		return either(1-tail, tail)
	case upper:
		return min(mathext.GammaIncRegComp(a, x), 1)
	}
	return min(mathext.GammaIncReg(a, x), 1)
}

// gammaTail returns the smaller of the two functions for a large a, where the series of mathext stop before
// they converge. It takes two terms of Temme's uniform expansion.
func gammaTail(a, x float64) float64 {
	mu := (x - a) / a
	if math.Abs(mu) > 0.25 {
		return 0
	}
	// eta^2/2 is mu - log(1+mu).
	s := mu / (2 + mu)
	half := s * (mu - s*s*poly(s*s, approx.Log64))
	eta, mu := math.Sqrt(2*half), math.Abs(mu)
	first := 1/mu - 1/eta
	second := 1/(eta*eta*eta) - 1/(mu*mu*mu) - math.Copysign(1/(mu*mu), s) - 1/(12*mu)
	return math.Erfc(math.Sqrt(a*half))/2 + math.Exp(-a*half)/math.Sqrt(2*math.Pi*a)*(first+second/a)
}
