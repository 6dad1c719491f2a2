package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// PoolOptions says how a pool's window slides. Nil means the defaults. The lists are copied.
type PoolOptions struct {
	// Strides has an entry for each spatial axis. As in PyTorch, an empty list means the window's size.
	Strides []int
	// Dilations, Pads and Same are as in [ConvOptions]. A pad must be less than the span of a window.
	Dilations, Pads []int
	Same            bool
	// CeilMode keeps a last window that runs past the end, unless it would start in the pad there.
	CeilMode bool
	// CountPads makes AveragePool count the pads, as zeros. What a window covers beyond the pads never counts.
	CountPads bool
}

// MaxPool returns the greatest element of each window of x [N, C, spatial...], or NaN if it holds one. The size
// has an entry for each of the 1 to 3 spatial axes. The gradient goes to the first of equals in a window.
// For a global pool, use [Node.Max].
func (x *Node) MaxPool(size []int, o *PoolOptions) *Node { return x.pool("MaxPool", size, o) }

// AveragePool returns the mean of each window of the floats x [N, C, spatial...]. The size has an entry for each
// of the 1 to 3 spatial axes. For a global pool, use [Node.Mean].
func (x *Node) AveragePool(size []int, o *PoolOptions) *Node { return x.pool("AveragePool", size, o) }

func (x *Node) pool(name string, size []int, o *PoolOptions) *Node {
	o = cmp.Or(o, &PoolOptions{})
	if len(size) < 1 || len(size) > 3 || x.Rank() != 2+len(size) {
		return x.fail(ErrShape, "it takes [N, C, spatial...] with 1 to 3 spatial axes, and a size for each, not %v", size)
	}
	w := ir.Window{Size: slices.Clone(size), Strides: o.Strides, Dilations: o.Dilations}
	if len(w.Strides) == 0 {
		w.Strides = size
	}
	c, failed := sliding(name, []*Node{x}, w, o.Pads, o.Same)
	if failed != nil {
		return failed
	}
	c.CeilMode, c.CountPads = o.CeilMode && !o.Same, o.CountPads
	if o.Same {
		padSame(c, ir.FixedShape(size))
	}
	return compose(c)
}

func maxPool(x *Node, c *ir.Composite) *Node {
	windows, taps := x.pooled(c, x.lowest())
	return windows.Max(taps...).marked(ruleFirstMax, taps, windows)
}

// lowest returns a scalar that no element of x's dtype is below.
func (x *Node) lowest() *Node {
	switch t := x.DType(); {
	case ir.Floats.Has(t):
		return x.scalar(math.Inf(-1))
	case ir.Signed.Has(t):
		return x.integer(-1 << (8*t.Size() - 1))
	default:
		return x.Graph().Zeros(t)
	}
}

// toFirstMax sends dy to the first greatest element of each TAD of x along the axes, which are its last.
func toFirstMax(x, dy *Node, axes []int) *Node {
	axes, failed := x.reducedAxes(axes)
	if failed != nil {
		return failed
	}
	taps := x.lengths(axes)
	positions := x.Graph().Iota(wrapDim(ir.Product(taps))).reshape(taps)
	return x.ArgMax(axes...).Unsqueeze(axes...).Equal(positions).Where(dy.Unsqueeze(axes...), x.scalar(0))
}

func averagePool(x *Node, c *ir.Composite) *Node {
	return x.inFloats(func(x *Node) *Node {
		windows, taps := x.pooled(c, x.integer(0))
		return windows.Sum(taps...).Div(x.poolCounts(c).Cast(x.DType()))
	})
}

// pooled returns the windows of the padded x, and the axes of their taps.
func (x *Node) pooled(c *ir.Composite, fill *Node) (windows *Node, taps []int) {
	return x.padded(c.Axes, c.Before, x.poolEnds(c), fill).unfold(c.Axes, c.Window), upTo(x.Rank() + len(c.Axes))[x.Rank():]
}

// poolEnds returns how far the windows run past the end of each spatial axis.
func (x *Node) poolEnds(c *ir.Composite) []ir.Dim {
	if !c.CeilMode {
		return c.After
	}
	ends := make([]ir.Dim, len(c.Axes))
	for i, axis := range c.Axes {
		taps, stride := ir.Fixed(c.Window.Size[i]), ir.Fixed(c.Window.Strides[i])
		length := x.shape()[axis].Add(c.Before[i])
		// A window starts before the end of x, and less than a stride after the last start that would fit.
		starts := length.Add(c.After[i].Sub(c.Window.Span(i, taps)).Add(stride).Min(ir.Fixed(0)))
		count := starts.Add(stride).Sub(ir.Fixed(1)).Div(stride)
		ends[i] = c.Window.Reach(i, count, taps).Sub(length)
	}
	return ends
}

// poolCounts returns the number of elements that count in each window, in a shape that broadcasts to the result.
func (x *Node) poolCounts(c *ir.Composite) *Node {
	g, zero, ends := x.Graph(), ir.Fixed(0), x.poolEnds(c)
	counts := x.integer(1)
	for i, axis := range c.Axes {
		counted, before, after := x.shape()[axis], c.Before[i], ends[i]
		if c.CountPads {
			counted, before, after = counted.Add(before).Add(c.After[i]), zero, after.Sub(c.After[i])
		}
		if before.Max(after).Max(zero).Is(0) {
			counts = counts.Mul(x.integer(int64(c.Window.Size[i])))
			continue
		}
		w := &ir.Window{Size: c.Window.Size[i : i+1], Strides: c.Window.Strides[i : i+1], Dilations: c.Window.Dilations[i : i+1]}
		ones := g.Ones(tensor.Int64, wrapDim(counted)).padded([]int{0}, []ir.Dim{before}, []ir.Dim{after}, x.integer(0))
		counts = counts.Mul(ones.unfold([]int{0}, w).Sum(1).leading(x.Rank() - axis))
	}
	return counts
}

// leading appends axes of length 1 until x has the rank.
func (x *Node) leading(rank int) *Node { return x.Unsqueeze(upTo(rank)[x.Rank():]...) }
