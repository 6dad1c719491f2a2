package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// scattered applies each row of updates to the row of x that its index names, by the call's reduction.
func (c *call) scattered(x, indices, updates *graph.Node) *graph.Node {
	reduction := "none"
	if c.opset >= 16 {
		reduction = c.choice("reduction", "none", "add", "mul", "max", "min")
	}
	switch reduction {
	case "add":
		return x.ScatterAdd(indices, updates, 0)
	case "max":
		return x.ScatterMax(indices, updates, 0)
	case "min":
		return x.ScatterMin(indices, updates, 0)
	case "mul":
		c.check(unsupported("its reduction is mul"))
	}
	return x.Scatter(indices, updates, 0)
}

// checkedIndex counts indices from the front of an axis, and fails the run if one is out of range.
// Unchecked, a position that is computed from them could reach into the next row.
func checkedIndex(indices *graph.Node, length graph.Dim) *graph.Node {
	return indices.Graph().Iota(length).Take(fromFront(indices, length), 0)
}

func scatterElements(c *call) *graph.Node {
	x, indices := c.input(0), c.typedInput(1, ir.Integers)
	axis, updates := c.axis(c.integer("axis", 0), x.Rank()), c.shaped(c.input(2), indices.Shape())
	c.require(indices.Rank() == x.Rank(), "the data %v and the indices %v differ in rank", x.Shape(), indices.Shape())
	place := c.g.Int(0)
	for i, length := range x.Shape() {
		index := c.g.Iota(length).Slice(0, 0, indices.Dim(i)).Along(indices, i)
		if i == axis {
			index = checkedIndex(indices, length)
		}
		place = place.Mul(c.g.DimValue(length)).Add(index)
	}
	count := product(indices.Shape())
	return c.scattered(x.Reshape(product(x.Shape()), 1), place.Reshape(count), updates.Reshape(count, 1)).Reshape(x.Shape())
}

func scatterND(c *call) *graph.Node {
	x, indices := c.input(0), c.typedInput(1, ir.Integers)
	c.require(indices.Rank() > 0, "the indices are a scalar")
	shape, last := x.Shape(), indices.Rank()-1
	depth, outer := c.static(indices.Dim(last)), indices.Shape()[:last]
	c.require(depth <= x.Rank(), "%d indices cannot pick from %v", depth, shape)
	place := c.g.Zeros(tensor.Int64, outer)
	for i, length := range shape[:depth] {
		place = place.Mul(c.g.DimValue(length)).Add(checkedIndex(indices.Slice(last, i, i+1).Squeeze(last), length))
	}
	updates := asMatrix(c.shaped(c.input(2), outer, shape[depth:]), last)
	return c.scattered(asMatrix(x, depth), place.Reshape(product(outer)), updates).Reshape(shape)
}

// takeEach is Take along an axis other than the first, with indices [batch, length] for each position on the first.
// They must be in range.
func takeEach(x, indices *graph.Node, axis int) *graph.Node {
	g, rest := x.Graph(), slices.Concat(span(1, axis), span(axis+1, x.Rank()))
	rows := x.Transpose(slices.Concat([]int{0, axis}, rest)...).Reshape(x.Dim(0).Mul(x.Dim(axis)), mapped(rest, x.Dim))
	taken := rows.Take(g.Iota(x.Dim(0)).Mul(g.DimValue(x.Dim(axis))).Unsqueeze(1).Add(indices), 0)
	return taken.Transpose(slices.Concat([]int{0}, span(2, axis+1), []int{1}, span(axis+1, x.Rank()))...)
}

// writtenAt returns a cache with an update written along an axis, from a start for each position on the first axis.
// An update that passes the end wraps round if circular, and otherwise fails the run.
func (c *call) writtenAt(cache, update, starts *graph.Node, axis int, circular bool) *graph.Node {
	shape := cache.Shape()
	room, length := shape[axis], update.Dim(axis)
	c.sound(cache.Slice(axis, 0, length))
	if update = c.shaped(update, shape[:axis], length, shape[axis+1:]); is(length, 0) {
		return cache
	}
	if starts = c.shaped(starts, shape[0]); !circular {
		starts = c.g.Iota(room.Sub(length).Add(1)).Take(starts, 0)
	}
	positions := starts.Unsqueeze(1, 2).Add(c.g.Iota(length))
	if circular {
		positions = positions.Mod(c.g.DimValue(room))
	}
	// The axes up to the written one are merged, so that each index moves a whole slice.
	lines := c.g.Iota(product(shape[:axis])).Reshape(shape[0], product(shape[1:axis]), 1)
	places := c.sound(lines.Mul(c.g.DimValue(room)).Add(positions))
	rows := asMatrix(update, axis+1)
	return c.sound(asMatrix(cache, axis+1).Scatter(places.Reshape(rows.Dim(0)), rows, 0).Reshape(shape))
}

func tensorScatter(c *call) *graph.Node {
	cache := c.input(0)
	axis, starts := c.axis(c.integer("axis", -2), cache.Rank()), c.g.Zeros(tensor.Int64, cache.Dim(0))
	c.require(axis > 0, "it cannot write along the batch")
	if c.has(2) {
		starts = c.typedInput(2, ir.Integers).Cast(tensor.Int64)
	}
	return c.writtenAt(cache, c.input(1), starts, axis, c.choice("mode", "linear", "circular") == "circular")
}

func reverseSequence(c *call) *graph.Node {
	x, batch, time := c.input(0), c.integer("batch_axis", 1), c.integer("time_axis", 0)
	c.require(x.Rank() >= 2 && (batch == 0 || batch == 1) && time == 1-batch,
		"batch_axis and time_axis must be the first two of %v", x.Shape())
	order := append([]int{batch, time}, span(2, x.Rank())...)
	lengths := c.g.Iota(x.Dim(time).Add(1)).Take(c.shaped(c.input(1), x.Dim(batch)), 0).Unsqueeze(1)
	positions := c.g.Iota(x.Dim(time))
	sources := positions.Less(lengths).Where(lengths.Sub(positions).Sub(c.g.Int(1)), positions)
	return takeEach(x.Transpose(order...), sources, 1).Transpose(order...)
}
