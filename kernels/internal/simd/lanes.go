package simd

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// Extract returns one lane of an Int32 or Int64.
func (b *Builder) Extract(v Vec, lane int) Reg {
	checkIndexType(v.t)
	offset := lane * int(v.size)
	return Reg{b.selector.LoadInt(v.t, machine.Address{Base: v.parts[offset/b.vectorBytes], Disp: offset % b.vectorBytes})}
}

// Splat returns the uniform number that has r's low bits.
func (b *Builder) Splat(t tensor.DType, r Reg) Vec {
	size := laneSize(t)
	return b.wrap(b.each(t, size, 0, func(int) machine.Value { return b.selector.Splat(int(size), r.value) }))
}

// Uniform returns v's first lane in every lane.
func (b *Builder) Uniform(v Vec) Vec {
	if v.Uniform() {
		return b.detach(v, v)
	}
	return b.moveLanes(v, func(v Vec) Vec {
		return b.each(v.t, v.size, 0, func(int) machine.Value { return b.selector.Splat(int(v.size), v.parts[0]) })
	})
}

// SwapLanes gives lane i the value of lane i^distance, for a distance above 0 and below the count of all lanes.
func (b *Builder) SwapLanes(v Vec, distance int) Vec {
	if v.Uniform() {
		return b.detach(v, v)
	}
	if lowest := distance & -distance; lowest != distance {
		if v.t != tensor.Bool && distance < b.lanesInPart(v.size) {
			sources := b.constantLanes(v.size, func(lane int) uint64 { return uint64(lane ^ distance) })
			index := Vec{t: v.asSigned().t, size: v.size, parts: [2]machine.Value{sources, sources}}
			if permuted := b.native(machine.Permute, index, v.asSigned()); permuted.t != 0 {
				return permuted.as(v.t)
			}
		}
		return b.SwapLanes(b.SwapLanes(v, lowest), distance-lowest)
	}
	swapped := b.moveLanes(v, func(v Vec) Vec {
		bytes := distance * int(v.size)
		return b.each(v.t, v.size, v.n, func(part int) machine.Value {
			if bytes == b.vectorBytes {
				return v.parts[1-part]
			}
			return b.selector.Swap(v.parts[part], bytes)
		})
	})
	return b.detach(swapped, v)
}

// moveLanes lets move work on a mask register too, by way of a vector.
func (b *Builder) moveLanes(v Vec, move func(Vec) Vec) Vec {
	if v.t == tensor.Bool && !b.masksAreVectors {
		return b.cast(tensor.Bool, move(b.cast(tensor.Int32, v)))
	}
	return move(v)
}

// LookupLanes returns the length of the longest table of Float32 that Lookup reads in one instruction, or 0.
func (i ISA) LookupLanes() int {
	if i.target.Registers().VectorBytes == chunkBytes { // NEON has no Permute
		return 0
	}
	return i.Lanes()
}

// Lookup returns the 32- or 64-bit t whose bits are table[index]. The index is any integer, taken
// modulo the table's length, which is a power of two.
func (b *Builder) Lookup(t tensor.DType, table []uint64, index Vec) Vec {
	const mostRegisters = 4
	size := laneSize(t)
	if len(table) <= mostRegisters*b.lanesInPart(size) {
		if v := b.permute(table, b.cast(ofSize(size, tensor.Int32, tensor.Int64), index)); v.t != 0 {
			return v.as(t)
		}
	}

	entries := b.program.Table(int(size), len(table), func(i int) uint64 { return table[i] })
	base := b.locate(machine.Address{Base: entries})
	index = b.andBits(index.asSigned(), uint64(len(table)-1))
	at := func(lane int) Mem { return Mem{Base: base, Index: b.Extract(index, lane), Scale: int(size)} }
	if index.Uniform() {
		return b.Broadcast(t, at(0))
	}
	return b.LoadLanes(t, index.Lanes(), at)
}

// permute looks a table up in registers, or returns the zero Vec if the instruction set cannot.
func (b *Builder) permute(table []uint64, index Vec) Vec {
	if len(table) <= b.lanesInPart(index.size) {
		entries := b.constantLanes(index.size, func(lane int) uint64 { return table[lane%len(table)] })
		return b.native(machine.Permute, index, Vec{t: index.t, size: index.size, parts: [2]machine.Value{entries, entries}})
	}
	half := len(table) / 2
	low := b.permute(table[:half], index)
	if low.t == 0 {
		return low
	}
	inLow := b.do(machine.Equal, b.andBits(index, uint64(half)), b.Const(index.t, 0))
	return b.where(inLow, low, b.permute(table[half:], index))
}
