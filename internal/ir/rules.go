package ir

import (
	"slices"

	"github.com/tadpole/tadpole/tensor"
)

// A rule checks a node's operands and attributes, and sets its Type and Shape.
type rule func(*checker)

// rules holds the ops that do not just follow the rule of their class.
var rules = [NumOps]rule{
	Input:           (*checker).input,
	Const:           (*checker).constant,
	Var:             (*checker).variable,
	Iota:            (*checker).sequence,
	DimValue:        (*checker).dimValue,
	Identity:        (*checker).identity,
	Cast:            (*checker).cast,
	Bitcast:         (*checker).bitcast,
	Where:           (*checker).where,
	Reshape:         (*checker).reshape,
	Transpose:       (*checker).transpose,
	Broadcast:       (*checker).broadcastTo,
	Slice:           (*checker).slice,
	Take:            (*checker).take,
	TakeAlong:       (*checker).takeAlong,
	Shuffle:         (*checker).shuffle,
	ScatterAdd:      func(c *checker) { c.scatter((*checker).take) },
	ScatterAddAlong: func(c *checker) { c.scatter((*checker).takeAlong) },
	Scatter:         func(c *checker) { c.scatterBy((*checker).take) },
	ScatterAlong:    func(c *checker) { c.scatterBy((*checker).takeAlong) },
	Swaps:           (*checker).swaps,
	Perm:            (*checker).perm,
	TopK:            (*checker).topK,
	Cumulative:      (*checker).cumulative,
	Concat:          (*checker).concat,
	MatMul:          (*checker).matMul,
	Host:            (*checker).host,
	Unfold:          (*checker).unfold,
	Fold:            (*checker).fold,
	Conv:            (*checker).conv,
	ConvTranspose:   (*checker).convTranspose,
	ConvKernel:      (*checker).convKernel,
	Param:           (*checker).param,
	If:              (*checker).branch,
	Scan:            (*checker).scan,
	While:           (*checker).while,
	Final:           (*checker).final,
	Yield:           (*checker).yield,
	Measure:         (*checker).measure,
}

func ruleOf(op Op) rule {
	switch op.Row().Class {
	case Reduction, IndexReduction:
		return (*checker).reduction
	case Elementwise, Comparison:
		if rules[op] == nil {
			return (*checker).elementwise
		}
	default:
	}
	return rules[op]
}

func (c *checker) input() {
	c.fed = true
	c.named()
	if c.IsLength() && (len(c.Dims) != 1 || c.Dims[0].symbol() == nil || c.Type != tensor.Int64 || len(c.Shape) != 0) {
		c.fail(ErrShape, "a length is an int64 scalar that gives one named dim")
	}
}

func (c *checker) named() {
	if c.Name() == "" {
		c.fail(ErrName, "it needs a name")
	}
}

func (c *checker) constant() {
	if c.Untyped != nil {
		return
	}
	switch value := ArrayOf(c.Value); {
	case value != nil && value.Err != nil:
		c.fail(ErrValue, "%w", value.Err)
	case value == nil || value.Type == 0:
		c.fail(ErrValue, "the tensor is nil or has no dtype")
	case !value.Dense():
		c.fail(ErrValue, "the tensor is not dense")
	default:
		c.Type, c.Shape = tensor.DType(value.Type), FixedShape(value.Dims)
	}
}

func (c *checker) variable() {
	c.named()
	initial := c.Args[0]
	if initial.Type == 0 {
		c.fail(ErrDType, "the initial value is untyped; give it a dtype with Cast")
	}
	if initial.fed {
		c.fail(ErrFeed, "the initial value depends on an input or on a named dim")
	}
	c.Type, c.Shape = initial.Type, initial.Shape
}

func (c *checker) sequence() {
	c.rank(c.Shape, "the result", 1)
	c.Type = tensor.Int64
}

func (c *checker) dimValue() {
	if len(c.Dims) != 1 {
		c.fail(ErrShape, "it takes one dim, not %v", c.Dims)
	}
	c.Type, c.Shape = tensor.Int64, nil
}

func (c *checker) elementwise() {
	c.Type, c.Shape = c.data(c.Args...), c.Args[0].Shape
	for _, operand := range c.Args[1:] {
		c.Shape = c.broadcast(c.Shape, operand.Shape)
	}
	if c.Op.Row().Class == Comparison {
		c.Type = tensor.Bool
	}
}

func (c *checker) identity() {
	c.elementwise()
	if c.Composite != nil && c.err == nil {
		c.composite()
	}
	if c.Gradient == nil || c.err != nil {
		return
	}
	if c.err = c.Graph.CheckOperands(c.Gradient.Of); c.err == nil {
		for _, source := range c.Gradient.Of {
			c.typed(source, "an operand of a gradient rule", AllTypes)
		}
	}
}

