// Package neon selects and encodes the Advanced SIMD instructions of ARMv8.0.
package neon

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
)

// The targets. DotProduct also needs the extension of that name, which came with ARMv8.2.
var (
	Target     machine.Target = target{}
	DotProduct machine.Target = target{dotProduct: true}
)

const vectorBytes = 16

// The general registers that have a role. Those above the last belong to the Go runtime and the hardware.
const (
	args      = 0
	platform  = 18 // macOS and Windows reserve it
	frame     = 26 // the spill area
	temporary = 27 // for addresses beyond an instruction's reach; Go's assembler uses it likewise
)

type target struct{ dotProduct bool }

func (target) Registers() machine.Registers {
	return machine.Registers{
		VectorBytes: vectorBytes, General: (1<<frame - 1) &^ (1 << platform), Vector: 0xFFFF_FFFF, Args: args,
	}
}

func (target) Select(p *machine.Program) machine.Selector { return selector{p, map[value]value{}} }

// fields is an allocated instruction, sorted into the fields of its encoding.
type fields struct {
	op         *opcode
	d, n, m, a machine.Value
	at         machine.Address
	imm        int64
}

func fieldsOf(in *machine.Inst) fields {
	x, y, z := in.Src[0], in.Src[1], in.Src[2]
	f := fields{d: in.Dst, at: in.At, imm: in.Imm}
	if f.d == machine.None && f.at.Base != machine.None {
		f.d = x
	}
	if f.at.Base == machine.Frame {
		f.at.Base = machine.Register(machine.General, frame)
	}

	switch general := f.d.Class() == machine.General; {
	case in.Op != nil:
		f.op = in.Op.(*opcode)
	case in.Kind == machine.Move && general:
		f.op = mov
	case in.Kind == machine.Move:
		f.op, y = orr, x
	case in.Kind == machine.Reload && general:
		f.op = ldr
	case in.Kind == machine.Reload:
		f.op = loads[vectorBytes]
	case general:
		f.op = str
	default:
		f.op = stores[vectorBytes]
	}

	switch f.op.form {
	case plain:
		f.n, f.m, f.a = x, y, z
	case reversed:
		f.n, f.m = y, x
	case accumulate:
		f.n, f.m = y, z
	case choose:
		switch f.d {
		case x:
			f.op, f.n, f.m = bsl, y, z
		case y:
			f.op, f.n, f.m = bif, z, x
		default:
			f.op, f.n, f.m = bit, y, x
		}
	case transfer, lane:
		f.m = f.at.Index
		if f.at.Base != machine.Pool {
			f.n = f.at.Base
		}
	}
	return f
}

// relative returns the field that reaches from one offset in the code to another, both multiples of 4.
func relative(from, to int) uint32 { return uint32(to-from) >> 2 & (1<<19 - 1) << 5 }

func (target) Encode(code []byte, in *machine.Inst) []byte {
	var word uint32
	switch in.Kind {
	case machine.LoopBegin:
		const fetchBlock = 16
		for len(code)%fetchBlock != 0 {
			code = binary.LittleEndian.AppendUint32(code, nop)
		}
		return code
	case machine.LoopEnd:
		code, word = branchBack(code, int(in.Imm))
	case machine.IfBegin:
		word = branchEqual
	default:
		f := fieldsOf(in)
		code = f.bringInReach(code)
		word = f.encode(len(code))
	}
	return binary.LittleEndian.AppendUint32(code, word)
}

func (target) Land(code []byte, from int) {
	binary.LittleEndian.PutUint32(code[from-4:], branchEqual|relative(from-4, len(code)))
}

func (f *fields) encode(offset int) uint32 {
	registers := uint32(f.d.Number() | f.n.Number()<<5 | f.a.Number()<<10 | f.m.Number()<<16)
	word := f.op.bits + uint32(int32(f.imm)*f.op.perImm) | registers
	switch {
	case f.op.form == lane:
		place := uint32(int(f.imm) * f.op.size)
		return word | place>>3<<30 | place&7<<10
	case f.op.form == locate:
		return word | relative(offset, f.at.Disp)
	case f.op.form != transfer:
		return word
	case f.at.Base == machine.Pool:
		return f.op.literal | registers | relative(offset, f.at.Disp)
	case f.at.Index != machine.None:
		const registerOffset, shifted = 0x00206800, 1 << 12
		if f.at.Scale > 1 {
			word |= shifted
		}
		return word | registerOffset
	case fitsScaled(f.at.Disp, f.op.size):
		const scaledOffset = 1 << 24
		return word | scaledOffset | uint32(f.at.Disp/f.op.size)<<10
	}
	return word | uint32(f.at.Disp)&0x1FF<<12
}

func fitsScaled(disp, size int) bool { return disp >= 0 && disp%size == 0 && disp/size < 1<<12 }

func fitsUnscaled(disp int) bool { return disp >= -256 && disp < 256 }

func (target) Format(in *machine.Inst) string {
	switch in.Kind {
	case machine.LoopEnd:
		return "b.ne"
	case machine.IfBegin:
		return "b.eq"
	}
	f := fieldsOf(in)
	var text strings.Builder
	for _, c := range f.op.syntax {
		if field := strings.IndexRune("DNMAI", c); field >= 0 {
			text.WriteString(strconv.Itoa([...]int{f.d.Number(), f.n.Number(), f.m.Number(), f.a.Number(), int(f.imm)}[field]))
		} else if c == '@' {
			text.WriteString(formatAddress(f.at))
		} else {
			text.WriteRune(c)
		}
	}
	return text.String()
}

func formatAddress(at machine.Address) string {
	base := at.Base.Number()
	switch {
	case at.Base == machine.Pool:
		return fmt.Sprintf("pool+%d", at.Disp)
	case at.Index != machine.None && at.Scale > 1:
		return fmt.Sprintf("[x%d, x%d, lsl #%d]", base, at.Index.Number(), bits.TrailingZeros(uint(at.Scale)))
	case at.Index != machine.None:
		return fmt.Sprintf("[x%d, x%d]", base, at.Index.Number())
	case at.Disp != 0:
		return fmt.Sprintf("[x%d, #%d]", base, at.Disp)
	}
	return fmt.Sprintf("[x%d]", base)
}
