package sample

import (
	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// Narrow generates a matrix product or a convolution of bytes in Int32, or of floats by weights that are stored narrow.
func Narrow() *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		b := newBuilder(t, 6000)
		y := pick(b.dice, b.byteProduct, b.byteProduct, b.byteConv, b.narrowProduct, b.narrowProduct, b.narrowConv)()
		if !b.sound(y) {
			t.Skip("the shapes do not suit the op")
		}
		if b.keep(y); b.oneIn(2) {
			b.step([]move{{ir.Numbers, (*builder).binary}})
		}
		b.finish()
		return b.Case
	})
}

// bytes returns a quarter of its elements at the extremes, whose pairs of products overflow 16 bits.
func (b *builder) bytes(t tensor.DType, dims ...int) *naive.Value {
	v, state := naive.New(t, dims), uint32(b.below(1<<16))
	for i := range v.Elements {
		state = state*1664525 + 1013904223
		n := int64(state >> 24)
		if state>>20&3 == 0 {
			n = [...]int64{0x7F, 0x80, 0xFF, 0xFF}[n&3]
		}
		if t == tensor.Int8 {
			n = int64(int8(n))
		}
		v.Elements[i] = naive.Int(t, n)
	}
	return v
}

func (b *builder) byteType() tensor.DType { return pick(b.dice, tensor.Uint8, tensor.Int8) }

// weights returns a leaf that is most often a constant.
func (b *builder) weights(v *naive.Value) node {
	if b.oneIn(5) {
		return b.leaf(v)
	}
	return b.Graph.Const(v.Tensor())
}

func (b *builder) byteProduct() node {
	rows, columns := pick(b.dice, 1, b.between(8, 13), b.between(32, 40)), pick(b.dice, 16, 64, b.between(1, 140))
	depth := pick(b.dice, 16, 4*b.between(1, 20), b.between(1, 50))
	x := b.input(b.bytes(b.byteType(), pick(b.dice, 1, 1, 2), rows, depth))
	if b.oneIn(3) {
		x = x.Add(x)
	}
	if b.oneIn(3) {
		return x.Cast(tensor.Int32).MatMul(b.weights(b.bytes(b.byteType(), columns, depth)).Cast(tensor.Int32).Transpose())
	}
	return x.Cast(tensor.Int32).MatMul(b.weights(b.bytes(b.byteType(), depth, columns)).Cast(tensor.Int32))
}

// convShapes returns the dims of an image and of a kernel.
func (b *builder) convShapes() (image, kernel []int, o *graph.ConvOptions) {
	groups, in, out := pick(b.dice, 1, 1, 2), pick(b.dice, 4, 8, 16, 3, 1), pick(b.dice, 1, 16, b.between(2, 70))
	image = []int{1, groups * in, b.between(3, 5), b.between(3, 9)}
	kernel = []int{groups * out, in, b.between(1, 3), b.between(1, 3)}
	return image, kernel, &graph.ConvOptions{Groups: groups, Strides: []int{b.between(1, 2), b.between(1, 2)}}
}

func (b *builder) byteConv() node {
	image, kernel, o := b.convShapes()
	x := b.input(b.bytes(b.byteType(), image...))
	if b.oneIn(2) {
		x = x.Pad(3, 1, 1, b.Graph.Int(7))
	}
	return x.Cast(tensor.Int32).Conv(b.weights(b.bytes(b.byteType(), kernel...)).Cast(tensor.Int32), o)
}

func (b *builder) tame(t tensor.DType, dims ...int) *naive.Value {
	v, from := naive.New(t, dims), b.bytes(tensor.Int8, dims...)
	for i, e := range from.Elements {
		v.Elements[i] = naive.Float(t, e.Float()/64)
	}
	return v
}

// widened returns Float32 weights that are stored as halves, or as bytes with a scale for each of the first axis.
func (b *builder) widened(dims ...int) node {
	if b.oneIn(2) {
		return b.weights(b.tame(pick(b.dice, tensor.Float16, tensor.BFloat16), dims...)).Cast(tensor.Float32)
	}
	w := b.weights(b.bytes(b.byteType(), dims...)).Cast(tensor.Float32)
	return w.Mul(b.weights(b.tame(tensor.Float32, dims[0])).Along(w, 0))
}

// fields returns a Uint8 matrix whose rows are stored in so many bits for each element.
func (b *builder) fields(bits, rows, length int) node {
	g, shifts := b.Graph, make([]uint8, 8/bits)
	for i := range shifts {
		shifts[i] = uint8(i * bits)
	}
	stored := b.weights(b.bytes(tensor.Uint8, rows, (length*bits+7)/8, 1))
	return stored.ShiftRight(g.Const(tensor.Of(shifts))).And(g.Int(1<<bits-1)).Reshape(rows, -1).Slice(1, 0, length)
}

// inBlocks returns Float32 weights [columns, depth] that are stored in fields of a byte, with a scale for each block.
func (b *builder) inBlocks(columns, blocks, block int) node {
	bits := pick(b.dice, 4, 4, 2, 8)
	fields, zero := b.fields(bits, columns, blocks*block), b.Graph.Int(1<<(bits-1))
	if b.oneIn(4) {
		fields = b.fields(bits, blocks*block, columns).Transpose()
	}
	if b.oneIn(2) {
		zero = b.fields(bits, columns, blocks).Cast(tensor.Float32).Unsqueeze(2)
	}
	w := fields.Reshape(columns, blocks, block).Cast(tensor.Float32).Sub(zero)
	return w.Mul(b.weights(b.tame(tensor.Float32, columns, blocks, 1))).Reshape(columns, blocks*block)
}

func (b *builder) narrowProduct() node {
	rows, columns := pick(b.dice, 1, 1, b.between(2, 8), b.between(9, 30)), pick(b.dice, 16, 128, b.between(1, 200))
	blocks, block := b.between(1, 4), pick(b.dice, 8, 32)
	if b.oneIn(4) { // so large that it is not folded into Float32
		rows, columns, blocks, block = min(rows, 7), 130, 5, 32
	}
	depth, w := blocks*block, b.widened(columns, blocks*block)
	if !b.oneIn(3) {
		w = b.inBlocks(columns, blocks, block)
	}
	if b.oneIn(6) {
		depth -= 3
		w = w.Slice(1, 0, depth)
	}
	return b.input(b.tame(tensor.Float32, rows, depth)).MatMul(w.Transpose())
}

func (b *builder) narrowConv() node {
	image, kernel, o := b.convShapes()
	if b.oneIn(4) {
		image, kernel, o.Groups = []int{1, 64, 3, b.between(3, 9)}, []int{70, 64, 2, 2}, 1
	}
	return b.input(b.tame(tensor.Float32, image...)).Conv(b.widened(kernel...), o)
}
