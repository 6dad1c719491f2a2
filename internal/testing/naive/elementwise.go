package naive

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/tensor"
)

func elementwise(op ir.Op, to tensor.DType, args []*Value) (*Value, error) {
	if err := checkSecondOperand(op, args[len(args)-1]); err != nil {
		return nil, err
	}
	var dims []int
	for _, arg := range args {
		dims = broadcastDims(dims, arg.Dims)
	}
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = broadcast(arg, dims)
	}
	z, x, y := New(to, dims), args[0], args[len(args)-1]
	switch {
	case op == ir.Where:
		where(z, args[0], args[1], args[2])
	case isFloat(x.Type):
		applyToFloats(op, z, x, y)
	default:
		for i := range z.Elements {
			z.set(i, integerOp(op, x.Type, to, x.Elements[i], y.Elements[i]), max(x.slackAt(i), y.slackAt(i)))
		}
	}
	return z, nil
}

// checkSecondOperand looks at every divisor and exponent, even if the result is empty.
func checkSecondOperand(op ir.Op, y *Value) error {
	if isFloat(y.Type) {
		return nil
	}
	divides := op == ir.Div || op == ir.Rem || op == ir.FloorDiv || op == ir.Mod
	for _, e := range y.Elements {
		if divides && e == 0 {
			return fmt.Errorf("%w: a divisor is zero", ir.ErrValue)
		}
		if op == ir.Pow && less(y.Type, e, 0) {
			return fmt.Errorf("%w: an exponent is negative", ir.ErrValue)
		}
	}
	return nil
}

func where(z, condition, then, otherwise *Value) {
	for i, holds := range condition.Elements {
		chosen := otherwise
		if holds != 0 {
			chosen = then
		}
		z.set(i, chosen.Elements[i], max(chosen.slackAt(i), condition.slackAt(i)))
	}
}

// integerOp applies an op to integers or Bools. One of a single operand ignores y.
func integerOp(op ir.Op, t, to tensor.DType, x, y Element) Element {
	switch {
	case op == ir.Cast, op == ir.Identity:
		return cast(t, to, x)
	case op == ir.Bitcast:
		return decode(to, encode(t, x))
	case op == ir.Not && t == tensor.Bool:
		return 1 - x
	case op.Row().Class == ir.Comparison:
		return truth(compare(op, t, x, y))
	}
	return wrap(t, integerArithmetic(op, t, x, y))
}

func compare(op ir.Op, t tensor.DType, x, y Element) bool {
	equal := x == y
	if isFloat(t) {
		equal = x.Float() == y.Float()
	}
	switch op {
	case ir.Equal:
		return equal
	case ir.NotEqual:
		return !equal
	case ir.Less:
		return less(t, x, y)
	default:
		return less(t, x, y) || equal
	}
}

func integerArithmetic(op ir.Op, t tensor.DType, x, y Element) Element {
	switch op {
	case ir.Neg:
		return -x
	case ir.Abs:
		return choose(less(t, x, 0), -x, x)
	case ir.Not:
		return ^x
	case ir.Add:
		return x + y
	case ir.Sub:
		return x - y
	case ir.Mul:
		return x * y
	case ir.Div, ir.Rem, ir.FloorDiv, ir.Mod:
		quotient, remainder := divide(t, x, y, op == ir.FloorDiv || op == ir.Mod)
		return choose(op == ir.Div || op == ir.FloorDiv, quotient, remainder)
	case ir.Pow:
		return power(x, y)
	case ir.Minimum:
		return choose(less(t, y, x), y, x)
	case ir.Maximum:
		return choose(less(t, x, y), y, x)
	case ir.And:
		return x & y
	case ir.Or:
		return x | y
	case ir.Xor:
		return x ^ y
	case ir.ShiftLeft:
		return x << y // a negative count is a huge one here, and Go shifts every bit out
	case ir.ShiftRight:
		return choose(isSigned(t), Element(int64(x)>>y), x>>y)
	case ir.Threefry:
		return Element(random.Threefry(uint64(x), uint64(y)))
	default:
		panic("naive: no integer rule for " + op.String())
	}
}

func choose(first bool, a, b Element) Element {
	if first {
		return a
	}
	return b
}

func divide(t tensor.DType, x, y Element, floor bool) (quotient, remainder Element) {
	if !isSigned(t) {
		return x / y, x % y
	}
	quotient, remainder = Element(int64(x)/int64(y)), Element(int64(x)%int64(y))
	if floor && remainder != 0 && less(t, x, 0) != less(t, y, 0) {
		return quotient - 1, remainder + y
	}
	return quotient, remainder
}

func power(x, y Element) Element {
	if y == 0 {
		return 1
	}
	return power(x*x, y/2) * choose(y%2 == 1, x, 1)
}
