package lower

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// longSum is the length from which Float32 sums accumulate in Float64, so that their error stops growing.
const longSum = 1 << 14

// A reduction is an op over TADs, before it is known whether they must be split.
// It has one operand, or two whose products it sums. Their maps have the same dims.
type reduction struct {
	op       ir.Op
	operands []tads
	// packed and blocksOf are as in a tir.Value.
	packed   bool
	blocksOf int
	// sum, unless 0, is the dtype that a product widens its operands to.
	sum tensor.DType
}

// tads is a value cut into TADs: where each starts, and its elements from there.
type tads struct {
	value         *tir.Value
	starts, along affine.Map
}

// cut returns the TADs that the axes of x from rank on make.
func cut(x operand, rank int) tads {
	starts, along := x.Cut(rank)
	return tads{x.value, starts, along}
}

func (r reduction) count() int { return r.operands[0].starts.Size() }

func (r reduction) length() int { return r.operands[0].along.Size() }

func (r reduction) isIndex() bool { return r.op.Row().Class == ir.IndexReduction }

func (r reduction) isProduct() bool {
	return r.packed || len(r.operands) == 2 && r.operands[0].starts.Repeats() && r.operands[1].starts.Repeats()
}

// main returns the operand whose order in memory matters most: the matrix, if the other is a vector.
func (r reduction) main() tads {
	if r.operands[0].starts.Repeats() {
		return r.operands[len(r.operands)-1]
	}
	return r.operands[0]
}

func (r reduction) with(op ir.Op) reduction {
	r.op = op
	return r
}

// mapped returns r with each operand changed.
func (r reduction) mapped(change func(tads) tads) reduction {
	r.operands = slices.Clone(r.operands)
	for i, x := range r.operands {
		r.operands[i] = change(x)
	}
	return r
}

// merged returns r with its TADs in the fewest axes.
func (r reduction) merged() reduction {
	r.operands = slices.Clone(r.operands)
	first, last := &r.operands[0], &r.operands[len(r.operands)-1]
	first.along, last.along = affine.MergeBoth(first.along, last.along)
	return r
}

func (l *lowering) lowerReduction(args []operand, dims []int) operand {
	n := l.Node
	if y, ok := l.sumOfProducts(args[0], dims); ok {
		return y
	}
	order := l.layouts.Of(n.Args[0])
	x, all := l.flatIn(args[0], order), order.Dense(args[0].Dims)
	t := tads{l.widened(x), l.order().Walk(all.Without(n.Axes...)), all.Axes(n.Axes...)}
	if x.Type == tensor.Bool {
		t.value = l.Cast(x, tensor.Uint8)
	}
	reduce := func(op ir.Op) *tir.Value { return l.reduce(reduction{op: op, operands: []tads{t}}) }
	var y *tir.Value
	switch length := t.along.Size(); {
	case length == 0 && n.Op.Row().Class == ir.IndexReduction:
		y = l.Integer(tensor.Int64, -1, dims)
	case length == 0:
		y = l.Literal(computeType(n.Type), loop.Identity(n.Op, computeType(n.Type)), dims)
	case n.Op == ir.FirstIndex:
		found, first := l.Cast(reduce(ir.Max), tensor.Bool), reduce(ir.ArgMax)
		y = l.Where(found, first, l.Like(first, -1))
	case n.Op == ir.LastIndex:
		t.value = l.placesWhere(x, all.Dims, order)
		y = reduce(ir.Max)
	case n.Op == ir.Sum && t.value.Type == tensor.Float32 && length >= longSum:
		t.value = l.Cast(t.value, tensor.Float64)
		fallthrough
	default:
		y = reduce(n.Op)
	}
	return l.result(y, dims)
}

// placesWhere gives each true element of x its position in its TAD, and each false one -1.
func (l *lowering) placesWhere(x *tir.Value, dims []int, order layout.Order) *tir.Value {
	tadDims := slices.Repeat([]int{1}, len(dims))
	for _, axis := range l.Node.Axes {
		tadDims[axis] = dims[axis]
	}
	places := l.View(l.Iota(array.Count(tadDims)), order.Walk(affine.Dense(tadDims).Broadcast(dims)))
	if array.Count(tadDims) <= math.MaxInt32 {
		places = l.Cast(places, tensor.Int32)
	}
	return l.Where(x, places, l.Like(places, -1))
}

// reduceWhole returns r as one value, however long its TADs.
func (l *lowering) reduceWhole(r reduction) *tir.Value {
	first := r.operands[0]
	v := tir.Value{
		Kind: tir.Reduce, Op: r.op, Type: cmp.Or(r.sum, first.value.Type), Dims: first.starts.Dims,
		Packed: r.packed, BlocksOf: r.blocksOf,
	}
	for _, x := range r.merged().operands {
		v.Args, v.Maps, v.TADs = append(v.Args, x.value), append(v.Maps, x.starts.Merged()), append(v.TADs, x.along)
	}
	if len(v.Args) == 2 {
		v.Kind = tir.Contract
	}
	if r.isIndex() {
		v.Type = tensor.Int64
	}
	switch {
	case r.length() > 1:
		return l.Shared(v)
	case r.isIndex():
		return l.Integer(tensor.Int64, 0, v.Dims)
	case v.Kind == tir.Contract:
		return l.Binary(ir.Mul, l.Cast(l.View(first.value, first.starts), v.Type), l.Cast(l.View(v.Args[1], r.operands[1].starts), v.Type))
	default:
		return l.View(first.value, first.starts)
	}
}
