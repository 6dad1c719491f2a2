package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// sliding returns the record of a convolution or a pool along every axis from the third on, with the
// defaults filled in, or else a failed node. A pool's window has a size.
func sliding(name string, operands []*Node, w ir.Window, pads []int, same bool) (c *ir.Composite, failed *Node) {
	if failed := firstFailure(operands...); failed != nil {
		return nil, failed
	}
	axes := upTo(operands[0].Rank())[2:]
	n := len(axes)
	w.Strides, w.Dilations = orRepeated(w.Strides, 1, n), orRepeated(w.Dilations, 1, n)
	both := orRepeated(pads, 0, n)
	switch err := w.Check(n, w.Size == nil); {
	case err != nil:
		return nil, failOn(operands, ErrValue, "%w", err)
	case same && len(pads) > 0:
		return nil, failOn(operands, ErrValue, "Same leaves no room for the pads %v", pads)
	case len(both) != n && len(both) != 2*n || slices.Min(both) < 0:
		return nil, failOn(operands, ErrValue, "the pads %v must number %d or %d, and not be negative", pads, n, 2*n)
	}
	return &ir.Composite{
		Name: name, Operands: records(operands...), Axes: axes, Window: &w,
		Before: ir.FixedShape(both[:n]), After: ir.FixedShape(both[len(both)-n:]),
	}, nil
}

// orRepeated returns a copy of list or, if it is empty, n times the fallback.
func orRepeated(list []int, fallback, n int) []int {
	if len(list) == 0 {
		return slices.Repeat([]int{fallback}, n)
	}
	return slices.Clone(list)
}

func padSame(c *ir.Composite, taps []ir.Dim) {
	for i, axis := range c.Axes {
		c.Before[i], c.After[i] = c.Window.SamePads(i, c.Operands[0].Shape[axis], taps[i], false)
	}
}

// padded lengthens the axes at their starts and ends with a fill. A negative count crops instead.
func (x *Node) padded(axes []int, before, after []ir.Dim, fill *Node) *Node {
	zero := ir.Fixed(0)
	for i, axis := range axes {
		if x.Err() != nil {
			break
		}
		length := x.shape()[axis].Add(before[i]).Add(after[i])
		if start, end := before[i].Max(zero), after[i].Max(zero); !start.Is(0) || !end.Is(0) {
			x = x.pad(axis, start, end, fill)
		}
		x = x.cropped(axis, zero.Sub(before[i]).Max(zero), length)
	}
	return x
}

// cropped is a slice, unless that would be all of the axis.
func (x *Node) cropped(axis int, start, length ir.Dim) *Node {
	if x.Err() != nil || start.Is(0) && length.Equal(x.shape()[axis]) {
		return x
	}
	return x.slice(axis, start, length, 1)
}

// reached drops the positions along the axes that lie past the last of so many windows.
func (x *Node) reached(w *ir.Window, axes []int, counts, taps []ir.Dim) *Node {
	for i, axis := range axes {
		x = x.cropped(axis, ir.Fixed(0), w.Reach(i, counts[i], taps[i]))
	}
	return x
}

func (x *Node) unfold(axes []int, w *ir.Window) *Node {
	return build(&ir.Node{Op: ir.Unfold, Axes: axes, Window: w}, x)
}

func foldBack(s step) *Node {
	return build(&ir.Node{Op: ir.Fold, Axes: s.axes(), Window: s.y.record().Window, Shape: s.x().shape()}, s.dy)
}

func unfoldBack(s step) *Node {
	w := s.y.record().Window
	return s.dy.reached(w, s.axes(), s.x().lengths(s.axes()), ir.FixedShape(w.Size)).unfold(s.axes(), w)
}
