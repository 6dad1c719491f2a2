// Package x86 selects and encodes AVX2 and AVX-512 instructions.
package x86

import "github.com/tadpole/tadpole/kernels/internal/simd/machine"

// The targets. AVX2 also needs FMA and F16C. AVX512 needs the F, BW, DQ and VL extensions.
var (
	AVX2   machine.Target = target{width: ymm}
	AVX512 machine.Target = target{width: zmm}

	// These also need AVX-VNNI and AVX512-VNNI.
	AVX2VNNI   machine.Target = target{width: ymm, vnni: true}
	AVX512VNNI machine.Target = target{width: zmm, vnni: true}
)

// The widths of vectors, in bytes.
const xmm, ymm, zmm = 16, 32, 64

// The general registers that have a role.
const (
	rbx = 3  // the spill area
	rsp = 4  // the Go runtime's
	rbp = 5  // the Go runtime's frame pointer
	rdi = 7  // the arguments, on entry
	r14 = 14 // the Go runtime's goroutine
)

type target struct {
	width uint8
	vnni  bool
}

func (t target) evex() bool { return t.width == zmm }

func (t target) Registers() machine.Registers {
	r := machine.Registers{
		VectorBytes: int(t.width),
		General:     0xFFFF &^ (1<<rbx | 1<<rsp | 1<<rbp | 1<<r14),
		Vector:      0xFFFF,
		Args:        rdi,
	}
	if t.evex() {
		r.Vector, r.Mask = 0xFFFF_FFFF, 0xFE // k0 cannot be a write mask
	}
	return r
}

func (t target) Select(p *machine.Program) machine.Selector { return &selector{t, p} }

// fields is an allocated instruction, sorted into the fields of its encoding.
type fields struct {
	op    *opcode
	evex  bool
	width uint8

	reg, vvvv, rm machine.Value
	// mask is a write mask, and is4 a register that the immediate byte names.
	mask, is4 machine.Value
	at        machine.Address
	imm       int64
}

// zeroing reports whether lanes outside the write mask are cleared, as masked loads do too.
func (f *fields) zeroing() bool {
	return f.mask != machine.None && (f.op.form == unary || f.op.flags&zeroes != 0)
}

func (t target) fields(in *machine.Inst) fields {
	dst, x, y, z := in.Dst, in.Src[0], in.Src[1], in.Src[2]
	f := fields{width: in.Width, at: in.At, imm: in.Imm}
	if in.Op == nil {
		f.op, f.width = t.transfer(in)
		if in.Kind == machine.Reload {
			x = machine.Memory
		}
	} else {
		f.op = in.Op.(*opcode)
	}
	switch {
	case f.op.form == fused:
		f.op, x, y = order(f.op.orders, dst, x, y, z)
	case f.op.form == ternary:
		x, y = y, z
	case z.Class() == machine.Mask:
		f.mask = z
	default:
		f.is4 = z
	}
	if dst == machine.None {
		dst = machine.Memory
	}
	if f.at.Base == machine.Frame {
		f.at.Base = machine.Register(machine.General, rbx)
	}
	f.evex = t.evex() && f.op.flags&(legacy|vexOnly) == 0

	switch f.op.form {
	case binary, ternary:
		if x == machine.Memory {
			x, y = y, x
		}
		f.reg, f.vvvv, f.rm = dst, x, y
	case unary:
		f.reg, f.rm = dst, x
	case outward:
		f.reg, f.rm = x, dst
	case shift:
		f.vvvv, f.rm = dst, x
	case pair:
		f.reg, f.rm = x, y
	case single:
		f.rm = dst
	}
	return f
}

// order picks the fused opcode that computes x*y + z into whichever of them is dst,
// and returns it with its two other operands. Only the second can be memory.
func order(orders *[3]opcode, dst, x, y, z machine.Value) (op *opcode, second, third machine.Value) {
	const order132, order213, order231 = 0, 1, 2
	if dst == y {
		x, y = y, x
	}
	switch {
	case dst == z:
		return &orders[order231], x, y
	case z == machine.Memory:
		return &orders[order213], y, z
	}
	return &orders[order132], z, y
}

// transfer returns the opcode and width of a Move, Reload or Spill.
func (t target) transfer(in *machine.Inst) (*opcode, uint8) {
	if in.Kind == machine.Spill {
		switch in.Src[0].Class() {
		case machine.General:
			return movStore, 0
		case machine.Mask:
			return kmovwStore, xmm
		}
		return vmovupsStore, t.width
	}
	switch {
	case in.Dst.Class() == machine.General:
		return movLoad, 0
	case in.Dst.Class() == machine.Mask:
		return kmovwLoad, xmm
	case in.Kind == machine.Move:
		return vmovaps, t.width
	}
	return vmovupsLoad, t.width
}
