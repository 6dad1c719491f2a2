package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// Products and convolutions of quantised numbers multiply the narrow integers as they are, in Int32, which is what
// processors have instructions for. Zero points are corrections to the sums, and scales a factor.

// A quantity is integers with their zero points and scales, either of which may be nil.
type quantity struct {
	numbers, zero, scale *graph.Node
	// axis is the one that the zero points and scales lie along, or wholeTensor.
	axis int
}

const wholeTensor = -1

// integerInput returns an input with its optional zero point.
func (c *call) integerInput(x *graph.Node, zeroAt int) quantity {
	return quantity{numbers: x, zero: c.zeroPoint(zeroAt, x)}
}

// perRow and perColumn lay a matrix's scales or zero points so that they broadcast against its product with another.
func perRow(parameter *graph.Node) *graph.Node {
	if parameter.Rank() == 1 && !is(parameter.Dim(0), 1) {
		return parameter.Unsqueeze(1)
	}
	return perColumn(parameter)
}

func perColumn(parameter *graph.Node) *graph.Node {
	if is(product(parameter.Shape()), 1) {
		return reshaped(parameter)
	}
	return parameter
}

// integerProduct multiplies two matrices, less their zero points.
func (c *call) integerProduct(left, right quantity) *graph.Node {
	a, b := left.numbers.Cast(tensor.Int32), right.numbers.Cast(tensor.Int32)
	shape := c.sound(a.MatMul(b)).Shape()
	if a.Rank() == 1 {
		a = a.Unsqueeze(0)
	}
	if b.Rank() == 1 {
		b = b.Unsqueeze(1)
	}
	y := a.MatMul(b)
	whole := y.Shape()
	if right.zero != nil {
		zero := perColumn(right.zero).Cast(tensor.Int32)
		y, b = y.Sub(a.Sum(-1).Unsqueeze(-1).Mul(zero)), b.Sub(zero)
	}
	if left.zero != nil {
		y = y.Sub(perRow(left.zero).Cast(tensor.Int32).Mul(b.Sum(-2).Unsqueeze(-2)))
	}
	return reshaped(c.shaped(y, whole), shape)
}

func (c *call) integerMatrix(i, zeroAt int) quantity {
	return c.integerInput(c.typedInput(i, ir.Integers), zeroAt)
}

func matMulInteger(c *call) *graph.Node {
	return c.integerProduct(c.integerMatrix(0, 2), c.integerMatrix(1, 3))
}

// requantized turns Int32 sums with the given scale into numbers with the scale and zero point of inputs 6 and 7.
func (c *call) requantized(sums, scale *graph.Node) *graph.Node {
	factor := scale.Div(c.single(6).Cast(tensor.Float32))
	c.typedInput(7, ir.Integers)
	return c.shaped(quantized(sums.Cast(tensor.Float32).Mul(factor), c.single(7), c.integerTypeOf(7)), sums.Shape())
}

func qLinearMatMul(c *call) *graph.Node {
	scale := perRow(c.input(1)).Cast(tensor.Float32).Mul(perColumn(c.input(4)).Cast(tensor.Float32))
	return c.requantized(c.integerProduct(c.integerMatrix(0, 2), c.integerMatrix(3, 5)), scale)
}

// integerConvolution convolves an image with a kernel, less their zero points. The pads stand for real zeros, so they
// hold the image's zero point.
func (c *call) integerConvolution(image, kernel quantity) *graph.Node {
	v, autoPad := c.convolution(image.numbers, kernel.numbers)
	v.padSame(v.x, autoPad)
	fill := c.g.Zeros(v.x.DType())
	if image.zero != nil {
		fill = c.sound(image.zero.Reshape())
	}
	x, weights, ones := v.x, v.kernel, c.g.Ones(tensor.Int8, v.Groups, v.kernel.Shape()[1:])
	if channels := x.Dim(1); v.Groups == 1 { // bytes are multiplied four at a time, and a colour image has three
		whole := channels.Add(loop.Quad - 1).FloorDiv(loop.Quad).Mul(loop.Quad)
		weights = c.shaped(weights, weights.Dim(0), channels, weights.Shape()[2:])
		x, weights, ones = lengthened(x, 1, whole), lengthened(weights, 1, whole), lengthened(ones, 1, whole)
	}
	for i := range v.Size {
		x = c.sound(padAxis(x, 2+i, v.before[i], v.after[i], "constant", fill))
		v.before[i], v.after[i] = fixed(0), fixed(0)
	}
	v.x = x.Cast(tensor.Int32)
	sums := func(kernel *graph.Node) *graph.Node {
		v.kernel = kernel.Cast(tensor.Int32)
		return c.sound(v.build())
	}
	centred := v.kernel.Cast(tensor.Int32)
	y := sums(weights)
	if kernel.zero != nil {
		zero := c.sound(kernel.zero.Cast(tensor.Int32).Reshape(-1).BroadcastTo(y.Dim(1)))
		windows := sums(ones).Unsqueeze(2).BroadcastTo(y.Dim(0), v.Groups, y.Dim(1).FloorDiv(v.Groups), y.Shape()[2:])
		y, centred = y.Sub(windows.Reshape(y.Shape()).Mul(zero.Along(y, 1))), centred.Sub(zero.Along(centred, 0))
	}
	if image.zero != nil {
		y = y.Sub(centred.Sum(span(1, centred.Rank())...).Mul(fill.Cast(tensor.Int32)).Along(y, 1))
	}
	return c.sound(y)
}

