package sample

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// A move builds on a node whose dtype it takes. It may return nil, or a node with a mistake, which is dropped.
type move struct {
	takes ir.Types
	apply func(b *builder, x node) node
}

// primitives holds each move once for each time that it should come up.
var primitives = slices.Concat(
	slices.Repeat([]move{{ir.AllTypes, (*builder).binary}, {ir.AllTypes, (*builder).reduction}}, 6),
	slices.Repeat([]move{{ir.AllTypes, (*builder).unary}, {ir.AllTypes, (*builder).view}}, 3),
	slices.Repeat([]move{{ir.AllTypes, (*builder).shuffle}, {ir.Numbers, (*builder).matMul}}, 2),
	[]move{
		{ir.AllTypes, (*builder).cast},
		{ir.Bools, (*builder).reduction},
		{ir.Integers, (*builder).checked},
		{ir.AllTypes, (*builder).where},
		{ir.AllTypes, (*builder).take},
		{ir.AllTypes, (*builder).takeAlong},
		{ir.AllTypes, (*builder).scatter},
		{ir.AllTypes, (*builder).topK},
		{ir.AllTypes, (*builder).concat},
		{ir.Numbers, (*builder).cumulative},
	},
)

func (b *builder) unary(x node) node { return unaries[pick(b.dice, opsFor(&unaries, x.DType())...)](x) }

func (b *builder) cast(x node) node {
	to := b.dtype(ir.AllTypes)
	if to.Size() == x.DType().Size() && b.oneIn(4) {
		return x.Bitcast(to)
	}
	return x.Cast(to)
}

func (b *builder) binary(x node) node {
	t := x.DType()
	op := pick(b.dice, opsFor(&binaries, t)...)
	if t != tensor.Bool && b.oneIn(2) {
		op = pick(b.dice, ir.Add, ir.Sub, ir.Mul, ir.Maximum)
	}
	switch {
	case !accepts(op, t, 0), !accepts(op, t, naive.Int(t, -1)):
		return b.checked(x)
	case op == ir.IGamma || op == ir.IGammac:
		if array.Count(b.dims(x)) > 2000 {
			return nil // too slow
		}
	}
	y := b.partner(t, x)
	if !b.fresh && t != tensor.Bool && b.oneIn(5) {
		y = b.Graph.Int(int64(b.below(4)))
	}
	if b.oneIn(3) {
		x, y = y, x
	}
	return binaries[op](x, y)
}

// checked applies an integer op whose second operand can fail the run.
func (b *builder) checked(x node) node {
	t, op := x.DType(), pick(b.dice, ir.Div, ir.Rem, ir.FloorDiv, ir.Mod, ir.Pow)
	if !b.fresh && op != ir.Pow && b.oneIn(3) {
		return binaries[op](x, b.partner(t, x).Or(b.Graph.Int(1)))
	}
	y := b.values(t, b.partnerDims(b.dims(x)), b.wildness)
	for i, e := range y.Elements {
		if !accepts(op, t, e) {
			y.Elements[i] = naive.Int(t, int64(1+i%3))
		}
	}
	if op == ir.Pow {
		b.maybeSpoil(y, -1)
	} else {
		b.maybeSpoil(y, 0)
	}
	return binaries[op](x, b.exactLeaf(y))
}

// maybeSpoil sometimes puts one of the bad numbers in v.
func (b *builder) maybeSpoil(v *naive.Value, bad ...int64) {
	if n := len(v.Elements); n > 0 && b.spoil() {
		v.Elements[pick(b.dice, b.below(n), n-1)] = naive.Int(v.Type, pick(b.dice, bad...))
	}
}

func (b *builder) where(x node) node {
	condition := b.partner(tensor.Bool, x)
	if !b.fresh && b.oneIn(2) {
		condition = x.Less(b.partner(x.DType(), x))
	}
	if b.oneIn(2) {
		return condition.Where(b.partner(x.DType(), x), x)
	}
	return condition.Where(x, b.partner(x.DType(), x))
}

func (b *builder) reduction(x node) node { return b.reduceAlong(x, b.axes(len(x.Shape()))) }

