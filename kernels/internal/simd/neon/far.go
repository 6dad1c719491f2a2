package neon

import (
	"encoding/binary"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
)

// In a very large function a loop's head, a constant or a spill may be beyond the reach of one instruction.
// The encoder then adds another, which changes no flags and which listings do not show.
const (
	relativeReach = 1 << 20 // bytes, for conditional branches, literal loads and adr
	pageBits      = 12

	branch  = 0x14000000
	adrp    = 0x90000000
	addPage = 0x91400000 // add xD, xN, #imm, lsl #12
)

// branchBack returns the instruction that repeats the loop at head, and the code with whatever must precede that.
func branchBack(code []byte, head int) ([]byte, uint32) {
	if len(code)-head <= relativeReach {
		return code, branchNotEqual | relative(len(code), head)
	}
	code = binary.LittleEndian.AppendUint32(code, branchEqual|relative(0, 8))
	return code, branch | uint32(head-len(code))>>2&(1<<26-1)
}

// bringInReach points the temporary register at the page of a far constant or spill, and has f start from there.
func (f *fields) bringInReach(code []byte) []byte {
	page := f.at.Disp >> pageBits
	switch {
	case f.at.Base == machine.Pool && len(code)-f.at.Disp > relativeReach:
		pages := uint32(page - len(code)>>pageBits)
		code = binary.LittleEndian.AppendUint32(code, adrp|pages&3<<29|pages>>2&(1<<19-1)<<5|temporary)
	case f.at.Base == machine.Register(machine.General, frame) && !fitsScaled(f.at.Disp, f.op.size):
		code = binary.LittleEndian.AppendUint32(code, addPage|uint32(page)<<10|frame<<5|temporary)
	default:
		return code
	}
	f.n = machine.Register(machine.General, temporary)
	f.at = machine.Address{Base: f.n, Disp: f.at.Disp - page<<pageBits}
	if f.op == adr {
		f.op, f.imm = addImm, int64(f.at.Disp)
	}
	return code
}
