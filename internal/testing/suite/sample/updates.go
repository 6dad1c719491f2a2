package sample

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// Updates generates small programs that assign variables gathers, shuffles, scatters and views of themselves
// and of each other. A planner does some of these in place, and most of them it must not.
//
// Many axes have length 1. An op along such an axis simplifies away, and leaves its operand to be taken for its result.
func Updates() *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, 5000)
		b.spoiled = !b.oneIn(4) // a run that fails updates nothing
		dims := make([]int, b.between(1, 4))
		for i := range dims {
			dims[i] = pick(b.dice, 1, 1, 2, 3, 4, 5)
		}
		dims[b.below(len(dims))] = pick(b.dice, 2, 3, 4, 9, 33)
		switch b.below(6) {
		case 0:
			b.updateOrder(array.Count(dims))
		case 1, 2:
			b.updateAndRead(b.dtype(ir.AllTypes), dims)
		default:
			b.updateData(b.dtype(ir.AllTypes), dims)
		}
		return b.Case
	})
}

// updateData assigns one or two variables, and may fetch old and new values in the same run.
func (b *builder) updateData(t tensor.DType, dims []int) {
	variables := make([]node, pick(b.dice, 1, 1, 2))
	for i := range variables {
		variables[i] = b.keep(b.variable(b.values(t, dims, b.wildness)))
	}
	for _, v := range variables {
		value := pick(b.dice, v, v, pick(b.dice, b.pool...))
		for range pick(b.dice, 1, 1, 2, 3) {
			if next := pick(b.dice, rearrangements...)(b, value); b.sound(next) {
				value = b.keep(next.Reshape(dims))
			}
		}
		if b.oneIn(2) {
			value = b.simplifyAway(value).Reshape(dims)
		}
		b.assign(v, value)
	}
	if b.oneIn(3) {
		b.fetch(pick(b.dice, b.pool...))
	}
}

// updateAndRead writes parts of variables in chains, and reads their old and new values in any order.
// Its run may fail at any point among them.
func (b *builder) updateAndRead(t tensor.DType, dims []int) {
	variables := make([]node, pick(b.dice, 1, 2, 3))
	for i := range variables {
		variables[i] = b.keep(b.variable(b.values(t, dims, b.wildness)))
	}
	values, failing := slices.Clone(variables), b.below(12)
	for turn := range b.between(2, 4*len(variables)) {
		i := b.below(len(values))
		axis, length, _ := b.axis(values[i])
		start, seen := b.indices(nil, length), pick(b.dice, variables[i], values[i], pick(b.dice, values...))
		if turn == failing {
			start = b.Feed(tensor.Scalar(int64(pick(b.dice, -1, length))))
		}
		switch next := b.scatter(values[i]); b.below(5) {
		case 0, 1:
			values[i] = values[i].SetSlice(axis, start, seen.SliceAt(axis, b.indices(nil, length), 1))
		case 2:
			if b.sound(next) {
				values[i] = b.keep(next)
			}
		default:
			b.fetch(pick(b.dice, seen, seen.Maximum(values[i])).SliceAt(axis, start, 1))
		}
	}
	for i, v := range variables {
		b.assign(v, pick(b.dice, values[i], values[i], values[i], values[0], pick(b.dice, b.pool...).Maximum(v)))
	}
}

// updateOrder has a variable that holds a permutation, and so can be its own indices and those of another variable.
func (b *builder) updateOrder(length int) {
	numbers := b.source().Perm(length)
	v := b.variable(filled(tensor.Int64, []int{length}, func(i int) naive.Element { return naive.Element(numbers[i]) }))
	positions := b.Graph.Iota(v.Dim(0))
	value := v
	for range b.between(1, 3) {
		value = pick(b.dice,
			func() node { return positions.Shuffle(value) },
			func() node { return value.Shuffle(v) },
			func() node { return value.Shuffle(b.order(length)) },
			func() node { return value.Take(pick(b.dice, v, b.order(length)), 0) },
			func() node { return value.Step(0, -1) },
			func() node { return value.Sub(v).ScatterAdd(v, v.Take(v, 0), 0) },
		)()
	}
	b.assign(v, pick(b.dice, value, value, v.ScatterAdd(v, value, 0)))
	if b.oneIn(2) {
		data := b.variable(b.values(b.dtype(ir.AllTypes), []int{length, 2}, b.wildness))
		b.assign(data, data.Shuffle(pick(b.dice, v, value)))
	}
}

// rearrangements give as many elements as x has.
var rearrangements = []func(b *builder, x node) node{
	(*builder).shuffle,
	(*builder).shuffle,
	(*builder).takeAsMany,
	(*builder).takeAsManyAlong,
	(*builder).scatterIntoSelf,
	(*builder).simplifyAway,
	(*builder).reshape,
	(*builder).viewOfSameSize,
}

// simplifyAway applies an op that leaves x as it is, along a new axis of length 1.
func (b *builder) simplifyAway(x node) node {
	axis := b.below(x.Rank() + 1)
	x = x.Unsqueeze(axis)
	if b.oneIn(3) {
		return pick(b.dice, x.Take(b.order(1), axis), x.Max(axis), graph.Concat(axis, x))
	}
	return x.Shuffle(b.order(1), axis)
}

// takeAsMany may take by an order that a shuffle uses too, or by indices that repeat.
func (b *builder) takeAsMany(x node) node {
	axis, length, _ := b.axis(x)
	if b.oneIn(3) {
		return x.Take(b.order(length), axis)
	}
	return x.Take(b.indices([]int{length}, length), axis)
}

func (b *builder) takeAsManyAlong(x node) node {
	axis, length, _ := b.axis(x)
	if b.oneIn(4) {
		_, positions := x.TopK(length, axis)
		return x.TakeAlong(positions, axis)
	}
	return x.TakeAlong(b.indices(b.dims(x), length), axis)
}

// scatterIntoSelf takes its updates from the pool, where the variables themselves are.
func (b *builder) scatterIntoSelf(x node) node {
	axis, length, _ := b.axis(x)
	updates := pick(b.dice, b.pool...)
	switch forms := pick(b.dice, scatters...); b.below(3) {
	case 0:
		return forms[0](x, b.indices([]int{length}, length), updates, axis)
	case 1:
		return forms[1](x, b.indices(b.dims(x), length), updates, axis)
	}
	return b.scatter(x)
}

func (b *builder) viewOfSameSize(x node) node {
	axis, length, _ := b.axis(x)
	at := b.below(length)
	return pick(b.dice,
		x.Transpose(b.permutation(x.Rank())...),
		x.Step(axis, -1),
		x.Slice(axis, at, at+1).BroadcastTo(b.dims(x)),
		graph.Concat(axis, x.Slice(axis, at, length), x.Slice(axis, 0, at)),
		x.Maximum(x.Step(axis, -1)),
		x.Minimum(x.Max(axis).Unsqueeze(axis)),
	)
}
