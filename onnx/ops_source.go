package onnx

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

func constant(c *call) *graph.Node {
	c.require(len(c.node.Attribute) == 1, "it takes one attribute, not %d", len(c.node.Attribute))
	switch name := c.node.Attribute[0].GetName(); name {
	case "sparse_value":
		return c.dense(c.required(name, schema.Attribute_SPARSE_TENSOR).SparseTensor)
	case "value_float":
		return c.g.Const(tensor.Scalar(c.required(name, schema.Attribute_FLOAT).GetF()))
	case "value_floats":
		return c.g.Const(tensor.Of(c.required(name, schema.Attribute_FLOATS).Floats))
	case "value_int":
		return c.g.Const(tensor.Scalar(c.required(name, schema.Attribute_INT).GetI()))
	case "value_ints":
		return c.g.Const(tensor.Of(c.required(name, schema.Attribute_INTS).Ints))
	case "value_string", "value_strings":
		c.check(unsupported("the element type is STRING"))
	}
	return c.tensor(c.required("value", schema.Attribute_TENSOR).T)
}

// dense spreads a sparse tensor over zeros. It has a flat index for each value, or a row of coordinates.
func (c *call) dense(sparse *schema.SparseTensor) *graph.Node {
	values, indices := c.tensor(sparse.GetValues()), c.tensor(sparse.GetIndices())
	shape := mapped(clampedAll(sparse.Dims), fixed)
	if indices.Rank() == 2 {
		c.require(is(indices.Dim(1), len(shape)), "the indices %v do not suit the shape %v", indices.Shape(), shape)
		place := c.g.Zeros(tensor.Int64, indices.Dim(0))
		for axis, length := range shape {
			place = place.Mul(c.g.DimValue(length)).Add(c.g.Iota(length).Take(indices.Slice(1, axis, axis+1).Squeeze(1), 0))
		}
		indices = place
	}
	numbers := values
	if values.DType() == tensor.Bool {
		numbers = values.Cast(tensor.Uint8)
	}
	return c.g.Zeros(numbers.DType(), product(shape)).ScatterAdd(indices, numbers, 0).Cast(values.DType()).Reshape(shape)
}

func constantOfShape(c *call) *graph.Node {
	if a := c.attribute("value", schema.Attribute_TENSOR); a != nil {
		return c.tensor(a.T).Reshape().BroadcastTo(c.shape(0))
	}
	return c.g.Zeros(tensor.Float32, c.shape(0))
}

// measure returns the shape of an input whose elements the op does not use.
func (c *call) measure(i int) []graph.Dim {
	x := c.input(i)
	c.measured = append(c.measured, graphir.Node(x))
	return x.Shape()
}

func shapeOf(c *call) *graph.Node {
	shape := c.measure(0)
	if rank := len(shape); c.opset >= 15 {
		bound := func(name string, fallback int) int {
			return c.static(position(fixed(c.integer(name, fallback)), fixed(rank), 0, 0))
		}
		start, end := bound("start", 0), bound("end", rank)
		shape = shape[start:max(start, end)]
	}
	if !slices.ContainsFunc(shape, func(d graph.Dim) bool { _, static := d.Static(); return !static }) {
		return c.g.Const(tensor.Of(mapped(shape, c.static)))
	}
	return graph.Concat(0, mapped(shape, func(d graph.Dim) *graph.Node { return c.g.DimValue(d).Reshape(1) })...)
}

func sizeOf(c *call) *graph.Node { return c.g.DimValue(product(c.measure(0))) }

func sequence(c *call) *graph.Node {
	if c.opset >= 27 {
		c.ignore("stash_type") // floats are computed in Float64, which is at least what it can ask for
	}
	start, limit, delta := c.single(0), c.single(1), c.single(2)
	t, wide := start.DType(), tensor.Int64
	c.require(ir.Numbers.Has(t) && limit.DType() == t && delta.DType() == t, "it takes three numbers of one dtype")
	if isFloat(t) {
		wide = tensor.Float64
	}
	start, limit, delta = start.Cast(wide), limit.Cast(wide), delta.Cast(wide)
	first, last, step := c.wholeScalar(start), c.wholeScalar(limit), c.wholeScalar(delta)
	var count graph.Dim
	if first != nil && last != nil && step != nil {
		c.require(!step.Is(0), "the delta is 0")
		count = graphir.WrapDim(steps(last.Sub(*first), *step))
	} else {
		count = c.fractionalSteps(limit.Sub(start).Div(delta))
	}
	values := c.g.Iota(count)
	if first != nil && first.Is(0) && step != nil && step.Is(1) {
		return values.Cast(t)
	}
	return values.Cast(wide).Mul(delta).Add(start).Cast(t)
}

// wholeScalar returns x as a Dim, or nil if it is a float that is not known to be whole.
func (c *call) wholeScalar(x *graph.Node) *ir.Dim {
	dims, err := c.folder.fold(graphir.Node(x))
	c.check(err)
	if dims == nil {
		return nil
	}
	return &dims[0]
}

// steps returns distance / step, rounded up, or 0 if that is negative.
func steps(distance, step ir.Dim) ir.Dim {
	return zero.Sub(zero.Sub(distance).Div(step)).Max(zero)
}

func (c *call) fractionalSteps(quotient *graph.Node) graph.Dim {
	value, err := c.folder.evaluate(quotient)
	c.check(err)
	count := math.Ceil(elements[float64](value)[0])
	c.require(math.Abs(count) < beyond, "the range has %v elements", count)
	return fixed(max(int(count), 0))
}
