package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A signal's last axis holds a real number, or the two parts of a complex one.

// length returns an input that is one integer.
func (c *call) length(i int) graph.Dim {
	c.typedInput(i, ir.Integers)
	return c.dims(c.single(i))[0]
}

// transformed returns the Fourier transform of the signal x along its last axis but one, cut or padded to n samples.
// One-sided, the transform of a real signal keeps n/2 + 1 bins, and the inverse restores that signal from them.
func (c *call) transformed(x *graph.Node, n int, inverse, oneSided bool) *graph.Node {
	outer, parts := c.sound(x).Shape()[:x.Rank()-2], c.static(x.Dim(-1))
	c.require(parts == 1 || parts == 2, "the last axis of the signal has the length %d, not 1 or 2", parts)
	c.require(n > 0 && n <= maxFFT, "the transform's length is %d, and must be from 1 to %d", n, maxFFT)
	c.require(inverse || !oneSided || parts == 1, "a one-sided transform needs a real signal")
	rows, bins := c.sound(lengthened(x.Cast(tensor.Float64).Reshape(product(outer), x.Dim(-2), parts), 2, fixed(2))), n/2+1
	resized := func(x *graph.Node, length int) *graph.Node {
		return lengthened(x, 1, x.Dim(1).Max(length)).Slice(1, 0, length)
	}
	if inverse && oneSided { // each bin but the first and the middle one stands for its mirror image too
		bin := c.g.Iota(bins).Unsqueeze(1)
		rows = resized(rows, bins)
		rows = bin.Add(bin).Mod(c.g.Int(int64(n))).Equal(c.g.Int(0)).Where(rows, rows.Add(rows))
	}
	rows = c.sound(resized(c.sound(rows), n))
	z, transform := complexNode{rows.Slice(2, 0, 1).Squeeze(2), rows.Slice(2, 1, 2).Squeeze(2)}, fft
	if inverse {
		transform = inverseFFT
	}
	switch z = transform(z, n); {
	case inverse && oneSided:
		return z.re.Reshape(outer, n, 1).Cast(x.DType())
	case oneSided:
		return graph.Stack(2, z.re, z.im).Slice(1, 0, bins).Reshape(outer, bins, 2).Cast(x.DType())
	}
	return graph.Stack(2, z.re, z.im).Reshape(outer, n, 2).Cast(x.DType())
}

func dft(c *call) *graph.Node {
	x, axis, inverse, oneSided := c.typedInput(0, ir.Floats), -2, c.flag("inverse"), c.flag("onesided")
	switch {
	case c.opset < 20:
		axis = c.integer("axis", 1)
	case c.has(2):
		axis = c.static(c.length(2))
	}
	axis, last := c.axis(axis, x.Rank()), x.Rank()-1
	c.require(axis != last, "the last axis of %v holds the parts of a number", x.Shape())
	n := x.Dim(axis)
	switch {
	case c.has(1):
		n = c.length(1)
	case inverse && oneSided:
		n = n.Sub(1).Mul(2)
	}
	swap := span(0, x.Rank())
	swap[axis], swap[last-1] = last-1, axis
	return c.transformed(x.Transpose(swap...), c.static(n), inverse, oneSided).Transpose(swap...)
}

func stft(c *call) *graph.Node {
	x, step, weights := c.typedInput(0, ir.Floats), c.static(c.length(1)), c.optional(2)
	if x.Rank() == 2 { // as PyTorch exports a real signal
		x = x.Unsqueeze(2)
	}
	c.require(x.Rank() == 3 && step > 0, "the signal is %v, and the step %d", x.Shape(), step)
	size := x.Dim(1)
	switch {
	case c.has(3):
		size = c.length(3)
	case weights != nil:
		size = weights.Dim(0)
	}
	count := x.Dim(1).Sub(size).FloorDiv(step).Add(1)
	frames := widened(x).Take(c.g.Iota(count).Mul(c.g.Int(int64(step))).Unsqueeze(1).Add(c.g.Iota(size)), 1)
	if weights != nil {
		frames = frames.Mul(widened(weights).Along(frames, 2))
	}
	return c.transformed(frames, c.static(size), false, c.integer("onesided", 1) != 0).Cast(x.DType())
}

// cosineWindow builds a window whose kth term is its coefficient times cos(2 pi k i/period).
func cosineWindow(coefficients ...float64) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		size := c.length(0)
		positions, period := c.g.Iota(size).Cast(tensor.Float64), size
		if c.integer("periodic", 1) == 0 {
			period = size.Sub(1)
		}
		angles, sum := positions.Mul(c.g.Scalar(2*math.Pi)).Div(lengthAs(positions, period)), c.g.Scalar(0)
		for k, coefficient := range slices.Backward(coefficients) {
			sum = sum.Add(angles.Mul(c.g.Int(int64(k))).Cos().Mul(c.g.Scalar(coefficient)))
		}
		return sum.Cast(c.dtypeOr("output_datatype", tensor.Float32))
	}
}

// melWeightMatrix has a triangle for each band, with its corners on whole bins that are evenly spaced in mels.
func melWeightMatrix(c *call) *graph.Node {
	number := func(i int) *graph.Node { return c.single(i).Cast(tensor.Float64) }
	// The logarithm of 1 + hertz/700 is in proportion to mels.
	pitch := func(i int) *graph.Node { return number(i).Div(c.g.Int(700)).Log1p() }
	bands, n, one := c.length(0), c.length(1), c.g.Int(1)
	low := pitch(3)
	pitches := c.g.Iota(bands.Add(2)).Cast(tensor.Float64).Mul(pitch(4).Sub(low).Div(lengthAs(low, bands.Add(2)))).Add(low)
	corners := pitches.Expm1().Mul(c.g.Int(700)).Mul(lengthAs(low, n.Add(1))).Div(number(2)).Floor()
	left, peak, right := corners.Slice(0, 0, bands), corners.Slice(0, 1, bands.Add(1)), corners.Slice(0, 2, bands.Add(2))
	bin := c.g.Iota(n.FloorDiv(2).Add(1)).Cast(tensor.Float64).Unsqueeze(1)
	slopes := bin.Less(peak).Where(bin.Sub(left).DivOrZero(peak.Sub(left)), right.Sub(bin).DivOrZero(right.Sub(peak)))
	return bin.Equal(peak).Where(one, slopes.Maximum(c.g.Int(0))).Cast(c.dtypeOr("output_datatype", tensor.Float32))
}
