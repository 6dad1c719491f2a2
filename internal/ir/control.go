package ir

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/tensor"
)

// Control describes the bodies of an If, a Scan or a While.
//
// A body has no graph of its own. It is the nodes that lead from its parameters and its captures to what is wanted of
// it. The control node's operands are the condition or the first states, then a Scan's sequences, and then the
// captures: the nodes that the bodies take from outside. A Final or a Yield reads one result, and a Yield may pick
// any node of the body. So a gradient can ask a Scan that exists for the values that it needs.
//
// A parameter is most often a Param, but may be any node, which the body is then given and does not compute.
// That is how the reverse Scan of a gradient reads the forward body's values without a copy of its nodes.
type Control struct {
	// States are the parameters that hold a loop's state, and Next their values for the following trip.
	States, Next []*Node
	// Slices are the parameters that hold one slice of each of a Scan's sequences.
	Slices []*Node
	// Cond says whether a While makes another trip.
	Cond *Node
	// Reverse has a Scan go from the last slice to the first. Its results stay in the order of the slices.
	Reverse bool
}

// Params returns the parameters, in the order of the operands that they start from.
func (c *Control) Params() []*Node { return slices.Concat(c.States, c.Slices) }

// Captures returns the operands of a control node that its bodies read as they are.
func (n *Node) Captures() []*Node {
	if n.Op == If {
		return n.Args[1:]
	}
	return n.Args[len(n.Control.States)+len(n.Control.Slices):]
}

// Trips returns the length of a Scan's sequences.
func (n *Node) Trips() Dim { return n.Args[len(n.Control.States)].Shape[0] }

// IsResult reports whether n reads a result of the control node that is its operand.
func (n *Node) IsResult() bool { return n.Op == Final || n.Op == Yield }

// BodyReferences returns the nodes of bodies that n mentions besides its operands.
func (n *Node) BodyReferences() []*Node {
	c := n.Control
	if c == nil {
		return n.Picks
	}
	nodes := slices.Concat(c.States, c.Next, c.Slices)
	if c.Cond != nil {
		nodes = append(nodes, c.Cond)
	}
	return nodes
}

func (c *checker) param() { c.fed = true }

// control checks what the three control ops share. Their own value means nothing.
func (c *checker) control() bool {
	c.Type, c.Shape = tensor.Bool, nil
	if c.Control == nil {
		c.fail(ErrNode, "it has no bodies")
		return false
	}
	states, params := len(c.Control.States), c.Control.Params()
	if len(c.Control.Next) != states || len(c.Args) < max(len(params), 1) {
		c.fail(ErrShape, "it has %d states, but the body returned %d", states, len(c.Control.Next))
		return false
	}
	if !c.inBodies(slices.Concat(c.Args, c.BodyReferences())) {
		return false
	}
	for i, next := range c.Control.Next {
		c.alike(c.Args[i], next, fmt.Sprintf("state %d starts as %%s, but the body returns %%s", i))
		c.alike(c.Args[i], params[i], "a state is %s, but its parameter is %s")
	}
	return c.err == nil
}

// inBodies requires nodes that are values of this graph.
func (c *checker) inBodies(nodes []*Node) bool {
	if c.err = c.Graph.CheckOperands(nodes); c.err != nil {
		return false
	}
	for _, n := range nodes {
		if n.Type == 0 {
			c.fail(ErrDType, "an untyped number needs a dtype here; give it one with Cast")
		} else if n.Control != nil {
			c.fail(ErrNode, "%s is no value", n.Label())
		}
	}
	return c.err == nil
}

// alike requires two nodes to have one dtype and shape. The format takes their descriptions.
func (c *checker) alike(a, b *Node, format string) {
	switch {
	case a.Type != b.Type:
		c.fail(ErrDType, format, a.Describe(), b.Describe())
	case !MayEqual(a.Shape, b.Shape):
		c.fail(ErrShape, format, a.Describe(), b.Describe())
	case !SameShape(a.Shape, b.Shape):
		both := fmt.Sprintf(format, shapeInFormat(a.Shape), shapeInFormat(b.Shape))
		for axis, d := range a.Shape {
			c.same(d, b.Shape[axis], both+": lengths %v and %v must be equal")
		}
	}
}

func (c *checker) condition(cond *Node) {
	c.typed(cond, "the condition", Bools)
	c.rank(cond.Shape, "the condition", 0)
}

func (c *checker) branch() {
	if !c.control() {
		return
	}
	if c.condition(c.Args[0]); len(c.BodyReferences()) > 0 {
		c.fail(ErrNode, "a branch has no parameters")
	}
}

func (c *checker) while() {
	switch {
	case !c.control():
	case c.Control.Cond == nil || len(c.Control.Slices) > 0:
		c.fail(ErrNode, "it needs a condition, and takes no sequences")
	default:
		c.condition(c.Control.Cond)
	}
}

func (c *checker) scan() {
	if !c.control() {
		return
	}
	if len(c.Control.Slices) == 0 || c.Control.Cond != nil {
		c.fail(ErrShape, "it needs a sequence, which gives the number of trips; use Iota")
	}
	for i, slice := range c.Control.Slices {
		sequence := c.Args[len(c.Control.States)+i]
		if len(sequence.Shape) == 0 {
			c.fail(ErrShape, "sequence %d is a scalar, but needs an axis to go along", i)
			return
		}
		c.same(c.Trips(), sequence.Shape[0], "the sequences' lengths %v and %v must be equal")
		c.alike(&Node{Type: sequence.Type, Shape: sequence.Shape[1:]}, slice, "a slice is %s, but its parameter is %s")
	}
}

func (c *checker) final() {
	loop := c.Args[0]
	if loop.Control == nil || c.Step < 0 || c.Step >= len(loop.Control.States) {
		c.fail(ErrNode, "its operand has no state %d", c.Step)
		return
	}
	c.Type, c.Shape = loop.Args[c.Step].Type, loop.Args[c.Step].Shape
}

func (c *checker) yield() {
	switch control := c.Args[0]; {
	case !c.inBodies(c.Picks):
	case control.Op == If && len(c.Picks) == 2:
		c.alike(c.Picks[0], c.Picks[1], "one branch returns %s, but the other returns %s")
		c.Type, c.Shape = c.Picks[0].Type, slices.Clone(c.Picks[0].Shape)
		for axis := 0; c.err == nil && axis < len(c.Shape); axis++ {
			if d := c.Picks[1].Shape[axis]; d.expr == nil {
				c.Shape[axis] = d
			}
		}
	case control.Op == Scan && len(c.Picks) == 1:
		c.Type, c.Shape = c.Picks[0].Type, append([]Dim{control.Trips()}, c.Picks[0].Shape...)
	default:
		c.fail(ErrNode, "it picks a node from each branch of an If, or one from the body of a Scan")
	}
}
