package graph

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

var errNotFloat = fmt.Errorf("%w: %w", ErrGradient, ErrDType)

// Grad returns the gradient of the scalar y with respect to each of xs, which may be any floating-point nodes.
// A gradient has the dtype and shape of its x, and is zeros if y does not depend on it. Gradients are ordinary
// nodes: they fuse with the rest of the graph, and have gradients of their own.
//
// Gradients pass through [If] and [Scan], and through [While] are an error. None passes through an integer, a Bool,
// a rounding op or a variable's initial value.
// At kinks and ties the values are PyTorch's. The gradient of many slices or gathers of one node costs their
// total size and the node's, so a loop may take one row at a time.
func Grad(y *Node, xs ...*Node) []*Node {
	grads := make([]*Node, len(xs))
	wanted := map[*ir.Node]bool{}
	for i, x := range xs {
		switch {
		case !ir.Floats.Has(y.DType()) || !ir.Floats.Has(x.DType()):
			grads[i] = failOn([]*Node{y, x}, errNotFloat, "only floats have gradients, not integers, indices or untyped nodes")
		case y.Rank() != 0:
			grads[i] = failOn([]*Node{y, x}, ErrShape, "y must be a scalar; take its Sum or Mean")
		default:
			grads[i] = firstFailure(y, x)
		}
		if grads[i] == nil {
			wanted[x.record()] = true
		}
	}
	if len(wanted) == 0 {
		return grads
	}
	totals := backward([]seed{{y.record(), y.integer(1).Cast(y.DType())}}, wanted, nil)
	for i, x := range xs {
		if grads[i] == nil {
			grads[i] = totals[x.record()]
		}
		if grads[i] == nil {
			grads[i] = x.zeros(x.shape())
		}
	}
	return grads
}

// sources returns the nodes that n's gradient may pass to.
func sources(n *ir.Node) []*ir.Node {
	switch {
	case n.Control != nil:
		return slices.DeleteFunc(slices.Clone(n.Args), func(arg *ir.Node) bool { return !ir.Floats.Has(arg.Type) })
	case n.Op == ir.Var || !ir.Floats.Has(n.Type):
		return nil
	case n.Gradient != nil:
		return n.Gradient.Of
	}
	return n.Args
}

// A seed is a node and its gradient.
type seed struct {
	y  *ir.Node
	dy *Node
}

// backward returns the gradient for each of the wanted nodes that the seeds depend on. It does not look behind the
// given nodes, which are the parameters and captures of a body.
func backward(seeds []seed, wanted, given map[*ir.Node]bool) map[*ir.Node]*Node {
	if len(seeds) == 0 {
		return nil
	}
	sources := func(n *ir.Node) []*ir.Node {
		if given[n] {
			return nil
		}
		return sources(n)
	}
	nodes, _ := ir.Reach(mapped(seeds, func(s seed) *ir.Node { return s.y }), sources, func(*ir.Node) bool { return false })
	leads := map[*ir.Node]bool{}
	isLead := func(n *ir.Node) bool { return leads[n] } // whether a wanted node gets a gradient through n
	for _, n := range nodes {
		leads[n] = wanted[n] || slices.ContainsFunc(sources(n), isLead)
	}

	g := seeds[0].y.Graph
	defer func(outer *ir.Site) { g.Origin = outer }(g.Origin)
	sums, results := map[*ir.Node]*gradientSum{}, map[*ir.Node][]seed{}
	first := firstEqualViews(nodes, func(n *ir.Node) bool { return wanted[n] || given[n] })
	sumFor := func(n *ir.Node) *gradientSum {
		if n = cmp.Or(first[n], n); sums[n] == nil {
			sums[n] = &gradientSum{x: wrap(n)}
		}
		sums[n].site = g.Origin
		return sums[n]
	}
	totals := map[*ir.Node]*Node{}
	for _, s := range seeds {
		sumFor(s.y).add(s.dy)
	}
	for _, n := range slices.Backward(nodes) {
		if results[n] != nil {
			g.Origin = gradientSite(n)
			for i, part := range controlParts(n, results[n], leads) {
				if part != nil && leads[n.Args[i]] {
					sumFor(n.Args[i]).add(part)
				}
			}
		}
		if sums[n] == nil {
			continue
		}
		dy := sums[n].total()
		if totals[n] = dy; !slices.ContainsFunc(sources(n), isLead) {
			continue
		}
		g.Origin = gradientSite(n)
		if n.IsResult() { // a control node takes the gradients of all its results together
			results[n.Args[0]] = append(results[n.Args[0]], seed{n, dy})
			continue
		}
		if selects(n) && dy.Err() == nil {
			sumFor(n.Args[0]).addSelected(n, dy)
			continue
		}
		partFor := partsOf(wrap(n), dy)
		for i, source := range sources(n) {
			if !leads[source] {
				continue
			}
			if part := partFor(i); part != nil {
				sumFor(source).add(part.sumTo(source.Shape))
			}
		}
	}
	return totals
}

// gradientSite has a NaN or a slow step in the backward pass traced to the line that built the forward op.
func gradientSite(n *ir.Node) *ir.Site {
	return &ir.Site{Source: n.Source(), Called: "Grad", Scope: path.Join("grad", n.Scope()), Caller: n.Site().Caller}
}

// partsOf returns a function that gives the part of y's gradient dy that goes to each of its sources, or nil for none.
func partsOf(y, dy *Node) func(source int) *Node {
	switch n := y.record(); {
	case dy.Err() != nil:
		return func(int) *Node { return dy }
	case n.Gradient != nil && n.Gradient.Custom != nil:
		return customParts(y, dy)
	case n.Gradient != nil:
		return func(source int) *Node { return markedPart(y, dy, source) }
	case n.Op == ir.Concat:
		return concatParts(y, dy)
	default:
		return func(source int) *Node { return gradientRules[n.Op](step{y, dy, source}) }
	}
}

func customParts(y, dy *Node) func(source int) *Node {
	g, mark := y.Graph().record(), y.record().Gradient
	origin := g.Origin
	g.Origin = nil // the user's rule has source lines of its own
	parts := mark.Custom(y.record(), dy.record())
	g.Origin = origin
	return func(source int) *Node {
		if len(parts) != len(mark.Of) {
			return y.fail(ErrGradient, "the rule gave %d gradients for %d operands", len(parts), len(mark.Of))
		}
		x, part := wrap(mark.Of[source]), wrap(parts[source])
		switch {
		case part == nil:
			return nil
		case part.DType() != x.DType() || part.Graph() != x.Graph():
			return failOn([]*Node{x, part}, ErrDType, "the rule's gradient must have its operand's dtype")
		}
		return part.withShape(x.shape(), x, part)
	}
}

// sumTo undoes broadcasting: it sums x over the axes that shape lacks or stretches.
func (x *Node) sumTo(shape []ir.Dim) *Node {
	added := x.Rank() - len(shape)
	var axes []int
	for axis, d := range x.shape() {
		if !d.Is(1) && (axis < added || shape[axis-added].Is(1)) {
			axes = append(axes, axis)
		}
	}
	if len(axes) > 0 {
		x = x.Sum(axes...)
	}
	return x.reshape(shape)
}
