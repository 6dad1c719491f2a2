package graph

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// If returns the results of then where the Bool scalar cond is true, and else those of otherwise. A run computes
// only the branch that it takes, so a bad index in the other is no error.
//
// Each function is called once, to build its branch, and may use nodes from outside. Both return as many nodes,
// of the same dtypes and shapes. After a mistake every result has the error.
func If(cond *Node, then, otherwise func() []*Node) []*Node {
	if then == nil || otherwise == nil {
		return []*Node{cond.fail(ErrNode, "a branch is nil")}
	}
	outside := builtSoFar(cond.Graph())
	a, b := slices.Clone(then()), slices.Clone(otherwise())
	if len(a) != len(b) {
		failed := cmp.Or(firstFailure(slices.Concat([]*Node{cond}, a, b)...),
			cond.fail(ErrShape, "one branch returns %d nodes, but the other returns %d", len(a), len(b)))
		return slices.Repeat([]*Node{failed}, max(len(a), len(b)))
	}
	for i := range a {
		a[i], b[i] = a[i].typedLike(b[i]), b[i].typedLike(a[i])
	}
	return newIf(cond, a, b, outside)
}

// Scan runs body on each slice along axis 0 of the sequences xs, which have one length, and carries a state from trip
// to trip. It returns the last state, and for each of the body's y its values stacked along a new axis 0. With no
// slices the last state is the first. For a loop that only counts, pass [Graph.Iota] as the sequence.
//
// The body is called once, to build it, and may use nodes from outside. It is planned once, whatever the length.
// Each next has the dtype and shape of its state. What is the same in all trips is computed once, and a product
// of a slice and a matrix from outside is computed for all trips at once. After a mistake every result has the error.
func Scan(state, xs []*Node, body func(state, x []*Node) (next, y []*Node)) (final, ys []*Node) {
	g := graphOf(slices.Concat(state, xs))
	if body == nil {
		return slices.Repeat([]*Node{wrap(g.record().Fail(nil, ErrNode, "the body is nil"))}, len(state)), nil
	}
	l := &loop{op: ir.Scan, outside: builtSoFar(g), initial: state, sequences: slices.Clone(xs), states: paramsLike(state, 0)}
	l.slices = paramsLike(xs, 1)
	next, y := body(slices.Clone(l.states), slices.Clone(l.slices))
	l.setNext(next)
	l.picks = y
	l.hoistProducts()
	scan := l.build()
	return finalsOf(scan, len(state)), allOrNone(mapped(y, func(y *Node) *Node { return yield(scan, y) }))
}

// While runs body for as long as cond gives true, perhaps never, and returns the last state. A run that never
// leaves the loop ends with its context. No gradient passes through it: for that use [Scan].
//
// Each function is called once, to build it, and may use nodes from outside. The condition is a Bool scalar, and the
// body returns nodes of the state's dtypes and shapes. After a mistake every result has the error.
func While(state []*Node, cond func(state []*Node) *Node, body func(state []*Node) []*Node) []*Node {
	g := graphOf(state)
	if cond == nil || body == nil || len(state) == 0 {
		failed := wrap(g.record().Fail(nil, ErrNode, "it needs a state, a condition and a body"))
		return slices.Repeat([]*Node{failed}, max(len(state), 1))
	}
	l := &loop{op: ir.While, outside: builtSoFar(g), initial: state, states: paramsLike(state, 0)}
	l.cond = []*Node{cond(slices.Clone(l.states))}
	l.setNext(body(slices.Clone(l.states)))
	return finalsOf(l.build(), len(state))
}

func graphOf(nodes []*Node) *Graph { return wrapGraph(ir.GraphOf(records(nodes...))) }

// builtSoFar returns a test for the nodes that a body which starts now takes from outside.
func builtSoFar(g *Graph) func(*ir.Node) bool {
	count := len(g.record().Nodes())
	return func(n *ir.Node) bool {
		if n.IsResult() { // Grad may read an earlier loop afresh
			n = n.Args[0]
		}
		return n.ID < count || n.IsSource()
	}
}

// paramsLike returns a Param for each node, without so many of its first axes.
func paramsLike(nodes []*Node, dropped int) []*Node {
	return mapped(nodes, func(x *Node) *Node {
		switch {
		case x.Err() != nil || x.untyped():
			return x.fail(ErrDType, "an untyped number needs a dtype here; give it one with Cast")
		case x.Rank() < dropped:
			return x.fail(ErrShape, "a sequence needs an axis to go along")
		}
		return x.Graph().add(&ir.Node{Op: ir.Param, Type: x.DType(), Shape: x.shape()[dropped:]})
	})
}

// typedLike gives an untyped x the dtype of other.
func (x *Node) typedLike(other *Node) *Node {
	if x.untyped() && other.DType() != 0 {
		return x.as(other.DType())
	}
	return x
}

