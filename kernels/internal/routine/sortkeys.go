package routine

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// A packed key has an element's rank above its position. The bias makes those bits a positive, normal Float64,
// whose minimum is one instruction on every processor. That of an Int64 is not.
const (
	positionBits = 30
	packingBias  = 1<<(31+positionBits) + 1<<52
)

// A keyFormat says how elements become keys, which a network sorts in ascending order.
// Where the result is positions, a key holds its own, so no two are equal and the order is stable.
type keyFormat struct {
	data, result tensor.DType
	descending   bool
	positions    bool
	// A key is words numbers of the type word: a float, an integer's rank, a packed key, or a rank and a position.
	word  tensor.DType
	words int
	// lanes is the number of words in a register.
	lanes int
}

func newKeyFormat(r *plan.Routine, data tensor.DType, isa simd.ISA) keyFormat {
	if data == tensor.Bool {
		data = tensor.Uint8
	}
	f := keyFormat{data: data, result: data, descending: !r.Smallest, word: rankType(data), words: 1}
	if f.positions = r.Task == plan.TopK; f.positions {
		f.result, f.word = tensor.Int64, tensor.Float64
		if data.Size() == 8 || r.Len > 1<<positionBits {
			f.word, f.words = tensor.Int64, 2
		}
	} else if ir.Floats.Has(data) {
		f.word = data
	}
	f.lanes = isa.Lanes() * 4 / f.word.Size()
	return f
}

func (f keyFormat) keyBytes() int { return f.words * f.word.Size() }

// rankType returns the signed integer that is wide enough to order the elements of a dtype.
func rankType(t tensor.DType) tensor.DType {
	if t.Size() == 8 {
		return tensor.Int64
	}
	return tensor.Int32
}

func signBit(t tensor.DType) uint64 { return 1 << (8*t.Size() - 1) }

// A keyVec is one register of keys for each of their words.
type keyVec []simd.Vec

// A keyBuilder builds vector code on keys.
type keyBuilder struct {
	*simd.Builder
	keyFormat
	// lower holds, for each power of two below lanes, the mask of the lanes whose number lacks that bit.
	lower map[int]simd.Vec
}

func newKeyBuilder(isa simd.ISA, f keyFormat) *keyBuilder {
	b := &keyBuilder{Builder: simd.New(isa), keyFormat: f, lower: map[int]simd.Vec{}}
	t := rankType(f.word)
	for bit := 1; bit < f.lanes; bit *= 2 {
		b.lower[bit] = b.test(ir.Equal, b.with(ir.And, b.Ramp(t, 1, f.lanes), uint64(bit)), b.Const(t, 0))
	}
	return b
}

func (b *keyBuilder) do(op ir.Op, args ...simd.Vec) simd.Vec {
	return b.Apply(op, args[len(args)-1].Type(), args...)
}

func (b *keyBuilder) with(op ir.Op, x simd.Vec, bits uint64) simd.Vec {
	return b.do(op, x, b.Const(x.Type(), bits))
}

func (b *keyBuilder) test(op ir.Op, x, y simd.Vec) simd.Vec { return b.Apply(op, tensor.Bool, x, y) }

// padded returns x with other bits in the lanes that it lacks.
func (b *keyBuilder) padded(x simd.Vec, bits uint64) simd.Vec {
	if x.Lanes() == b.lanes {
		return x
	}
	t := rankType(x.Type())
	present := b.test(ir.Less, b.Ramp(t, 1, b.lanes), b.Const(t, uint64(x.Lanes())))
	return b.do(ir.Where, present, b.Widen(x), b.Const(x.Type(), bits))
}

// encode reads n elements, of which the first has the given position, and returns their keys. The greatest key
// fills the last vector. The function's result says whether decode would lose the bits of some element.
func (b *keyBuilder) encode(from simd.Mem, n int, position simd.Vec) []keyVec {
	var keys []keyVec
	lossy := b.Const(tensor.Bool, 0)
	for first := 0; first < n; first += b.lanes {
		x := b.Load(b.data, from.Plus(first*b.data.Size()), min(b.lanes, n-first))
		places := b.do(ir.Add, b.with(ir.Add, position, uint64(first)), b.Ramp(tensor.Int64, 1, x.Lanes()))
		keys = append(keys, b.key(x, places))
		if b.losesBits() {
			lossy = b.do(ir.Or, lossy, b.isNaNOrNegativeZero(b.padded(x, 0)))
		}
	}
	if b.losesBits() {
		b.Return(lossy)
	}
	return keys
}