func (c *checker) cast() {
	c.data(c.Args[0])
	c.Shape = c.Args[0].Shape
}

func (c *checker) bitcast() {
	c.cast()
	if !Numbers.Has(c.Type) || c.Type.Size() != c.Args[0].Type.Size() {
		c.fail(ErrDType, "%v is not a number type of the same size", c.Type)
	}
}

func (c *checker) where() {
	c.typed(c.Args[0], "the condition", Bools)
	c.Type = c.data(c.Args[1:]...)
	c.Shape = c.broadcast(c.broadcast(c.Args[0].Shape, c.Args[1].Shape), c.Args[2].Shape)
}

func (c *checker) reshape() {
	x := c.Args[0]
	c.Type = x.Type
	if err := checkSize(c.Shape, c.Type); err != nil {
		c.fail(ErrShape, "%w", err)
		return
	}
	from, to := Product(x.Shape), Product(c.Shape)
	if !from.Equal(to) {
		c.same(from, to, "%v elements cannot be reshaped to the %v of "+shapeInFormat(c.Shape))
	}
}

func (c *checker) transpose() {
	x := c.Args[0]
	if len(c.Axes) != len(x.Shape) {
		c.fail(ErrAxis, "it must list every axis in its new order, but lists %d of %d", len(c.Axes), len(x.Shape))
	}
	if !c.axes() {
		return
	}
	c.Type, c.Shape = x.Type, make([]Dim, len(c.Axes))
	for i, axis := range c.Axes {
		c.Shape[i] = x.Shape[axis]
	}
}

func (c *checker) broadcastTo() {
	x := c.Args[0]
	c.Type = x.Type
	added := len(c.Shape) - len(x.Shape)
	if added < 0 {
		c.fail(ErrShape, "%v has fewer axes", c.Shape)
		return
	}
	for axis, d := range x.Shape {
		if to := c.Shape[added+axis]; !d.Is(1) && !d.Equal(to) {
			c.same(d, to, "length %v does not match the %v in "+shapeInFormat(c.Shape))
		}
	}
}

// resized returns the axis whose length the caller gave in Shape, and takes the others from the operand.
func (c *checker) resized() (axis int, ok bool) {
	x := c.Args[0]
	if axis, ok = c.axis(); !ok || !c.rank(c.Shape, "the result", len(x.Shape)) {
		return 0, false
	}
	c.Shape = Replace(x.Shape, axis, c.Shape[axis])
	return axis, true
}

func (c *checker) slice() {
	axis, ok := c.resized()
	if !ok || len(c.Dims) != 1 || c.Step == 0 {
		c.fail(ErrValue, "it takes one start and a step that is not zero")
		return
	}
	c.Type = c.Args[0].Type
	start, count, length := c.Dims[0], c.Shape[axis], c.Args[0].Shape[axis]
	if c.Step == 1 {
		stop := start.Add(count)
		const hint = "; to count from the end, subtract from Dim"
		c.atMost(Fixed(0), start, ErrIndex, "the slice's start must be at least %v, not %v"+hint)
		if end, static := stop.Static(); static && end < 0 {
			c.fail(ErrIndex, "the slice's stop must be at least 0, not %d"+hint, end)
		}
		c.atMost(start, stop, ErrIndex, "the slice's start %v is past its stop %v")
		c.atMost(stop, length, ErrIndex, "the slice's stop %v is out of range for length %v")
		return
	}
	// An empty slice reads nothing, so it may lie anywhere.
	reads := count.Min(Fixed(1))
	for _, end := range []Dim{start, start.Add(count.Sub(Fixed(1)).Mul(Fixed(c.Step)))} {
		c.atMost(Fixed(0), end.Mul(reads), ErrIndex, "the slice's positions must be at least %v, not %v")
		c.atMost(end.Add(Fixed(1)).Mul(reads), length, ErrIndex, "the slice's stop %v is out of range for length %v")
	}
}

func (c *checker) reduction() {
	x := c.Args[0]
	c.Type, c.Shape = c.data(x), nil
	if !c.axes() || !slices.IsSorted(c.Axes) {
		c.fail(ErrAxis, "axes %v do not ascend", c.Axes)
		return
	}
	needsElement := c.Op == ArgMax || c.Op == ArgMin || (c.Op == Max || c.Op == Min) && x.Type != tensor.Bool
	for axis, d := range x.Shape {
		if !slices.Contains(c.Axes, axis) {
			c.Shape = append(c.Shape, d)
		} else if needsElement {
			c.atMost(Fixed(1), d, ErrShape, "a reduced axis is empty: it needs at least %v element, and has %v")
		}
	}
	if c.Op.Row().Class == IndexReduction {
		c.Type = tensor.Int64
	}
}

