package lower

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// A bucket is what lowering gathers for a plan that serves a range of lengths; see the note in package plan.
type bucket struct {
	conditions ir.Conditions
	lengths    []ir.Dim
	// feed holds the lengths. It has room for mostLengths, since it is made before their number is known.
	feed *tir.Value
}

const mostLengths = 64

// varies reports whether a Dim may be less in a run than it is in the plan.
func (l *lowering) varies(d ir.Dim) bool { return d.Mentions(l.request.Bucketed) }

// isPadded reports whether an axis of that length may end in padding.
func (l *lowering) isPadded(d ir.Dim) bool { return l.varies(d) && l.shapes.Eval(d) > 1 }

// dimValue returns a Dim as an Int64 of the given dims, which a run feeds if it varies.
func (l *lowering) dimValue(d ir.Dim, dims []int) *tir.Value {
	if !l.varies(d) {
		return l.Integer(tensor.Int64, l.shapes.Eval(d), dims)
	}
	b := &l.bucket
	if b.feed == nil {
		b.feed = l.leaf(plan.Buffer{Home: plan.Feed, Slot: len(l.request.Inputs)}, []int{mostLengths})
		b.feed.Type, b.feed.Buffer.Type = tensor.Int64, tensor.Int64
	}
	place := slices.IndexFunc(b.lengths, d.Equal)
	if place < 0 {
		place, b.lengths = len(b.lengths), append(b.lengths, d)
		b.conditions.Add(ir.Condition{A: d, B: ir.Fixed(math.MaxInt), OrLess: true}) // it has a value: no divisor is zero
	}
	if place >= mostLengths {
		l.err, place = plan.ErrNoBucket, 0
	}
	return l.View(b.feed, affine.Map{Dims: dims, Strides: make([]int, len(dims)), Offset: place})
}

// finishBucket returns what the plan needs of each run, or nil if it is for one length.
func (l *lowering) finishBucket() *plan.Bucket {
	if l.request.Bucketed == nil {
		return nil
	}
	lengths := make([]ir.Dim, mostLengths)
	copy(lengths, l.bucket.lengths)
	return &plan.Bucket{Lengths: lengths, Conditions: l.bucket.conditions.List}
}

// keepPaddingOut changes the current node's operands so that their padding reaches neither its own elements nor
// a check. It sets err if that cannot be done.
func (l *lowering) keepPaddingOut(n *ir.Node, args []operand) {
	l.bucket.conditions.AddChecks(n)
	for _, d := range n.Shape {
		if l.varies(d) { // it must fit, and be empty only if the plan's is
			room := l.shapes.Eval(d)
			l.bucket.conditions.Add(ir.Condition{A: d, B: ir.Fixed(room), OrLess: true})
			l.bucket.conditions.Add(ir.Condition{A: ir.Fixed(min(room, 1)), B: d, OrLess: true})
		}
	}
	padded := func(node *ir.Node) bool { return slices.ContainsFunc(node.Shape, l.isPadded) }
	switch {
	case n.Op == ir.Host || n.Control != nil:
		l.err = plan.ErrNoBucket
	case (padded(n) || slices.ContainsFunc(n.Args, padded)) && !l.maskOperands(n, args):
		l.err = plan.ErrNoBucket
	}
}

// maskOperands has a case for each op that can run with padding, and reports false for any other.
func (l *lowering) maskOperands(n *ir.Node, args []operand) bool {
	mask := func(i int, axes []int, fill func(tensor.DType) uint64) {
		args[i] = l.masked(args[i], n.Args[i], axes, fill)
	}
	all := func(i int) []int { return axes(0, len(args[i].Dims)) }
	number := func(n int64) func(tensor.DType) uint64 {
		return func(t tensor.DType) uint64 { return loop.Bits(t, n) }
	}
	alongPadding := func(axis int) bool { return l.isPadded(n.Args[0].Shape[axis]) }

	switch n.Op {
	case ir.Div, ir.Rem, ir.FloorDiv, ir.Mod, ir.Pow:
		if ir.Integers.Has(n.Type) {
			mask(1, all(1), number(1))
		}
	case ir.Reshape:
		return l.keepsPaddingLast(n.Args[0], n)
	case ir.Sum, ir.Prod, ir.Max, ir.Min:
		mask(0, n.Axes, func(t tensor.DType) uint64 { return loop.Identity(n.Op, t) })
	case ir.ArgMax, ir.ArgMin, ir.FirstIndex, ir.LastIndex:
		// The first of equals wins, so padding never does. Positions count padding along any axis but the first.
		mask(0, n.Axes, func(t tensor.DType) uint64 { return loop.Extreme(t, n.Op == ir.ArgMin) })
		return len(n.Axes) == 0 || !slices.ContainsFunc(n.Axes[1:], alongPadding)
	case ir.MatMul: // both, since zero times NaN is NaN
		mask(0, []int{len(args[0].Dims) - 1}, number(0))
		mask(1, []int{len(args[1].Dims) - 2}, number(0))
	case ir.ScatterAdd, ir.ScatterAddAlong:
		mask(2, all(2), negativeZero)
		fallthrough
	case ir.Take, ir.TakeAlong:
		args[1] = l.withinLength(args[1], n.Args[0].Shape[n.Axes[0]])
		if !l.inRange(args[1], args[0].Dims[n.Axes[0]]) { // the padding must pass the check too
			mask(1, all(1), number(0))
		}
	case ir.TopK, ir.Shuffle, ir.Unfold, ir.Fold:
		return !slices.ContainsFunc(n.Axes, func(axis int) bool { return alongPadding(axis) || l.isPadded(n.Shape[axis]) })
	case ir.Conv, ir.ConvTranspose: // only the batch
		return !slices.ContainsFunc(slices.Concat(n.Shape[1:], n.Args[0].Shape[1:], n.Args[1].Shape), l.isPadded)
	case ir.Transpose, ir.Broadcast, ir.Slice, ir.Concat, ir.Cumulative:
	default:
		class := n.Op.Row().Class
		return class == ir.Leaf || class == ir.Elementwise || class == ir.Comparison
	}
	return true
}

