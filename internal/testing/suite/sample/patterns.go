package sample

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// patterns are the moves of several ops that chance alone would seldom put together.
var patterns = []move{
	{ir.Numbers, (*builder).reduceThenBroadcast},
	{ir.Numbers, (*builder).reduceThenBroadcast},
	{ir.Floats, (*builder).composite},
	{ir.Floats, (*builder).gradient},
	{ir.Numbers, (*builder).reduceTwice},
	{ir.Numbers, (*builder).nearest},
	{ir.Numbers, (*builder).layer},
	{ir.AllTypes, (*builder).viewChain},
	{ir.AllTypes, (*builder).viewChain},
	{ir.Numbers, (*builder).longChain},
	{ir.AllTypes, (*builder).repeated},
	{ir.AllTypes, (*builder).takeWinners},
	{ir.AllTypes, (*builder).shuffleTogether},
	{ir.Numbers, (*builder).generated},
	{ir.AllTypes, (*builder).rearrangeVariable},
	{ir.Numbers, (*builder).stepVariable},
	{ir.Numbers, (*builder).scatterIntoVariable},
	{ir.AllTypes, (*builder).swapVariables},
}

// arithmetic joins two nodes with an op that keeps whole numbers exact.
func (b *builder) arithmetic(x, y node) node {
	return pick(b.dice, node.Sub, node.Add, node.Mul, node.Maximum)(x, y)
}

// reduceThenBroadcast has the form of softmax and of layer norm.
func (b *builder) reduceThenBroadcast(x node) node {
	axes := b.axes(len(x.Shape()))
	for range b.between(1, 3) {
		reduced := b.reduceAlong(x, axes)
		if !b.sound(reduced) {
			return nil
		}
		b.keep(reduced)
		x = b.arithmetic(x, reduced.Cast(x.DType()).Unsqueeze(axes...))
	}
	return x
}

func (b *builder) composite(x node) node {
	axis, _, ok := b.axis(x)
	if !ok {
		return x.Gelu()
	}
	return pick(b.dice, node.Softmax, node.LogSoftmax,
		func(x node, axis int) node { return x.Mean(axis) },
		func(x node, axis int) node { return x.LogSumExp(axis) },
		func(x node, axis int) node { return x.Variance(axis) },
		func(x node, _ int) node { return x.Relu() },
		func(x node, _ int) node { return x.Gelu() },
	)(x, axis)
}

// gradient adds the backward graph of x, which is full of shared nodes, broadcasts and sums.
func (b *builder) gradient(x node) node {
	for _, gradient := range graph.Grad(x.Square().Sum(), b.floatLeaves()...) {
		b.keep(gradient)
	}
	return nil
}

func (b *builder) floatLeaves() (leaves []node) {
	for _, given := range b.Given {
		if ir.Floats.Has(given.Value.Type) {
			leaves = append(leaves, given.Node)
		}
	}
	return leaves
}

func (b *builder) reduceTwice(x node) node {
	inner := b.reduction(x)
	if !b.sound(inner) {
		return nil
	}
	if b.oneIn(2) {
		inner = b.arithmetic(b.keep(inner), b.partner(inner.DType(), inner))
	}
	if !b.sound(inner) {
		return nil
	}
	return b.reduction(inner)
}

// nearest has the form of nearest centroid.
func (b *builder) nearest(x node) node {
	dims := b.dims(x)
	if len(dims) == 0 {
		return nil
	}
	count := min(b.length(), max(2, 10*b.limit/max(array.Count(dims), 1)))
	centres := b.operand(x.DType(), []int{count, dims[len(dims)-1]})
	distance := pick(b.dice, node.Square, node.Abs)(x.Unsqueeze(-2).Sub(centres))
	outer := pick(b.dice, node.ArgMin, node.Min, node.ArgMax, node.Sum)
	inner := pick(b.dice, node.Sum, node.Sum, node.Max)
	return outer(inner(distance, -1), -1)
}

// layer is a matrix product with an epilogue.
func (b *builder) layer(x node) node {
	product := b.matMul(x)
	if !b.sound(product) {
		return nil
	}
	b.keep(product)
	return b.arithmetic(product, b.partner(x.DType(), product)).Maximum(b.Graph.Int(0))
}

func (b *builder) viewChain(x node) node {
	for range b.between(2, 5) {
		if next := pick(b.dice, b.view, b.view, b.reshape, b.unary)(x); b.sound(next) {
			x = next
		}
	}
	return x
}

