// Package layout chooses the order in which each node's elements lie in memory.
//
// Most lie in row-major order. Convolutions want their channels, axis 1, innermost, so that a vector holds the
// channels of one pixel. That order spreads from them through every op that leaves the channels where they are,
// so a network is transposed only at its edges.
package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
)

// Order is a way for the axes of a shape to lie in memory.
type Order uint8

// The orders.
const (
	RowMajor     Order = iota
	ChannelsLast       // axis 1 innermost, and the others in order
)

// Walk returns m with its axes from the outermost in memory to the innermost.
func (o Order) Walk(m affine.Map) affine.Map {
	if o == RowMajor {
		return m
	}
	return m.Move(1, len(m.Dims)-1)
}

// Place returns where an axis other than the channels comes in a Walk.
func (o Order) Place(axis int) int {
	if o == ChannelsLast && axis > 1 {
		return axis - 1
	}
	return axis
}

// Dense returns the map of a shape that lies in this order with no gaps.
func (o Order) Dense(dims []int) affine.Map {
	if o == RowMajor {
		return affine.Dense(dims)
	}
	return affine.Dense(o.Walk(affine.Dense(dims)).Dims).Move(len(dims)-1, 1)
}

// Layouts is a table of the order of each node.
type Layouts struct {
	nodes        []*ir.Node
	shapes       *ir.Shapes
	channelsLast map[*ir.Node]bool
	bodies       []*Layouts
}

// Assign chooses the layouts of nodes, which come after their operands.
func Assign(nodes []*ir.Node, shapes *ir.Shapes) *Layouts {
	l := &Layouts{nodes: nodes, shapes: shapes, channelsLast: map[*ir.Node]bool{}}
	// A convolution's padding is a Concat. It goes channels last even if what it pads does not, since it copies anyway.
	for _, n := range slices.Backward(nodes) {
		for _, image := range l.images(n) {
			if image.Op == ir.Concat || image.Op == ir.Cast && convolves(n) && image.Args[0].Op == ir.Concat { // bytes are padded first
				l.channelsLast[image] = true
			}
		}
	}
	for _, n := range nodes {
		if convolves(n) || len(l.channelsLast) > 0 && l.keepsChannels(n) && slices.ContainsFunc(n.Args, l.isChannelsLast) {
			l.channelsLast[n] = true
		}
	}
	return l
}

// AssignBody is Assign for the nodes of a body that lies among those of l.
func (l *Layouts) AssignBody(nodes []*ir.Node) *Layouts {
	body := Assign(nodes, l.shapes)
	l.bodies = append(l.bodies, body)
	return body
}

// OfBodies adds to a table the order of each node in the bodies so far, and of their parameters.
func (l *Layouts) OfBodies(orders map[*ir.Node]Order) {
	for _, body := range l.bodies {
		for _, n := range body.nodes {
			orders[n] = body.Of(n)
			for _, arg := range n.Args {
				if arg.Op == ir.Param {
					orders[arg] = RowMajor
				}
			}
		}
		body.OfBodies(orders)
	}
}

// Of returns n's order.
func (l *Layouts) Of(n *ir.Node) Order {
	if l.channelsLast[n] {
		return ChannelsLast
	}
	return RowMajor
}

func (l *Layouts) isChannelsLast(n *ir.Node) bool { return l.channelsLast[n] }

func convolves(n *ir.Node) bool { return n.Op == ir.Conv || n.Op == ir.ConvTranspose }

// images returns the operands that n would like to have their channels last.
func (l *Layouts) images(n *ir.Node) []*ir.Node {
	switch {
	case convolves(n):
		return n.Args[:1]
	case n.Op == ir.ConvKernel, l.channelsLast[n]:
		return n.Args
	}
	return nil
}

// keepsChannels reports whether the axes 0 and 1 of n are those of its operands, with more after them.
func (l *Layouts) keepsChannels(n *ir.Node) bool {
	if len(n.Shape) < 3 {
		return false
	}
	switch class := n.Op.Row().Class; {
	case class == ir.Elementwise, class == ir.Comparison, n.Op == ir.Broadcast:
		return !slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return l.channelsLast[arg] && len(arg.Shape) < len(n.Shape) })
	case n.Op == ir.Slice, n.Op == ir.Concat:
		return true
	case n.Op == ir.Reshape:
		from := n.Args[0].Shape
		return len(from) >= 3 && ir.SameShape(from[:2], n.Shape[:2])
	case class == ir.Reduction, class == ir.IndexReduction, n.Op == ir.Unfold, n.Op == ir.Fold, n.Op == ir.Take, n.Op == ir.ScatterAdd:
		return len(n.Args[0].Shape) >= 3 && !slices.ContainsFunc(n.Axes, func(axis int) bool { return axis < 2 })
	}
	return false
}

// String lists the nodes with their shapes, and marks those that lie channels last.
func (l *Layouts) String() string {
	var text strings.Builder
	for _, n := range l.nodes {
		fmt.Fprintf(&text, "n%d %v%v = %v", n.ID, n.Type, l.shapes.Of(n), n.OpName())
		for _, arg := range n.Args {
			if n.Op != ir.Var { // whose first value is no part of a run
				fmt.Fprintf(&text, " n%d", arg.ID)
			}
		}
		if l.channelsLast[n] {
			text.WriteString(", channels last")
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Verify checks that each node that lies channels last has channels, and is of an op that lowering can lay out so.
func (l *Layouts) Verify() error {
	for _, n := range l.nodes {
		if l.channelsLast[n] && (len(n.Shape) < 3 || !convolves(n) && !l.keepsChannels(n)) {
			return fmt.Errorf("%s cannot lie channels last", n.Label())
		}
	}
	return nil
}
