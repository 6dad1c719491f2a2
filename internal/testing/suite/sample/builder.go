package sample

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// Op generates one op on fresh feeds, none of more than limit elements.
func Op(limit int) *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, limit)
		b.fresh, b.wildness = true, 3
		m := pick(b.dice, primitives...)
		result := m.apply(b, b.input(b.values(b.dtype(m.takes), b.shape(limit), b.wildness)))
		if !b.sound(result) {
			t.Skip("the shape does not suit the op")
		}
		b.fetch(result)
		return b.Case
	})
}

// FarApart is Op with strides of gigabytes, which overflow 32 bits as offsets and as instructions' displacements.
func FarApart() *rapid.Generator[*Case] {
	ops := Op(5000)
	return rapid.Custom(func(t *rapid.T) *Case {
		c, d := ops.Draw(t, "op"), dice{t}
		for _, given := range c.Given {
			d.spread(given.Layout)
		}
		for _, destination := range c.Destinations {
			d.spread(destination.Layout)
		}
		return c
	})
}

// DAG generates a graph of many ops, among which are the patterns that the planner fuses.
// No node has much more than limit elements.
func DAG(limit int) *rapid.Generator[*Case] {
	moves := slices.Concat(primitives, patterns)
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, limit)
		if !b.oneIn(8) {
			b.limit = min(limit, 6000)
		}
		b.pool = append(b.pool, b.operand(b.dtype(ir.AllTypes), b.shape(b.limit)))
		for steps := b.between(2, 10); steps > 0; steps-- {
			b.step(moves)
		}
		b.finish()
		return b.Case
	})
}

// Large generates an op or two, or a fused pattern, on a feed of between a quarter of limit and limit elements.
// Emitters have other loops for what does not fit the caches.
func Large(limit int) *rapid.Generator[*Case] {
	moves := slices.Concat(primitives, patterns)
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, limit)
		b.pool = append(b.pool, b.input(b.values(b.dtype(ir.AllTypes), b.shapeOfSize(limit>>b.below(3)), b.wildness)))
		for steps := b.between(1, 2); steps > 0; steps-- {
			b.step(moves)
		}
		b.finish()
		return b.Case
	})
}

// Views generates small graphs that are mostly views, on lengths with many factors.
// The planner must then split and merge axes in every way to fuse them.
func Views() *rapid.Generator[*Case] {
	moves := slices.Concat(slices.Repeat([]move{{ir.AllTypes, (*builder).view}, {ir.AllTypes, (*builder).reshape}}, 4), []move{
		{ir.AllTypes, (*builder).viewChain},
		{ir.AllTypes, (*builder).repeated},
		{ir.AllTypes, (*builder).binary},
		{ir.AllTypes, (*builder).reduction},
		{ir.AllTypes, (*builder).take},
		{ir.Numbers, (*builder).matMul},
		{ir.Numbers, (*builder).reduceThenBroadcast},
	})
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, 1500)
		dims := make([]int, b.between(2, 4))
		for i := range dims {
			dims[i] = pick(b.dice, 2, 3, 4, 5, 6)
		}
		b.pool = append(b.pool, b.input(b.values(tensor.Int32, dims, b.wildness)))
		for steps := b.between(3, 9); steps > 0; steps-- {
			b.step(moves)
		}
		b.finish()
		return b.Case
	})
}

type builder struct {
	*Case
	dice
	limit int
	// fresh makes every operand an Input of its own.
	fresh bool
	// wildness is the number of leaves for each one with special values.
	wildness int
	// named says, for each length seen so far, whether Inputs declare it by name.
	named map[int]bool
	// spoiled says that some data has been made to fail the run. One mistake keeps the expected error unambiguous.
	spoiled bool

	// pool holds the nodes that later steps may use, and orders the shuffles' orders by length.
	pool   []node
	orders map[int]node
}

func newBuilder(t *rapid.T, limit int) *builder {
	return &builder{Case: New(), dice: dice{t}, limit: limit, wildness: 10, named: map[int]bool{}, orders: map[int]node{}}
}

func (b *builder) step(moves []move) {
	x := b.pool[len(b.pool)-1]
	if b.oneIn(4) {
		x = pick(b.dice, b.pool...)
	}
	m := pick(b.dice, moves...)
	if !m.takes.Has(x.DType()) {
		if !b.oneIn(3) {
			return
		}
		x = x.Cast(b.dtype(m.takes))
	}
	b.keep(m.apply(b, x))
}

// keep adds n to the pool if it is sound.
func (b *builder) keep(n node) node {
	if b.sound(n) {
		b.pool = append(b.pool, n)
	}
	return n
}

// sound reports whether n has no mistake in its shapes, and is not too large. A move may return nil.
func (b *builder) sound(n node) bool {
	if n == nil || n.Err() != nil || n.DType() == 0 {
		return false
	}
	inputs, feeds := b.inputs()
	shapes, err := ir.Infer(ir.Needed(ir.Func{Outputs: []*ir.Node{graphir.Node(n)}}), inputs, feeds)
	return err == nil && array.Count(shapes.Of(graphir.Node(n))) <= 2*b.limit
}

// dims returns the lengths of n's axes under the case's feeds.
func (b *builder) dims(n node) []int {
	inputs, feeds := b.inputs()
	shapes, err := ir.Infer(nil, inputs, feeds)
	if err != nil {
		b.t.Fatalf("the feeds do not suit their inputs: %v", err)
	}
	return slices.Clone(shapes.Of(graphir.Node(n)))
}