// longChain has more operands than there are registers, and sometimes more values than one loop may hold.
func (b *builder) longChain(x node) node {
	dims := b.dims(x)
	if array.Count(dims) > 1000 {
		return nil
	}
	links := []node{x}
	for range pick(b.dice, 20, 40, 250) {
		y := pick(b.dice, links...)
		if len(links) < 40 && b.oneIn(2) {
			y = b.operand(x.DType(), dims[b.below(len(dims)+1):])
		}
		x = pick(b.dice, node.Sub, node.Add, node.Minimum, node.Maximum)(x, y)
		links = append(links, x)
	}
	return x
}

// repeated builds one subexpression twice, and meets it with a view of itself.
func (b *builder) repeated(x node) node {
	op := unaries[pick(b.dice, opsFor(&unaries, x.DType())...)]
	first, second := op(x), op(x)
	if axis, _, ok := b.axis(x); ok && b.oneIn(2) {
		second = second.Step(axis, -1)
	}
	return b.keep(first).Minimum(b.keep(second))
}

// takeWinners gathers by indices that the graph computes.
func (b *builder) takeWinners(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	winners := b.keep(x.ArgMax(axis))
	if b.oneIn(4) {
		return winners.OneHot(b.dtype(ir.Numbers), length)
	}
	if b.oneIn(2) {
		return b.operand(b.dtype(ir.AllTypes), []int{length}).Take(winners, 0)
	}
	return x.TakeAlong(winners.Unsqueeze(axis), axis)
}

// shuffleTogether has the form of shuffling features with their labels.
func (b *builder) shuffleTogether(x node) node {
	axis, length, ok := b.axis(x)
	if !ok {
		return nil
	}
	order := b.order(length)
	labels := b.operand(b.dtype(ir.AllTypes), []int{length, 2}[:b.between(1, 2)]).Shuffle(order)
	if b.sound(labels) {
		b.fetch(labels)
	}
	return x.Shuffle(order, axis)
}

// generated joins x with values that no tensor holds: positions, a length, or random numbers.
func (b *builder) generated(x node) node {
	axis, _, ok := b.axis(x)
	if !ok {
		return nil
	}
	key := b.Graph.Key(uint64(b.below(100)))
	y := pick(b.dice,
		b.Graph.Iota(x.Dim(axis)).Along(x, axis),
		b.Graph.DimValue(x.Dim(axis)),
		key.Uniform(tensor.Float32, x.Shape()),
		key.Normal(tensor.Float64, x.Shape()[axis:]),
	)
	return b.arithmetic(x, y.Cast(x.DType()))
}

// rearrangeVariable assigns a variable its own elements in another order.
func (b *builder) rearrangeVariable(x node) node {
	dims := b.dims(x)
	if side := b.length(); len(dims) == 0 || b.oneIn(3) {
		dims = []int{side, side}
	}
	v := b.variable(b.values(x.DType(), dims, b.wildness))
	axis := b.below(len(dims))
	moved := pick(b.dice, v.Shuffle(b.order(dims[axis]), axis), v.Transpose().Reshape(dims), v.Step(axis, -1))
	if b.oneIn(3) {
		moved = moved.Maximum(v)
	}
	b.assign(v, moved)
	return pick(b.dice, x, v, moved)
}

// stepVariable has the form of an optimiser's step, in which one new value reads the other and both old ones.
func (b *builder) stepVariable(x node) node {
	dims := b.dims(x)
	weights := b.variable(b.values(x.DType(), dims, b.wildness))
	momentum := b.variable(b.values(x.DType(), dims, b.wildness))
	velocity := b.arithmetic(momentum, pick(b.dice, x, x.Mul(weights), weights.Sum()))
	stepped := b.arithmetic(weights, pick(b.dice, velocity, momentum))
	b.assign(momentum, velocity)
	b.assign(weights, stepped)
	return pick(b.dice, x, weights, stepped)
}

// scatterIntoVariable has the form of a sparse update, whose rows may come from the table itself.
func (b *builder) scatterIntoVariable(x node) node {
	v := b.keep(b.variable(b.values(x.DType(), b.dims(x), b.wildness)))
	scattered := b.scatter(v)
	b.assign(v, scattered)
	return pick(b.dice, x, v, scattered)
}

func (b *builder) swapVariables(x node) node {
	ring := make([]node, b.between(2, 3))
	for i := range ring {
		ring[i] = b.variable(b.values(x.DType(), b.dims(x), b.wildness))
	}
	for i, next := range slices.Concat(ring[1:], ring[:1]) {
		b.assign(ring[i], pick(b.dice, next, next, next.Minimum(x)))
	}
	return pick(b.dice, x, ring[0])
}
