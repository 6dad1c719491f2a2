package simd

import (
	"fmt"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// primitive is how Apply computes an op, and for which operands.
type primitive struct {
	prim  machine.Prim
	types ir.Types
	// overflows says that the result may not fit in an 8- or 16-bit integer.
	overflows bool
}

const (
	computed = ir.AllTypes &^ ir.Halves
	numbers  = ir.Numbers &^ ir.Halves
	floats   = ir.Floats &^ ir.Halves
	bitwise  = ir.Integers | ir.Bools
)

var primitives = [ir.NumOps]primitive{
	ir.Identity: {types: ir.AllTypes},
	ir.Cast:     {types: ir.AllTypes},
	ir.Bitcast:  {types: ir.Numbers},
	ir.Where:    {types: ir.AllTypes},

	ir.Neg:   {machine.Neg, numbers, true},
	ir.Abs:   {machine.Abs, numbers, true},
	ir.Not:   {machine.Not, bitwise, true},
	ir.Sqrt:  {machine.Sqrt, floats, false},
	ir.Floor: {machine.Floor, floats, false},
	ir.Ceil:  {machine.Ceil, floats, false},
	ir.Round: {machine.Round, floats, false},
	ir.Trunc: {machine.Trunc, floats, false},

	ir.Add:        {machine.Add, numbers, true},
	ir.Sub:        {machine.Sub, numbers, true},
	ir.Mul:        {machine.Mul, numbers, true},
	ir.Div:        {machine.Div, floats, false},
	ir.Minimum:    {machine.Minimum, computed, false},
	ir.Maximum:    {machine.Maximum, computed, false},
	ir.And:        {machine.And, bitwise, false},
	ir.Or:         {machine.Or, bitwise, false},
	ir.Xor:        {machine.Xor, bitwise, false},
	ir.ShiftLeft:  {machine.ShiftLeft, ir.Integers, true},
	ir.ShiftRight: {machine.ShiftRight, ir.Integers, false},
	ir.Equal:      {machine.Equal, computed, false},
	ir.NotEqual:   {machine.NotEqual, computed, false},
	ir.Less:       {machine.Less, computed, false},
	ir.LessEqual:  {machine.LessEqual, computed, false},
}

// Supports reports whether Apply takes an op, on every instruction set. The operand of a Where is
// the type of its values.
func Supports(op ir.Op, result, operand tensor.DType) bool {
	switch {
	case !primitives[op].types.Has(operand):
		return false
	case op == ir.Cast:
		return ir.AllTypes.Has(result)
	case op == ir.Bitcast:
		return ir.Numbers.Has(result) && result.Size() == operand.Size()
	case op.Row().Class == ir.Comparison:
		return result == tensor.Bool
	}
	return result == operand
}

// Apply computes an elementwise op that Supports allows, exactly as package graph defines it.
func (b *Builder) Apply(op ir.Op, result tensor.DType, args ...Vec) Vec {
	x := args[len(args)-1]
	if len(args) != op.Row().Arity || !Supports(op, result, x.t) {
		panic(fmt.Sprintf("simd: no %v of %d %v operands gives %v", op, len(args), x.t, result))
	}
	if len(args) > 1 {
		checkType(args[len(args)-2], x.t)
	}

	var v Vec
	switch p := primitives[op]; op {
	case ir.Identity:
		v = x
	case ir.Cast:
		v = b.cast(result, x)
	case ir.Bitcast:
		v = b.wrap(x.as(result))
	case ir.Where:
		checkType(args[0], tensor.Bool)
		v = b.where(args[0], args[1], x)
	default:
		if v = b.do(p.prim, args...); p.overflows {
			v = b.wrap(v)
		}
	}
	return b.detach(v, args...)
}

// FMA returns x*y + z for floats, rounded once.
func (b *Builder) FMA(x, y, z Vec) Vec { return b.alike(machine.FMA, floats, x, y, z) }

// FNMA returns z - x*y for floats, rounded once.
func (b *Builder) FNMA(x, y, z Vec) Vec { return b.alike(machine.FNMA, floats, x, y, z) }

// Scale returns x * 2^y for floats, rounded once, where keep is true, and 0 elsewhere. y is whole, or is NaN
// along with x. It needs an ISA that Scales.
func (b *Builder) Scale(keep, x, y Vec) Vec {
	checkType(keep, tensor.Bool)
	checkType(y, x.t)
	return b.do(machine.Scale, keep, x, y)
}

// FlipSign returns the float x, negated where the top bit of y is set. y is any number of the same size.
func (b *Builder) FlipSign(x, y Vec) Vec {
	return b.do(machine.XorAnd, x.asUnsigned(), y.asUnsigned(), b.Const(x.asUnsigned().t, x.signBit())).as(x.t)
}

// FastMin is Minimum, but gives anything for NaN.
func (b *Builder) FastMin(x, y Vec) Vec { return b.alike(machine.Min, computed, x, y) }

// FastMax is Maximum, but gives anything for NaN.
func (b *Builder) FastMax(x, y Vec) Vec { return b.alike(machine.Max, computed, x, y) }

// NotLessEqual is true where x is greater or either is NaN.
func (b *Builder) NotLessEqual(x, y Vec) Vec {
	if !floats.Has(x.t) {
		return b.alike(machine.Less, computed, y, x)
	}
	return b.alike(machine.NotLessEqual, floats, x, y)
}

// Unordered is true where either float is NaN.
func (b *Builder) Unordered(x, y Vec) Vec { return b.alike(machine.Unordered, floats, x, y) }

// alike applies a primitive to operands that must all have the same one of some types.
func (b *Builder) alike(op machine.Prim, types ir.Types, args ...Vec) Vec {
	if !types.Has(args[0].t) {
		panic("simd: an operation does not take " + args[0].t.String())
	}
	for _, arg := range args[1:] {
		checkType(arg, args[0].t)
	}
	return b.do(op, args...)
}

// do applies a primitive to whole lanes of the last operand's type.
func (b *Builder) do(op machine.Prim, args ...Vec) Vec {
	switch op {
	case machine.ShiftLeft, machine.ShiftRight:
		if count := args[1]; count.constant {
			return b.shiftBy(op, args[0], count.bits)
		}
	case machine.Minimum, machine.Maximum:
		for i, arg := range args {
			if arg.isNumber() {
				return b.do(op.IgnoringNaN(), arg, args[1-i])
			}
		}
	}
	if v := b.native(op, args...); v.t != 0 {
		return v
	}
	var padded [3]Vec
	copy(padded[:], args)
	return b.emulate(op, padded[0], padded[1], padded[2])
}

// native returns the zero Vec if the instruction set lacks the primitive.
func (b *Builder) native(op machine.Prim, args ...Vec) Vec {
	last := args[len(args)-1]
	result, size := last.t, last.size
	if last.t == tensor.Bool {
		if op < machine.Not || op > machine.Xor {
			return Vec{}
		}
		size = commonMaskSize(args)
	}
	if op.Compares() {
		result = tensor.Bool
	}

	var n uint8
	for _, arg := range args {
		if n == 0 || arg.n != 0 && arg.n < n {
			n = arg.n
		}
	}
	var parts [3][2]machine.Value
	for i, arg := range args {
		if arg.t == tensor.Bool {
			arg = b.resizeMask(arg, size)
		}
		parts[i] = arg.parts
	}
	return b.each(result, size, n, func(i int) machine.Value {
		return b.selector.Apply(op, laneType(last.t), parts[0][i], parts[1][i], parts[2][i])
	})
}

// commonMaskSize returns 8 if that spares converting any of the masks, and otherwise 4.
func commonMaskSize(masks []Vec) uint8 {
	size := uint8(4)
	for _, m := range masks {
		if m.size == 4 && !m.constant && !m.Uniform() {
			return 4
		}
		size = max(size, m.size)
	}
	return size
}

func (b *Builder) resizeMask(m Vec, size uint8) Vec {
	switch {
	case m.size == size:
		return m
	case m.constant:
		return b.constantMask(m.bits, size, m.n)
	case size == 4:
		return b.narrow(tensor.Bool, m)
	case m.Uniform():
		m.size = size
		return m
	}
	return b.widen(tensor.Bool, m)
}

func (b *Builder) where(mask, yes, no Vec) Vec {
	if b.masksAreVectors && yes.t != tensor.Bool && (yes.isZero() || no.isZero()) {
		bits := b.resizeMask(mask, yes.size).as(yes.t)
		bits.constant = false // its bits describe a mask
		if no.isZero() && no.Uniform() {
			return b.do(machine.And, bits, yes)
		}
		if yes.isZero() && yes.Uniform() {
			return b.do(machine.AndNot, bits, no)
		}
	}
	return b.do(machine.Select, mask, yes, no)
}

// shiftBy shifts whole lanes by a constant.
func (b *Builder) shiftBy(op machine.Prim, x Vec, count uint64) Vec {
	width := 8 * uint64(x.size)
	keepsSign := op == machine.ShiftRight && ir.Signed.Has(x.t)
	switch {
	case count == 0:
		return x
	case count >= width && keepsSign:
		count = width - 1
	case count >= width:
		zero := b.Const(x.t, 0)
		zero.n = x.n
		return zero
	}
	v := b.each(x.t, x.size, x.n, func(part int) machine.Value {
		return b.selector.ShiftBy(op, laneType(x.t), x.parts[part], int(count))
	})
	if v.t == 0 {
		return b.shiftRightSigned(x, b.Const(x.t, count))
	}
	return v
}

// wrap cuts whole lanes down to v's type.
func (b *Builder) wrap(v Vec) Vec {
	spare := uint64(32 - 8*v.t.Size())
	switch {
	case v.t.Size() >= 4 || v.t == tensor.Bool:
		return v
	case v.constant && v.Uniform():
		return b.Const(v.t, v.bits)
	case ir.Signed.Has(v.t):
		return b.shiftBy(machine.ShiftRight, b.shiftBy(machine.ShiftLeft, v, spare), spare)
	}
	return b.andBits(v, ones)
}

const ones = ^uint64(0)

func (b *Builder) andBits(x Vec, bits uint64) Vec { return b.do(machine.And, x, b.Const(x.t, bits)) }
func (b *Builder) orBits(x Vec, bits uint64) Vec  { return b.do(machine.Or, x, b.Const(x.t, bits)) }
func (b *Builder) xorBits(x Vec, bits uint64) Vec { return b.do(machine.Xor, x, b.Const(x.t, bits)) }
func (b *Builder) addBits(x Vec, bits uint64) Vec { return b.do(machine.Add, x, b.Const(x.t, bits)) }
