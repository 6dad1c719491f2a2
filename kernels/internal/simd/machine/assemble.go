package machine

import (
	"fmt"
	"strings"
)

// Assembly is a finished program.
type Assembly struct {
	// Code holds the constants, and from Entry the instructions. It must be placed at the start of a page.
	Code  []byte
	Entry int
	// FrameBytes is the size of the spill area that a call needs, which must be aligned to 64.
	FrameBytes int

	target Target
	insts  []Inst
}

// Assemble allocates registers and encodes the program, which cannot be used afterwards.
func (p *Program) Assemble(t Target) *Assembly {
	p.simplify()
	insts, frameBytes := p.allocate(t.Registers())

	const cacheLine, usualLength = 64, 7
	entry := (len(p.pool) + cacheLine - 1) &^ (cacheLine - 1)
	code := make([]byte, entry, entry+usualLength*len(insts))
	copy(code, p.pool)

	var open []int // where each open loop or If's body starts
	for i := range insts {
		switch in := &insts[i]; in.Kind {
		case LoopBegin, IfBegin:
			code = t.Encode(code, in)
			open = append(open, len(code))
		case LoopEnd:
			in.Imm, open = int64(open[len(open)-1]), open[:len(open)-1]
			code = t.Encode(code, in)
		case IfEnd:
			t.Land(code, open[len(open)-1])
			open = open[:len(open)-1]
		default:
			code = t.Encode(code, in)
		}
	}
	spent.Put(p)
	return &Assembly{Code: code, Entry: entry, FrameBytes: frameBytes, target: t, insts: insts}
}

// Listing returns the instructions as GNU as reads them, indented by depth. A loop starts at
// a label "loopN" and ends with a branch to it; a body that may be skipped ends at "skipN".
func (a *Assembly) Listing() string {
	var text strings.Builder
	var open []string
	line := func(s string) { fmt.Fprintf(&text, "%*s%s\n", 2*len(open), "", s) }
	labels := 0
	for i := range a.insts {
		switch in := &a.insts[i]; in.Kind {
		case LoopBegin:
			labels++
			label := fmt.Sprint("loop", labels)
			line(label + ":")
			open = append(open, label)
		case IfBegin:
			labels++
			label := fmt.Sprint("skip", labels)
			line(a.target.Format(in) + " " + label)
			open = append(open, label)
		case LoopEnd:
			line(a.target.Format(in) + " " + open[len(open)-1])
			open = open[:len(open)-1]
		case IfEnd:
			label := open[len(open)-1]
			open = open[:len(open)-1]
			line(label + ":")
		default:
			line(a.target.Format(in))
		}
	}
	return text.String()
}
