package onnx

import (
	"math"
	"math/bits"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// maxRadix is the length up to which a transform is one matrix product, and maxPrimeRadix that of a prime one.
	maxRadix, maxPrimeRadix = 64, 512
	// maxFFT bounds a transform's length, so that products of positions cannot overflow.
	maxFFT = 1 << 28
)

// A complexNode is two Float64 nodes of one shape.
type complexNode struct{ re, im *graph.Node }

func (z complexNode) each(f func(*graph.Node) *graph.Node) complexNode {
	return complexNode{f(z.re), f(z.im)}
}

// times is the complex form of a real product, which is Mul or MatMul.
func (z complexNode) times(w complexNode, product func(x, y *graph.Node) *graph.Node) complexNode {
	return complexNode{product(z.re, w.re).Sub(product(z.im, w.im)), product(z.re, w.im).Add(product(z.im, w.re))}
}

func (z complexNode) conjugate() complexNode { return complexNode{z.re, z.im.Neg()} }

// turns returns exp(-2 pi i k/n) for the integers k.
func turns(k *graph.Node, n int) complexNode {
	g := k.Graph()
	angle := k.Mod(g.Int(int64(n))).Cast(tensor.Float64).Mul(g.Scalar(-2 * math.Pi / float64(n)))
	return complexNode{angle.Cos(), angle.Sin()}
}

// fft returns the discrete Fourier transform of each row of z [rows, n]. It is Cooley and Tukey's: a row is laid out
// as a matrix, whose columns and then rows are transformed.
func fft(z complexNode, n int) complexNode {
	g, rows, radix := z.re.Graph(), z.re.Dim(0), min(n, maxRadix)
	for n%radix != 0 {
		radix--
	}
	table := func(height, width int) complexNode { return turns(g.Iota(height).Unsqueeze(1).Mul(g.Iota(width)), n) }
	switch {
	case radix == n || radix == 1 && n <= maxPrimeRadix:
		return z.times(table(n, n), (*graph.Node).MatMul)
	case radix == 1:
		return bluestein(z, n)
	}
	// flipped reads each row of the input as [height, width], and returns its columns as rows.
	flipped := func(height, width int) func(*graph.Node) *graph.Node {
		return func(x *graph.Node) *graph.Node {
			return x.Reshape(rows, height, width).Transpose(0, 2, 1).Reshape(rows.Mul(width), height)
		}
	}
	rest := n / radix
	z = fft(z.each(flipped(radix, rest)), radix).each(func(x *graph.Node) *graph.Node { return x.Reshape(rows, rest, radix) })
	z = fft(z.times(table(rest, radix), (*graph.Node).Mul).each(flipped(rest, radix)), rest)
	return z.each(func(x *graph.Node) *graph.Node { return flipped(radix, rest)(x).Reshape(rows, n) })
}

// inverseFFT undoes fft.
func inverseFFT(z complexNode, n int) complexNode {
	return fft(z.conjugate(), n).conjugate().each(func(x *graph.Node) *graph.Node { return x.Div(x.Graph().Int(int64(n))) })
}

// bluestein is fft for a length with no small factor. It is a convolution with a chirp, done at a power of two.
func bluestein(z complexNode, n int) complexNode {
	g, size := z.re.Graph(), 1<<bits.Len(uint(2*n-2))
	chirp := turns(g.Iota(n).Square(), 2*n)
	positions := g.Iota(size)
	filter := turns(positions.Minimum(g.Int(int64(size)).Sub(positions)).Square().Unsqueeze(0), 2*n).conjugate()
	z = z.times(chirp, (*graph.Node).Mul).each(func(x *graph.Node) *graph.Node { return lengthened(x, 1, fixed(size)) })
	z = inverseFFT(fft(z, size).times(fft(filter, size), (*graph.Node).Mul), size)
	return z.each(func(x *graph.Node) *graph.Node { return x.Slice(1, 0, n) }).times(chirp, (*graph.Node).Mul)
}
