package neon

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

var (
	sdot          = op("sdot vD.4s, vN.16b, vM.16b", 0x4E809400).in(accumulate)
	sdotByElement = op("sdot vD.4s, vN.16b, vM.4b[0]", 0x4F80E000).in(accumulate)
	sadalp        = op("sadalp vD.4s, vN.8h", 0x4E606800).in(accumulate)
	mul8h         = op("mul vD.8h, vN.8h, vM.8h", 0x4E609C00)
	shl8h         = op("shl vD.8h, vN.8h, #8", 0x4F185400)
	sshr8h        = op("sshr vD.8h, vN.8h, #8", 0x4F180400)
)

func (t target) Bytes() machine.Bytes { return machine.Bytes{First: tensor.Int8, Dot: t.dotProduct} }

// onBytes applies one of the primitives that look inside lanes. All the bytes have signs.
func (s selector) onBytes(op machine.Prim, x, y, z value) value {
	switch op {
	case machine.DotBytes:
		if element, ok := s.elements[x]; ok {
			return s.compute(sdotByElement, sources{z, y, element})
		}
		return s.compute(sdot, sources{z, x, y})
	case machine.DotPairs: // the product of two bytes fits in 16 bits
		return s.compute(sadalp, sources{z, s.compute(mul8h, sources{x, y})})
	case machine.EvenBytes:
		x = s.compute(shl8h, sources{x})
	}
	return s.compute(sshr8h, sources{x})
}
