package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// The ops here read an image at positions that are data. Each gathers whole pixels, which it then weighs.

// pixelsAt returns the channels, as a last axis, of each pixel that is numbered among all those of a batch.
func pixelsAt(x, places *graph.Node) *graph.Node {
	rows := x.Transpose(slices.Concat([]int{0}, spatialAxes(x), []int{1})...)
	return rows.Reshape(product(rows.Shape()[:x.Rank()-1]), x.Dim(1)).Take(places, 0)
}

func lengthAs(x *graph.Node, length graph.Dim) *graph.Node {
	return x.Graph().DimValue(length).Cast(x.DType())
}

// clampedIndex moves each index to the nearest position on an axis.
func clampedIndex(index *graph.Node, length graph.Dim) *graph.Node {
	return index.Minimum(lengthAs(index, length.Sub(1))).Maximum(index.Graph().Int(0))
}

// triangle is the weight, in linear interpolation, of a pixel at a distance.
func triangle(distance *graph.Node) *graph.Node {
	g := distance.Graph()
	return g.Int(1).Sub(distance).Maximum(g.Int(0))
}

// keysCubic is the weight, in cubic interpolation with the coefficient a, of a pixel at a distance.
func keysCubic(distance *graph.Node, a float64) *graph.Node {
	g := distance.Graph()
	past1, past2 := distance.Sub(g.Int(1)), distance.Sub(g.Int(2)).Minimum(g.Int(0))
	near := distance.Mul(g.Scalar(a + 2)).Sub(g.Int(1)).Mul(distance).Sub(g.Int(1))
	return past1.Mul(isNegative(past1).Where(near, past2.Square().Mul(g.Scalar(a))))
}

// neighbours returns, along a new last axis, the count pixels around each position and their weights.
// The count is 1, 2 or 4, for the nearest pixel and for linear and cubic interpolation.
func neighbours(position *graph.Node, count int) (index, weight *graph.Node) {
	g, t := position.Graph(), position.DType()
	if position = position.Unsqueeze(-1); count == 1 {
		return position.Round().Cast(tensor.Int64), g.Ones(t, 1)
	}
	floor, offsets := position.Floor(), g.Iota(count).Sub(g.Int(int64(count/2-1))).Cast(t)
	fraction := position.Sub(floor)
	// Abs would have no gradient at a whole position.
	distance := offsets.Greater(g.Int(0)).Where(offsets.Sub(fraction), fraction.Sub(offsets))
	if index = floor.Add(offsets).Cast(tensor.Int64); count == 2 {
		return index, g.Int(1).Sub(distance)
	}
	return index, keysCubic(distance, -0.75)
}

// reflectedIndex folds indices onto an axis, at mirrors on the outermost pixels' centres or else on their edges.
func reflectedIndex(index *graph.Node, length graph.Dim, atCentres bool) *graph.Node {
	period, lastImage := length.Mul(2), length.Mul(2).Sub(1)
	if atCentres {
		period, lastImage = period.Sub(2), period.Sub(2)
	}
	index = index.Mod(lengthAs(index, period.Max(1)))
	return index.Minimum(lengthAs(index, lastImage).Sub(index))
}

func gridSample(c *call) *graph.Node {
	x, grid := c.image(0, ir.AllTypes), c.typedInput(1, ir.Floats)
	modes := []string{"linear", "nearest", "cubic", "bilinear", "bicubic"} // the last two are the names in opset 16
	count := []int{2, 1, 4, 2, 4}[slices.Index(modes, c.choice("mode", modes...))]
	padding, aligned := c.choice("padding_mode", "zeros", "border", "reflection"), c.flag("align_corners")
	rank := x.Rank() - 2
	c.require(grid.Rank() == x.Rank() && c.static(grid.Dim(-1)) == rank,
		"the grid %v does not suit the input %v", grid.Shape(), x.Shape())

	outer, points := grid.Shape()[:rank+1], product(grid.Shape()[1:rank+1])
	coordinates := widened(grid).Reshape(x.Dim(0), points, rank)
	positions := mapped(span(0, rank), func(i int) *graph.Node {
		unit, length := coordinates.Slice(2, rank-1-i, rank-i).Squeeze(2).Add(c.g.Int(1)), x.Dim(2+i)
		if aligned {
			return unit.Mul(lengthAs(unit, length.Sub(1))).Mul(c.g.Scalar(0.5))
		}
		return unit.Mul(lengthAs(unit, length)).Sub(c.g.Int(1)).Mul(c.g.Scalar(0.5))
	})
	y := c.sampled(x, positions, count, padding, aligned)
	return y.Reshape(outer, x.Dim(1)).Transpose(slices.Concat([]int{0, rank + 1}, span(1, rank+1))...)
}

