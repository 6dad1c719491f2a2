package ir

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/tensor"
)

// MaxRank is the most axes that a node may have.
const MaxRank = 32

// A check is a condition on two lengths. A rule states it once: it is decided at once where the
// lengths are known, and otherwise waits in the node for Infer.
type check struct {
	a, b     Dim
	orLess   bool // a <= b is enough; otherwise they must be equal
	sentinel error
	format   string // takes a and b
}

func (c check) holds(a, b int) bool { return a == b || c.orLess && a < b }

// A checker applies a rule to a node, and keeps the first mistake.
type checker struct {
	*Node
	err error
}

func applyRule(n *Node) error {
	c := checker{Node: n}
	row := n.Op.Row()
	if row.Arity != Variadic && len(n.Args) != row.Arity {
		return n.Errorf(ErrNode, "it takes %d operands", row.Arity)
	}
	for _, operand := range n.Args {
		n.fed = n.fed || operand.fed
	}
	c.givenDims(n.Shape)
	c.givenDims(n.Dims)
	if c.err == nil {
		ruleOf(n.Op)(&c)
	}
	if c.err != nil {
		return c.err
	}
	if n.Type == 0 && n.Untyped == nil || n.Type != 0 && n.Type.Size() == 0 {
		return n.Errorf(ErrDType, "%v is not a dtype", n.Type)
	}
	if err := checkSize(n.Shape, n.Type); err != nil {
		return n.Errorf(ErrShape, "%w", err)
	}
	if n.givesDims() {
		for _, d := range n.FedDims() {
			if s := d.symbol(); s != nil && s.input == nil {
				s.input = n
			}
		}
	}
	return nil
}

// checkSize checks a shape as far as it is known. Empty axes count as 1, so that strides cannot overflow either.
func checkSize(shape []Dim, t tensor.DType) error {
	if len(shape) > MaxRank {
		return fmt.Errorf("rank %d is over the limit of %d", len(shape), MaxRank)
	}
	bytes := Fixed(max(t.Size(), 1))
	for _, d := range shape {
		if d.Err() != nil {
			return d.Err()
		}
		if d.size < 0 {
			return fmt.Errorf("%v has a negative length", slices.Clone(shape))
		}
		bytes = bytes.Mul(Fixed(max(d.size, 1)))
	}
	if bytes.Err() != nil {
		return fmt.Errorf("the size of %v overflows", slices.Clone(shape))
	}
	return nil
}

func (c *checker) fail(sentinel error, format string, args ...any) {
	if c.err == nil {
		c.err = c.Errorf(sentinel, format, args...)
	}
}

// givenDims checks the Dims that came from the caller.
func (c *checker) givenDims(dims []Dim) {
	for _, d := range dims {
		if d.Err() != nil {
			c.fail(ErrShape, "%w", d.Err())
		}
		for _, s := range d.symbols() {
			c.fed = true
			introduced := c.givesDims() && s.isGivenBy(c.Node)
			if s.graph != c.Graph {
				c.fail(ErrShape, "dim %q belongs to another graph", s.name)
			} else if s.input == nil && !introduced {
				c.fail(ErrShape, "no input has a dim named %q", s.name)
			}
		}
	}
}

func (c *checker) require(condition check) {
	a, b := condition.a, condition.b
	switch err := cmp.Or(a.Err(), b.Err()); {
	case err != nil:
		c.fail(ErrShape, "%w", err)
	case a.Equal(b):
	case a.expr != nil || b.expr != nil:
		c.checks = append(c.checks, condition)
	case !condition.holds(a.size, b.size):
		c.fail(condition.sentinel, condition.format, a, b)
	}
}

// same requires two lengths to be equal, and returns the better known.
func (c *checker) same(a, b Dim, format string) Dim {
	c.require(check{a: a, b: b, sentinel: ErrShape, format: format})
	if b.expr == nil {
		return b
	}
	return a
}

func (c *checker) atMost(a, b Dim, sentinel error, format string) {
	c.require(check{a: a, b: b, orLess: true, sentinel: sentinel, format: format})
}

// sameBut requires two shapes to be equal but for one axis, or for none if that is -1.
func (c *checker) sameBut(axis int, a, b []Dim) {
	if len(a) != len(b) {
		c.fail(ErrShape, "%v and %v differ in rank", a, b)
		return
	}
	for i := range a {
		if i != axis {
			c.same(a[i], b[i], "lengths %v and %v must be equal")
		}
	}
}

// broadcast joins two shapes by NumPy's rule, in which only an axis known to be 1 stretches.
func (c *checker) broadcast(a, b []Dim) []Dim {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	if len(a) == 0 {
		return b
	}
	shape := make([]Dim, max(len(a), len(b)))
	for axis := range shape {
		x, y := fromEnd(a, len(shape)-axis), fromEnd(b, len(shape)-axis)
		switch {
		case x.Is(1):
			shape[axis] = y
		case y.Is(1):
			shape[axis] = x
		case x.expr == nil && y.expr == nil:
			shape[axis] = c.same(x, y, "lengths %v and %v do not broadcast")
		default:
			shape[axis] = c.same(x, y, "lengths %v and %v must be equal, since a named dim never stretches")
		}
	}
	return shape
}

func fromEnd(shape []Dim, back int) Dim {
	if back > len(shape) {
		return Fixed(1)
	}
	return shape[len(shape)-back]
}

// data requires operands to share a dtype that the op takes, and returns it.
func (c *checker) data(operands ...*Node) tensor.DType {
	t := operands[0].Type
	for _, operand := range operands[1:] {
		if operand.Type != t {
			c.fail(ErrDType, "%v and %v do not mix; use Cast", t, operand.Type)
		}
	}
	if types := c.Op.Row().Types; t != 0 && !types.Has(t) {
		c.fail(ErrDType, "it takes %v, not %v; use Cast", types, t)
	}
	return t
}

func (c *checker) typed(operand *Node, role string, types Types) {
	if !types.Has(operand.Type) {
		c.fail(ErrDType, "%s must be %v, not %s", role, types, operand.Describe())
	}
}

func (c *checker) rank(shape []Dim, role string, rank int) bool {
	if len(shape) != rank {
		c.fail(ErrShape, "%s must have rank %d, not the shape %v", role, rank, shape)
	}
	return len(shape) == rank
}

// axes reports whether Axes are distinct axes of the first operand.
func (c *checker) axes() bool {
	var seen [MaxRank]bool
	rank := len(c.Args[0].Shape)
	for _, axis := range c.Axes {
		if axis < 0 || axis >= rank || seen[axis] {
			c.fail(ErrAxis, "%v are not distinct axes for rank %d", c.Axes, rank)
			return false
		}
		seen[axis] = true
	}
	return true
}

// axis returns the one axis of the first operand that the op works on.
func (c *checker) axis() (int, bool) {
	if len(c.Axes) != 1 {
		c.fail(ErrAxis, "it takes one axis, not %v", c.Axes)
		return 0, false
	}
	return c.Axes[0], c.axes()
}

// shapeInFormat returns shape as text that is safe within a format string.
func shapeInFormat(shape []Dim) string { return strings.ReplaceAll(fmt.Sprint(shape), "%", "%%") }