func (c *call) integerImage(i, zeroAt int) quantity {
	return c.integerInput(c.image(i, ir.Integers), zeroAt)
}

func convInteger(c *call) *graph.Node {
	return c.integerConvolution(c.integerImage(0, 2), c.integerImage(1, 3))
}

func qLinearConv(c *call) *graph.Node {
	sums := c.integerConvolution(c.integerImage(0, 2), c.integerImage(3, 5))
	if c.has(8) {
		sums = c.sound(sums.Add(c.input(8).Along(sums, 1)))
	}
	return c.requantized(sums, withRank(c.input(4), sums.Rank()-1).Mul(c.single(1)))
}

// noteDequantized records what the Float32 result of a DequantizeLinear stands for, if that is bytes without blocks.
func (c *call) noteDequantized(y *graph.Node, q quantity, s granularity) {
	if y.Err() != nil || y.DType() != tensor.Float32 || c.integerTypeOf(0).bits != 8 || s.block != 0 {
		return
	}
	if q.axis = wholeTensor; !is(product(q.scale.Shape()), 1) {
		q.axis = c.axis(s.axis, y.Rank())
	}
	q.scale = q.scale.Cast(tensor.Float32).Reshape(-1)
	if q.zero != nil {
		q.zero = q.zero.Reshape(-1)
	}
	c.quantities[graphir.Node(y)] = q
}

// quantizedFactors returns the bytes behind two dequantised operands, if their scales can wait until after the sums and
// those cannot overflow. Then the first has one scale, and the second one or one for each position along an axis.
func (c *call) quantizedFactors(x, weights *graph.Node, axis int, depth graph.Dim) (a, b quantity, ok bool) {
	const deepest = math.MaxInt32 / (255 * 255)
	a, isBytes := c.quantities[graphir.Node(x)]
	b, areBytes := c.quantities[graphir.Node(weights)]
	length, static := graphir.Dim(depth).Static()
	return a, b, isBytes && areBytes && a.axis == wholeTensor && slices.Contains([]int{wholeTensor, axis}, b.axis) && static && length <= deepest
}

// quantizedConv returns a convolution of two dequantised operands, less its bias, or nil if they are not such.
// Depthwise and other narrow groups gain nothing from integers.
func (c *call) quantizedConv(x, kernel *graph.Node) *graph.Node {
	image, weights, ok := c.quantizedFactors(x, kernel, 0, product(kernel.Shape()[1:]))
	if !ok || c.integer("group", 1) != 1 {
		return nil
	}
	sums := c.integerConvolution(image, weights)
	return sums.Cast(tensor.Float32).Mul(withRank(weights.scale.Mul(image.scale), sums.Rank()-1))
}

// quantizedProduct is quantizedConv for matrices, of which the second may be transposed first.
func (c *call) quantizedProduct(x, matrix *graph.Node, transposed bool) *graph.Node {
	if x.Rank() < 2 || matrix.Rank() < 2 {
		return nil
	}
	columns := matrix.Rank() - 1
	if transposed {
		columns--
	}
	a, b, ok := c.quantizedFactors(x, matrix, columns, x.Dim(-1))
	if !ok {
		return nil
	}
	if transposed {
		b.numbers = b.numbers.Transpose()
	}
	return c.integerProduct(a, b).Cast(tensor.Float32).Mul(b.scale.Mul(a.scale))
}
