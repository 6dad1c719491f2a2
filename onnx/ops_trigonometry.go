package onnx

import (
	"math"

	"github.com/tadpole/tadpole/graph"
)

// These formulas subtract no nearly equal numbers and overflow only where the result does. Where one has two
// ranges, each sees a harmless number outside its own, or the side that is not taken would make the gradient NaN.

func tan(x *graph.Node) *graph.Node { return x.Sin().Div(x.Cos()) }

func atan(x *graph.Node) *graph.Node { return x.Atan2(x.Graph().Int(1)) }

func asin(x *graph.Node) *graph.Node { return x.Atan2(otherLeg(x)) }

func acos(x *graph.Node) *graph.Node { return otherLeg(x).Atan2(x) }

// otherLeg returns sqrt(1 - x^2).
func otherLeg(x *graph.Node) *graph.Node {
	one := x.Graph().Int(1)
	return one.Sub(x).Mul(one.Add(x)).Sqrt()
}

// halfExp returns exp(x) / 2, which is finite a little further than exp(x) is.
func halfExp(x *graph.Node) *graph.Node {
	half := x.Graph().Scalar(0.5)
	root := x.Mul(half).Exp()
	return root.Mul(half).Mul(root)
}

func cosh(x *graph.Node) *graph.Node { return halfExp(x).Add(halfExp(x.Neg())) }

func sinh(x *graph.Node) *graph.Node {
	g := x.Graph()
	small := x.Abs().Less(g.Int(1))
	t := small.Where(x, g.Int(0)).Expm1()
	return small.Where(t.Add(t.Div(t.Add(g.Int(1)))).Mul(g.Scalar(0.5)), halfExp(x).Sub(halfExp(x.Neg())))
}

// odd extends f from magnitudes to all numbers. Abs and Sign would lose the gradient at 0.
func odd(x *graph.Node, f func(magnitude *graph.Node) *graph.Node) *graph.Node {
	negative := isNegative(x)
	y := f(negative.Where(x.Neg(), x))
	return negative.Where(y.Neg(), y)
}

// orLogOfDouble returns log(2x) where x is so large that x^2 ± 1 is x^2, and f(x) elsewhere.
func orLogOfDouble(x *graph.Node, f func(x *graph.Node) *graph.Node) *graph.Node {
	g := x.Graph()
	large, harmless := x.Greater(g.Int(1<<28)), g.Int(2)
	return large.Where(large.Where(x, harmless).Log().Add(g.Scalar(math.Ln2)), f(large.Where(harmless, x)))
}

func asinh(x *graph.Node) *graph.Node {
	one := x.Graph().Int(1)
	return odd(x, func(a *graph.Node) *graph.Node {
		return orLogOfDouble(a, func(a *graph.Node) *graph.Node {
			return a.Mul(a.Div(a.Square().Add(one).Sqrt().Add(one)).Add(one)).Log1p()
		})
	})
}

func acosh(x *graph.Node) *graph.Node {
	one := x.Graph().Int(1)
	return orLogOfDouble(x, func(x *graph.Node) *graph.Node {
		excess := x.Sub(one)
		return excess.Add(excess.Sqrt().Mul(x.Add(one).Sqrt())).Log1p()
	})
}

func atanh(x *graph.Node) *graph.Node {
	g := x.Graph()
	return odd(x, func(a *graph.Node) *graph.Node { return a.Add(a).Div(g.Int(1).Sub(a)).Log1p().Mul(g.Scalar(0.5)) })
}
