package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// roiBins divides each region into bins along one axis of the image.
type roiBins struct {
	length graph.Dim
	// start is [regions, bins, 1], and size [regions, 1, 1].
	start, size *graph.Node
}

// samples returns where the numbered samples lie on the image, if a bin has count of them, and which do lie on it.
func (b roiBins) samples(number, count *graph.Node) (position, onImage *graph.Node) {
	g := number.Graph()
	position = b.start.Add(number.Add(g.Scalar(0.5)).Mul(b.size).Div(count))
	onImage = position.GreaterEqual(g.Int(-1)).And(position.LessEqual(lengthAs(position, b.length)))
	return clampedIndex(position, b.length), onImage
}

// taps returns the pixels that count samples in each bin read, and their weights. Both are [regions, bins, 2*count].
func (b roiBins) taps(count int) (index, weight *graph.Node) {
	g := b.start.Graph()
	position, onImage := b.samples(g.Iota(count).Cast(b.start.DType()), g.Int(int64(count)))
	index, weight = neighbours(position, 2)
	merged := func(x *graph.Node) *graph.Node { return x.Reshape(b.start.Shape()[:2], fixed(count).Mul(2)) }
	return merged(clampedIndex(index, b.length)), merged(onImage.Unsqueeze(-1).Where(weight, g.Int(0)))
}

// shares returns each pixel's weight in the mean of a bin, as [regions, bins, length], where a bin has as many
// samples as it is long. They are then over half a pixel apart, so the few nearest to a pixel are all that reach it.
func (b roiBins) shares() *graph.Node {
	const nearest = 8
	g, t := b.start.Graph(), b.start.DType()
	count, pixel := b.size.Ceil().Maximum(g.Int(1)), g.Iota(b.length).Cast(t)
	spacing := b.size.Div(count).Maximum(g.Scalar(0.5))
	first := pixel.Sub(g.Int(1)).Sub(b.start).Div(spacing).Floor().Sub(g.Int(1)).Clip(g.Int(0), count.Sub(g.Int(1)))
	number := g.Iota(nearest).Cast(t).Reshape(nearest, 1, 1, 1).Add(first)
	position, onImage := b.samples(number, count)
	counted := onImage.And(number.Less(b.size.Ceil()))
	return counted.Where(triangle(position.Sub(pixel).Abs()), g.Int(0)).Sum(0).Div(count)
}

func roiAlign(c *call) *graph.Node {
	input, rois, images := c.image(0, ir.Floats), c.typedInput(1, ir.Floats), c.typedInput(2, ir.Integers)
	c.require(input.Rank() == 4 && rois.Rank() == 2 && images.Rank() == 1,
		"the ranks of %v, %v and %v must be 4, 2 and 1", input.Shape(), rois.Shape(), images.Shape())
	x, regions := widened(input), images.Dim(0)
	corners := rois.Cast(x.DType()).Reshape(regions, 4, 1).Mul(c.scalar("spatial_scale", 1))
	halfPixel := c.opset >= 16 && c.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	if halfPixel {
		corners = corners.Sub(c.g.Scalar(0.5))
	}
	divide := func(axis, corner int, attribute string) roiBins {
		count, from := c.integer(attribute, 1), corners.Slice(1, corner, corner+1)
		c.require(count > 0, "%s is %d, but must be positive", attribute, count)
		size := corners.Slice(1, corner+2, corner+3).Sub(from)
		if !halfPixel {
			size = size.Maximum(c.g.Int(1))
		}
		size = size.Div(c.g.Int(int64(count)))
		return roiBins{x.Dim(axis), c.sound(from.Add(c.g.Iota(count).Cast(x.DType()).Unsqueeze(1).Mul(size))), size}
	}
	rows, columns := divide(2, 1, "output_height"), divide(3, 0, "output_width")
	images = c.g.Iota(x.Dim(0)).Take(images, 0) // which checks them

	switch ratio, mode := c.integer("sampling_ratio", 0), c.choice("mode", "avg", "max"); {
	case ratio > 0:
		return sampledBins(x, images, rows, columns, ratio, mode).Cast(input.DType())
	case mode == "max":
		c.check(unsupported("the mode max needs a positive sampling_ratio"))
	}
	return averagedBins(x, images, rows, columns).Cast(input.DType())
}

// sampledBins pools ratio by ratio samples in each bin. ONNX's max is that of the weighted pixels, not of the samples.
func sampledBins(x, images *graph.Node, rows, columns roiBins, ratio int, mode string) *graph.Node {
	row, rowWeight := rows.taps(ratio)
	column, columnWeight := columns.taps(ratio)
	// The axes are [regions, rows of bins, columns of bins, rows of taps, columns of taps].
	place := withRank(images, 5).Mul(lengthAs(images, x.Dim(2))).Add(row.Unsqueeze(2, 4))
	place = place.Mul(lengthAs(images, x.Dim(3))).Add(column.Unsqueeze(1, 3))
	weighted := pixelsAt(x, place).Mul(rowWeight.Unsqueeze(2, 4).Mul(columnWeight.Unsqueeze(1, 3)).Unsqueeze(5))
	if mode == "max" {
		return weighted.Max(3, 4).Transpose(0, 3, 1, 2)
	}
	return weighted.Sum(3, 4).Div(x.Graph().Scalar(float64(ratio)*float64(ratio))).Transpose(0, 3, 1, 2)
}

// averagedBins is for a number of samples that depends on each region's size. No shape can, so it weighs whole images.
func averagedBins(x, images *graph.Node, rows, columns roiBins) *graph.Node {
	shape, bins := x.Shape(), rows.start.Shape()[:2]
	rowShares := images.Cast(tensor.Int64).OneHot(x.DType(), shape[0]).Unsqueeze(1, 3).Mul(rows.shares().Unsqueeze(2))
	allRows := x.Transpose(0, 2, 1, 3).Reshape(shape[0].Mul(shape[2]), shape[1].Mul(shape[3]))
	y := rowShares.Reshape(bins, allRows.Dim(0)).MatMul(allRows).Reshape(bins, shape[1], shape[3])
	return y.MatMul(columns.shares().Transpose(0, 2, 1).Unsqueeze(1)).Transpose(0, 2, 1, 3)
}