// sampled interpolates x among count neighbours along each spatial axis, and returns [batch, points, channels].
// It takes positions [batch, points], in pixels, for each of those axes, and GridSample's padding and alignment.
func (c *call) sampled(x *graph.Node, positions []*graph.Node, count int, padding string, aligned bool) *graph.Node {
	// Each has the axes [batch, points], and gains one for the neighbours along each axis of the image.
	place, weight, inside := c.g.Iota(x.Dim(0)).Unsqueeze(1), c.g.Ones(c.sound(positions[0]).DType(), 1, 1), c.g.Ones(tensor.Bool, 1, 1)
	for i, length := range x.Shape()[2:] {
		wanted, share := neighbours(withRank(positions[i], 2+i), count)
		index := clampedIndex(wanted, length)
		if padding == "reflection" {
			index = reflectedIndex(wanted, length, aligned)
		}
		place = c.sound(place.Unsqueeze(-1).Mul(lengthAs(place, length)).Add(index))
		weight, inside = weight.Unsqueeze(-1).Mul(share), inside.Unsqueeze(-1).And(index.Equal(wanted))
	}
	y := pixelsAt(x, place)
	if padding == "zeros" {
		y = inside.Unsqueeze(-1).Where(y, c.g.Zeros(y.DType()))
	}
	if count > 1 {
		y = inFloats(y, func(y *graph.Node) *graph.Node {
			return y.Mul(weight.Cast(y.DType()).Unsqueeze(-1)).Sum(spatialAxes(x)...)
		})
	}
	return y.Reshape(place.Shape()[:2], x.Dim(1))
}

// deformConv samples what each tap of each window reads, and multiplies those columns by the kernel.
func deformConv(c *call) *graph.Node {
	input := c.image(0, ir.Floats)
	v, autoPad := c.convolution(widened(input), widened(c.image(1, ir.Floats)))
	v.padSame(v.x, autoPad)
	shape, rank, sets := c.sound(v.build()).Shape(), len(v.Size), c.integer("offset_group", 1)
	c.require(sets > 0, "offset_group is %d, but must be positive", sets)
	n, channels, counts, taps := shape[0], input.Dim(1), shape[2:], product(mapped(v.Size, fixed))
	images := c.sound(v.x.Reshape(n.Mul(sets), channels.FloorDiv(sets), input.Shape()[2:]))
	offsets := widened(c.shaped(c.input(2), n, taps.Mul(sets).Mul(rank), counts)).Reshape(n.Mul(sets), v.Size, rank, counts)
	positions := mapped(span(0, rank), func(i int) *graph.Node {
		tap := withRank(c.g.Iota(v.Size[i]).Mul(c.g.Int(int64(v.Dilations[i]))), 2*rank-i)
		start := withRank(c.g.Iota(counts[i]).Mul(c.g.Int(int64(v.Strides[i]))), rank-i).Sub(c.g.DimValue(v.before[i]))
		offset := c.sound(offsets.Slice(1+rank, i, i+1).Squeeze(1 + rank))
		return offset.Add(start.Add(tap).Cast(offset.DType())).Reshape(n.Mul(sets), taps.Mul(product(counts)))
	})
	columns := c.sampled(images, positions, 2, "zeros", false).Transpose(0, 2, 1)
	if c.has(4) {
		columns = columns.Mul(widened(c.shaped(c.input(4), n, taps.Mul(sets), counts)).Reshape(n.Mul(sets), 1, columns.Dim(2)))
	}
	depth := v.kernel.Dim(1).Mul(taps)
	rows := v.kernel.Reshape(v.Groups, shape[1].FloorDiv(v.Groups), depth)
	y := rows.MatMul(columns.Reshape(n, v.Groups, depth, product(counts))).Reshape(shape)
	if c.has(3) {
		y = y.Add(widened(c.input(3)).Along(y, 1))
	}
	return y.Cast(input.DType())
}

func affineGrid(c *call) *graph.Node {
	size, aligned := c.shape(1), c.flag("align_corners")
	rank := len(size) - 2
	c.require(rank == 2 || rank == 3, "the size %v is not that of a batch of images or volumes", size)
	return c.apply(func(theta *graph.Node) *graph.Node {
		c.require(theta.Rank() == 3 && c.static(theta.Dim(1)) == rank, "theta %v does not suit the size %v", theta.Shape(), size)
		theta = theta.Reshape(size[0], slices.Repeat([]int{1}, rank), rank, rank+1)
		column := func(k int) *graph.Node { return theta.Slice(-1, k, k+1).Squeeze(-1) }
		grid := column(rank)
		for i, length := range size[2:] {
			width, index := length, c.g.Iota(length).Cast(theta.DType())
			if aligned {
				width = length.Sub(1).Max(1)
			}
			coordinate := index.Add(index).Sub(lengthAs(index, length.Sub(1))).Div(lengthAs(index, width))
			grid = grid.Add(column(rank - 1 - i).Mul(withRank(coordinate, rank+1-i)))
		}
		return grid
	})
}
