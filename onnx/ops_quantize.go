package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A quantised number q stands for (q - zero point) * scale.

// A granularity says which elements share a scale and a zero point: those of the whole tensor, of a position
// along the axis or, if block is positive, of so many neighbours along it.
type granularity struct{ axis, block int }

func (c *call) granularity() granularity {
	s := granularity{axis: c.integer("axis", 1), block: c.integer("block_size", 0)}
	c.require(0 <= s.block && s.block <= ir.MaxWindow, "block_size is %d", s.block)
	return s
}

// byGranule returns f of x and its scales and zero points, which it lays out so that they broadcast. zero may be nil.
func (c *call) byGranule(s granularity, x, scale, zero *graph.Node, f func(x, scale, zero *graph.Node) *graph.Node) *graph.Node {
	lay := func(layout func(parameter *graph.Node) *graph.Node) {
		if scale = layout(scale); zero != nil {
			zero = layout(zero)
		}
	}
	if is(product(scale.Shape()), 1) && s.block == 0 || scale.Rank() == 0 {
		lay(func(p *graph.Node) *graph.Node { return reshaped(p) })
		return f(x, scale, zero)
	}
	axis, shape := c.axis(s.axis, x.Rank()), x.Shape()
	if s.block == 0 {
		lay(func(p *graph.Node) *graph.Node { return p.Along(x, axis) })
		return f(x, scale, zero)
	}
	count := shape[axis].Add(s.block - 1).FloorDiv(s.block)
	lay(func(p *graph.Node) *graph.Node {
		return c.shaped(p, shape[:axis], count, shape[axis+1:]).Unsqueeze(axis + 1)
	})
	whole := count.Mul(s.block)
	blocks := lengthened(x, axis, whole).Reshape(shape[:axis], count, s.block, shape[axis+1:])
	return sliced(c.sound(f(blocks, scale, zero).Reshape(shape[:axis], whole, shape[axis+1:])), axis, fixed(0), shape[axis])
}

// isZeros reports whether x is absent, or a constant of zeros. Symmetric quantisation has such zero points.
func isZeros(x *graph.Node) bool {
	t := storedValue(x)
	return x == nil || t != nil && !slices.ContainsFunc(ir.ArrayOf(t).Bytes(), func(b byte) bool { return b != 0 })
}

// zeroPoint returns an optional input of x's dtype, or nil if it changes nothing.
func (c *call) zeroPoint(i int, x *graph.Node) *graph.Node {
	zero := c.optional(i)
	c.require(zero == nil || zero.DType() == x.DType(), "the zero point is %v, but the numbers are %v", zero.DType(), x.DType())
	if isZeros(zero) {
		return nil
	}
	return zero
}

// dequantized computes in Float32, which holds every difference of 16-bit integers. zero may be nil.
func dequantized(x, scale, zero *graph.Node) *graph.Node {
	if x = x.Cast(tensor.Float32); zero != nil {
		x = x.Sub(zero.Cast(tensor.Float32))
	}
	return x.Mul(scale.Cast(tensor.Float32))
}

// quantized rounds x, which has been divided by its scale, to the nearest even, shifts it and saturates. zero may be nil.
func quantized(x, zero *graph.Node, t integerType) *graph.Node {
	if x = widened(x).Round(); zero != nil {
		x = x.Add(zero.Cast(x.DType()))
	}
	if t.bits < 8 { // otherwise the cast saturates
		low := int64(0)
		if t.dtype == tensor.Int8 {
			low = -1 << (t.bits - 1)
		}
		x = x.Clip(x.Graph().Int(low), x.Graph().Int(low+1<<t.bits-1))
	}
	return x.Cast(t.dtype)
}

func quantizeLinear(c *call) *graph.Node {
	c.ignore("saturate") // it is for 8-bit floats
	x, scale, t := c.typedInput(0, ir.Numbers), c.typedInput(1, ir.Numbers), integerType{tensor.Uint8, 8}
	if number := c.integer("output_dtype", 0); number != 0 {
		if t = packedTypes[number]; t.bits == 0 {
			t = integerType{c.dtype(number), 8 * c.dtype(number).Size()}
		}
		c.require(!c.has(2) || c.integerTypeOf(2) == t, "output_dtype is not the type of the zero point")
	} else if c.has(2) {
		t = c.integerTypeOf(2)
	}
	c.require(ir.Integers.Has(t.dtype), "it cannot quantise to %v", t.dtype)
	c.notePacked(t)
	precision := c.dtypeOr("precision", scale.DType())
	if !isFloat(precision) {
		precision = tensor.Float64
	}
	return c.byGranule(c.granularity(), x, scale, c.zeroPoint(2, c.g.Zeros(t.dtype)), func(x, scale, zero *graph.Node) *graph.Node {
		return quantized(x.Cast(precision).Div(scale.Cast(precision)), zero, t)
	})
}

