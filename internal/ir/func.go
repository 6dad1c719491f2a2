package ir

import (
	"fmt"
	"slices"
)

// Assign returns the update that gives v the value. A mistake shows as the Err of its Value.
func Assign(v, value *Node) Update {
	var g *Graph
	if v != nil {
		g = v.Graph
	}
	operands := []*Node{v, value}
	switch err := g.CheckOperands(operands); {
	case err != nil:
		value = g.Failed(err)
	case v.Op != Var:
		value = g.Fail(operands, ErrNode, "%s is not a variable", v.Label())
	case v.Type != value.Type:
		value = g.Fail(operands, ErrDType, "variable %q keeps its dtype; use Cast", v.Name())
	case !MayEqual(v.Shape, value.Shape):
		value = g.Fail(operands, ErrShape, "variable %q keeps its shape", v.Name())
	case !SameShape(v.Shape, value.Shape):
		// Nothing stretches here. The node is there so that Infer checks the named dims.
		value = g.Add(&Node{Op: Broadcast, Args: []*Node{value}, Shape: v.Shape})
	}
	return Update{v, value}
}

// MayEqual reports whether two shapes agree as far as they are known while building.
func MayEqual(a, b []Dim) bool {
	return slices.EqualFunc(a, b, func(a, b Dim) bool { return a.expr != nil || b.expr != nil || a == b })
}

// Check returns why f cannot run on g: a node that is nil, failed, untyped or of another graph,
// or a variable that is assigned twice.
func (f Func) Check(g *Graph) error {
	for i, output := range f.Outputs {
		if err := g.checkRoot(output, "output", i); err != nil {
			return err
		}
	}
	assigned := make(map[*Node]bool, len(f.Updates))
	for i, update := range f.Updates {
		if err := g.checkRoot(update.Value, "update", i); err != nil {
			return err
		}
		if assigned[update.Var] {
			return update.Value.Errorf(ErrNode, "variable %q is assigned twice", update.Var.Name())
		}
		assigned[update.Var] = true
	}
	return nil
}

func (g *Graph) checkRoot(n *Node, role string, i int) error {
	switch {
	case n != nil && n.Err != nil:
		return n.Err
	case n == nil || n.Graph == nil:
		what := fmt.Sprint(role, " ", i)
		return callerSite().errorf(what, ErrNode, "it is nil, or was not built by a graph", nil)
	case n.Graph != g:
		return n.Errorf(ErrNode, "%s %d belongs to another graph", role, i)
	case n.Type == 0:
		return n.Errorf(ErrDType, "%s %d is untyped; give it a dtype with Cast", role, i)
	}
	return nil
}

// Needed returns the nodes that f needs, by ascending ID. It includes the variables that f updates,
// but not their initial values, nor what f is given. A named dim that no needed Input gives brings in
// the first of fed that gives it, or else the Input or the Measure that introduced it. f must have passed Check.
func Needed(f Func, fed ...*Node) []*Node {
	var needed []*Node
	var seen nodeSet
	need := func(nodes ...*Node) {
		for _, n := range nodes {
			if seen.add(n) {
				needed = append(needed, n)
			}
		}
	}
	need(f.Given...)
	need(f.Outputs...)
	for _, update := range f.Updates {
		need(update.Var, update.Value)
	}
	var names nameUse
	hasBodies := false
	for next := 0; next < len(needed); next++ { //nolint:intrange // the list grows meanwhile
		n := needed[next]
		if n.Op != Var && next >= len(f.Given) {
			need(n.Args...)
		}
		names.note(n)
		hasBodies = hasBodies || n.Control != nil
		if next == len(needed)-1 {
			if hasBodies {
				hasBodies = false
				names.noteBodies(needed[len(f.Given):])
			}
			if s := names.nextUnbound(); s != nil {
				need(s.givenBy(fed))
			}
		}
	}
	if f.Given == nil {
		return seen.sorted(needed)
	}
	isGiven := SetOf(f.Given)
	return slices.DeleteFunc(seen.sorted(needed), func(n *Node) bool { return isGiven[n] })
}

func (s *symbol) givenBy(fed []*Node) *Node {
	for _, input := range fed {
		if input.givesDims() && s.isGivenBy(input) {
			return input
		}
	}
	return s.input
}

func (s *symbol) isGivenBy(n *Node) bool {
	return slices.ContainsFunc(n.FedDims(), func(d Dim) bool { return d.symbol() == s })
}

// nameUse follows which named dims some nodes mention, and which of them their Inputs give.
type nameUse struct {
	mentioned []*symbol
	bound     map[*symbol]bool
}

func (u *nameUse) note(n *Node) {
	for _, dims := range [...][]Dim{n.Shape, n.Dims} {
		for _, d := range dims {
			for _, s := range d.symbols() {
				if u.bound == nil {
					u.bound = map[*symbol]bool{}
				}
				bound, known := u.bound[s]
				if !known {
					u.mentioned = append(u.mentioned, s)
				}
				u.bound[s] = bound || n.givesDims() && d.symbol() == s
			}
		}
	}
}

// noteBodies notes the nodes inside the bodies of control nodes. Infer reports any mistake in them.
func (u *nameUse) noteBodies(nodes []*Node) {
	if top, err := Expand(nodes); err == nil {
		top.Each(func(b *Body) {
			for _, n := range b.Nodes {
				u.note(n)
				for _, m := range n.BodyReferences() { // whose shapes are checked, even if they are not computed
					u.note(m)
				}
			}
		})
	}
}

func (u *nameUse) nextUnbound() *symbol {
	for ; len(u.mentioned) > 0; u.mentioned = u.mentioned[1:] {
		if s := u.mentioned[0]; !u.bound[s] {
			return s
		}
	}
	return nil
}
