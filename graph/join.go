package graph

import "github.com/tadpole/tadpole/internal/ir"

// Concat joins parts along an axis. They have one dtype, and equal lengths along the other axes.
func Concat(axis int, parts ...*Node) *Node {
	if len(parts) == 0 {
		return noParts("Concat")
	}
	return buildAlong(ir.Concat, axis, parts...)
}

// Stack joins parts of one dtype and shape along a new axis, which it counts in its result.
func Stack(axis int, parts ...*Node) *Node {
	if len(parts) == 0 {
		return noParts("Stack")
	}
	if failed := firstFailure(parts...); failed != nil {
		return failed
	}
	raised := make([]*Node, len(parts))
	for i, part := range parts {
		if !ir.MayEqual(part.shape(), parts[0].shape()) {
			return failOn(parts, ErrShape, "part %d is %v, but must be %v", i, part.shape(), parts[0].shape())
		}
		raised[i] = part.Unsqueeze(axis)
	}
	return Concat(axis, raised...)
}

func noParts(op string) *Node {
	return wrap(&ir.Node{ID: -1, Err: ir.Errorf(op, ErrNode, "there are no parts")})
}

// Pad lengthens an axis by before positions at its start and after positions at its end, which hold the
// scalar fill. A count is an int, a name or a Dim, and must not be negative.
func (x *Node) Pad(axis int, before, after any, fill *Node) *Node {
	if failed := firstFailure(x, fill); failed != nil {
		return failed
	}
	axis, failed := x.axis(axis)
	switch {
	case failed != nil:
		return failed
	case fill.Rank() != 0:
		return failOn([]*Node{x, fill}, ErrShape, "the fill must be a scalar")
	}
	return x.pad(axis, x.Graph().dim(before), x.Graph().dim(after), fill)
}

func (x *Node) pad(axis int, before, after ir.Dim, fill *Node) *Node {
	margin := func(length ir.Dim) *Node { return fill.broadcast(ir.Replace(x.shape(), axis, length)) }
	return Concat(axis, margin(before), x, margin(after))
}

// PadReflect is like [Node.Pad], but mirrors x about its first and last positions: a b c becomes c b a b c b a.
// Pads longer than the axis go on bouncing between its ends.
func (x *Node) PadReflect(axis int, before, after any) *Node {
	return x.padFromWithin("PadReflect", axis, before, after)
}

// PadEdge is like [Node.Pad], but repeats the first and last positions of x: a b c becomes a a a b c c c.
func (x *Node) PadEdge(axis int, before, after any) *Node {
	return x.padFromWithin("PadEdge", axis, before, after)
}

// PadWrap is like [Node.Pad], but goes round the axis as a circle: a b c becomes b c a b c a b.
func (x *Node) PadWrap(axis int, before, after any) *Node {
	return x.padFromWithin("PadWrap", axis, before, after)
}

func (x *Node) padFromWithin(name string, axis int, before, after any) *Node {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed
	}
	g := x.Graph()
	return compose(&ir.Composite{
		Name: name, Operands: records(x), Axes: []int{axis}, Before: []ir.Dim{g.dim(before)}, After: []ir.Dim{g.dim(after)},
	})
}

// padBy returns the decomposition of a pad, given the map from any position to one within a positive length.
func padBy(within func(positions, length *Node) *Node) func(*Node, *ir.Composite) *Node {
	return func(x *Node, c *ir.Composite) *Node {
		g, shape := x.Graph(), x.shape()
		for i, axis := range c.Axes {
			positions := g.Iota(wrapDim(shape[axis].Add(c.Before[i]).Add(c.After[i]))).Sub(g.DimValue(wrapDim(c.Before[i])))
			x = x.Take(within(positions, g.DimValue(wrapDim(shape[axis].Max(ir.Fixed(1))))), axis)
		}
		return x
	}
}

func clamped(positions, length *Node) *Node {
	return positions.Minimum(length.Sub(length.integer(1))).Maximum(length.integer(0))
}

func reflected(positions, length *Node) *Node {
	period := length.Add(length).Sub(length.integer(2)).Maximum(length.integer(1))
	phase := positions.Mod(period)
	return phase.Minimum(period.Sub(phase))
}
