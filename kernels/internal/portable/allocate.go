package portable

import "unsafe"

const cacheLine = 64

// allocator places registers in the scratch memory.
type allocator struct {
	*Program
	// lastUse holds the id of each register's last reader, or forever.
	lastUse []int
	free    map[int][]int // slots by size
}

const forever = -1

// allocate lists the hoisted instructions and gives out the registers. One that is written and read within one
// turn of one loop is reused, so that a long chain stays in the cache.
func (p *Program) allocate() {
	a := allocator{Program: p, lastUse: make([]int, len(p.instrs)), free: map[int][]int{}}
	a.reserve(len(p.instrs) * int(unsafe.Sizeof(state{})))
	a.findUses(p.body)
	for _, in := range p.instrs {
		if in.hoisted {
			p.hoisted = append(p.hoisted, in)
		}
		a.place(in)
		for _, arg := range in.args {
			if a.lastUse[arg.id] == in.id && !arg.hoisted {
				a.lastUse[arg.id] = forever
				a.free[a.bytes(arg)] = append(a.free[a.bytes(arg)], arg.slot)
			}
		}
	}
}

func (a *allocator) findUses(body []*instr) {
	for _, in := range body {
		for _, arg := range in.args {
			if outside := arg.id < body[0].id; outside {
				a.lastUse[arg.id] = forever
			} else if a.lastUse[arg.id] != forever {
				a.lastUse[arg.id] = in.id
			}
		}
		a.findUses(in.body)
	}
}

func (a *allocator) place(in *instr) {
	size := a.bytes(in)
	if free := a.free[size]; len(free) > 0 && !in.hoisted {
		in.slot, a.free[size] = free[len(free)-1], free[:len(free)-1]
	} else if size > 0 {
		in.slot = a.reserve(size)
	}
}

func (a *allocator) bytes(in *instr) int { return a.capacity(in.shape) * in.size }

func (a *allocator) reserve(size int) (slot int) {
	slot = a.scratchBytes
	a.scratchBytes += (size + cacheLine - 1) &^ (cacheLine - 1)
	return slot
}
