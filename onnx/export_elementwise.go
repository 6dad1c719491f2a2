package onnx

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// These rules spell out what ONNX lacks, or leaves undefined where a graph's result is defined.

func (x exported) where(then, otherwise exported) exported {
	return x.op("Where", then.in(commonTypes), otherwise.in(commonTypes)).cast(then.dtype)
}

func (x exported) negative() exported { return x.op("Less", x.whole(0)) }

func exportWhere(_ *exporter, _ *ir.Node, x []exported) exported { return x[0].where(x[1], x[2]) }

func exportNotEqual(e *exporter, n *ir.Node, x []exported) exported {
	return asOp("Equal", commonTypes|ir.Bools)(e, n, x).op("Not")
}

// exportCast makes floats saturate to integers, and NaN give 0.
func exportCast(e *exporter, n *ir.Node, operands []exported) exported {
	x := operands[0]
	if !isFloat(x.dtype) || !ir.Integers.Has(n.Type) {
		return x
	}
	bits, lowest := 8*n.Type.Size(), int64(0)
	if ir.Signed.Has(n.Type) {
		bits--
		lowest = -1 << bits
	}
	x = x.in(wideTypes)
	low, high := x.number(float64(lowest)), x.number(math.Ldexp(1, bits))
	fits := low.op("Less", x).op("And", x.op("Less", high))
	y := fits.where(x, x.whole(0)).cast(n.Type).cast(tensor.Int64)
	y = x.op("LessOrEqual", low).where(y.whole(lowest), y)
	return high.op("LessOrEqual", x).where(e.weight("", tensor.Scalar(int64(1)<<bits-1)), y)
}

func exportTrunc(_ *exporter, _ *ir.Node, operands []exported) exported {
	x := operands[0].in(commonTypes)
	return x.negative().where(x.op("Ceil"), x.op("Floor"))
}

func (x exported) remainder(y exported) exported {
	if isFloat(x.dtype) {
		return x.op("Mod", y).with(intAttribute("fmod", 1))
	}
	return x.op("Sub", x.op("Div", y).op("Mul", y))
}

// opposes reports where a remainder x is not zero and lacks the sign of its divisor, so that flooring and truncating differ.
func (x exported) opposes(divisor exported) exported {
	return x.op("Equal", x.whole(0)).op("Not").op("And", x.negative().op("Xor", divisor.negative()))
}

func (x exported) modulus(y exported) exported {
	if !isFloat(x.dtype) {
		return x.op("Mod", y)
	}
	r := x.remainder(y)
	return r.opposes(y).where(r.op("Add", y), r)
}

func (x exported) floorQuotient(y exported) exported {
	if x.dtype == tensor.Uint64 {
		return x.op("Div", y)
	}
	r := x.remainder(y)
	floored := x.op("Sub", r).op("Div", y).op("Sub", r.opposes(y).cast(x.dtype))
	if !isFloat(x.dtype) {
		return floored
	}
	return y.op("Equal", y.whole(0)).where(x.op("Div", y), floored.op("Round"))
}

// signBit is true for -0 too, whose reciprocal is negative.
func (x exported) signBit() exported { return x.negative().op("Or", x.op("Reciprocal").negative()) }

// atan2 finds the angle in the first quadrant, and then mirrors it.
func (x exported) atan2(run exported) exported {
	a, b := x.op("Abs"), run.op("Abs")
	diagonal := a.op("Equal", a.whole(0)).where(a, a.number(math.Pi/4)) // a/b is NaN for two zeros or two infinities
	angle := a.op("Equal", b).where(diagonal, a.op("Div", b).op("Atan"))
	angle = run.signBit().where(a.number(math.Pi).op("Sub", angle), angle)
	return x.signBit().where(angle.op("Neg"), angle)
}

// exportShift shifts 64 unsigned bits. A negative value that goes right is inverted before and after, which keeps its sign.
func exportShift(_ *exporter, n *ir.Node, operands []exported) exported {
	x, count := operands[0].cast(tensor.Int64), operands[1].cast(tensor.Int64)
	none := x.whole(0)
	within := none.op("LessOrEqual", count).op("And", count.op("Less", x.whole(64)))
	shifted := func(x exported, direction string) exported {
		by := within.where(count, none).cast(tensor.Uint64)
		return within.where(x.cast(tensor.Uint64).op("BitShift", by).with(textAttribute("direction", direction)).cast(tensor.Int64), none)
	}
	switch {
	case n.Op == ir.ShiftLeft:
		return shifted(x, "LEFT")
	case ir.Unsigned.Has(n.Type):
		return shifted(x, "RIGHT")
	}
	sign := x.negative().where(x.whole(-1), none)
	return shifted(x.op("BitwiseXor", sign), "RIGHT").op("BitwiseXor", sign)
}
