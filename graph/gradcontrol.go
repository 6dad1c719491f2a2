package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// controlParts returns the gradient of each of a control node's operands, or nil, given those of its results.
// Only the operands that lead to a wanted node get one.
func controlParts(n *ir.Node, results []seed, leads map[*ir.Node]bool) []*Node {
	var failed *Node
	if i := slices.IndexFunc(results, func(s seed) bool { return s.dy.Err() != nil }); i >= 0 {
		failed = results[i].dy
	} else if n.Op == ir.While {
		failed = wrap(n.Graph.Failed(n.Errorf(ErrGradient, "no gradient passes through While; use Scan, or StopGradient")))
	}
	switch {
	case failed != nil:
		return slices.Repeat([]*Node{failed}, len(n.Args))
	case n.Op == ir.If:
		return ifParts(n, results, leads)
	}
	return scanParts(n, results, leads)
}

// ifParts returns an If on the same condition. Its branches compute again what they need of the forward ones.
func ifParts(n *ir.Node, results []seed, leads map[*ir.Node]bool) []*Node {
	given, wanted := ir.SetOf(n.Captures()), map[*ir.Node]bool{}
	for capture := range given {
		wanted[capture] = leads[capture]
	}
	var totals [2]map[*ir.Node]*Node
	for branch := range totals {
		seeds := mapped(results, func(s seed) seed { return seed{s.y.Picks[branch], s.dy} })
		totals[branch] = backward(seeds, wanted, given)
	}
	var places []int
	var branches [2][]*Node
	for i, x := range n.Args {
		if !wanted[x] || totals[0][x] == nil && totals[1][x] == nil {
			continue
		}
		places = append(places, i)
		for branch := range branches {
			branches[branch] = append(branches[branch], orZeros(totals[branch][x], x))
		}
	}
	for _, s := range results {
		given[s.dy.record()] = true
	}
	parts := make([]*Node, len(n.Args))
	for i, part := range newIf(wrap(n.Args[0]), branches[0], branches[1], func(m *ir.Node) bool { return given[m] || m.IsSource() }) {
		parts[places[i]] = part
	}
	return parts
}

func orZeros(dx *Node, x *ir.Node) *Node {
	if dx == nil {
		return wrap(x).zeros(x.Shape)
	}
	return dx
}

// A reverseScan is the Scan that computes another's gradient, while it is built. It carries the states' gradients
// from the last trip to the first, and is given the forward body's values as sequences.
type reverseScan struct {
	loop
	forward *ir.Node
	// firstID is that of the first node built for the gradient.
	firstID int
	// varies holds the nodes that depend on the forward Scan's parameters, and flows those that depend on this one's.
	varies, flows map[*ir.Node]bool
	stacks        map[*ir.Node]*Node
	// scan is set once the loop has been built.
	scan *Node
}

func scanParts(n *ir.Node, results []seed, leads map[*ir.Node]bool) []*Node {
	c, isCapture := n.Control, ir.SetOf(n.Captures())
	r := &reverseScan{forward: n, firstID: len(n.Graph.Nodes()), stacks: map[*ir.Node]*Node{}}
	r.op, r.reverse = ir.Scan, !c.Reverse
	r.outside = func(m *ir.Node) bool { return isCapture[m] || m.IsSource() }

	given := ir.SetOf(c.Params(), n.Captures())
	wanted, carried := wantedInBody(n, results, leads, given)
	var seeds []seed
	last := make([]*Node, len(c.States))
	for _, s := range results {
		if s.y.Op == ir.Final {
			last[s.y.Step] = plus(last[s.y.Step], s.dy)
			continue
		}
		r.sequences, r.slices = append(r.sequences, s.dy), append(r.slices, paramsLike([]*Node{s.dy}, 1)...)
		seeds = append(seeds, seed{s.y.Picks[0], r.slices[len(r.slices)-1]})
	}
	for _, i := range carried {
		r.initial = append(r.initial, orZeros(last[i], n.Args[i]))
	}
	r.states = paramsLike(r.initial, 0)
	for k, i := range carried {
		seeds = append(seeds, seed{c.Next[i], r.states[k]})
	}
	totals := backward(seeds, wanted, given)

	var all []*Node
	for _, x := range slices.Concat(c.Params(), n.Captures()) {
		if wanted[x] && totals[x] != nil {
			all = append(all, totals[x])
		}
	}
	if failed := firstFailure(append(all, wrap(n))...); failed != nil {
		return slices.Repeat([]*Node{failed}, len(n.Args))
	}
	r.classify(all)

	// The parts can be built only after the loop, whose state and sequences depend on what they will need.
	later := make([]func() *Node, len(n.Args))
	for k, i := range carried {
		r.next = append(r.next, orZeros(totals[c.States[i]], c.States[i]))
		later[i] = func() *Node { return r.final(k) }
	}
	for i, x := range slices.Concat(c.Slices, n.Captures()) {
		switch at := len(c.States) + i; {
		case !wanted[x] || totals[x] == nil:
		case i < len(c.Slices):
			later[at] = r.stack(totals[x].record())
		default:
			later[at] = r.sum(totals[x].record())
		}
	}
	r.addSavedValues()
	r.scan = r.build()
	return mapped(later, func(part func() *Node) *Node {
		if part == nil {
			return nil
		}
		return part()
	})
}

