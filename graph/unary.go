package graph

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Cast converts x to another dtype. Integers wrap. Floats truncate and saturate to integers, and NaN gives 0.
// Non-zero is true. An untyped x takes the dtype, and must fit it.
func (x *Node) Cast(t tensor.DType) *Node {
	switch {
	case t.Size() == 0:
		return x.fail(ErrDType, "%v is not a dtype", t)
	case x.untyped() && t == tensor.Bool:
		return x.as(x.record().Untyped.Default).Cast(t)
	case x.untyped():
		return x.as(t)
	case x.DType() == t:
		return x
	}
	return build(&ir.Node{Op: ir.Cast, Type: t}, x)
}

// Bitcast reads the bits of x's elements as another number type of the same size.
func (x *Node) Bitcast(t tensor.DType) *Node { return build(&ir.Node{Op: ir.Bitcast, Type: t}, x) }

// Neg returns -x. Integers wrap.
func (x *Node) Neg() *Node { return unary(ir.Neg, x) }

// Abs returns the magnitude of x. The lowest signed integer wraps to itself.
func (x *Node) Abs() *Node { return unary(ir.Abs, x) }

// Not returns the negation of Bool elements, or the complement of integers' bits.
func (x *Node) Not() *Node { return unary(ir.Not, x) }

// Sqrt returns the square root of x, exactly rounded.
func (x *Node) Sqrt() *Node { return unary(ir.Sqrt, x) }

// Rsqrt returns 1 / sqrt(x), rounded twice.
func (x *Node) Rsqrt() *Node {
	return x.inFloats(func(x *Node) *Node { return x.scalar(1).Div(x.Sqrt()) })
}

// Floor rounds floats down.
func (x *Node) Floor() *Node { return unary(ir.Floor, x) }

// Ceil rounds floats up.
func (x *Node) Ceil() *Node { return unary(ir.Ceil, x) }

// Round rounds floats to the nearest whole number, and halves to the even one.
func (x *Node) Round() *Node { return unary(ir.Round, x) }

// Trunc rounds floats towards zero.
func (x *Node) Trunc() *Node { return unary(ir.Trunc, x) }

// Exp returns e to the power x.
func (x *Node) Exp() *Node { return unary(ir.Exp, x) }

// Log returns the natural logarithm of x.
func (x *Node) Log() *Node { return unary(ir.Log, x) }

// Tanh returns the hyperbolic tangent of x.
func (x *Node) Tanh() *Node { return unary(ir.Tanh, x) }

// Sigmoid returns 1 / (1 + exp(-x)).
func (x *Node) Sigmoid() *Node { return unary(ir.Sigmoid, x) }

// Erf returns the error function of x.
func (x *Node) Erf() *Node { return unary(ir.Erf, x) }

// Sin returns the sine of x, which is in radians.
func (x *Node) Sin() *Node { return unary(ir.Sin, x) }

// Cos returns the cosine of x, which is in radians.
func (x *Node) Cos() *Node { return unary(ir.Cos, x) }

// Square returns x * x.
func (x *Node) Square() *Node { return x.Mul(x) }

// Sign returns -1, 0 or 1 in x's dtype, and NaN for NaN.
func (x *Node) Sign() *Node {
	if x.DType() == tensor.Bool {
		return x.fail(ErrDType, "it takes numbers, not bool; use Cast")
	}
	x = x.StopGradient()
	zero, one := x.integer(0), x.integer(1)
	if ir.Unsigned.Has(x.DType()) {
		return x.Minimum(one)
	}
	return x.Greater(zero).Where(one, x.Less(zero).Where(one.Neg(), x))
}

// IsNaN returns where x is NaN.
func (x *Node) IsNaN() *Node { return x.NotEqual(x) }

// IsInf returns where x is an infinity of either sign.
func (x *Node) IsInf() *Node {
	if t := x.DType(); t != 0 && !ir.Floats.Has(t) {
		return x.NotEqual(x)
	}
	return x.Abs().Equal(x.scalar(math.Inf(1)))
}

// IsFinite returns where x is neither NaN nor an infinity.
func (x *Node) IsFinite() *Node { return x.IsInf().Or(x.IsNaN()).Not() }

// Log1p returns log(1 + x), and stays accurate where x is tiny.
func (x *Node) Log1p() *Node {
	return x.inFloats(func(x *Node) *Node {
		// The quotient undoes the rounding of 1 + x.
		one := x.scalar(1)
		u := x.Add(one)
		corrected := u.Log().Mul(x.Div(u.Sub(one)))
		isItself := u.Equal(one).Or(u.Equal(x.scalar(math.Inf(1))))
		return isItself.Where(x, corrected).marked(ruleLog1p, nil, x)
	})
}

// Expm1 returns exp(x) - 1, and stays accurate where x is tiny.
func (x *Node) Expm1() *Node {
	return x.inFloats(func(x *Node) *Node {
		// The quotient undoes the rounding of exp(x).
		one := x.scalar(1)
		u := x.Exp()
		plain := u.Sub(one)
		corrected := u.Equal(one).Where(x, plain.Mul(x.Div(u.Log())))
		return x.Abs().Less(one).Where(corrected, plain).marked(ruleExpm1, nil, x)
	})
}
