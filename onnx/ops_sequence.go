package onnx

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A container is a sequence, or an optional of no item or one. Which nodes it holds is known while importing, so it
// leaves no trace in a plan. Among the model's values a node of no meaning stands for it.
type container struct {
	optional bool
	items    []*graph.Node
}

// maxItems bounds the items of all the sequences of one import together.
const maxItems = 1 << 24

func (c *call) contain(optional bool, items []*graph.Node) *graph.Node {
	if *c.items += len(items); *c.items > maxItems {
		c.check(unsupported("the sequences come to over %d items", maxItems))
	}
	for _, x := range items {
		c.require(optional || c.sound(x).DType() == items[0].DType() && c.containers[x] == nil, "a sequence holds tensors of one dtype")
	}
	stand := c.g.Const(tensor.Scalar(false))
	c.containers[stand] = &container{optional, items}
	return stand
}

// sequence returns the items of an input. The caller must not change the list.
func (c *call) sequence(i int) []*graph.Node {
	s := c.containers[c.anyInput(i)]
	c.require(s != nil && !s.optional, "input %d must be a sequence", i)
	return s.items
}

// place returns an input that is a position among so many, counted from the front. It may be one past the last if
// that is allowed.
func (c *call) place(i, count, past int) int {
	at := c.static(c.dims(c.sound(c.typedInput(i, ir.Signed).Reshape()))[0])
	if at < -count || at >= count+past {
		c.check(fmt.Errorf("%w: position %d is out of range for a sequence of %d", graph.ErrIndex, at, count))
	}
	if at < 0 {
		return at + count
	}
	return at
}

func sequenceEmpty(c *call) *graph.Node {
	c.ignore("dtype") // the first item brings its own
	return c.contain(false, nil)
}

func sequenceConstruct(c *call) *graph.Node { return c.contain(false, c.allInputs()) }

func sequenceLength(c *call) *graph.Node { return c.g.DimValue(len(c.sequence(0))) }

func sequenceAt(c *call) *graph.Node {
	items := c.sequence(0)
	return items[c.place(1, len(items), 0)]
}

func sequenceInsert(c *call) *graph.Node {
	items := c.sequence(0)
	at := len(items)
	if c.has(2) {
		at = c.place(2, len(items), 1)
	}
	return c.contain(false, slices.Concat(items[:at], []*graph.Node{c.input(1)}, items[at:]))
}

func sequenceErase(c *call) *graph.Node {
	items := c.sequence(0)
	c.require(len(items) > 0, "the sequence is empty")
	at := len(items) - 1
	if c.has(1) {
		at = c.place(1, len(items), 0)
	}
	return c.contain(false, slices.Concat(items[:at], items[at+1:]))
}

func concatFromSequence(c *call) *graph.Node {
	items, axis := c.sequence(0), c.integer("axis", ir.MaxRank+1)
	c.require(len(items) > 0, "the sequence is empty")
	if c.flag("new_axis") {
		return graph.Stack(axis, items...)
	}
	return graph.Concat(axis, items...)
}

func splitToSequence(c *call) *graph.Node {
	x := c.input(0)
	axis, keeps := c.axis(c.integer("axis", 0), x.Rank()), c.integer("keepdims", 1) != 0 || c.has(1)
	sizes := []graph.Dim{fixed(1)}
	if c.has(1) {
		sizes = c.dims(c.typedInput(1, ir.Signed))
	}
	if !c.has(1) || c.input(1).Rank() == 0 {
		length, chunk := c.static(x.Dim(axis)), c.static(sizes[0])
		c.require(chunk > 0, "the split is %d, but must be positive", chunk)
		if length/chunk > maxFolded {
			c.check(unsupported("it makes over %d parts", maxFolded))
		}
		for sizes = nil; length > 0; length -= chunk {
			sizes = append(sizes, fixed(min(length, chunk)))
		}
	}
	var total graph.Dim
	for _, size := range sizes {
		total = total.Add(size)
	}
	shape, start := x.Shape(), fixed(0)
	x = c.shaped(x, shape[:axis], total, shape[axis+1:])
	return c.contain(false, mapped(sizes, func(size graph.Dim) *graph.Node {
		part := x.Slice(axis, start, start.Add(size))
		if start = start.Add(size); !keeps {
			return part.Squeeze(axis)
		}
		return part
	}))
}

func sequenceMap(c *call) []*graph.Node {
	body, count := c.subgraph("body"), len(c.sequence(0))
	results := make([][]*graph.Node, len(body.declared.Output))
	for item := range count {
		inputs := mapped(span(0, len(c.node.Input)), func(i int) *graph.Node {
			if c.containers[c.anyInput(i)] == nil {
				return c.input(i)
			}
			c.require(len(c.sequence(i)) == count, "the sequences have %d and %d items", count, len(c.sequence(i)))
			return c.sequence(i)[item]
		})
		for i, y := range c.instantiate(body, c.g.DimValue(item), inputs...) {
			results[i] = append(results[i], y)
		}
	}
	c.inputsRead = len(c.node.Input)
	return mapped(results, func(items []*graph.Node) *graph.Node { return c.contain(false, items) })
}

func optional(c *call) *graph.Node {
	if c.ignore("type"); !c.has(0) {
		return c.contain(true, nil)
	}
	return c.contain(true, []*graph.Node{c.anyInput(0)})
}

// element returns what the input holds if it is an optional, and else the input. Either may be nil.
func (c *call) element() *graph.Node {
	if !c.has(0) {
		return nil
	}
	switch o := c.containers[c.anyInput(0)]; {
	case o == nil || !o.optional:
		return c.anyInput(0)
	case len(o.items) > 0:
		return o.items[0]
	}
	return nil
}

func optionalHasElement(c *call) *graph.Node { return c.g.Const(tensor.Scalar(c.element() != nil)) }

func optionalGetElement(c *call) *graph.Node {
	x := c.element()
	c.require(x != nil, "the optional is empty")
	return x
}
