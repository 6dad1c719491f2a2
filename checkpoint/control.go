package checkpoint

import "github.com/tadpole/tadpole/internal/ir"

// controlAttributes returns those of an If, a Scan or a While.
func (e *encoder) controlAttributes(n *ir.Node) members {
	c := n.Control
	switch n.Op {
	case ir.Scan:
		return members{"states": e.positions(c.States), "next": e.positions(c.Next), "slices": e.positions(c.Slices), "reverse": c.Reverse}
	case ir.While:
		return members{"states": e.positions(c.States), "next": e.positions(c.Next), "cond": e.position[c.Cond]}
	default:
		return members{}
	}
}

// control is the inverse of encoder.controlAttributes.
func (d *decoder) control(o *object, op ir.Op) *ir.Control {
	nodes := func(member string) []*ir.Node { return d.earlier(o, take[[]int](o, member)...) }
	switch op {
	case ir.Scan:
		return &ir.Control{States: nodes("states"), Next: nodes("next"), Slices: nodes("slices"), Reverse: take[bool](o, "reverse")}
	case ir.While:
		return &ir.Control{States: nodes("states"), Next: nodes("next"), Cond: d.earlier(o, take[int](o, "cond"))[0]}
	default:
		return &ir.Control{}
	}
}