func dequantizeLinear(c *call) *graph.Node {
	x, scale := c.typedInput(0, ir.Integers), c.typedInput(1, ir.Floats)
	s, zero := c.granularity(), c.zeroPoint(2, x)
	y := c.byGranule(s, x, scale, zero, dequantized).Cast(c.dtypeOr("output_dtype", scale.DType()))
	c.noteDequantized(y, quantity{numbers: x, zero: zero, scale: scale}, s)
	return y
}

func dynamicQuantizeLinear(c *call) []*graph.Node {
	x, zero, t := c.typedInput(0, ir.Floats).Cast(tensor.Float32), c.g.Int(0), integerType{tensor.Uint8, 8}
	low, high := reduceMin(x, span(0, x.Rank())...).Minimum(zero), reduceMax(x, span(0, x.Rank())...).Maximum(zero)
	scale := high.Equal(low).Where(c.g.Int(1), high.Sub(low).Div(c.g.Int(255)))
	zeroPoint := quantized(low.Neg().Div(scale), nil, t)
	return []*graph.Node{quantized(x.Div(scale), zeroPoint, t), scale, zeroPoint}
}

// blockWeights returns the attributes bits and block_size.
func (c *call) blockWeights(bits, block int) (integerType, int) {
	bits, block = c.integer("bits", bits), c.integer("block_size", block)
	if bits != 2 && bits != 4 && bits != 8 {
		c.check(unsupported("its weights have %d bits, not 2, 4 or 8", bits))
	}
	c.require(block >= 8 && block%8 == 0 && block <= ir.MaxWindow, "block_size is %d", block)
	return integerType{tensor.Uint8, bits}, block
}

// matMulNBits multiplies by weights [N, K] that are packed into bytes, in blocks along K.
func matMulNBits(c *call) *graph.Node {
	c.ignore("accuracy_level") // it allows rounding the left operand, and does not demand it
	t, block := c.blockWeights(4, 0)
	a, bytes, n, k := c.typedInput(0, ir.Floats), c.input(1), c.positive("N"), fixed(c.positive("K"))
	c.require(bytes.DType() == tensor.Uint8, "input 1 must hold uint8, not %v", bytes.DType())
	if c.has(4) {
		c.check(unsupported("it has g_idx, which reorders the blocks"))
	}
	count := k.Add(block - 1).FloorDiv(block)
	zero := c.g.Int(1 << (t.bits - 1))
	if c.has(3) {
		if zero = c.sound(c.input(3).Reshape(n, -1)); !isFloat(zero.DType()) {
			zero = sliced(c.sound(unpacked(zero, t)), 1, fixed(0), count)
		}
		zero = zero.Reshape(n, count, 1)
	}
	weights := dequantized(unpacked(reshaped(bytes, n, count, block*t.bits/8), t), c.input(2).Reshape(n, count, 1), zero)
	y := widened(a).MatMul(sliced(c.sound(weights.Reshape(n, count.Mul(block))), 1, fixed(0), k).Transpose())
	if c.has(5) {
		y = y.Add(widened(c.shaped(c.input(5), n)))
	}
	return y.Cast(a.DType())
}

// gatherBlockQuantized is Gather from a quantised table, of which it widens only the rows that it takes.
func gatherBlockQuantized(c *call) *graph.Node {
	table, indices, scales, zero := c.input(0), c.typedInput(1, ir.Integers), c.typedInput(2, ir.Floats), c.optional(3)
	along, quantised := c.axis(c.integer("gather_axis", 0), table.Rank()), c.axis(c.integer("quantize_axis", 1), table.Rank())
	t, block := c.blockWeights(4, 128)
	inBytes := c.integerTypeOf(0) == integerType{tensor.Uint8, 8}
	if along == quantised || inBytes && quantised != table.Rank()-1 {
		c.check(unsupported("it gathers along axis %d, and has blocks along axis %d", along, quantised))
	}
	indices = fromFront(indices, table.Dim(along))
	if table, scales = table.Take(indices, along), c.sound(scales.Take(indices, along)); zero != nil {
		zero = zero.Take(indices, along)
	}
	if inBytes {
		if table = unpacked(table, t); zero == nil {
			zero = c.g.Int(1 << (t.bits - 1)).Cast(tensor.Uint8).BroadcastTo(scales.Shape())
		} else {
			zero = sliced(c.sound(unpacked(zero, t)), scales.Rank()-1, fixed(0), scales.Dim(-1))
		}
	}
	if quantised > along {
		quantised += indices.Rank() - 1
	}
	return c.byGranule(granularity{quantised, block}, c.sound(table), scales, zero, dequantized).Cast(scales.DType())
}