// references returns what n's value and its gradient are made from.
func references(n *ir.Node) []*ir.Node {
	if n.Gradient != nil {
		return slices.Concat(n.Args, n.Gradient.Of)
	}
	return n.Args
}

// newIf returns the results of branches that have been built, and take from outside the nodes that pass a test.
func newIf(cond *Node, a, b []*Node, outside func(*ir.Node) bool) []*Node {
	roots := slices.Concat(a, b)
	if failed := firstFailure(append([]*Node{cond}, roots...)...); failed != nil {
		return slices.Repeat([]*Node{failed}, len(a))
	}
	_, captures := ir.Reach(typedOnly(roots), references, outside)
	branch := cond.Graph().add(&ir.Node{Op: ir.If, Args: append(records(cond), captures...), Control: &ir.Control{}})
	results := make([]*Node, len(a))
	for i := range a {
		results[i] = yield(branch, a[i], b[i])
	}
	return allOrNone(results)
}

// typedOnly leaves out the untyped nodes, which the rules refuse.
func typedOnly(nodes []*Node) []*ir.Node {
	return records(slices.DeleteFunc(slices.Clone(nodes), (*Node).untyped)...)
}

func yield(control *Node, picks ...*Node) *Node {
	return build(&ir.Node{Op: ir.Yield, Picks: records(picks...)}, control)
}

func finalsOf(loop *Node, count int) []*Node {
	return mapped(upTo(count), func(i int) *Node { return build(&ir.Node{Op: ir.Final, Step: i}, loop) })
}

// allOrNone gives all the results the error of the first that has one.
func allOrNone(results []*Node) []*Node {
	if i := slices.IndexFunc(results, func(x *Node) bool { return x.Err() != nil }); i >= 0 {
		return slices.Repeat(results[i:i+1], len(results))
	}
	return results
}

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, v := range list {
		result[i] = f(v)
	}
	return result
}

// A loop is a Scan or a While whose body has been built.
type loop struct {
	op      ir.Op
	reverse bool
	// outside tests for the nodes that the body cannot compute itself.
	outside func(*ir.Node) bool

	initial, states, next []*Node
	sequences, slices     []*Node
	// picks are the other nodes that will be wanted of the body. cond has one element in a While.
	picks, cond []*Node
}

func (l *loop) setNext(next []*Node) {
	l.next = slices.Clone(next)
	for i := range min(len(next), len(l.states)) {
		l.next[i] = next[i].typedLike(l.states[i])
	}
}

func (l *loop) roots() []*Node { return slices.Concat(l.next, l.picks, l.cond) }

func (l *loop) failure() *Node {
	return firstFailure(slices.Concat(l.initial, l.sequences, l.states, l.slices, l.roots())...)
}

// divide returns the nodes that each trip computes, and those that the body takes from outside.
// What depends on no parameter goes outside, unless it could fail a loop that makes no trip.
func (l *loop) divide() (inner, captures []*ir.Node) {
	roots, isParam := typedOnly(l.roots()), ir.SetOf(records(l.states...), records(l.slices...))
	built, _ := ir.Reach(roots, references, func(n *ir.Node) bool { return isParam[n] || l.outside(n) })
	stays := map[*ir.Node]bool{}
	for _, n := range built {
		stays[n] = mayFail(n) || slices.ContainsFunc(references(n), func(m *ir.Node) bool { return isParam[m] || stays[m] })
	}
	inner, captures = ir.Reach(roots, references, func(n *ir.Node) bool { return !stays[n] })
	return inner, slices.DeleteFunc(captures, func(n *ir.Node) bool { return isParam[n] })
}

// mayFail reports whether computing n could end a run with an error, never end, or have an effect.
func mayFail(n *ir.Node) bool {
	switch n.Op {
	case ir.Div, ir.Rem, ir.FloorDiv, ir.Mod, ir.Pow:
		return !ir.Floats.Has(n.Type)
	case ir.MatMul, ir.Concat, ir.Conv, ir.ConvTranspose, ir.ConvKernel, ir.Fold, ir.Cumulative, ir.TopK:
		return false
	default:
		return n.Op.Row().Class == ir.Structural
	}
}

// build returns the control node.
func (l *loop) build() *Node {
	if failed := l.failure(); failed != nil {
		return failed
	}
	_, captures := l.divide()
	c := &ir.Control{States: records(l.states...), Next: records(l.next...), Slices: records(l.slices...), Reverse: l.reverse}
	if l.cond != nil {
		c.Cond = l.cond[0].record()
	}
	operands := slices.Concat(l.initial, l.sequences)
	return graphOf(operands).add(&ir.Node{Op: l.op, Args: append(records(operands...), captures...), Control: c})
}