// negativeZero is what changes no number that it is added to.
func negativeZero(t tensor.DType) uint64 {
	if ir.Floats.Has(t) {
		return 1 << (8*t.Size() - 1)
	}
	return 0
}

// masked returns x, the operand of a node, with a number in the padding of some of its axes.
func (l *lowering) masked(x operand, node *ir.Node, along []int, fill func(tensor.DType) uint64) operand {
	order := l.layouts.Of(node)
	for _, axis := range along {
		if d := node.Shape[axis]; l.isPadded(d) && x.Size() > 0 {
			v, t := l.flatIn(x, order), computeType(x.value.Type)
			v = l.Where(l.before(d, x.Dims, axis, order.Walk), v, l.Cast(l.Literal(t, fill(t), v.Dims), v.Type))
			x = operand{value: v, Map: order.Dense(x.Dims)}
		}
	}
	return x
}

// before is true at the positions along an axis of dims that are less than end. walk puts the axes in order.
func (l *lowering) before(end ir.Dim, dims []int, axis int, walk func(affine.Map) affine.Map) *tir.Value {
	places, length := l.Iota(dims[axis]), l.dimValue(end, dims[axis:axis+1])
	if dims[axis] <= math.MaxInt32 { // which takes half the vectors
		places, length = l.Cast(places, tensor.Int32), l.Cast(length, tensor.Int32)
	}
	along := affine.Map{Dims: dims, Strides: make([]int, len(dims))}
	along.Strides[axis] = 1
	return l.View(l.Binary(ir.Less, places, length), walk(along))
}

// withinLength turns the indices that point at padding into -1, which the usual check then finds.
func (l *lowering) withinLength(indices operand, length ir.Dim) operand {
	if !l.isPadded(length) || indices.Size() == 0 {
		return indices
	}
	v := l.Cast(l.flat(indices), tensor.Int64)
	return dense(l.Where(l.Binary(ir.Less, v, l.dimValue(length, v.Dims)), v, l.Like(v, -1)), indices.Dims)
}

// keepsPaddingLast reports whether a Reshape leaves the true elements at the start of each axis. It does if, in each
// run of axes that it merges or splits, only the first is padded, and the two sides have as many true elements.
func (l *lowering) keepsPaddingLast(from, to *ir.Node) bool {
	type side struct {
		rest  []ir.Dim
		size  int
		exact ir.Dim
	}
	if array.Count(l.shapes.Of(to)) == 0 {
		return true
	}
	unit := func(d ir.Dim) bool { return l.shapes.Eval(d) == 1 }
	a, b := &side{rest: slices.DeleteFunc(slices.Clone(from.Shape), unit)}, &side{rest: slices.DeleteFunc(slices.Clone(to.Shape), unit)}
	for len(a.rest) > 0 {
		for _, s := range []*side{a, b} {
			s.size, s.exact, s.rest = l.shapes.Eval(s.rest[0]), s.rest[0], s.rest[1:]
		}
		for a.size != b.size {
			s := a
			if b.size < a.size {
				s = b
			}
			if l.isPadded(s.rest[0]) {
				return false
			}
			length := l.shapes.Eval(s.rest[0])
			s.size, s.exact, s.rest = s.size*length, s.exact.Mul(ir.Fixed(length)), s.rest[1:]
		}
		l.bucket.conditions.Add(ir.Condition{A: a.exact, B: b.exact})
	}
	return true
}

// sliceAtRunTime returns length elements along the current node's axis, from start and step apart.
// A position outside x gives any of its elements.
func (l *lowering) sliceAtRunTime(x operand, start ir.Dim, length, step int) *tir.Value {
	places := l.Iota(length)
	if step != 1 {
		places = l.Binary(ir.Mul, places, l.Like(places, step))
	}
	return l.lowerTake(x, dense(l.Binary(ir.Add, places, l.dimValue(start, places.Dims)), places.Dims))
}

// concatAtRunTime joins operands of which one before the last has padding, so that the next starts inside that.
func (l *lowering) concatAtRunTime(args []operand, dims []int) operand {
	n, start := l.Node, ir.Fixed(0)
	var y *tir.Value
	for i, x := range args {
		if axis := n.Axes[0]; x.Size() > 0 {
			placed := l.sliceAtRunTime(x, ir.Fixed(0).Sub(start), dims[axis], 1)
			if y != nil {
				placed = l.Where(l.before(start, dims, axis, l.order().Walk), y, placed)
			}
			y, start = placed, start.Add(n.Args[i].Shape[axis])
		}
	}
	return l.result(y, dims)
}

// joinsPadding reports whether a Concat has padding between its parts.
func (l *lowering) joinsPadding(n *ir.Node) bool {
	return slices.ContainsFunc(n.Args[:len(n.Args)-1], func(arg *ir.Node) bool { return l.isPadded(arg.Shape[n.Axes[0]]) })
}
