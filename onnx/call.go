package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// A call is one ONNX node while it is imported. It notes which inputs and attributes the op reads, because
// one that is left over, perhaps from another opset, would have changed the result.
//
// Its methods leave the op by a panic that build catches, so an op reads as its formula does.
type call struct {
	*importer
	node  *schema.Node
	site  ir.Site
	opset int

	// replace, if set, gives the operands that the op sees in place of the node's inputs.
	replace func(name string, operand *graph.Node) *graph.Node

	inputsRead     int
	attributesRead []string
}

func (im *importer) callOf(n *schema.Node, site ir.Site) *call {
	return &call{importer: im, node: n, site: site, opset: im.opsetAt(n)}
}

type failure struct{ err error }

// attempt calls build, and returns the failure that ends it.
func attempt(build func() []*graph.Node) (results []*graph.Node, err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			results, err = nil, caught.err
		default:
			panic(caught)
		}
	}()
	return build(), nil
}

// build returns a node for each of the call's outputs.
func (c *call) build() ([]*graph.Node, error) { return attempt(c.results) }

func (c *call) results() []*graph.Node {
	results := ops[c.node.GetOpType()].build(c)
	c.require(len(results) > 0, "it has no outputs")
	for _, y := range results {
		c.sound(y)
	}
	results[0] = c.sound(cmp.Or(c.foldedArithmetic(), c.respelled(results[0])))
	for i := c.inputsRead; i < len(c.node.Input); i++ {
		c.require(!c.has(i), "it takes no input %d in opset %d", i, c.opset)
	}
	for i := len(results); i < len(c.node.Output); i++ {
		c.require(c.node.Output[i] == "", "it has no output %d", i)
	}
	for _, a := range c.node.Attribute {
		// The first opsets had consumed_inputs, a hint about memory.
		known := slices.Contains(c.attributesRead, a.GetName()) || a.GetName() == "consumed_inputs"
		c.require(known, "it takes no attribute %q in opset %d", a.GetName(), c.opset)
	}
	return results
}

func (c *call) check(err error) {
	if err != nil {
		panic(failure{fmt.Errorf("%s at %s: %w", c.site.Called, c.site.Source, err)})
	}
}

func (c *call) require(holds bool, format string, args ...any) {
	if !holds {
		c.check(malformed(format, args...))
	}
}

// sound returns x if it has no error, so that its shape can be relied on.
func (c *call) sound(x *graph.Node) *graph.Node {
	if x.Err() != nil {
		panic(failure{x.Err()})
	}
	return x
}

// has reports whether an optional input is there.
func (c *call) has(i int) bool { return i < len(c.node.Input) && c.node.Input[i] != "" }

func (c *call) input(i int) *graph.Node {
	x := c.anyInput(i)
	c.require(c.containers[x] == nil, "input %d must be a tensor, not a sequence or an optional", i)
	return x
}

// anyInput returns an input that may also stand for a sequence or an optional.
func (c *call) anyInput(i int) *graph.Node {
	c.require(c.has(i), "input %d is missing", i)
	c.inputsRead = max(c.inputsRead, i+1)
	x, err := c.value(c.node.Input[i])
	c.check(err)
	if c.admitPacked(i); c.replace != nil {
		return c.replace(c.node.Input[i], x)
	}
	return x
}

// optional returns an input, or nil if it is absent.
func (c *call) optional(i int) *graph.Node {
	if !c.has(i) {
		return nil
	}
	return c.input(i)
}

// wants reports whether the node names an optional output.
func (c *call) wants(i int) bool { return i < len(c.node.Output) && c.node.Output[i] != "" }

// image returns an input of the form [batch, channels, spatial...].
func (c *call) image(i int, types ir.Types) *graph.Node {
	x := c.typedInput(i, types)
	c.require(x.Rank() > 2, "input %d must be [batch, channels, spatial axes], not %v", i, x.Shape())
	return x
}

func spatialAxes(x *graph.Node) []int { return span(2, x.Rank()) }

// nonEmpty reports whether an optional input is there. Exporters also write an empty tensor for one that is not.
func (c *call) nonEmpty(i int) bool { return c.has(i) && !is(product(c.input(i).Shape()), 0) }

// allInputs returns the operands of a variadic op, which has at least one.
func (c *call) allInputs() []*graph.Node {
	operands := []*graph.Node{c.input(0)}
	for i := 1; i < len(c.node.Input); i++ {
		operands = append(operands, c.input(i))
	}
	return operands
}

// typedInput returns an input whose dtype must be one of types.
func (c *call) typedInput(i int, types ir.Types) *graph.Node {
	x := c.input(i)
	c.require(types.Has(x.DType()), "input %d must hold %v, not %v", i, types, x.DType())
	return x
}

