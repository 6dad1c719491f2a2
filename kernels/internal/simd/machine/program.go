package machine

import (
	"encoding/binary"
	"sync"
)

// Program is a list of instructions on virtual registers, with its constants.
type Program struct {
	insts     []Inst
	values    []value // by Number
	pool      []byte
	constants [numClasses]map[string]Value
}

// value is what the passes know of a virtual register.
type value struct {
	constant bool
	// home is the offset of the value's copy in the pool or the frame, or unset.
	home int32

	writes, uses int32
	// def is the position of the first write, and end the last position at which the value is live.
	def, end int32
	// next is the position of the next read that the allocator will meet.
	next int32

	register int8 // or unset
	dirty    bool // the register is newer than the home
}

const unset = -1

// Args holds the address of the caller's arguments when a program starts.
const Args = Value(General)

// spent holds assembled programs. Their lists are most of what compiling allocates, so the next programs reuse them.
var spent = sync.Pool{New: func() any { return new(Program) }}

// NewProgram returns an empty program.
func NewProgram() *Program {
	old := spent.Get().(*Program)
	p := &Program{insts: old.insts[:0], values: old.values[:0]}
	p.New(General) // Args
	return p
}

// New returns a virtual register that nothing has written yet.
func (p *Program) New(c Class) Value {
	p.values = append(p.values, value{home: unset, def: unset, end: unset, register: unset})
	return Register(c, len(p.values)-1)
}

// Emit appends an instruction. Its Dst may have been written before, but not only inside an If that has ended.
func (p *Program) Emit(in Inst) { p.insts = append(p.insts, in) }

// Define appends an instruction whose Dst is a new register, and returns that.
func (p *Program) Define(c Class, in Inst) Value {
	in.Dst = p.New(c)
	p.Emit(in)
	return in.Dst
}

// Constant returns a register that holds these bytes everywhere in the program, and must not be written.
// Their count is a power of two.
func (p *Program) Constant(c Class, bytes []byte) Value {
	if v, ok := p.constants[c][string(bytes)]; ok {
		return v
	}
	const cacheLine = 64
	padding := -len(p.pool) & (min(len(bytes), cacheLine) - 1)
	p.pool = append(p.pool, make([]byte, padding)...)

	v := p.New(c)
	p.value(v).constant, p.value(v).home = true, int32(len(p.pool))
	p.pool = append(p.pool, bytes...)
	if p.constants[c] == nil {
		p.constants[c] = map[string]Value{}
	}
	p.constants[c][string(bytes)] = v
	return v
}

// Table returns a constant of count elements of a size, which may be longer than a vector if it is only an Address.
func (p *Program) Table(size, count int, bits func(i int) uint64) Value {
	bytes := make([]byte, 0, size*count+8)
	for i := range count {
		bytes = binary.LittleEndian.AppendUint64(bytes, bits(i))[:len(bytes)+size]
	}
	return p.Constant(Vector, bytes)
}

// LaneMask returns a constant vector whose lane i is all ones if bit i of lanes is set, and else zero.
func (p *Program) LaneMask(vectorBytes, size int, lanes uint64) Value {
	return p.Table(size, vectorBytes/size, func(i int) uint64 { return -(lanes >> i & 1) })
}

// Repeat returns a constant vector with the same bits in each lane.
func (p *Program) Repeat(vectorBytes, size int, bits uint64) Value {
	bytes := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), bits)[:size]
	for len(bytes) < vectorBytes {
		bytes = append(bytes, bytes...)
	}
	return p.Constant(Vector, bytes)
}

// Word returns a constant general register.
func (p *Program) Word(c int) Value {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(c))
	return p.Constant(General, bytes[:])
}

func (p *Program) value(v Value) *value { return &p.values[v.Number()] }
