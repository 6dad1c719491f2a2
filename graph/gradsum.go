package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// A gradientSum collects the parts of x's gradient. A slice or a gather sends its part to only some of x. Padding each
// such part with zeros would make n of them cost n times x's size, so slices are joined, and gathers share one tensor.
type gradientSum struct {
	x         *Node
	site      *ir.Site // of the last part, and so of the nodes that total builds
	dense     *Node    // the sum of the parts that cover all of x
	scattered *Node    // zeros, and a chain of ScatterAdds
	slices    []slicePart
}

// A slicePart is the gradient dy of a slice whose step is 1.
type slicePart struct {
	dy    *Node
	axis  int
	start ir.Dim
}

func (p slicePart) stop() ir.Dim { return p.start.Add(p.dy.shape()[p.axis]) }

// add takes a part of x's shape.
func (s *gradientSum) add(part *Node) {
	if s.dense != nil {
		part = s.dense.Add(part)
	}
	s.dense = part
}

// selects reports whether n is made of some of its first operand's elements.
func selects(n *ir.Node) bool {
	return n.Op == ir.Slice || n.Op == ir.Take || n.Op == ir.TakeAlong || n.Op == ir.Shuffle
}

// addSelected takes the gradient dy of a node y that selects from x.
func (s *gradientSum) addSelected(y *ir.Node, dy *Node) {
	g, axis := s.x.Graph(), y.Axes[0]
	switch {
	case y.Op == ir.Take:
		s.scatter(ir.ScatterAdd, axis, wrap(y.Args[1]), dy)
	case y.Op == ir.TakeAlong:
		s.scatter(ir.ScatterAddAlong, axis, wrap(y.Args[1]), dy)
	case y.Op == ir.Shuffle:
		// Shuffling the positions makes a bad order fail a run that needs only the gradient.
		s.scatter(ir.ScatterAdd, axis, g.Iota(s.x.Dim(axis)).Shuffle(wrap(y.Args[1])), dy)
	case y.Step == 1:
		s.slices = append(s.slices, slicePart{dy, axis, y.Dims[0]})
	case y.Step == -1 && ir.SameShape(y.Shape, s.x.shape()):
		s.add(dy.Step(axis, -1))
	default:
		s.scatterSlice(axis, y.Dims[0], y.Step, dy)
	}
}

func (s *gradientSum) scatter(op ir.Op, axis int, indices, dy *Node) {
	if s.scattered == nil {
		s.scattered = s.x.zeros(s.x.shape())
	}
	s.scattered = buildAlong(op, axis, s.scattered, indices, dy)
}

func (s *gradientSum) scatterSlice(axis int, start ir.Dim, step int, dy *Node) {
	g := s.x.Graph()
	s.scatter(ir.ScatterAdd, axis, g.Iota(dy.Dim(axis)).Mul(g.Int(int64(step))).Add(g.DimValue(wrapDim(start))), dy)
}

// total returns the gradient, once every part has been added.
func (s *gradientSum) total() *Node {
	s.x.Graph().record().Origin = s.site
	// A Concat is faster than scatters, but costs x's whole size. So only a few may be mostly zeros.
	sparseConcatsLeft := 4
	for _, group := range disjointGroups(s.slices) {
		switch {
		case s.halfCoveredBy(group):
			s.add(s.join(group))
		case sparseConcatsLeft > 0:
			s.add(s.join(group))
			sparseConcatsLeft--
		default:
			for _, p := range group {
				s.scatterSlice(p.axis, p.start, 1, p.dy)
			}
		}
	}
	if s.scattered != nil {
		s.add(s.scattered)
	}
	return s.dense
}

// disjointGroups deals slices into groups, in each of which they lie along one axis, in order and without overlap.
// A slice whose bounds are not known while building has a group to itself.
func disjointGroups(parts []slicePart) (groups [][]slicePart) {
	type interval struct {
		slicePart
		from, to int
	}
	var known []interval
	var alone [][]slicePart
	for _, p := range parts {
		if bounds, static := ir.StaticShape([]ir.Dim{p.start, p.stop()}); static {
			known = append(known, interval{p, bounds[0], bounds[1]})
		} else {
			alone = append(alone, []slicePart{p})
		}
	}
	slices.SortStableFunc(known, func(a, b interval) int { return cmp.Or(a.axis-b.axis, a.from-b.from, a.to-b.to) })
	var lasts []interval // of each group
	for _, next := range known {
		i := slices.IndexFunc(lasts, func(last interval) bool { return last.axis == next.axis && last.to <= next.from })
		if i < 0 {
			i, groups, lasts = len(groups), append(groups, nil), append(lasts, next)
		}
		groups[i], lasts[i] = append(groups[i], next.slicePart), next
	}
	return append(groups, alone...)
}

// halfCoveredBy reports whether disjoint slices are known to hold at least half of x.
func (s *gradientSum) halfCoveredBy(group []slicePart) bool {
	axis := group[0].axis
	left := s.x.shape()[axis]
	for _, p := range group {
		left = left.Sub(p.dy.shape()[axis])
	}
	lengths, static := ir.StaticShape([]ir.Dim{left, s.x.shape()[axis]})
	return static && lengths[0] <= lengths[1]/2
}

// join lays disjoint slices side by side, with zeros in the gaps.
func (s *gradientSum) join(group []slicePart) *Node {
	axis, shape := group[0].axis, s.x.shape()
	var parts []*Node
	var filled ir.Dim
	zerosUpTo := func(position ir.Dim) {
		if gap := position.Sub(filled); !gap.Is(0) {
			parts = append(parts, s.x.zeros(ir.Replace(shape, axis, gap)))
		}
	}
	for _, p := range group {
		zerosUpTo(p.start)
		parts, filled = append(parts, p.dy), p.stop()
	}
	zerosUpTo(shape[axis])
	return Concat(axis, parts...).reshape(shape)
}

// firstEqualViews maps each view among nodes, which are in ID order, to an earlier one that is the same, if there is one.
// A loop that takes x.Transpose().Slice(0, i, i+1) makes a new Transpose each time, yet should fill one gradient.
// The wanted nodes stay apart, since each must get only the gradient of its own uses.
func firstEqualViews(nodes []*ir.Node, staysApart func(*ir.Node) bool) map[*ir.Node]*ir.Node {
	type view struct {
		op         ir.Op
		of         *ir.Node
		attributes string
	}
	seen, first := map[view]*ir.Node{}, map[*ir.Node]*ir.Node{}
	for _, n := range nodes {
		if staysApart(n) || n.Op != ir.Reshape && n.Op != ir.Transpose && n.Op != ir.Slice {
			continue
		}
		key := view{n.Op, cmp.Or(first[n.Args[0]], n.Args[0]), fmt.Sprint(n.Shape, n.Axes, n.Dims, n.Step)}
		if earlier := seen[key]; earlier != nil {
			first[n] = earlier
		} else {
			seen[key] = n
		}
	}
	return first
}