// indexed checks the first two operands of an op that picks along an axis.
func (c *checker) indexed() (axis int, ok bool) {
	x, indices := c.Args[0], c.Args[1]
	c.Type = c.data(x)
	c.typed(indices, "the indices", Integers)
	if axis, ok = c.axis(); !ok {
		return 0, false
	}
	if length := x.Shape[axis]; length.size == 0 {
		c.atMost(Product(indices.Shape).Min(Fixed(1)), length, ErrIndex,
			"every index is out of range for an empty axis: it needs at least %v element, and has %v")
	}
	return axis, true
}

func (c *checker) take() {
	if axis, ok := c.indexed(); ok {
		c.Shape = Replace(c.Args[0].Shape, axis, c.Args[1].Shape...)
	}
}

func (c *checker) takeAlong() {
	if axis, ok := c.indexed(); ok {
		c.sameBut(axis, c.Args[0].Shape, c.Args[1].Shape)
		c.Shape = c.Args[1].Shape
	}
}

func (c *checker) shuffle() {
	x, order := c.Args[0], c.Args[1]
	c.Type, c.Shape = x.Type, x.Shape
	c.typed(order, "the order", Integers)
	if axis, ok := c.axis(); ok && c.rank(order.Shape, "the order", 1) {
		c.same(order.Shape[0], x.Shape[axis], "an order of length %v is no permutation of %v slices")
	}
}

func (c *checker) scatter(gather rule) {
	x, updates := c.Args[0], c.Args[2]
	gather(c)
	c.sameBut(-1, c.Shape, updates.Shape)
	c.Type, c.Shape = c.data(x, updates), x.Shape
}

func (c *checker) scatterBy(gather rule) {
	if c.scatter(gather); c.Combine != Identity && c.Combine != Max && c.Combine != Min {
		c.fail(ErrValue, "it combines by Max or Min, or not at all")
	}
}

func (c *checker) swaps() {
	c.data(c.Args[0])
	c.rank(c.Args[0].Shape, "the swap map", 1)
	c.Type, c.Shape = tensor.Int64, c.Args[0].Shape
}

func (c *checker) perm() {
	c.data(c.Args[0])
	c.rank(c.Args[0].Shape, "the key", 0)
	c.sequence()
}

func (c *checker) topK() {
	if axis, ok := c.resized(); ok {
		c.atMost(c.Shape[axis], c.Args[0].Shape[axis], ErrShape, "k is %v, but the axis has length %v")
	}
	c.Type = tensor.Int64
}

func (c *checker) cumulative() {
	c.Type, c.Shape = c.data(c.Args[0]), c.Args[0].Shape
	c.axis()
	if c.Combine >= NumOps || c.Combine.Row().Class != Reduction {
		c.fail(ErrValue, "it combines by Sum, Prod, Max or Min")
	}
}

func (c *checker) concat() {
	if len(c.Args) == 0 {
		c.fail(ErrNode, "it needs an operand")
		return
	}
	c.Type = c.data(c.Args...)
	axis, ok := c.axis()
	if !ok {
		return
	}
	first := c.Args[0].Shape
	length := first[axis]
	for _, part := range c.Args[1:] {
		if c.sameBut(axis, first, part.Shape); c.err != nil {
			return
		}
		length = length.Add(part.Shape[axis])
	}
	c.Shape = Replace(first, axis, length)
}

func (c *checker) matMul() {
	c.Type = c.data(c.Args...)
	a, b := c.Args[0].Shape, c.Args[1].Shape
	if len(a) < 2 || len(b) < 2 {
		c.fail(ErrShape, "both operands must have rank 2 or more")
		return
	}
	c.same(fromEnd(a, 1), fromEnd(b, 2), "the inner lengths %v and %v must be equal")
	batch := c.broadcast(a[:len(a)-2], b[:len(b)-2])
	c.Shape = slices.Concat(batch, []Dim{fromEnd(a, 2), fromEnd(b, 1)})
}

func (c *checker) host() {
	if c.Call == nil || c.Call.Run == nil {
		c.fail(ErrNode, "it has no function to call")
	}
	for _, operand := range c.Args {
		c.typed(operand, "an operand", AllTypes)
	}
}

// Replace returns a copy of shape in which dims stand for one axis.
func Replace(shape []Dim, axis int, dims ...Dim) []Dim {
	return slices.Concat(shape[:axis], dims, shape[axis+1:])
}
