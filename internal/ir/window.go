package ir

import (
	"errors"
	"fmt"
	"slices"
)

// MaxWindow is the greatest size, stride, dilation or pad of a window along one axis.
const MaxWindow = 1 << 24

// Window says how a window slides. Each list has an entry for each axis that it slides along.
// Tap t of window i lies at i*stride + t*dilation.
type Window struct {
	// Size is the number of taps. A convolution has none, since its kernel's shape gives them.
	Size               []int
	Strides, Dilations []int
	// Groups, for a convolution, cuts the channels into that many equal runs that do not mix.
	Groups int
}

// Span returns the length that one window of so many taps covers along its ith axis.
func (w *Window) Span(i int, taps Dim) Dim { return w.Reach(i, Fixed(1), taps) }

// Reach returns the length that count windows cover along their ith axis.
func (w *Window) Reach(i int, count, taps Dim) Dim {
	one := Fixed(1)
	return count.Sub(one).Mul(Fixed(w.Strides[i])).Add(taps.Sub(one).Mul(Fixed(w.Dilations[i]))).Add(one)
}

// SamePads returns the pads that leave length/stride windows, rounded up, along the ith axis. An odd
// position goes at the end, as in ONNX's SAME_UPPER, or else at the start. Where the windows stop short
// of the end, after is negative, which keeps the expression for the result's length simple.
func (w *Window) SamePads(i int, length, taps Dim, oddAtStart bool) (before, after Dim) {
	stride := Fixed(w.Strides[i])
	count := length.Add(stride).Sub(Fixed(1)).Div(stride)
	total := w.Reach(i, count, taps).Sub(length)
	before = total.Max(Fixed(0))
	if oddAtStart {
		before = before.Add(Fixed(1))
	}
	before = before.Div(Fixed(2))
	return before, total.Sub(before)
}

// Check returns why w cannot slide along that many axes. A convolution has groups, and any other op a size.
func (w *Window) Check(axes int, convolution bool) error {
	if w == nil {
		return errors.New("it has no window")
	}
	type list struct {
		name   string
		values []int
	}
	lists := []list{{"strides", w.Strides}, {"dilations", w.Dilations}}
	if !convolution {
		lists = slices.Insert(lists, 0, list{"window's sizes", w.Size})
	} else if w.Groups < 1 {
		return fmt.Errorf("there must be at least 1 group, not %d", w.Groups)
	}
	for _, l := range lists {
		if len(l.values) != axes {
			return fmt.Errorf("the %s %v must number %d, one for each spatial axis", l.name, l.values, axes)
		}
		if slices.ContainsFunc(l.values, func(n int) bool { return n < 1 || n > MaxWindow }) {
			return fmt.Errorf("the %s %v must be from 1 to %d", l.name, l.values, MaxWindow)
		}
	}
	return nil
}

func (c *checker) window(axes int, convolution bool) bool {
	if err := c.Window.Check(axes, convolution); err != nil {
		c.fail(ErrValue, "%w", err)
	}
	return c.err == nil
}

// windows returns how many windows fit in a length along their ith axis.
func (c *checker) windows(i int, length, taps Dim) Dim {
	span := c.Window.Span(i, taps)
	c.atMost(Fixed(1), taps, ErrShape, "a window needs at least %v element along each axis, and has %v")
	c.atMost(span, length, ErrShape, "a window spans %v positions, but the axis has only %v with its pads")
	return length.Sub(span).Div(Fixed(c.Window.Strides[i])).Add(Fixed(1))
}

// covers requires count windows, which are not none, to fit in a length along their ith axis.
func (c *checker) covers(i int, length, count, taps Dim) {
	c.atMost(Fixed(1), taps, ErrShape, "a window needs at least %v element along each axis, and has %v")
	c.atMost(Fixed(1), count, ErrShape, "a spatial axis needs at least %v element, and has %v")
	c.atMost(c.Window.Reach(i, count, taps), length, ErrShape, "the windows reach %v positions, but the axis has only %v")
}

