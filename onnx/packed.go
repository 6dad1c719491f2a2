package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// Integers of 4 and 2 bits have no dtype. A weight of them stays packed, as a Uint8 constant, and the graph spreads
// it into bytes with shifts. The importer notes which values are such integers, and lets only some ops read them.

// packedTypes holds ONNX's integers of less than a byte, by their numbers.
var packedTypes = map[int]integerType{21: {tensor.Uint8, 4}, 22: {tensor.Int8, 4}, 25: {tensor.Uint8, 2}, 26: {tensor.Int8, 2}}

// packedTypeOf returns a type of no bits unless t is packed.
func packedTypeOf(t *schema.Tensor) integerType { return packedTypes[int(t.GetDataType())] }

// An integerType is a dtype of which only so many bits may be in use.
type integerType struct {
	dtype tensor.DType
	bits  int
}

var (
	// packedMovers pass the elements of input 0 on as they are, and packedReaders make something else of them.
	packedMovers  = []string{"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}
	packedReaders = []string{
		"Cast", "Shape", "Size", "QuantizeLinear", "DequantizeLinear",
		microsoft + "QuantizeLinear", microsoft + "DequantizeLinear", microsoft + "GatherBlockQuantized",
	}
)

// unpacked spreads each byte along the last axis into 8/bits elements. The low bits come first.
func unpacked(bytes *graph.Node, t integerType) *graph.Node {
	if t.bits == 8 || bytes.Err() != nil {
		return bytes
	}
	g, shape, perByte := bytes.Graph(), bytes.Shape(), 8/t.bits
	shifts := g.Const(tensor.Of(mapped(span(0, perByte), func(i int) uint8 { return uint8(i * t.bits) })))
	fields := bytes.Unsqueeze(-1).ShiftRight(shifts).And(g.Int(1<<t.bits - 1))
	if t.dtype == tensor.Int8 {
		sign := g.Int(1 << (t.bits - 1))
		fields = fields.Xor(sign).Cast(tensor.Int8).Sub(sign)
	}
	last := len(shape) - 1
	return fields.Reshape(shape[:last], shape[last].Mul(perByte))
}

// admitPacked refuses a packed input to an op that would take it for bytes.
func (c *call) admitPacked(i int) {
	t, isPacked := c.packed[c.node.Input[i]]
	switch op := c.node.GetOpType(); {
	case !isPacked || slices.Contains(packedReaders, op):
	case i == 0 && slices.Contains(packedMovers, op):
		c.notePacked(t)
	default:
		c.check(unsupported("input %d holds integers of %d bits", i, t.bits))
	}
}

// notePacked records that the call's result has the type t, if that is less than a byte.
func (c *call) notePacked(t integerType) {
	if 0 < t.bits && t.bits < 8 && c.wants(0) {
		c.packed[c.node.Output[0]] = t
	}
}

// integerTypeOf returns the type of an input of integers.
func (c *call) integerTypeOf(i int) integerType {
	dtype := c.input(i).DType()
	if t, isPacked := c.packed[c.node.Input[i]]; isPacked {
		return t
	}
	return integerType{dtype, 8 * dtype.Size()}
}
