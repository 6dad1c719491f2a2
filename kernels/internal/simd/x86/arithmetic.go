package x86

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

func (s *selector) has(op *opcode) bool { return op != nil && (s.evex() || op.flags&evexOnly == 0) }

// inst returns an instruction on whole vectors, which may fold whatever its form allows.
func (s *selector) inst(op *opcode, imm int64, src sources) machine.Inst {
	in := machine.Inst{Op: op, Width: s.width, Size: uint8(op.rmSize.bytes(s.width)), Src: src, Imm: imm}
	switch op.form {
	case unary:
		in.Folds = first
	case binary:
		in.Folds = second
		if op.flags&commutes != 0 {
			in.Folds |= first
		}
	case ternary:
		in.Folds, in.Ties = third, first
	case fused:
		in.Folds, in.Ties = first|second|third, first|second|third
	}
	return in
}

// compute returns the vector that op gives, or None if the target lacks op.
func (s *selector) compute(op *opcode, imm int64, src sources) value {
	if !s.has(op) {
		return machine.None
	}
	return s.p.Define(machine.Vector, s.inst(op, imm, src))
}

// computeMask works on mask registers, which fold nothing.
func (s *selector) computeMask(op *opcode, imm int64, src sources) value {
	if op == nil {
		return machine.None
	}
	in := machine.Inst{Op: op, Width: xmm, Src: src, Imm: imm}
	if op.form == binary {
		in.Width = ymm
	}
	return s.p.Define(machine.Mask, in)
}

func (s *selector) Apply(op machine.Prim, t tensor.DType, x, y, z value) value {
	const toNearestEven = 0
	switch {
	case t == tensor.Bool && s.evex():
		return s.computeMask(maskLogic[op], 0, sources{x, y})
	case op.OnBytes():
		return s.onBytes(op, t, x, y, z)
	case op.Compares():
		return s.compare(op, t, x, y)
	case op == machine.Select:
		return s.blend(t, x, y, z)
	case (op == machine.Minimum || op == machine.Maximum) && s.evex() && ir.Floats.Has(t):
		return s.keepingNaN(op, t, x, y)
	case op == machine.Scale:
		x, y, z = y, z, x
	case op == machine.FromHalf:
		return s.compute(vcvtph2ps, 0, sources{s.Pack(2, x)})
	case op == machine.ToHalf:
		return s.Extend(tensor.Uint16, s.compute(vcvtps2ph, toNearestEven, sources{x}))
	}
	return s.compute(lanewise[op][t], immediates[op], sources{x, y, z})
}

// keepingNaN writes over the lanes of y that are numbers. The test is on y, so that it adds nothing to the chain
// through an accumulator in x.
func (s *selector) keepingNaN(op machine.Prim, t tensor.DType, x, y value) value {
	in := s.inst(lanewise[op.IgnoringNaN()][t], 0, sources{y, x, s.compare(machine.Equal, t, y, y)})
	in.Ties = first
	return s.p.Define(machine.Vector, in)
}

func (s *selector) compare(op machine.Prim, t tensor.DType, x, y value) value {
	switch {
	case s.evex():
		return s.p.Define(machine.Mask, s.inst(withPredicate[t], immediates[op], sources{x, y}))
	case s.has(withPredicate[t]):
		return s.compute(withPredicate[t], immediates[op], sources{x, y})
	case op == machine.Equal:
		return s.compute(equals[t], 0, sources{x, y})
	case op == machine.Less:
		return s.compute(greater[t], 0, sources{y, x})
	}
	return machine.None
}

func (s *selector) blend(t tensor.DType, mask, yes, no value) value {
	op := vblendvps // a mask fills its lanes, so this serves for any size
	switch {
	case s.evex() && t.Size() == 8:
		op = vblendmpd
	case s.evex():
		op = vblendmps
	}
	return s.compute(op, 0, sources{no, yes, mask})
}

func (s *selector) ShiftBy(op machine.Prim, t tensor.DType, x value, count int) value {
	return s.compute(shiftsByConstant[op][t], int64(count), sources{x})
}

// A mask register for 64-bit lanes has them in its low byte, and anything above that.
const maskByte = 8

func (s *selector) Widen(to, from tensor.DType, x value, half int) value {
	if to == tensor.Bool && s.evex() {
		if half == 0 {
			return x
		}
		return s.computeMask(kshiftrw, maskByte, sources{x})
	}
	op := widenings[conversion{to, from}]
	switch {
	case !s.has(op):
		return machine.None
	case half == 1 && s.evex():
		x = s.compute(vextractf32x8, 1, sources{x})
	case half == 1:
		x = s.Chunk(x, 1)
	}
	return s.compute(op, 0, sources{x})
}

func (s *selector) Narrow(to, from tensor.DType, low, high value) value {
	if to == tensor.Bool && s.evex() {
		return s.computeMask(kunpckbw, 0, sources{high, low})
	}
	if !s.evex() && (to == tensor.Bool || to == tensor.Int32 && from == tensor.Int64) {
		const evenLanes, middleSwapped = 0b10_00_10_00, 0b11_01_10_00
		return s.compute(vpermpd, middleSwapped, sources{s.compute(vshufps, evenLanes, sources{low, high})})
	}

	op := narrowings[conversion{to, from}]
	if !s.has(op) {
		return machine.None
	}
	x := s.compute(op, 0, sources{low})
	y := x
	if high != low {
		y = s.compute(op, 0, sources{high})
	}
	if s.evex() {
		return s.compute(vinsertf32x8, 1, sources{x, y})
	}
	return s.WithChunk(x, y, 1)
}

func (s *selector) MaskOf(size int, lanes uint64) value {
	if s.evex() {
		return s.p.Constant(machine.Mask, []byte{byte(lanes), byte(lanes >> 8)})
	}
	return s.p.LaneMask(ymm, size, lanes)
}

func (s *selector) TestMask(size int, mask value) {
	in := machine.Inst{Op: vtestps, Kind: machine.Effect, Width: ymm, Src: sources{mask, mask}}
	switch {
	case s.evex() && size == 8:
		in.Op, in.Width = kortestb, xmm
	case s.evex():
		in.Op, in.Width = kortestw, xmm
	}
	s.p.Emit(in)
}