func (c *checker) slidingAxes() bool {
	if c.axes() && !slices.IsSorted(c.Axes) {
		c.fail(ErrAxis, "axes %v do not ascend", c.Axes)
	}
	return c.window(len(c.Axes), false)
}

func (c *checker) unfold() {
	x := c.Args[0]
	if !c.slidingAxes() {
		return
	}
	taps := FixedShape(c.Window.Size)
	c.Type, c.Shape = x.Type, slices.Concat(x.Shape, taps)
	for i, axis := range c.Axes {
		c.Shape[axis] = c.windows(i, x.Shape[axis], taps[i])
	}
}

func (c *checker) fold() {
	x := c.Args[0]
	c.Type = c.data(x)
	if !c.slidingAxes() || !c.rank(x.Shape, "the windows", len(c.Shape)+len(c.Axes)) {
		return
	}
	rank := len(c.Shape)
	shape := slices.Clone(x.Shape[:rank])
	for i, axis := range c.Axes {
		if axis >= rank {
			c.fail(ErrAxis, "axis %d is out of range for rank %d", axis, rank)
			return
		}
		shape[axis] = c.Shape[axis]
		taps := c.same(x.Shape[rank+i], Fixed(c.Window.Size[i]), "the windows have %v taps, and not %v")
		c.covers(i, shape[axis], x.Shape[axis], taps)
	}
	c.sameBut(-1, shape, c.Shape)
}

// convolution checks what the three ops of a convolution share, and returns their operands' shapes.
func (c *checker) convolution() (a, b []Dim, ok bool) {
	c.Type = c.data(c.Args...)
	a, b = c.Args[0].Shape, c.Args[1].Shape
	if err := CheckConvRanks(a, b); err != nil {
		c.fail(ErrShape, "%w", err)
	}
	return a, b, c.window(len(a)-2, true) && (c.Op == Conv || c.rank(c.Shape, "the result", len(a)))
}

// CheckConvRanks returns why operands of these shapes cannot be convolved, going by their ranks alone.
func CheckConvRanks(x, kernel []Dim) error {
	if len(x) < 3 || len(x) > 5 || len(kernel) != len(x) {
		return errors.New("it takes [N, C, spatial...] with 1 to 3 spatial axes, and a kernel of the same rank")
	}
	return nil
}

// channels requires a kernel to be [out, in/groups, spatial...]. A transposed convolution runs from out to in.
func (c *checker) channels(in, out Dim, kernel []Dim) {
	groups := Fixed(c.Window.Groups)
	c.same(kernel[0], kernel[0].Div(groups).Mul(groups),
		fmt.Sprintf("the kernel's first axis has %%v channels, of which only %%v fill %v equal groups", groups))
	c.same(in, kernel[1].Mul(groups), fmt.Sprintf("there are %%v channels, but the kernel, in %v group(s), takes %%v", groups))
	c.same(out, kernel[0], "there are %v channels, but the kernel's first axis has %v")
}

func (c *checker) conv() {
	x, kernel, ok := c.convolution()
	if !ok {
		return
	}
	c.channels(x[1], kernel[0], kernel)
	c.Shape = []Dim{x[0], kernel[0]}
	for i, taps := range kernel[2:] {
		c.Shape = append(c.Shape, c.windows(i, x[2+i], taps))
	}
}

func (c *checker) convTranspose() {
	if x, kernel, ok := c.convolution(); ok {
		c.convShapes(c.Shape, kernel, x)
	}
}

func (c *checker) convKernel() {
	if x, dy, ok := c.convolution(); ok {
		c.convShapes(x, c.Shape, dy)
	}
}

// convShapes requires y to be the shape of x convolved with the kernel, or shorter along spatial axes.
func (c *checker) convShapes(x, kernel, y []Dim) {
	c.same(x[0], y[0], "the batches %v and %v must be equal")
	c.channels(x[1], y[1], kernel)
	for i, taps := range kernel[2:] {
		c.covers(i, x[2+i], y[2+i], taps)
	}
}