// losesBits reports whether the result is elements, of which some that differ have the same key.
func (f keyFormat) losesBits() bool { return !f.positions && ir.Floats.Has(f.data) }

func (b *keyBuilder) isNaNOrNegativeZero(x simd.Vec) simd.Vec {
	t := rankType(b.data)
	return b.do(ir.Or, b.Unordered(x, x), b.test(ir.Equal, b.Apply(ir.Bitcast, t, x), b.Const(t, signBit(t))))
}

func (b *keyBuilder) key(x, position simd.Vec) keyVec {
	greatest := signBit(b.word) - 1
	if ir.Floats.Has(b.word) {
		greatest = loop.Extreme(b.word, true)
	}
	switch {
	case b.losesBits(): // a NaN sorts as an infinity, and minima may confuse the zeros
		return keyVec{b.padded(b.directed(b.do(ir.Where, b.Unordered(x, x), b.Const(b.word, greatest), x)), greatest)}
	case !b.positions:
		return keyVec{b.padded(b.rank(x), greatest)}
	}
	rank := b.Apply(ir.Cast, tensor.Int64, b.rank(x))
	if b.words == 2 {
		return keyVec{b.padded(rank, greatest), b.padded(position, greatest)}
	}
	packed := b.do(ir.Add, b.with(ir.ShiftLeft, rank, positionBits), b.with(ir.Add, position, packingBias))
	return keyVec{b.padded(b.Apply(ir.Bitcast, b.word, packed), greatest)}
}

// rank returns signed integers that are in the order wanted of x. Both zeros have one rank, and so has every NaN.
func (b *keyBuilder) rank(x simd.Vec) simd.Vec {
	t := rankType(b.data)
	switch {
	case ir.Floats.Has(b.data):
		bits := b.Apply(ir.Bitcast, t, x)
		signed := b.do(ir.Where, b.test(ir.Less, bits, b.Const(t, 0)), b.do(ir.Sub, b.Const(t, signBit(t)), bits), bits)
		x = b.do(ir.Where, b.Unordered(x, x), b.Const(t, signBit(t)-1), signed)
	case b.isWideUnsigned():
		x = b.with(ir.Xor, x, signBit(t))
	}
	return b.directed(b.Apply(ir.Cast, t, x))
}

// isWideUnsigned reports whether the data has values that the type of its ranks lacks.
func (f keyFormat) isWideUnsigned() bool { return f.data == tensor.Uint32 || f.data == tensor.Uint64 }

// directed reverses the order of numbers if that is wanted. It undoes itself.
func (b *keyBuilder) directed(x simd.Vec) simd.Vec {
	switch {
	case !b.descending:
		return x
	case ir.Floats.Has(x.Type()):
		return b.do(ir.Neg, x)
	}
	return b.do(ir.Not, x)
}

// element undoes key, where that holds no position.
func (b *keyBuilder) element(key simd.Vec) simd.Vec {
	x := b.Apply(ir.Cast, b.data, b.directed(key))
	if b.isWideUnsigned() {
		return b.with(ir.Xor, x, signBit(b.data))
	}
	return x
}

// decode writes the positions or the elements that the first n keys stand for.
func (b *keyBuilder) decode(keys []keyVec, to simd.Mem, n int) {
	for first := 0; first < n; first += b.lanes {
		result := keys[first/b.lanes][b.words-1]
		switch {
		case !b.positions:
			result = b.element(result)
		case b.words == 1:
			result = b.with(ir.And, b.Apply(ir.Bitcast, tensor.Int64, result), 1<<positionBits-1)
		}
		b.Store(result, to.Plus(first*b.result.Size()), min(b.lanes, n-first))
	}
}

// loadKeys reads the vectors that hold n keys. The words of a vector follow one another in memory.
func (b *keyBuilder) loadKeys(from simd.Mem, n int) []keyVec {
	keys := make([]keyVec, ceilDiv(n, b.lanes))
	for i := range keys {
		for range b.words {
			keys[i], from = append(keys[i], b.Load(b.word, from, b.lanes)), from.Plus(b.lanes*b.word.Size())
		}
	}
	return keys
}

func (b *keyBuilder) storeKeys(keys []keyVec, to simd.Mem) {
	for _, key := range keys {
		for _, word := range key {
			b.Store(word, to, b.lanes)
			to = to.Plus(b.lanes * b.word.Size())
		}
	}
}