// shaped returns x, which must have the given shape. Dynamic lengths are checked when they are known.
func (c *call) shaped(x *graph.Node, dims ...any) *graph.Node {
	want := graphir.Node(c.sound(c.g.Zeros(tensor.Bool, dims...))).Shape
	got := graphir.Node(c.sound(x)).Shape
	if ir.SameShape(got, want) {
		return x
	}
	if !ir.MayEqual(got, want) {
		c.check(fmt.Errorf("%w: an operand is %v, but must be %v", graph.ErrShape, got, want))
	}
	for axis, length := range want { // one at a time, or two that are wrong could have the right product
		x = reshaped(x, x.Shape()[:axis], graphir.WrapDim(length), x.Shape()[axis+1:])
	}
	return x
}

// single returns an input of one element as a scalar.
func (c *call) single(i int) *graph.Node { return c.sound(c.input(i).Reshape()) }

// dims returns the elements of x, which decide a shape. Floats are truncated.
func (c *call) dims(x *graph.Node) []graph.Dim {
	dims, err := c.folder.fold(graphir.Node(c.sound(x.Cast(tensor.Int64))))
	c.check(err)
	return mapped(dims, graphir.WrapDim)
}

// shape returns an input that holds something for each axis.
func (c *call) shape(i int) []graph.Dim {
	dims := c.dims(c.typedInput(i, ir.Integers))
	c.require(len(dims) <= ir.MaxRank, "input %d is for %d axes, and the limit is %d", i, len(dims), ir.MaxRank)
	return dims
}

func (c *call) static(d graph.Dim) int {
	n, static := d.Static()
	if !static {
		c.check(fmt.Errorf("%w: it needs a number in place of %v", ErrDynamic, d))
	}
	return n
}

// axes returns the list that is the attribute "axes" before an opset, and input i from then on. It may be absent.
func (c *call) axes(i, since int) []int {
	switch {
	case c.opset < since:
		return c.ints("axes")
	case c.has(i):
		return mapped(c.shape(i), c.static)
	}
	return nil
}

// axis returns an axis counted from the front.
func (c *call) axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		c.check(fmt.Errorf("%w: axis %d is out of range for rank %d", graph.ErrAxis, axis, rank))
	}
	return (axis + rank) % rank
}

// ignore accepts attributes that have no effect on the supported dtypes and modes.
func (c *call) ignore(names ...string) { c.attributesRead = append(c.attributesRead, names...) }

// attribute returns nil if there is none of that name.
func (c *call) attribute(name string, kind schema.Attribute_Kind) *schema.Attribute {
	c.attributesRead = append(c.attributesRead, name)
	for _, a := range c.node.Attribute {
		if a.GetName() == name {
			// The first files did not give the kind.
			c.require(a.GetType() == kind || a.Type == nil, "attribute %q must be %v, not %v", name, kind, a.GetType())
			return a
		}
	}
	return nil
}

func (c *call) required(name string, kind schema.Attribute_Kind) *schema.Attribute {
	a := c.attribute(name, kind)
	c.require(a != nil, "attribute %q is missing", name)
	return a
}

func (c *call) integer(name string, fallback int) int {
	if a := c.attribute(name, schema.Attribute_INT); a != nil {
		return clamped(a.GetI())
	}
	return fallback
}

// positive returns an attribute that must be there.
func (c *call) positive(name string) int {
	n := clamped(c.required(name, schema.Attribute_INT).GetI())
	c.require(n > 0, "%s is %d, but must be positive", name, n)
	return n
}

func (c *call) flag(name string) bool { return c.integer(name, 0) != 0 }

func (c *call) ints(name string) []int {
	return clampedAll(c.attribute(name, schema.Attribute_INTS).GetInts())
}

func (c *call) float(name string, fallback float32) float64 {
	if a := c.attribute(name, schema.Attribute_FLOAT); a != nil {
		return float64(a.GetF())
	}
	return float64(fallback)
}

func (c *call) text(name, fallback string) string {
	if a := c.attribute(name, schema.Attribute_STRING); a != nil {
		return string(a.S)
	}
	return fallback
}

// choice returns an attribute that must be one of the options. The first is its default.
func (c *call) choice(name string, options ...string) string {
	chosen := c.text(name, options[0])
	c.require(slices.Contains(options, chosen), "%s is %q, not one of %q", name, chosen, options)
	return chosen
}

func (c *call) tensor(t *schema.Tensor) *graph.Node {
	c.require(t != nil, "a tensor attribute is empty")
	x, err := c.stored(t)
	c.check(err)
	c.notePacked(packedTypeOf(t))
	return x
}

// dtypeOr returns the dtype that an attribute names, if it does.
func (c *call) dtypeOr(name string, fallback tensor.DType) tensor.DType {
	if number := c.integer(name, 0); number != 0 {
		return c.dtype(number)
	}
	return fallback
}

// dtype returns the dtype that has ONNX's number.
func (c *call) dtype(number int) tensor.DType {
	t := dataTypeOf(number)
	if t.dtype == 0 {
		c.check(unsupported("the element type is %s", t.name))
	}
	return t.dtype
}