func (b *builder) reduceAlong(x node, axes []int) node {
	op := pick(b.dice, opsFor(&reductions, x.DType())...)
	if x.DType() != tensor.Bool && b.oneIn(4) {
		op = ir.Sum
	}
	return reductions[op](x, axes...)
}

// axis returns one of x's axes and its length, or false if x is a scalar.
func (b *builder) axis(x node) (axis, length int, ok bool) {
	dims := b.dims(x)
	if len(dims) == 0 {
		return 0, 0, false
	}
	axis = b.below(len(dims))
	return axis, dims[axis], true
}

func (b *builder) view(x node) node {
	axis, length, ok := b.axis(x)
	switch kind := b.below(8); {
	case !ok, kind == 0:
		at := b.below(len(x.Shape()) + 1)
		shape := x.Unsqueeze(at).Shape()
		if len(shape) == 0 {
			return nil // too many axes
		}
		return x.Unsqueeze(at).BroadcastTo(shape[:at], b.between(1, 5), shape[at+1:])
	case kind <= 2:
		return x.Transpose(b.permutation(len(x.Shape()))...)
	case kind == 3:
		return x.Step(axis, pick(b.dice, -1, 2, 3, -2))
	case kind == 4:
		start := b.below(length/2 + 1)
		return x.Slice(axis, start, b.between(start, length))
	case kind == 5:
		return x.Slice(axis, min(1, length), x.Dim(axis))
	}
	return b.reshape(x)
}

// reshape merges two axes, or deals the factors of the lengths out anew.
func (b *builder) reshape(x node) node {
	if shape := x.Shape(); len(shape) > 1 && b.oneIn(2) {
		axis := b.below(len(shape) - 1)
		return x.Reshape(shape[:axis], shape[axis].Mul(shape[axis+1]), shape[axis+2:])
	}
	dims := slices.Repeat([]int{1}, b.between(1, 4))
	for _, d := range b.dims(x) {
		for _, factor := range []int{2, 3, 2, 5} {
			if d%factor == 0 && d > 0 {
				d /= factor
				dims[b.below(len(dims))] *= factor
			}
		}
		dims[b.below(len(dims))] *= d
	}
	return x.Reshape(dims)
}

// indexType returns a dtype that can number the positions of an axis, and the one after them.
func (b *builder) indexType(among ir.Types, length int) tensor.DType {
	if t := b.dtype(among); t.Size() >= 4 || length < 1<<(8*t.Size()-1) {
		return t
	}
	return tensor.Int32
}

func (b *builder) indices(dims []int, length int) node {
	r, t := b.source(), b.indexType(ir.Integers, length)
	v := filled(t, dims, func(int) naive.Element { return naive.Element(r.IntN(max(length, 1))) })
	b.maybeSpoil(v, int64(length), -1, 1<<32, -1<<63)
	return b.leaf(v)
}

// takenIndices returns indices for Take, of rank 0 to 2.
func (b *builder) takenIndices(x node, length int) node {
	room := max(1, b.limit*max(length, 1)/max(array.Count(b.dims(x)), 1))
	count := min(pick(b.dice, b.length(), b.length(), length, 2*length+1, 0), room)
	return b.indices(pick(b.dice, []int{count}, []int{count}, []int{2, count / 2}, nil), length)
}

func (b *builder) alongIndices(x node, axis, length int) node {
	dims := b.dims(x)
	dims[axis] = pick(b.dice, 1, length, min(b.length(), 2*length))
	return b.indices(dims, length)
}

func (b *builder) take(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	return x.Take(b.takenIndices(x, length), axis)
}

func (b *builder) takeAlong(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	return x.TakeAlong(b.alongIndices(x, axis, length), axis)
}

// scatters holds each scatter with its Along form. Only the first takes no Bool.
var scatters = [][2]func(x, indices, updates node, axis int) node{
	{node.ScatterAdd, node.ScatterAddAlong},
	{node.Scatter, node.ScatterAlong},
	{node.ScatterMax, node.ScatterMaxAlong},
	{node.ScatterMin, node.ScatterMinAlong},
}

