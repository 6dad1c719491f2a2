package machine

import "slices"

// simplify drops unused instructions, computes values straight into the variables they are
// moved to, and folds loads into their only users.
func (p *Program) simplify() {
	p.dropUnused()

	written := make([]int32, len(p.values)) // the last position that wrote each value
	touched := make([]int32, len(p.values)) // or that read or wrote it
	boundary, store := int32(unset), int32(unset)
	for i := range p.insts {
		pos, in := int32(i), &p.insts[i]
		switch {
		case in.Kind == dropped:
			continue
		case in.isBoundary():
			boundary = pos
		case in.Kind == Move && p.isTemporary(in.Src[0]):
			from := written[in.Src[0].Number()]
			if from > boundary && from >= touched[in.Dst.Number()] {
				p.insts[from].Dst, in.Kind = in.Dst, dropped
				written[in.Dst.Number()], touched[in.Dst.Number()] = from, pos
				continue
			}
		case in.Folds != 0:
			p.foldLoad(in, written, max(boundary, store))
		case in.Kind == Store:
			store = pos
		}
		for _, v := range in.reads() {
			if v.Class() != 0 {
				touched[v.Number()] = pos
			}
		}
		if in.Dst != None {
			written[in.Dst.Number()], touched[in.Dst.Number()] = pos, pos
		}
	}
	p.insts = slices.DeleteFunc(p.insts, func(in Inst) bool { return in.Kind == dropped })
}

// isTemporary reports whether v is written once and read once.
func (p *Program) isTemporary(v Value) bool {
	return v.Class() != 0 && p.value(v).writes == 1 && p.value(v).uses == 1
}

// foldLoad makes in read one of its sources from memory, if that was loaded after the barrier.
func (p *Program) foldLoad(in *Inst, written []int32, barrier int32) {
	for i, v := range slices.Backward(in.Src[:]) {
		if !in.Folds.has(i) || !p.isTemporary(v) {
			continue
		}
		from := written[v.Number()]
		load := &p.insts[from]
		if load.Kind != Load || load.Size < in.Size || from <= barrier {
			continue
		}
		moved := func(v Value) bool { return v.Class() != 0 && written[v.Number()] > from }
		if !moved(load.At.Base) && !moved(load.At.Index) {
			in.Src[i], in.At, in.Folds, load.Kind = Memory, load.At, 0, dropped
			return
		}
	}
}

// dropUnused keeps the instructions that have effects and all that they depend on, and counts
// the writes and uses of each value among those.
func (p *Program) dropUnused() {
	// The writes of a value form a list, linked by position plus one.
	lastWrite := make([]int32, len(p.values))
	earlierWrite := make([]int32, len(p.insts))
	needed := make([]bool, len(p.insts))
	var work []int32
	for i := range p.insts {
		switch in := &p.insts[i]; in.Kind {
		case Pure, Load, Move:
			earlierWrite[i], lastWrite[in.Dst.Number()] = lastWrite[in.Dst.Number()], int32(i+1)
		default:
			work = append(work, int32(i))
		}
	}
	for len(work) > 0 {
		pos := work[len(work)-1]
		work, needed[pos] = work[:len(work)-1], true
		in := &p.insts[pos]
		if in.Dst != None {
			p.value(in.Dst).writes++
		}
		for _, v := range in.reads() {
			if v.Class() == 0 {
				continue
			}
			if p.value(v).uses++; p.value(v).uses > 1 {
				continue
			}
			for link := lastWrite[v.Number()]; link != 0; link = earlierWrite[link-1] {
				work = append(work, link-1)
			}
		}
	}
	for i := range p.insts {
		if !needed[i] {
			p.insts[i].Kind = dropped
		}
	}
}
