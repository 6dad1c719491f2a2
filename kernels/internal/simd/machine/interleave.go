package machine

import "slices"

// Interleave has build append count sequences that do not depend on each other, and then takes their
// instructions in turn.
func (p *Program) Interleave(count int, build func(i int)) {
	start, sequences := len(p.insts), make([][]Inst, count)
	for i := range sequences {
		build(i)
		sequences[i], p.insts = slices.Clone(p.insts[start:]), p.insts[:start]
	}
	for took := true; took; {
		took = false
		for i, sequence := range sequences {
			n := indivisible(sequence)
			p.insts, sequences[i], took = append(p.insts, sequence[:n]...), sequence[n:], took || n > 0
		}
	}
}

// indivisible returns how many of the first instructions must stay together: a loop or an If is whole,
// and what sets the flags goes with what reads them.
func indivisible(insts []Inst) int {
	depth := 0
	for i := range insts {
		switch insts[i].Kind {
		case LoopBegin, IfBegin:
			depth++
		case LoopEnd, IfEnd:
			depth--
		}
		if depth == 0 && insts[i].Kind != Effect {
			return i + 1
		}
	}
	return len(insts)
}
