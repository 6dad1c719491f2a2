package neon

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// The sets of sources.
const first, all machine.Sources = 0b001, 0b111

// compute returns the vector that op gives, or None if op is nil.
func (s selector) compute(op *opcode, src sources) value {
	if op == nil {
		return machine.None
	}
	in := machine.Inst{Op: op, Src: src}
	switch op.form {
	case accumulate:
		in.Ties = first
	case choose:
		in.Ties = all
	}
	return s.p.Define(machine.Vector, in)
}

func (s selector) Apply(op machine.Prim, t tensor.DType, x, y, z value) value {
	switch op {
	case machine.FMA, machine.FNMA:
		return s.fused(op, t, x, y, z)
	case machine.DotBytes, machine.DotPairs, machine.EvenBytes, machine.OddBytes:
		return s.onBytes(op, x, y, z)
	case machine.MulLow:
		return s.compute(umull, sources{s.compute(halvings[4], sources{x}), s.compute(halvings[4], sources{y})})
	case machine.ShiftLeft, machine.ShiftRight:
		return s.shift(op, t, x, y)
	case machine.FromHalf:
		return s.compute(fcvtlHalf, sources{s.Pack(2, x)})
	case machine.ToHalf:
		return s.Extend(tensor.Uint16, s.compute(fcvtnHalf, sources{x}))
	}
	return s.compute(lanewise[op][t], sources{x, y, z})
}

// fused multiplies by a lane where it can, which leaves a matrix product's broadcasts unused.
func (s selector) fused(op machine.Prim, t tensor.DType, x, y, z value) value {
	if _, ok := s.elements[x]; ok {
		x, y = y, x
	}
	if element, ok := s.elements[y]; ok {
		return s.compute(byElement[op][t], sources{z, x, element})
	}
	return s.compute(lanewise[op][t], sources{z, x, y})
}

func (s selector) shift(op machine.Prim, t tensor.DType, x, count value) value {
	width := s.p.Repeat(vectorBytes, t.Size(), 8*uint64(t.Size()))
	if t.Size() == 4 {
		count = s.Apply(machine.Min, tensor.Uint32, count, width, machine.None)
	} else {
		count = s.Apply(machine.Select, t, s.Apply(machine.Less, tensor.Uint64, count, width, machine.None), count, width)
	}
	if op == machine.ShiftRight {
		count = s.Apply(machine.Neg, t, count, machine.None, machine.None)
	}
	return s.compute(shiftsLeft[t], sources{x, count})
}

func (s selector) ShiftBy(op machine.Prim, t tensor.DType, x value, count int) value {
	return s.p.Define(machine.Vector, machine.Inst{Op: shiftsByConstant[op][t], Src: sources{x}, Imm: int64(count)})
}

func (s selector) Widen(to, from tensor.DType, x value, half int) value {
	if (to == tensor.Float64) != (from == tensor.Float32) {
		return machine.None
	}
	return s.compute(widenings[from][half], sources{x})
}

func (s selector) Narrow(to, from tensor.DType, low, high value) value {
	switch {
	case (to == tensor.Float32) != (from == tensor.Float64):
		return machine.None
	case to == tensor.Float32:
		return s.compute(fcvtn2, sources{s.compute(fcvtn, sources{low}), high})
	}
	return s.compute(uzp1, sources{low, high})
}

func (s selector) MaskOf(size int, lanes uint64) value { return s.p.LaneMask(vectorBytes, size, lanes) }

func (s selector) TestMask(_ int, mask value) {
	pairs := s.compute(umaxp, sources{mask, mask})
	s.Test(s.p.Define(machine.General, machine.Inst{Op: fmov, Src: sources{pairs}}))
}

func (s selector) load(op *opcode, at machine.Address) value {
	return s.p.Define(machine.Vector, machine.Inst{Op: op, At: s.address(op, at)})
}

func (s selector) LoadLow(at machine.Address, bytes int) value {
	if loads[bytes] == nil {
		return machine.None
	}
	return s.load(loads[bytes], at)
}

func (s selector) StoreLow(x value, at machine.Address, bytes int) bool {
	if stores[bytes] == nil {
		return false
	}
	s.store(stores[bytes], x, at, 0)
	return true
}

func (s selector) LoadLane(x value, at machine.Address, size, lane int) value {
	op := laneLoads[size]
	return s.p.Define(machine.Vector, machine.Inst{Op: op, Ties: first, Src: sources{x}, At: s.address(op, at), Imm: int64(lane)})
}

func (s selector) StoreLane(x value, at machine.Address, size, lane int) {
	s.store(laneStores[size], x, at, lane)
}

// Broadcast avoids ld1r, which takes no offset.
func (s selector) Broadcast(at machine.Address, size int) value {
	element := s.load(loads[size], at)
	spread := s.Splat(size, element)
	s.elements[spread] = element
	return spread
}

// Stream is an ordinary store: the only non-temporal one takes a pair of registers, and is just a hint.
func (s selector) Stream(x value, at machine.Address) { s.StoreLow(x, at, vectorBytes) }

func (selector) WithChunk(value, value, int) value { panic("neon: a vector has only one chunk") }

func (selector) Chunk(value, int) value { panic("neon: a vector has only one chunk") }

func (s selector) Extend(t tensor.DType, x value) value {
	x = s.compute(doublings[t], sources{x})
	if t.Size() == 1 {
		x = s.compute(doublings[tensor.Int16], sources{x})
	}
	return x
}

func (s selector) Pack(size int, x value) value {
	for half := 2; half >= size; half /= 2 {
		x = s.compute(halvings[half], sources{x})
	}
	return x
}

func (s selector) Splat(size int, x value) value {
	if x.Class() == machine.General {
		return s.compute(generalSplats[size], sources{x})
	}
	return s.compute(laneSplats[size], sources{x})
}

func (s selector) Swap(x value, bytes int) value {
	if bytes == 4 {
		return s.compute(rev64, sources{x})
	}
	return s.compute(ext, sources{x, x})
}
