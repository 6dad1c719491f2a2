package sample

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
)

// maxProducts bounds the multiplications of one convolution, since the naive evaluator is slow.
const maxProducts = 60_000

// windows holds the moves that slide along the spatial axes of [N, C, spatial...], once for each time that they should come up.
var windows = slices.Concat(
	slices.Repeat([]move{{ir.Numbers, (*builder).conv}}, 5),
	slices.Repeat([]move{{ir.Numbers, (*builder).convTranspose}, {ir.AllTypes, (*builder).maxPool}}, 2),
	[]move{{ir.Floats, (*builder).averagePool}, {ir.AllTypes, (*builder).resize}, {ir.AllTypes, (*builder).padFromWithin}},
)

// Windows generates a few layers of a convolutional net, and often their gradients.
func Windows() *rapid.Generator[*Case] {
	layers := slices.Concat(windows, slices.Repeat([]move{{ir.Numbers, (*builder).epilogue}}, 4), []move{
		{ir.AllTypes, (*builder).joinChannels},
		{ir.AllTypes, (*builder).flipped},
	})
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, 6000)
		first := pick(b.dice, windows...)
		y := first.apply(b, b.keep(b.operand(b.dtype(first.takes), b.images())))
		if !b.sound(y) {
			t.Skip("the shape does not suit the op")
		}
		b.keep(y)
		for steps := pick(b.dice, 0, 0, 1, 2, 4); steps > 0; steps-- {
			b.step(layers)
		}
		if y := b.pool[len(b.pool)-1]; ir.Floats.Has(y.DType()) && b.oneIn(2) {
			b.backward(y)
		}
		b.finish()
		return b.Case
	})
}

// backward adds the gradients of y, given a random one for y itself.
func (b *builder) backward(y node) {
	leaves := b.floatLeaves()
	dy := b.operand(y.DType(), b.dims(y))
	for _, gradient := range graph.Grad(y.Mul(dy).Sum(), leaves...) {
		b.keep(gradient)
	}
}

// channels returns a count that is often just below, at or above whole vectors.
func (d dice) channels() int {
	return pick(d, 1, 3, d.between(2, 8), 8*d.between(1, 4), d.between(9, 40))
}

// images returns a shape [N, C, spatial...].
func (d dice) images() []int {
	dims := []int{pick(d, 1, 1, 2, 3), d.channels()}
	if d.oneIn(40) {
		dims[d.below(2)] = 0
	}
	for range pick(d, 2, 2, 2, 1, 3) {
		dims = append(dims, pick(d, d.between(1, 5), d.between(5, 12), d.between(13, 40)))
	}
	for array.Count(dims) > 2500 {
		longest := 2 + slices.Index(dims[2:], slices.Max(dims[2:]))
		dims[longest] = dims[longest] * 2 / 3
	}
	return dims
}

// A window has the lists of graph.ConvOptions, and its taps along each axis.
type window struct{ size, strides, dilations, pads []int }

// window returns one that fits in the spatial lengths, with pads that a pool would accept.
func (d dice) window(lengths []int) window {
	w := window{pads: make([]int, 2*len(lengths))}
	plain, sizeOfAll := d.oneIn(2), pick(d, 3, 3, 1, 2, d.between(4, 7))
	for i, length := range lengths {
		size, stride, dilation := sizeOfAll, pick(d, 1, 1, 2), 1
		before, after := size/2, (size-1)/2
		if !plain {
			size, stride, dilation = d.between(1, 5), d.between(1, 4), pick(d, 1, 1, 2, 3)
			before, after = d.below(size), d.below(size)
		}
		for (size-1)*dilation >= before+length+after && size > 1 {
			size--
			before, after = min(before, size-1), min(after, size-1)
		}
		w.size, w.strides, w.dilations = append(w.size, size), append(w.strides, stride), append(w.dilations, dilation)
		w.pads[i], w.pads[len(lengths)+i] = before, after
	}
	return w
}

