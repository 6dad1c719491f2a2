package x86

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

var (
	// Assemblers choose EVEX for vpdpbusd unless they are told otherwise.
	vpdpbusd = vector("{vex} vpdpbusd", p66|m0F38, 0x50, ternary).inEVEX("vpdpbusd")
	vpmaddwd = vector("vpmaddwd", p66|m0F|commutes, 0xF5, binary)
	vpsllw   = vector("vpsllw", p66|m0F|imm8, 0x71, shift).extended(6)
	vpsraw   = vector("vpsraw", p66|m0F|imm8, 0x71, shift).extended(4)
	vpsrlw   = vector("vpsrlw", p66|m0F|imm8, 0x71, shift).extended(2)
)

func (t target) Bytes() machine.Bytes { return machine.Bytes{First: tensor.Uint8, Dot: t.vnni} }

// onBytes applies one of the primitives that look inside lanes.
func (s *selector) onBytes(op machine.Prim, t tensor.DType, x, y, z value) value {
	switch op {
	case machine.DotBytes:
		return s.compute(vpdpbusd, 0, sources{z, x, y})
	case machine.DotPairs:
		return s.Apply(machine.Add, t, z, s.compute(vpmaddwd, 0, sources{x, y}), machine.None)
	case machine.EvenBytes:
		x = s.compute(vpsllw, 8, sources{x})
	}
	if t == tensor.Uint32 {
		return s.compute(vpsrlw, 8, sources{x})
	}
	return s.compute(vpsraw, 8, sources{x})
}