func (b *builder) scatter(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	forms := scatters[pick(b.dice, 0, 0, 1, 1, 2, 3)]
	if x.DType() == tensor.Bool {
		forms = pick(b.dice, scatters[1:]...)
	}
	if b.oneIn(2) {
		indices := b.alongIndices(x, axis, length)
		return forms[1](x, indices, b.operand(x.DType(), b.dims(indices)), axis)
	}
	indices, dims := b.takenIndices(x, length), b.dims(x)
	return forms[0](x, indices, b.operand(x.DType(), slices.Concat(dims[:axis], b.dims(indices), dims[axis+1:])), axis)
}

func (b *builder) shuffle(x node) node {
	dims := b.dims(x)
	if len(dims) == 0 {
		return nil
	}
	axes := b.permutation(len(dims))[:pick(b.dice, 1, 1, 1, b.between(1, len(dims)))]
	slices.Sort(axes)
	return x.Shuffle(b.order(array.Count(permuted(dims, axes))), axes...)
}

// order returns a permutation: given, from a swap map, from a key, or one that an earlier shuffle used.
func (b *builder) order(length int) node {
	if b.orders[length] == nil || b.oneIn(4) {
		b.orders[length] = b.newOrder(length)
	}
	return b.orders[length]
}

func (b *builder) newOrder(length int) node {
	order := b.source().Perm(length)
	switch b.below(4) {
	case 0, 1:
		v := filled(b.indexType(ir.Integers, length), []int{length}, func(i int) naive.Element { return naive.Element(order[i]) })
		b.maybeSpoil(v, int64(length), -1, int64(length/2))
		return b.exactLeaf(v)
	case 2:
		t := b.indexType(ir.Signed, length)
		v := filled(t, []int{length}, func(int) naive.Element { return naive.Int(t, -1) })
		for pair := range b.between(length/4, length/2) {
			v.Elements[order[2*pair]] = naive.Element(order[2*pair+1])
		}
		b.maybeSpoil(v, int64(length), -2, int64(length/2))
		return b.exactLeaf(v).Swaps()
	}
	return b.Graph.Key(uint64(b.below(100))).Perm(length)
}

func (b *builder) topK(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	top := pick(b.dice, node.TopK, node.BottomK)
	values, positions := top(x, min(length, pick(b.dice, 1, b.length(), length)), axis)
	return pick(b.dice, positions, values)
}

func (b *builder) cumulative(x node) node {
	axis, _, ok := b.axis(x)
	if !ok {
		return nil
	}
	return Cumulative(pick(b.dice, ir.Sum, ir.Sum, ir.Prod, ir.Max, ir.Min), x, axis)
}

// Cumulative builds the primitive behind CumSum with any reduction. The axis is not negative.
func Cumulative(combine ir.Op, x node, axis int) node {
	n := &ir.Node{Op: ir.Cumulative, Combine: combine, Axes: []int{axis}, Args: []*ir.Node{graphir.Node(x)}}
	return graphir.WrapNode(graphir.Graph(x.Graph()).Add(n))
}

func (b *builder) concat(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	parts := []node{x}
	for range b.between(1, 3) {
		dims := b.dims(x)
		dims[axis] = min(pick(b.dice, 1, b.length(), 0), length/3+1)
		parts = slices.Insert(parts, b.below(len(parts)+1), pick(b.dice, b.operand(x.DType(), dims), x))
	}
	return graph.Concat(axis, parts...)
}

func (b *builder) matMul(x node) node {
	const workPerElement = 16 // what the naive evaluator can afford
	if len(x.Shape()) < 2 {
		x = x.Reshape(1, -1)
	}
	dims := b.dims(x)
	rank, size := len(dims), max(array.Count(dims), 1)
	free := min(pick(b.dice, b.length(), b.length(), 1, b.between(70, 300)), max(1, workPerElement*max(b.limit, 50_000)/size))
	batch := b.partnerDims(dims[:rank-2])
	if b.oneIn(2) || array.Count(batch) > array.Count(dims[:rank-2]) && size*free*array.Count(batch) > workPerElement*b.limit {
		batch = nil
	}
	if b.oneIn(2) {
		return b.operand(x.DType(), slices.Concat(batch, []int{free, dims[rank-2]})).MatMul(x)
	}
	return x.MatMul(b.operand(x.DType(), slices.Concat(batch, []int{dims[rank-1], free})))
}
