package ir

import "slices"

const (
	// MaxNesting is how deeply bodies may nest.
	MaxNesting = 64
	// maxBodyNodes bounds the nodes of a Func's bodies together. Bodies can share nodes, so without it
	// a few Ifs whose branches both hold the next could take for ever to plan.
	maxBodyNodes = 1 << 22
)

// A Body is the nodes that one Func needs of a control node's body, or of the graph itself.
type Body struct {
	// Nodes are computed by the body, in order. They leave out its parameters and captures.
	Nodes []*Node
	// Roots are what is wanted of the body.
	Roots []*Node
	// Uses holds what is wanted of each control node among Nodes.
	Uses map[*Node]*Use
}

// A Use is what a Func needs of a control node.
type Use struct {
	// Finals and Yields are the nodes that read its results.
	Finals, Yields []*Node
	// States lists the states that those depend on, in order.
	States []int
	// Bodies are an If's two branches, whose roots are the picks of Yields; a Scan's body, whose roots are the next
	// values of States and then those picks; or a While's body and then its condition.
	Bodies []*Body
}

// Each visits b and every body inside it.
func (b *Body) Each(visit func(*Body)) {
	visit(b)
	for _, n := range b.Nodes {
		if n.Control != nil {
			for _, inner := range b.Uses[n].Bodies {
				inner.Each(visit)
			}
		}
	}
}

// Expand finds the bodies inside the nodes that a Func needs.
func Expand(nodes []*Node) (*Body, error) {
	top := &Body{Nodes: nodes}
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Op == Param }); i >= 0 {
		return nil, nodes[i].Errorf(ErrNode, "a body's argument is used outside that body, or decides a length; return what is needed")
	}
	return top, new(expander).findUses(top, 1)
}

type expander struct{ nodes int }

func (e *expander) findUses(b *Body, depth int) error {
	for _, n := range b.Nodes {
		if n.Control != nil {
			if b.Uses == nil {
				b.Uses = map[*Node]*Use{}
			}
			b.Uses[n] = &Use{}
		}
	}
	if b.Uses == nil {
		return nil
	}
	for _, n := range b.Nodes {
		switch n.Op {
		case Final:
			b.Uses[n.Args[0]].Finals = append(b.Uses[n.Args[0]].Finals, n)
		case Yield:
			b.Uses[n.Args[0]].Yields = append(b.Uses[n.Args[0]].Yields, n)
		}
	}
	for _, n := range b.Nodes {
		if n.Control == nil {
			continue
		}
		if depth > MaxNesting {
			return n.Errorf(ErrNode, "bodies nest more than %d deep", MaxNesting)
		}
		if err := e.findBodies(n, b.Uses[n], depth); err != nil {
			return err
		}
	}
	return nil
}

func (e *expander) findBodies(n *Node, use *Use, depth int) error {
	picks := func(i int) (nodes []*Node) {
		for _, y := range use.Yields {
			nodes = append(nodes, y.Picks[i])
		}
		return nodes
	}
	c, roots := n.Control, [][]*Node{picks(0)}
	switch n.Op {
	case If:
		roots = append(roots, picks(1))
	case While:
		roots = append(roots, []*Node{c.Cond})
	default:
	}
	if n.Op != If {
		use.States = liveStates(n, use.Finals, slices.Concat(roots...))
		for _, i := range slices.Backward(use.States) {
			roots[0] = slices.Insert(roots[0], 0, c.Next[i])
		}
	}
	given := SetOf(c.Params(), n.Captures())
	for _, wanted := range roots {
		b := &Body{Roots: wanted}
		b.Nodes, _ = Reach(wanted, operandsOf, func(m *Node) bool { return given[m] })
		if e.nodes += len(b.Nodes); e.nodes > maxBodyNodes {
			return n.Errorf(ErrNode, "the bodies have over %d nodes in all", maxBodyNodes)
		}
		if i := slices.IndexFunc(b.Nodes, (*Node).IsSource); i >= 0 {
			return n.Errorf(ErrNode, "its body reads %s, which it is not given", b.Nodes[i].Label())
		}
		if err := e.findUses(b, depth+1); err != nil {
			return err
		}
		use.Bodies = append(use.Bodies, b)
	}
	return nil
}

// liveStates returns the states that some finals and some nodes of a loop's body depend on, over any number of trips.
func liveStates(loop *Node, finals, roots []*Node) (live []int) {
	c := loop.Control
	given, next := SetOf(c.Params(), loop.Captures()), map[*Node]*Node{}
	for i, state := range c.States {
		next[state] = c.Next[i]
	}
	for _, final := range finals {
		roots = append(roots, c.States[final.Step])
	}
	reached, _ := Reach(roots, func(n *Node) []*Node {
		switch {
		case next[n] != nil:
			return []*Node{next[n]}
		case given[n]:
			return nil
		}
		return operandsOf(n)
	}, func(*Node) bool { return false })
	isReached := SetOf(reached)
	for i, state := range c.States {
		if isReached[state] {
			live = append(live, i)
		}
	}
	return live
}

func operandsOf(n *Node) []*Node {
	if n.Op == Var {
		return nil
	}
	return n.Args
}

// IsSource reports whether n's value comes from outside the graph or the body, so that no body can compute it.
func (n *Node) IsSource() bool { return n.Op == Input || n.Op == Var || n.Op == Param }

// SetOf returns the nodes of some lists as a set.
func SetOf(lists ...[]*Node) map[*Node]bool {
	set := map[*Node]bool{}
	for _, list := range lists {
		for _, n := range list {
			set[n] = true
		}
	}
	return set
}

// Reach follows edges from the roots, and stops at the nodes that are outside. It returns the nodes that it passed
// and those at which it stopped, both by ascending ID.
func Reach(roots []*Node, edges func(*Node) []*Node, outside func(*Node) bool) (inner, boundary []*Node) {
	seen := map[*Node]bool{}
	for stack := slices.Clone(roots); len(stack) > 0; {
		n := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[n] {
			continue
		}
		if seen[n] = true; outside(n) {
			boundary = append(boundary, n)
		} else {
			inner, stack = append(inner, n), append(stack, edges(n)...)
		}
	}
	byID := func(a, b *Node) int { return a.ID - b.ID }
	slices.SortFunc(inner, byID)
	slices.SortFunc(boundary, byID)
	return inner, boundary
}
