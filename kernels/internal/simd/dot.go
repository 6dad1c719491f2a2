package simd

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// ByteFactor returns the dtype of the bytes in the first operand of [Builder.DotBytes]: Uint8 or Int8.
func (i ISA) ByteFactor() tensor.DType { return i.target.Bytes().First }

// DotsBytes reports whether DotBytes is one instruction. Otherwise each operand takes two registers.
func (i ISA) DotsBytes() bool { return i.target.Bytes().Dot }

// DotBytes returns sum plus the four products of the bytes in each lane of x and y. All are Int32, and neither x nor y
// is a variable. The bytes of x are of the ISA's ByteFactor, and those of y are Int8. Nothing saturates.
func (b *Builder) DotBytes(x, y, sum Vec) Vec {
	if b.isa.DotsBytes() {
		return b.alike(machine.DotBytes, computed, x, y, sum)
	}
	// x86's vpmaddubsw would spare the widening, but saturates.
	left, right := b.widenBytes(x, b.isa.ByteFactor()), b.widenBytes(y, tensor.Int8)
	for i := range left {
		sum = b.alike(machine.DotPairs, computed, left[i], right[i], sum)
	}
	return sum
}

type byteLanes struct {
	Vec
	dtype tensor.DType
}

// widenBytes returns the even and the odd bytes of x as 16-bit integers. A register block meets each operand
// several times, and widens it once.
func (b *Builder) widenBytes(x Vec, t tensor.DType) [2]Vec {
	key := byteLanes{x, t}
	if _, known := b.widened[key]; !known {
		if t == tensor.Uint8 {
			x = x.asUnsigned()
		}
		b.widened[key] = [2]Vec{b.do(machine.EvenBytes, x).asSigned(), b.do(machine.OddBytes, x).asSigned()}
	}
	return b.widened[key]
}
