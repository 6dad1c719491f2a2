package tir

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/tensor"
)

// Builder appends values to a Program. It returns the earlier value for an equal computation, and makes the
// simplifications that are always right and never cost anything.
type Builder struct {
	Program
	// Node and Phase are given to new values.
	Node  *ir.Node
	Phase string
	seen  map[uint64]*Value
}

// NewBuilder returns a builder with room for about so many values.
func NewBuilder(values int) *Builder {
	return &Builder{Program: Program{Values: make([]*Value, 0, values)}, seen: make(map[uint64]*Value, values)}
}

// Unique adds a value that equals no other.
func (b *Builder) Unique(v Value) *Value {
	v.ID, v.Node, v.Phase, v.Size = len(b.Values), b.Node, b.Phase, array.Count(v.Dims)
	b.Values = append(b.Values, &v)
	for _, arg := range v.Args {
		arg.Users++
	}
	return &v
}

// Shared adds v unless an equal value exists. It compares neither Dims, but for their product, nor the fields
// of leaves, routines and checks.
func (b *Builder) Shared(v Value) *Value {
	v.Size = array.Count(v.Dims)
	for key := v.hash(); ; key++ {
		switch other := b.seen[key]; {
		case other == nil:
			b.seen[key] = b.Unique(v)
			return b.Values[len(b.Values)-1]
		case v.equal(other):
			return other
		}
	}
}

func (v *Value) hash() uint64 {
	h := v.Bits
	mix := func(numbers ...int) {
		for _, n := range numbers {
			h = (h ^ h>>29 ^ uint64(n)) * 0x9E3779B97F4A7C15
		}
	}
	mix(0, int(v.Kind), int(v.Op), int(v.Type), v.Size)
	for _, arg := range v.Args {
		mix(arg.ID)
	}
	for _, m := range v.Maps {
		mix(m.Offset)
		mix(m.Strides...)
	}
	return h
}

func (v *Value) equal(other *Value) bool {
	return v.Kind == other.Kind && v.Op == other.Op && v.Type == other.Type && v.Size == other.Size && v.Bits == other.Bits &&
		v.Stride == other.Stride && v.Limit == other.Limit && v.BlocksOf == other.BlocksOf && v.Packed == other.Packed &&
		slices.Equal(v.Args, other.Args) &&
		slices.EqualFunc(v.Maps, other.Maps, affine.Map.Equal) && slices.EqualFunc(v.TADs, other.TADs, affine.Map.Equal)
}

func (b *Builder) Literal(t tensor.DType, bits uint64, dims []int) *Value {
	return b.Shared(Value{Kind: Literal, Type: t, Bits: bits, Dims: dims})
}

// Integer returns a literal whole number, of any dtype but a half.
func (b *Builder) Integer(t tensor.DType, n int, dims []int) *Value {
	return b.Literal(t, loop.Bits(t, int64(n)), dims)
}

// Like returns a literal whole number with x's dtype and size.
func (b *Builder) Like(x *Value, n int) *Value { return b.Integer(x.Type, n, x.Dims) }

func (b *Builder) Iota(length int) *Value {
	return b.Shared(Value{Kind: Iota, Type: tensor.Int64, Dims: []int{length}})
}

// View returns x through m. A view of a view becomes one view, where one map can say both.
func (b *Builder) View(x *Value, m affine.Map) *Value {
	dims := m.Dims
	switch {
	case x.Kind == Literal && x.Size != m.Size():
		return b.Literal(x.Type, x.Bits, dims)
	case x.Kind == Literal, x.isDense() && m.IsIdentity(x.Size):
		return x
	}
	m = m.Merged()
	if x.Kind == View {
		direct, ok := m.Compose(x.Maps[0])
		// A loop that cannot read a view in place has it stored. If a broadcast took on the extra axes of the view
		// under it, such a loop would store the broadcast, which is far larger than that view alone.
		if complicatesBroadcast := len(direct.Dims) > len(m.Dims) && m.Repeats(); ok && !complicatesBroadcast {
			x, m = x.Args[0], direct.Merged()
			if x.isDense() && m.IsIdentity(x.Size) {
				return x
			}
			if _, fits := affine.Dense(dims).Compose(m); !fits { // the composed map has its rows elsewhere
				dims = m.Dims
			}
		}
	}
	return b.Shared(Value{Kind: View, Type: x.Type, Dims: dims, Args: []*Value{x}, Maps: []affine.Map{m}})
}

// isDense is false only for a strided feed, whose positions are its addresses and which only maps can read.
func (v *Value) isDense() bool { return v.Kind != Leaf || v.Buffer.Dense() }

func (b *Builder) Apply(op ir.Op, t tensor.DType, args ...*Value) *Value {
	// Clip and its like ask whether a bound is NaN, and a literal settles that.
	switch x, y := args[0], args[len(args)-1]; {
	case op == ir.NotEqual && x == y && x.Kind == Literal && !isNaN(x):
		return b.Literal(t, 0, x.Dims)
	case op == ir.Or && y.Kind == Literal && y.Bits == 0:
		return x
	}
	v := Value{Kind: Apply, Op: op, Type: t, Args: args}
	v.Dims = args[v.Main()].Dims
	return b.Shared(v)
}

func isNaN(literal *Value) bool {
	return literal.Type == tensor.Float32 && math.IsNaN(float64(math.Float32frombits(uint32(literal.Bits)))) ||
		literal.Type == tensor.Float64 && math.IsNaN(math.Float64frombits(literal.Bits))
}

// Binary is Apply for an op whose result has its operands' dtype, or for a comparison.
func (b *Builder) Binary(op ir.Op, x, y *Value) *Value {
	if op.Row().Class == ir.Comparison {
		return b.Apply(op, tensor.Bool, x, y)
	}
	return b.Apply(op, x.Type, x, y)
}

func (b *Builder) Where(condition, then, otherwise *Value) *Value {
	return b.Apply(ir.Where, then.Type, condition, then, otherwise)
}

func (b *Builder) Cast(x *Value, to tensor.DType) *Value {
	switch {
	case x.Type == to:
		return x
	case x.Kind == Literal && x.Type == tensor.Int64 && !ir.Halves.Has(to):
		return b.Literal(to, loop.Bits(to, int64(x.Bits)), x.Dims) // a Dim, most often
	}
	return b.Apply(ir.Cast, to, x)
}

// Copy returns x in a buffer of its own. Plans show the reason.
func (b *Builder) Copy(x *Value, why string) *Value {
	return b.Unique(Value{Kind: Copy, Type: x.Type, Dims: x.Dims, Args: []*Value{x}, Why: why})
}