// convolution returns options for an operand of the shape dims, its kernel's taps, and the result's channels in a group.
func (b *builder) convolution(dims []int) (o *graph.ConvOptions, taps []int, out int) {
	w := b.window(dims[2:])
	o = &graph.ConvOptions{Strides: w.strides, Dilations: w.dilations, Pads: w.pads, Groups: 1}
	out = b.channels()
	switch divisor := b.between(2, 4); {
	case b.oneIn(4):
		o.Groups, out = max(dims[1], 1), pick(b.dice, 1, 1, 2) // depthwise
	case dims[1]%divisor == 0:
		o.Groups = divisor
	}
	switch b.below(8) {
	case 5:
		o.Pads[b.below(len(o.Pads))] += b.between(1, 5) // so that some windows hold nothing but the pad
	case 6:
		o.Pads = nil
	case 7:
		o.Pads, o.Same = nil, true
	}
	return o, w.size, min(out, max(maxProducts/max(array.Count(dims)*array.Count(w.size), 1), 1))
}

func (b *builder) conv(x node) node {
	dims := b.dims(x)
	o, taps, out := b.convolution(dims)
	return x.Conv(b.operand(x.DType(), append([]int{out * o.Groups, dims[1] / o.Groups}, taps...)), o)
}

func (b *builder) convTranspose(x node) node {
	dims := b.dims(x)
	o, taps, out := b.convolution(dims)
	if b.oneIn(2) {
		for _, stride := range o.Strides {
			o.OutputPadding = append(o.OutputPadding, b.below(stride+1))
		}
	}
	return x.ConvTranspose(b.operand(x.DType(), append([]int{dims[1], out}, taps...)), o)
}

func (b *builder) pooling(x node) (size []int, o *graph.PoolOptions) {
	w := b.window(b.dims(x)[2:])
	o = &graph.PoolOptions{Strides: w.strides, Dilations: w.dilations, Pads: w.pads, CeilMode: b.oneIn(3), CountPads: b.oneIn(2)}
	switch b.below(6) {
	case 4:
		o.Strides, o.Pads = nil, nil
	case 5:
		o.Pads, o.Same = nil, true
	}
	return w.size, o
}

func (b *builder) maxPool(x node) node     { return x.MaxPool(b.pooling(x)) }
func (b *builder) averagePool(x node) node { return x.AveragePool(b.pooling(x)) }

func (b *builder) resize(x node) node {
	o := &graph.ResizeOptions{AlignCorners: b.oneIn(3)}
	if ir.Floats.Has(x.DType()) {
		o.Mode = pick(b.dice, graph.Nearest, graph.Linear, graph.Linear, graph.Cubic)
		o.Antialias = o.Mode != graph.Nearest && !o.AlignCorners && b.oneIn(3)
	}
	var lengths []any
	for _, length := range x.Shape()[2:] {
		lengths = append(lengths, pick[any](b.dice, length.Mul(2), length.Add(1).FloorDiv(2), length, b.between(1, 20)))
	}
	return x.Resize(o, lengths...)
}

func (b *builder) padFromWithin(x node) node {
	pad := pick(b.dice, node.PadReflect, node.PadEdge, node.PadWrap)
	for axis := b.between(2, x.Rank()-1); axis < x.Rank(); axis++ {
		x = pad(x, axis, b.below(4), pick[any](b.dice, 1, b.below(9), x.Dim(axis)))
	}
	return x
}

// epilogue adds some of what follows a convolution: a scale, a bias, a residual and an activation.
func (b *builder) epilogue(x node) node {
	dims := b.dims(x)
	perChannel := func() node { return b.operand(x.DType(), dims[1:2]).Along(x, 1) }
	if b.oneIn(3) {
		x = x.Mul(perChannel())
	}
	if !b.oneIn(4) {
		x = x.Add(perChannel())
	}
	if b.oneIn(3) {
		x = x.Add(b.operand(x.DType(), dims))
	}
	return pick(b.dice, x.Relu(), x.Clip(b.Graph.Int(0), b.Graph.Int(6)), x)
}

// joinChannels has the form of a U-Net's skip connection.
func (b *builder) joinChannels(x node) node {
	if b.oneIn(3) {
		return graph.Concat(1, x, x)
	}
	dims := b.dims(x)
	dims[1] = b.channels()
	return graph.Concat(1, x, b.operand(x.DType(), dims))
}

// flipped gives the next layer a view to read.
func (b *builder) flipped(x node) node { return x.Step(b.below(x.Rank()), pick(b.dice, -1, 2)) }
