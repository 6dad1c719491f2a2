package graph

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Add returns x + y. Integers wrap.
func (x *Node) Add(y *Node) *Node { return binary(ir.Add, x, y) }

// Sub returns x - y. Integers wrap.
func (x *Node) Sub(y *Node) *Node { return binary(ir.Sub, x, y) }

// Mul returns x * y. Integers wrap.
func (x *Node) Mul(y *Node) *Node { return binary(ir.Mul, x, y) }

// Div returns x / y. Integers truncate, and a zero integer divisor fails the run.
func (x *Node) Div(y *Node) *Node { return binary(ir.Div, x, y) }

// Rem returns the remainder of truncated division, which has the sign of x, as Go's % has.
// A zero integer divisor fails the run.
func (x *Node) Rem(y *Node) *Node { return binary(ir.Rem, x, y) }

// FloorDiv returns x / y rounded down. A zero integer divisor fails the run.
func (x *Node) FloorDiv(y *Node) *Node { return binary(ir.FloorDiv, x, y) }

// Mod returns the remainder of FloorDiv, which has the sign of y, as Python's % has.
// A zero integer divisor fails the run.
func (x *Node) Mod(y *Node) *Node { return binary(ir.Mod, x, y) }

// Pow returns x to the power y. A negative integer exponent fails the run.
func (x *Node) Pow(y *Node) *Node { return binary(ir.Pow, x, y) }

// Atan2 returns the angle whose tangent is x / y, in the quadrant that their signs give.
func (x *Node) Atan2(y *Node) *Node { return binary(ir.Atan2, x, y) }

// Minimum returns the lesser of x and y, or NaN if either is. Of 0 and -0 it may return either.
func (x *Node) Minimum(y *Node) *Node { return binary(ir.Minimum, x, y) }

// Maximum returns the greater of x and y, or NaN if either is. Of 0 and -0 it may return either.
func (x *Node) Maximum(y *Node) *Node { return binary(ir.Maximum, x, y) }

// IGamma returns the regularised lower incomplete gamma function P(x, y), whose shape parameter is x.
// It is NaN outside its domain.
func (x *Node) IGamma(y *Node) *Node { return binary(ir.IGamma, x, y) }

// IGammac returns the regularised upper incomplete gamma function, 1 - x.IGamma(y), without cancelling.
func (x *Node) IGammac(y *Node) *Node { return binary(ir.IGammac, x, y) }

// And returns x and y: logical on Bool, and bitwise on integers.
func (x *Node) And(y *Node) *Node { return binary(ir.And, x, y) }

// Or returns x or y: logical on Bool, and bitwise on integers.
func (x *Node) Or(y *Node) *Node { return binary(ir.Or, x, y) }

// Xor returns the exclusive or of x and y: logical on Bool, and bitwise on integers.
func (x *Node) Xor(y *Node) *Node { return binary(ir.Xor, x, y) }

// ShiftLeft returns x << y. A count that is negative or past the width shifts every bit out.
func (x *Node) ShiftLeft(y *Node) *Node { return binary(ir.ShiftLeft, x, y) }

// ShiftRight returns x >> y, which keeps the sign of a signed x. Counts are as for ShiftLeft.
func (x *Node) ShiftRight(y *Node) *Node { return binary(ir.ShiftRight, x, y) }

// Equal returns where x == y. NaN equals nothing.
func (x *Node) Equal(y *Node) *Node { return binary(ir.Equal, x, y) }

// NotEqual returns where x != y.
func (x *Node) NotEqual(y *Node) *Node { return binary(ir.NotEqual, x, y) }

// Less returns where x < y.
func (x *Node) Less(y *Node) *Node { return binary(ir.Less, x, y) }

// LessEqual returns where x <= y.
func (x *Node) LessEqual(y *Node) *Node { return binary(ir.LessEqual, x, y) }

// Greater returns where x > y.
func (x *Node) Greater(y *Node) *Node { return y.Less(x) }

// GreaterEqual returns where x >= y.
func (x *Node) GreaterEqual(y *Node) *Node { return y.LessEqual(x) }

// Where returns a where the Bool x is true, and b elsewhere. Both are computed everywhere,
// so a zero integer divisor on either side fails the run.
func (x *Node) Where(a, b *Node) *Node { return build(&ir.Node{Op: ir.Where}, x, a, b) }

// DivOrZero returns x / y, but 0 where y is 0.
func (x *Node) DivOrZero(y *Node) *Node {
	zero := y.integer(0)
	undefined := y.Equal(zero)
	return undefined.Where(zero, x.Div(undefined.Where(y.integer(1), y)))
}

// Clip returns x, but low where x is below low, and then high where that is above high.
// It is NaN if any of the three is.
func (x *Node) Clip(low, high *Node) *Node {
	raised := x.Less(low).Or(low.IsNaN()).Where(low, x)
	y := raised.Greater(high).Or(high.IsNaN()).Where(high, raised)
	if y.Err() != nil || y.untyped() || raised.untyped() {
		return y
	}
	// The operands of the two Wheres are x and its bounds, now with a dtype.
	first, second := raised.record().Args, y.record().Args
	return y.standingFor(&ir.Composite{Name: "Clip", Operands: []*ir.Node{first[2], first[1], second[1]}})
}

// AbsMinimum returns the operand of lesser magnitude, with its sign: y on a tie, and NaN if either is.
func (x *Node) AbsMinimum(y *Node) *Node { return x.lessInMagnitude(y).Or(x.IsNaN()).Where(x, y) }

// AbsMaximum returns the operand of greater magnitude, with its sign: y on a tie, and NaN if either is.
func (x *Node) AbsMaximum(y *Node) *Node { return y.lessInMagnitude(x).Or(x.IsNaN()).Where(x, y) }

func (x *Node) lessInMagnitude(y *Node) *Node {
	// The lowest signed integer has no magnitude in its own type, but every negated magnitude fits.
	if ir.Signed.Has(x.DType()) || ir.Signed.Has(y.DType()) {
		return x.Abs().Neg().Greater(y.Abs().Neg())
	}
	return x.Abs().Less(y.Abs())
}

// RotateLeft rotates the bits of the integers x by y places, modulo their width.
func (x *Node) RotateLeft(y *Node) *Node { return x.rotate(y, ir.ShiftLeft, ir.ShiftRight) }

// RotateRight undoes RotateLeft.
func (x *Node) RotateRight(y *Node) *Node { return x.rotate(y, ir.ShiftRight, ir.ShiftLeft) }

var unsignedOfSize = [...]tensor.DType{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint64}

func (x *Node) rotate(y *Node, towards, back ir.Op) *Node {
	t := max(x.DType(), y.DType())
	if !ir.Integers.Has(t) || x.DType() != t && !x.untyped() || y.DType() != t && !y.untyped() {
		return failOn([]*Node{x, y}, ErrDType, "it takes integers of one dtype")
	}
	unsigned, width := unsignedOfSize[t.Size()], int64(8*t.Size())
	bits := x.Cast(t).Cast(unsigned)
	places := y.And(x.integer(width - 1)).Cast(unsigned)
	return binary(towards, bits, places).Or(binary(back, bits, x.integer(width).Sub(places))).Cast(t)
}