// finish fetches the last node and some others, and updates some variables.
func (b *builder) finish() {
	b.fetch(b.pool[len(b.pool)-1])
	for _, n := range b.pool[:len(b.pool)-1] {
		unused := !slices.Contains(ir.Needed(b.Records()), graphir.Node(n))
		if unused && !b.oneIn(4) || b.oneIn(6) {
			b.fetch(n)
		}
	}
	for _, given := range b.Given {
		if graphir.Node(given.Node).Op != ir.Var || b.oneIn(3) {
			continue
		}
		if value := b.reuse(given.Value.Type, given.Value.Dims); value != nil {
			b.assign(given.Node, value.BroadcastTo(given.Value.Dims))
		}
	}
}

func (b *builder) fetch(n node) {
	if slices.Contains(b.Outputs, n) {
		return
	}
	var destination Placement
	if !b.oneIn(4) {
		destination = b.placement(b.dims(n), false)
	}
	b.Outputs, b.Destinations = append(b.Outputs, n), append(b.Destinations, destination)
}

func (b *builder) assign(v, value node) {
	if b.sound(value) && !slices.ContainsFunc(b.Updates, func(u Update) bool { return u.Var == v }) {
		b.Assign(v, value)
	}
}

func (b *builder) input(v *naive.Value) node {
	dims := make([]any, len(v.Dims))
	for axis, length := range v.Dims {
		if _, seen := b.named[length]; !seen {
			b.named[length] = b.oneIn(4) && length != 1
		}
		if dims[axis] = length; b.named[length] {
			dims[axis] = fmt.Sprint("n", length)
		}
	}
	input := b.Graph.Input(fmt.Sprint("x", len(b.Given)), v.Type, dims...)
	b.Given = append(b.Given, Given{input, v, b.placement(v.Dims, true)})
	return input
}

func (b *builder) variable(v *naive.Value) node {
	n := b.Graph.Var(fmt.Sprint("v", len(b.Given)), b.Graph.Int(0).Cast(v.Type).BroadcastTo(v.Dims))
	b.Given = append(b.Given, Given{n, v, b.placement(v.Dims, false)})
	return n
}

// leaf returns an Input, a Var or a Const that holds v.
func (b *builder) leaf(v *naive.Value) node {
	switch kind := b.below(6); {
	case b.fresh, kind < 4:
		return b.input(v)
	case kind == 4:
		return b.variable(v)
	}
	return b.Graph.Const(v.Tensor())
}

// exactLeaf is leaf without the strides of zero that would change the elements.
func (b *builder) exactLeaf(v *naive.Value) node {
	n := b.leaf(v)
	if graphir.Node(n).Op == ir.Input {
		b.Given[len(b.Given)-1].Placement = b.placement(v.Dims, false)
	}
	return n
}

// reuse returns a node of the pool that broadcasts to dims, or nil.
func (b *builder) reuse(t tensor.DType, dims []int) node {
	var fitting []node
	for _, n := range slices.Backward(b.pool) {
		own := b.dims(n)
		fits := n.DType() == t && len(own) <= len(dims)
		for axis := 0; fits && axis < len(own); axis++ {
			fits = own[axis] == dims[len(dims)-len(own)+axis] || graphir.Node(n).Shape[axis].Is(1)
		}
		if fits {
			fitting = append(fitting, n)
		}
	}
	if len(fitting) == 0 {
		return nil
	}
	return pick(b.dice, fitting...)
}

// operand returns a node of just this dtype and shape.
func (b *builder) operand(t tensor.DType, dims []int) node {
	if !b.fresh && b.oneIn(3) {
		if n := b.reuse(t, dims); n != nil {
			return n.BroadcastTo(dims)
		}
	}
	if len(dims) > 0 && !b.fresh && b.oneIn(6) { // what is the same in every lane or row takes other paths
		own := slices.Clone(dims)
		own[b.below(len(own))] = 1
		return b.operand(t, own).BroadcastTo(dims)
	}
	if len(dims) > 1 && !b.fresh && b.oneIn(4) {
		reversed := slices.Clone(dims)
		slices.Reverse(reversed)
		return b.leaf(b.values(t, reversed, b.wildness)).Transpose()
	}
	return b.leaf(b.values(t, dims, b.wildness))
}

// partner returns a node that broadcasts against x.
func (b *builder) partner(t tensor.DType, x node) node {
	dims := b.dims(x)
	if !b.fresh && b.oneIn(2) {
		if n := b.reuse(t, dims); n != nil {
			return n
		}
	}
	if len(dims) > 1 && b.oneIn(6) {
		axes := b.permutation(len(dims))[:b.between(1, len(dims)-1)]
		slices.Sort(axes)
		return b.operand(t, permuted(dims, axes)).Along(x, axes...)
	}
	return b.operand(t, b.partnerDims(dims))
}

// partnerDims returns a shape that broadcasts against dims, and may stretch their unit axes.
func (b *builder) partnerDims(dims []int) []int {
	own, total := slices.Clone(dims), max(array.Count(dims), 1)
	if b.oneIn(3) {
		return own
	}
	for axis, d := range own {
		if longer := b.length(); d == 1 && total*longer <= b.limit && b.oneIn(2) {
			own[axis], total = longer, total*longer
		} else if b.oneIn(3) {
			own[axis] = 1
		}
	}
	return own[pick(b.dice, 0, b.below(len(own)+1)):]
}

// spoil reports whether to put a mistake in the data now.
func (b *builder) spoil() bool {
	odds := 20
	if b.fresh {
		odds = 4
	}
	if b.spoiled || !b.oneIn(odds) {
		return false
	}
	b.spoiled = true
	return true
}