// wantedInBody returns the parameters and captures of a Scan that need a gradient, and lists the states among them.
// A state needs one if it depends on an operand that does, and a result depends on it, over any number of trips.
func wantedInBody(n *ir.Node, results []seed, leads, given map[*ir.Node]bool) (wanted map[*ir.Node]bool, states []int) {
	c, next := n.Control, map[*ir.Node]*ir.Node{}
	for i, state := range c.States {
		next[state] = c.Next[i]
	}
	edges := func(m *ir.Node) []*ir.Node {
		switch {
		case next[m] != nil && ir.Floats.Has(m.Type):
			return []*ir.Node{next[m]}
		case given[m]:
			return nil
		}
		return sources(m)
	}
	nodes, _ := ir.Reach(mapped(results, func(s seed) *ir.Node {
		if s.y.Op == ir.Final {
			return c.States[s.y.Step]
		}
		return s.y.Picks[0]
	}), edges, func(*ir.Node) bool { return false })

	users, isReached := map[*ir.Node][]*ir.Node{}, ir.SetOf(nodes)
	for _, m := range nodes {
		for _, source := range edges(m) {
			users[source] = append(users[source], m)
		}
	}
	var starts []*ir.Node
	for i, x := range slices.Concat(c.Params(), n.Captures()) {
		if leads[n.Args[i]] && isReached[x] && ir.Floats.Has(x.Type) {
			starts = append(starts, x)
		}
	}
	wanted = map[*ir.Node]bool{}
	dependent, _ := ir.Reach(starts, func(m *ir.Node) []*ir.Node { return users[m] }, func(*ir.Node) bool { return false })
	for _, m := range dependent {
		wanted[m] = given[m]
	}
	for i, state := range c.States {
		if wanted[state] {
			states = append(states, i)
		}
	}
	return wanted, states
}

func plus(total, part *Node) *Node {
	if total == nil {
		return part
	}
	return total.Add(part)
}

// classify finds what each node behind the gradients depends on.
func (r *reverseScan) classify(gradients []*Node) {
	r.varies, r.flows = ir.SetOf(r.forward.Control.Params()), ir.SetOf(records(r.states...), records(r.slices...))
	nodes, _ := ir.Reach(records(gradients...), references, func(n *ir.Node) bool { return r.varies[n] || r.outside(n) })
	for _, n := range nodes {
		for _, m := range references(n) {
			r.varies[n], r.flows[n] = r.varies[n] || r.varies[m], r.flows[n] || r.flows[m]
		}
	}
}

// isSaved reports whether the forward Scan keeps n's values. Views of them, and the gradient's own
// arithmetic on them, are quicker to compute again.
func (r *reverseScan) isSaved(n *ir.Node) bool {
	switch {
	case !r.varies[n] || r.flows[n] || n.Control != nil:
		return false
	case n.IsResult():
		return n.Args[0].ID < r.firstID
	}
	return r.isForwardParam(n) || n.ID < r.firstID && !rearranges(n)
}

func (r *reverseScan) isForwardParam(n *ir.Node) bool {
	return slices.Contains(r.forward.Control.States, n) || slices.Contains(r.forward.Control.Slices, n)
}

