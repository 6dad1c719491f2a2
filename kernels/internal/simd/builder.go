// Package simd builds typed vector code on virtual registers and turns it into machine code.
//
// This package knows dtypes, tails and exact semantics, and writes what an instruction set lacks from what
// it has. Package machine allocates registers. Packages x86 and neon only select and encode instructions.
//
// Misuse of a Builder, such as mixing dtypes, is a bug in its caller and panics.
package simd

import (
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// Builder builds one function, on one goroutine. Instructions run in the order in which they were asked for,
// and unused ones are dropped. Equal subexpressions are not merged, and only constants leave loops.
type Builder struct {
	isa         ISA
	vectorBytes int
	lanes       int
	// masksAreVectors says that a true lane is all ones in a vector register.
	masksAreVectors bool

	program  *machine.Program
	selector machine.Selector
	streamed bool
	widened  map[byteLanes][2]Vec
}

// New returns a Builder for one of the Available instruction sets.
func New(isa ISA) *Builder {
	registers, program := isa.target.Registers(), machine.NewProgram()
	return &Builder{
		isa:             isa,
		vectorBytes:     registers.VectorBytes,
		lanes:           isa.Lanes(),
		masksAreVectors: registers.Mask == 0,
		program:         program,
		selector:        isa.target.Select(program),
		widened:         map[byteLanes][2]Vec{},
	}
}

// ISA returns the instruction set that b builds for.
func (b *Builder) ISA() ISA { return b.isa }

// Reg is a 64-bit integer or a pointer. The zero Reg is none.
type Reg struct{ value machine.Value }

// Mem is the address Base + Index*Scale + Disp, in bytes. Index may be none.
type Mem struct {
	Base, Index Reg
	Scale, Disp int
}

// Plus returns m moved by a number of bytes.
func (m Mem) Plus(bytes int) Mem {
	m.Disp += bytes
	return m
}

func (m Mem) address() machine.Address {
	if m.Base == (Reg{}) {
		panic("simd: an address has no base")
	}
	return machine.Address{Base: m.Base.value, Index: m.Index.value, Scale: m.Scale, Disp: m.Disp}
}

// Arg returns a new register that holds slot i of the call's arguments.
func (b *Builder) Arg(i int) Reg {
	return b.LoadInt(tensor.Int64, Mem{Base: Reg{machine.Args}, Disp: 8 * i})
}

// Int returns a new register that holds c.
func (b *Builder) Int(c int) Reg { return Reg{b.selector.Int(c)} }

// Offset returns a new register that holds r + c.
func (b *Builder) Offset(r Reg, c int) Reg { return b.locate(Mem{Base: r, Disp: c}.address()) }

// AddScaled returns a new register that holds base + index*scale.
func (b *Builder) AddScaled(base, index Reg, scale int) Reg {
	return b.locate(Mem{Base: base, Index: index, Scale: scale}.address())
}

func (b *Builder) locate(at machine.Address) Reg {
	r := Reg{b.program.New(machine.General)}
	b.selector.Locate(r.value, at)
	return r
}

// Advance adds c to r in place.
func (b *Builder) Advance(r Reg, c int) {
	if c != 0 {
		b.selector.Locate(r.value, Mem{Base: r, Disp: c}.address())
	}
}

// LoadInt reads an Int32 or Int64.
func (b *Builder) LoadInt(t tensor.DType, m Mem) Reg {
	checkIndexType(t)
	return Reg{b.selector.LoadInt(t, m.address())}
}

func checkIndexType(t tensor.DType) {
	if t != tensor.Int32 && t != tensor.Int64 {
		panic("simd: a Reg cannot take a " + t.String())
	}
}

// Bound returns a new register that holds r if that is in [0, limit), and otherwise limit-1.
func (b *Builder) Bound(r Reg, limit int) Reg { return Reg{b.selector.AtMost(r.value, limit-1)} }

// Loop runs body count times. What body makes may be used after the loop, and holds what the last iteration gave it.
func (b *Builder) Loop(count int, body func()) {
	if count == 1 {
		body()
	} else if count > 1 {
		b.countDown(b.Int(count), body)
	}
}

// LoopN runs body as many times as count holds, which may be 0, and leaves count as it was.
// Results leave body through Set and Advance.
func (b *Builder) LoopN(count Reg, body func()) {
	b.selector.Test(count.value)
	b.program.Emit(machine.Inst{Kind: machine.IfBegin})
	b.countDown(b.Offset(count, 0), body)
	b.program.Emit(machine.Inst{Kind: machine.IfEnd})
}

func (b *Builder) countDown(counter Reg, body func()) {
	b.program.Emit(machine.Inst{Kind: machine.LoopBegin})
	body()
	b.selector.Decrement(counter.value)
	b.program.Emit(machine.Inst{Kind: machine.LoopEnd})
}

// IfAny runs body if one of mask's lanes is true, which should be rare: any spills that body needs stay
// inside it. Results leave body through Set and Advance.
func (b *Builder) IfAny(mask Vec, body func()) {
	checkType(mask, tensor.Bool)
	if n := mask.Lanes(); n%b.lanesInPart(mask.size) != 0 {
		mask = b.do(machine.And, mask, b.FirstLanes(n))
	}
	lanes := mask.parts[0]
	if mask.parts[1] != lanes {
		lanes = b.selector.Apply(machine.Or, tensor.Bool, lanes, mask.parts[1], machine.None)
	}
	b.selector.TestMask(int(mask.size), lanes)
	b.program.Emit(machine.Inst{Kind: machine.IfBegin, Rare: true})
	body()
	b.program.Emit(machine.Inst{Kind: machine.IfEnd})
}

// Interleave calls build for each i below count, and mixes the instructions of those calls, none of which may
// read what another writes. A processor looks too few instructions ahead to overlap long chains by itself.
func (b *Builder) Interleave(count int, build func(i int)) { b.program.Interleave(count, build) }

// Return makes the call's result non-zero if one of mask's lanes is true. The function carries on.
func (b *Builder) Return(mask Vec) {
	b.IfAny(mask, func() { b.selector.StoreInt(b.selector.Int(1), machine.Address{Base: machine.Frame}) })
}

// Var returns a variable of n lanes, or a uniform one if n is 0.
func (b *Builder) Var(init Vec, n int) Vec {
	if init.t == tensor.Bool {
		init = b.resizeMask(init, 4)
	}
	init.n = uint8(n)
	v := b.Copy(init)
	v.variable = true
	return v
}

// Set changes a variable. Every Vec that Var returned, or that Widen made of it, sees the change;
// to keep the old value, Copy it first.
func (b *Builder) Set(variable, value Vec) {
	checkType(value, variable.t)
	if !variable.variable {
		panic("simd: Set of a Vec that is no Var")
	}
	if value.t == tensor.Bool {
		value = b.resizeMask(value, variable.size)
	}
	for i, part := range variable.parts {
		if i == 0 || part != variable.parts[0] {
			b.program.Emit(machine.Inst{Kind: machine.Move, Dst: part, Src: [3]machine.Value{value.parts[i]}})
		}
	}
}

// Copy returns v's present value.
func (b *Builder) Copy(v Vec) Vec {
	return b.each(v.t, v.size, v.n, func(part int) machine.Value {
		return b.program.Define(v.parts[0].Class(), machine.Inst{Kind: machine.Move, Src: [3]machine.Value{v.parts[part]}})
	})
}

// detach copies a result that shares a register with one of the variables it came from.
func (b *Builder) detach(result Vec, args ...Vec) Vec {
	for _, arg := range args {
		if arg.variable && (result.parts[0] == arg.parts[0] || result.parts[0] == arg.parts[1]) {
			return b.Copy(result)
		}
	}
	return result
}
