package machine

import "github.com/tadpole/tadpole/tensor"

// Target is an instruction set. Emitted code finds the spill area in a register that the Target reserves.
type Target interface {
	Registers() Registers
	Bytes() Bytes
	// Select returns a Selector that appends to p.
	Select(p *Program) Selector

	// Encode appends an allocated instruction to code, which starts with the pool. For a LoopBegin it
	// may append padding. A LoopEnd's Imm is the offset of its head. It is not called for an IfEnd.
	Encode(code []byte, in *Inst) []byte
	// Land makes the IfBegin that ends at offset from jump to the end of code.
	Land(code []byte, from int)
	// Format returns an allocated instruction as GNU as reads it, with the pool at the label "pool".
	// For a LoopEnd or an IfBegin it returns the mnemonic alone.
	Format(in *Inst) string
}

// Registers describes a Target's register files.
type Registers struct {
	VectorBytes int
	// General, Vector and Mask have a bit set for each register that the allocator may use.
	General, Vector, Mask uint32
	// Args is the general register that holds [Args] on entry.
	Args int
}

// Bytes describes how a Target multiplies bytes.
type Bytes struct {
	// First is the dtype of the first factor, Uint8 or Int8. The second is Int8.
	First tensor.DType
	// Dot says that the Target has DotBytes. Every Target has DotPairs.
	Dot bool
}

// ChunkBytes is the length of the chunks of a vector, which lane moves and zips do not cross.
const ChunkBytes = 16

// Prim is an operation on the lanes of whole registers. Its type is Int32, Int64, Uint32, Uint64, Float32
// or Float64, or Bool for logic on masks. A mask has one lane for each lane of the operands it came from.
type Prim uint8

// The primitives. Every Target has the ones that package simd does not emulate.
const (
	Add Prim = iota
	Sub
	Mul
	MulLow // the 64-bit product of the low halves of 64-bit lanes, without sign
	Div
	FMA  // x*y + z
	FNMA // z - x*y
	Neg
	Abs
	Sqrt
	Floor
	Ceil
	Round
	Trunc
	Scale // y * 2^z where the mask x is true, else 0; every Target with Mask registers has it
	Min   // gives NaN if y is NaN, and anything if only x is
	Max
	Minimum // gives NaN if either float is NaN
	Maximum

	Not
	And
	AndNot // ^x & y
	Or
	Xor
	XorAnd    // x ^ y&z
	ShiftLeft // counts have no sign, and large ones shift every bit out
	ShiftRight

	Equal
	NotEqual
	Less
	LessEqual
	NotLessEqual
	Unordered
	Select // y where the mask x is true, else z

	ToFloat  // from the integer type to the float of its size
	Truncate // to the integer type from the float of its size, which must be in range
	Saturate // the same for any float, with 0 for NaN
	FromHalf // from Float16 bits to Float32
	ToHalf

	ZipLow // interleaves the lanes of the low halves of each chunk of x and y
	ZipHigh
	Permute // lane i is the lane of y that the low bits of lane i of x name

	DotBytes  // z plus the four products of the bytes in a lane of x and y
	DotPairs  // z plus the two products of the 16-bit halves of a lane of x and y, which each hold a byte's value
	EvenBytes // extends the low byte of each half of a lane, with its sign if the type has one
	OddBytes

	NumPrims
)

// Compares reports whether the result is a mask of the operands' lanes.
func (op Prim) Compares() bool { return op >= Equal && op <= Unordered }

// OnBytes reports whether op looks inside its 32-bit lanes.
func (op Prim) OnBytes() bool { return op >= DotBytes && op <= OddBytes }

// IgnoringNaN returns Min for Minimum, and Max for Maximum.
func (op Prim) IgnoringNaN() Prim { return op - Minimum + Min }

// Selector appends a Target's instructions to a Program. Sizes are in bytes.
type Selector interface {
	Scalars
	Arithmetic
	Movement

	// Return ends the program, with a fence if it streamed.
	Return(streamed bool)
}

// Scalars works on general registers.
type Scalars interface {
	Int(c int) Value
	// Locate writes an address to dst. Its Scale may be anything.
	Locate(dst Value, at Address)
	// LoadInt extends an Int32 or Int64.
	LoadInt(t tensor.DType, at Address) Value
	StoreInt(x Value, at Address)
	// AtMost returns the lesser of x and limit, without sign or branch.
	AtMost(x Value, limit int) Value
	// Decrement and Test set the flags by the value that they leave in x.
	Decrement(x Value)
	Test(x Value)
	// Prefetch brings a line into the first-level cache.
	Prefetch(at Address)
}

// Arithmetic computes on vectors. A method that returns None has appended nothing: the Target lacks it.
type Arithmetic interface {
	Apply(op Prim, t tensor.DType, x, y, z Value) Value
	// ShiftBy takes a count above 0 and below the lanes' width.
	ShiftBy(op Prim, t tensor.DType, x Value, count int) Value
	// Widen converts half 0 or 1 of x's 32-bit lanes to 64-bit ones. Every Target has it between
	// integers, between floats and between masks, and so too Narrow.
	Widen(to, from tensor.DType, x Value, half int) Value
	// Narrow converts two vectors of 64-bit lanes to one. Floats that become integers are in range.
	Narrow(to, from tensor.DType, low, high Value) Value
	// MaskOf returns the constant mask that has bit i of lanes in lane i.
	MaskOf(size int, lanes uint64) Value
	// TestMask sets the flags to zero if no lane is true.
	TestMask(size int, mask Value)
}

// Movement moves the bytes of vectors.
type Movement interface {
	// LoadLow reads the first bytes of a vector, and StoreLow writes them. They take any power of two,
	// and return None or false for other counts that the Target cannot move at once.
	LoadLow(at Address, bytes int) Value
	StoreLow(x Value, at Address, bytes int) bool
	// LoadLane returns the first chunk of x with one lane replaced. StoreLane writes a lane of that chunk.
	LoadLane(x Value, at Address, size, lane int) Value
	StoreLane(x Value, at Address, size, lane int)
	Broadcast(at Address, size int) Value
	Stream(x Value, at Address)

	// WithChunk returns x with a chunk other than its first replaced by the first of y.
	WithChunk(x, y Value, chunk int) Value
	// Chunk returns a vector that starts with a chunk of x other than its first.
	Chunk(x Value, chunk int) Value
	// Extend spreads the 8- or 16-bit integers at the start of x over 32-bit lanes, and Pack undoes that.
	Extend(t tensor.DType, x Value) Value
	Pack(size int, x Value) Value
	// Splat fills every lane from a general register or from the first lane of a vector.
	Splat(size int, x Value) Value
	// Swap exchanges neighbouring groups of bytes, at least 4.
	Swap(x Value, bytes int) Value
}
