package naive

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

func applyToFloats(op ir.Op, z, x, y *Value) {
	for i := range z.Elements {
		a, b := x.rangeAt(i), y.rangeAt(i)
		e, slack := floatOp(op, x.Type, z.Type, a, b)
		if seesUnsaid(op, x, i, op != ir.Div) || seesUnsaid(op, y, i, op != ir.Pow) {
			slack = unknown
		}
		z.set(i, e, slack)

		switch op {
		case ir.Minimum, ir.Maximum:
			z.looseZeros = z.looseZeros || a.at == b.at && x.Elements[i] != y.Elements[i]
		case ir.Mul:
			z.roundedProducts = z.roundedProducts || !isProduct(e.Float(), a.at, b.at)
		default:
		}
	}
}

// seesUnsaid reports whether op shows what the contract leaves unsaid: the sign of some zeros, or the bits of a NaN.
func seesUnsaid(op ir.Op, x *Value, i int, signMatters bool) bool {
	f := x.Elements[i].Float()
	if op == ir.Bitcast && math.IsNaN(f) {
		return true
	}
	showsSign := op == ir.Div || op == ir.FloorDiv || op == ir.Pow || op == ir.Atan2 || op == ir.Bitcast
	return showsSign && signMatters && x.looseZeros && f == 0
}

// isProduct reports whether p is a*b with no rounding. Products that are not finite count as exact.
func isProduct(p, a, b float64) bool {
	const errorUnderflows = 0x1p-968
	if math.Abs(p) < errorUnderflows {
		return a == 0 || b == 0
	}
	return !(math.Abs(math.FMA(a, b, -p)) > 0)
}

// floatOp applies an op to floats of dtype t. One of a single operand has y equal to x.
func floatOp(op ir.Op, t, to tensor.DType, x, y interval) (Element, float64) {
	if !isFloat(to) || op == ir.Bitcast {
		return discrete(op, x, y, func(x, y float64) Element {
			a, b := Float(t, x), Float(t, y)
			switch op {
			case ir.Cast:
				return cast(t, to, a)
			case ir.Bitcast:
				return decode(to, encode(t, a))
			default:
				return truth(compare(op, t, a, b))
			}
		})
	}
	exact := arithmetic(op, t, x.at, y.at)
	slack := spread(op, t, x, y, exact)
	if allowed := allowance(op, t, x.at, y.at, exact); allowed > 0 {
		slack = 2*slack + allowed
	}
	if op == ir.Cast && slack == 0 {
		return Float(to, exact), 0
	}
	return settle(to, exact, slack)
}

// arithmetic gives an op's result to the precision of a float64, which is enough to round it correctly
// to a narrower dtype wherever the op is exact.
func arithmetic(op ir.Op, t tensor.DType, x, y float64) float64 {
	if f := exactFunctions[op]; f != nil {
		return f(x)
	}
	if f := approximations[op]; f != nil {
		return f(x)
	}
	switch op {
	case ir.Add:
		return x + y
	case ir.Sub:
		return x - y
	case ir.Mul:
		return x * y
	case ir.Div:
		return x / y
	case ir.Rem:
		return math.Mod(x, y)
	case ir.FloorDiv:
		return floorDiv(working(t), x, y)
	case ir.Mod:
		return floorMod(x, y)
	case ir.Pow:
		return pow(x, y)
	case ir.Atan2:
		return math.Copysign(math.Atan2(x, y), x) // math.Atan2 loses the sign if x/y underflows
	case ir.Minimum:
		return min(x, y)
	case ir.Maximum:
		return max(x, y)
	case ir.IGamma:
		lower, _ := incompleteGamma(x, y)
		return lower
	case ir.IGammac:
		_, upper := incompleteGamma(x, y)
		return upper
	default:
		panic("naive: no floating-point rule for " + op.String())
	}
}

var exactFunctions = [ir.NumOps]func(float64) float64{
	ir.Identity: func(x float64) float64 { return x },
	ir.Cast:     func(x float64) float64 { return x },
	ir.Neg:      func(x float64) float64 { return -x },
	ir.Abs:      math.Abs,
	ir.Sqrt:     math.Sqrt,
	ir.Floor:    math.Floor,
	ir.Ceil:     math.Ceil,
	ir.Round:    math.RoundToEven,
	ir.Trunc:    math.Trunc,
}

// approximations are the functions that a device may get a little wrong: see allowance.
var approximations = [ir.NumOps]func(float64) float64{
	ir.Exp:     exp,
	ir.Log:     log,
	ir.Tanh:    math.Tanh,
	ir.Sigmoid: func(x float64) float64 { return exp(min(x, 0)) / (1 + exp(-math.Abs(x))) },
	ir.Erf:     math.Erf,
	ir.Sin:     math.Sin,
	ir.Cos:     math.Cos,
}

// exp and log keep clear of the ends of the range, where the standard library's assembly goes wrong.
func exp(x float64) float64 {
	if math.Abs(x) > 700 {
		return math.Exp(x/2) * math.Exp(x/2)
	}
	return math.Exp(x)
}

func log(x float64) float64 {
	if x > 0 && x < 0x1p-1000 {
		return math.Log(x*0x1p100) - 100*math.Ln2
	}
	return math.Log(x)
}

func pow(x, y float64) float64 {
	if x > 0 && x < 0x1p-1000 && math.Abs(y) < 2 {
		return math.Pow(x*0x1p100, y) * math.Pow(0x1p-100, y)
	}
	return math.Pow(x, y)
}

func floorMod(x, y float64) float64 {
	remainder := math.Mod(x, y)
	if remainder != 0 && math.Signbit(remainder) != math.Signbit(y) {
		remainder += y
	}
	return math.Copysign(remainder, y)
}

// floorDiv takes the steps of NumPy's floor_divide, each rounded to t.
func floorDiv(t tensor.DType, x, y float64) float64 {
	if y == 0 {
		return x / y
	}
	remainder := math.Mod(x, y)
	quotient := round(t, round(t, x-remainder)/y)
	if remainder != 0 && math.Signbit(remainder) != math.Signbit(y) {
		quotient = round(t, quotient-1)
	}
	switch floor := math.Floor(quotient); {
	case quotient == 0:
		return math.Copysign(0, x/y)
	case quotient-floor > 0.5:
		return floor + 1
	default:
		return floor
	}
}

// largeShape is the shape parameter from which incompleteGamma is right only far from x = a.
const largeShape = 1e4

// incompleteGamma sums the series of the lower function or the continued fraction of the upper, whichever converges.
func incompleteGamma(a, x float64) (lower, upper float64) {
	const terms = 1000
	switch {
	case math.IsNaN(a), math.IsNaN(x), a <= 0, x < 0, math.IsInf(a, 1) && a == x:
		return math.NaN(), math.NaN()
	case x == 0, a > largeShape && x < a:
		return 0, 1
	case math.IsInf(x, 1), a > largeShape:
		return 1, 0
	}
	logGamma, _ := math.Lgamma(a + 1)
	scale, tail := exp(a*log(x)-x-logGamma), 0.0
	if x < a+1 {
		for n := float64(terms); n > 0; n-- {
			tail = (1 + tail) * x / (a + n)
		}
		return scale * (1 + tail), 1 - scale*(1+tail)
	}
	for n := float64(terms); n > 0; n-- {
		tail = n * (a - n) / (x - a + 2*n + 1 + tail)
	}
	upper = a * scale / (x - a + 1 + tail)
	return 1 - upper, upper
}