// saved returns a forward node's values in all trips.
func (r *reverseScan) saved(n *ir.Node) *Node {
	if i := slices.Index(r.forward.Control.Slices, n); i >= 0 {
		return wrap(r.forward.Args[len(r.forward.Control.States)+i])
	}
	if r.stacks[n] == nil {
		r.stacks[n] = yield(wrap(r.forward), wrap(n))
	}
	return r.stacks[n]
}

// addSavedValues makes a parameter of each forward value that the body reads.
func (r *reverseScan) addSavedValues() {
	_, boundary := ir.Reach(records(r.roots()...), references, func(n *ir.Node) bool { return r.isSaved(n) || r.outside(n) })
	for _, n := range boundary {
		if r.isSaved(n) {
			r.slices, r.sequences = append(r.slices, wrap(n)), append(r.sequences, r.saved(n))
		}
	}
	if len(r.slices) == 0 { // something must give the number of trips
		r.sequences = []*Node{wrapGraph(r.forward.Graph).Iota(wrapDim(r.forward.Trips()))}
		r.slices = paramsLike(r.sequences, 1)
	}
}

func (r *reverseScan) final(state int) *Node {
	return build(&ir.Node{Op: ir.Final, Step: state}, r.scan)
}

// stack returns a function that builds n's values in all trips, once there is a loop.
func (r *reverseScan) stack(n *ir.Node) func() *Node {
	switch {
	case r.isSaved(n):
		return func() *Node { return r.saved(n) }
	case rearranges(n) && (r.varies[n] || r.flows[n]):
		operand := r.stack(n.Args[0])
		return func() *Node {
			x := operand()
			return overTime(n, r.forward.Trips(), func(*ir.Node) *Node { return x })
		}
	}
	r.picks = append(r.picks, wrap(n))
	return func() *Node {
		if r.stacks[n] == nil {
			r.stacks[n] = yield(r.scan, wrap(n))
		}
		return r.stacks[n]
	}
}

// sum returns a function that builds the sum of n over all trips. Where it can, that is one op after the loop:
// a weight's gradient is then one deep product, and not a shallow one and a pass over the weight in each trip.
func (r *reverseScan) sum(n *ir.Node) func() *Node {
	changes := func(m *ir.Node) bool { return r.varies[m] || r.flows[m] }
	switch {
	case n.Op == ir.Broadcast && wrap(n.Args[0]).isConstant(0):
		return func() *Node { return wrap(n).zeros(n.Shape) }
	case !changes(n):
	case n.Op == ir.Add && ir.SameShape(n.Args[0].Shape, n.Args[1].Shape) && n.ID >= r.firstID:
		a, b := r.sum(n.Args[0]), r.sum(n.Args[1])
		return func() *Node { return a().Add(b()) }
	case n.Op == ir.Reshape, n.Op == ir.Transpose:
		x := r.sum(n.Args[0])
		return func() *Node { return build(&ir.Node{Op: n.Op, Shape: n.Shape, Axes: n.Axes}, x()) }
	case n.Op == ir.Sum:
		x := r.stack(n.Args[0])
		return func() *Node {
			return x().Sum(append([]int{0}, mapped(n.Axes, func(axis int) int { return axis + 1 })...)...)
		}
	case n.Op == ir.MatMul && len(n.Shape) == 2 && changes(n.Args[0]) && changes(n.Args[1]):
		a, b := r.stack(n.Args[0]), r.stack(n.Args[1])
		return func() *Node { return a().transposed().stacked().transposed().MatMul(b().stacked()) }
	case n.Op == ir.ScatterAdd && n.Axes[0] == 0:
		x, indices, updates := r.sum(n.Args[0]), r.stack(n.Args[1]), r.stack(n.Args[2])
		return func() *Node { return buildAlong(ir.ScatterAdd, 0, x(), indices(), updates()) }
	}
	return r.accumulate(wrap(n))
}

// accumulate adds a state that sums x. Halves add up in Float32, as they do in Sum.
func (r *reverseScan) accumulate(x *Node) func() *Node {
	wide, state := x, len(r.states)
	if ir.Halves.Has(x.DType()) {
		wide = x.Cast(tensor.Float32)
	}
	r.initial = append(r.initial, wide.zeros(x.shape()))
	r.states = append(r.states, paramsLike(r.initial[state:], 0)...)
	r.next = append(r.next, r.states[state].Add(wide))
	return func() *Node { return r.final(state).Cast(x.DType()) }
}
