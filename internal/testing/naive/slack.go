package naive

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// interval is the floats that a device may hold in place of one element.
type interval struct{ at, slack float64 }

func (v *Value) rangeAt(i int) interval { return interval{v.Elements[i].Float(), v.slackAt(i)} }

func (r interval) ends() [2]float64 { return [2]float64{r.at - r.slack, r.at + r.slack} }

func (r interval) mayBe(f float64) bool { return r.slack > 0 && math.Abs(r.at-f) <= r.slack }

// monotone reports whether an op moves furthest at the ends of its operands' intervals.
func monotone(op ir.Op, x, y interval) bool {
	if x.slack == unknown || y.slack == unknown {
		return false
	}
	switch op {
	case ir.Div:
		return !y.mayBe(0)
	case ir.Pow:
		return !x.mayBe(0) && (x.at > 0 || y.slack == 0)
	case ir.Equal, ir.NotEqual:
		return !interval{x.at, x.slack + y.slack}.mayBe(y.at)
	case ir.Rem, ir.Mod, ir.FloorDiv, ir.Atan2, ir.IGamma, ir.IGammac, ir.Bitcast:
		return false
	default:
		return true
	}
}

// spread returns how far the slack of the operands can move an op's result from exact.
func spread(op ir.Op, t tensor.DType, x, y interval, exact float64) (slack float64) {
	switch {
	case x.slack == 0 && y.slack == 0:
		return 0
	case !monotone(op, x, y):
		return unknown
	case op == ir.Sin, op == ir.Cos:
		return x.slack
	}
	for _, a := range x.ends() {
		for _, b := range y.ends() {
			moved := arithmetic(op, t, a, b)
			if moved != exact && math.IsNaN(moved) != math.IsNaN(exact) {
				return unknown
			}
			if distance := math.Abs(moved - exact); distance > slack {
				slack = distance
			}
		}
	}
	if slack == 0 && exact == 0 {
		return math.SmallestNonzeroFloat64 // its sign is not certain
	}
	return slack
}

// discrete applies f, whose result is either certain or unknown.
func discrete(op ir.Op, x, y interval, f func(x, y float64) Element) (Element, float64) {
	result := f(x.at, y.at)
	if x.slack == 0 && y.slack == 0 {
		return result, 0
	}
	certain := monotone(op, x, y) && (op != ir.Cast || !x.mayBe(0))
	for _, a := range x.ends() {
		for _, b := range y.ends() {
			certain = certain && f(a, b) == result
		}
	}
	if !certain {
		return result, unknown
	}
	return result, 0
}

// allowance returns the error that an op may have, plus that of the function which stands for it here.
func allowance(op ir.Op, t tensor.DType, x, y, exact float64) float64 {
	const (
		promised  = 4 // ULP of the working dtype
		reference = 3 // ULP of a float64
	)
	if math.IsNaN(exact) || math.IsInf(exact, 0) || exact == 0 && x == 0 {
		return 0
	}
	usual := promised*ulp(working(t), exact) + reference*ulp(tensor.Float64, exact)
	switch op {
	case ir.Atan2:
		return usual
	case ir.Sin, ir.Cos:
		// The standard library reduces its argument with about a hundred bits of pi, or 53 for a large one.
		if math.Abs(x) >= 1<<29 {
			return usual + 0x1p-52
		}
		return usual + math.Abs(x)*0x1p-100
	case ir.Pow:
		// math.Pow multiplies its error by the exponent.
		if exact == 0 || math.Abs(exact) == 1 {
			return usual
		}
		return usual + (math.Abs(y)+2*math.Abs(log(math.Abs(exact))))*ulp(tensor.Float64, exact)
	case ir.IGamma, ir.IGammac:
		if x > largeShape && math.Abs(y/x-1) < 0.1 {
			return unknown
		}
		return usual + 1e-10*exact + 1e-13
	default:
		if approximations[op] != nil {
			return usual
		}
		return 0
	}
}

// settle rounds a result to its dtype, and returns how far the rounded ends of its interval lie from it.
func settle(t tensor.DType, exact, slack float64) (Element, float64) {
	result := Float(t, round(working(t), exact))
	if slack == 0 || slack == unknown {
		return result, slack
	}
	slack += ulp(tensor.Float64, exact) // for the roundings in working it out
	distance := 0.0
	for _, end := range (interval{exact, slack}).ends() {
		// A Cast rounds once, where arithmetic on halves rounds to Float32 first.
		for _, rounded := range [...]float64{round(t, end), round(t, round(working(t), end))} {
			if rounded != result.Float() {
				distance = max(distance, math.Abs(rounded-result.Float()))
			}
		}
	}
	switch {
	case math.IsNaN(distance):
		return result, unknown
	case distance == 0 && result.Float() == 0:
		return result, math.SmallestNonzeroFloat64
	}
	return result, distance
}
