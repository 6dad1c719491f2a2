package lower

import (
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// addBody lowers a body whose roots go to the ports, and moves what it must compute itself into a program of its own.
// The rest stays outside and becomes operands: for a loop all that is the same in every trip, such as packed weights,
// and for a branch the constants, which are then folded.
func (c *control) addBody(body *ir.Body, given map[*ir.Node]operand, ports []plan.Port) {
	l := c.l
	if l.err != nil {
		return
	}
	outerGoals, n := l.Goals, l.Node
	defer func() { l.Goals, l.Node = outerGoals, n }()
	l.Goals = nil
	l.programs++
	into := frame{program: l.programs}
	if c.Op != ir.If {
		into.loopStart = c.firstValue
	}
	roots := l.lowerBody(body, given, into)
	if l.err != nil {
		return
	}

	made := plan.Body{Plan: &plan.Plan{}}
	claimed := map[*tir.Value]bool{}
	for i, x := range roots {
		if l.Node = body.Roots[i]; x.Size() == 0 {
			continue
		}
		v := l.flat(x)
		if claimed[v] || !c.findInside()[v] || l.needsCopy(v, x.Dims) {
			v = l.Copy(v, "")
		}
		claimed[v] = true
		result := &plan.Buffer{Home: plan.Result, Slot: len(made.Results), Type: v.Type, Layout: array.RowMajor(x.Dims), Node: l.Node}
		l.Goals = append(l.Goals, tir.Goal{Value: v, Result: result})
		made.Results, made.Plan.Results = append(made.Results, ports[i]), append(made.Plan.Results, x.Dims)
	}
	made.Plan.Nodes = slices.Concat(body.Nodes, slices.Collect(maps.Keys(given)))
	slices.SortFunc(made.Plan.Nodes, func(a, b *ir.Node) int { return a.ID - b.ID })
	layouts := layout.Assign(body.Nodes, l.shapes)
	for _, node := range made.Plan.Nodes {
		made.Plan.ChannelsLast = append(made.Plan.ChannelsLast, layouts.Of(node) == layout.ChannelsLast)
		made.Plan.Shapes = append(made.Plan.Shapes, l.shapes.Of(node))
	}
	c.routine.Bodies = append(c.routine.Bodies, c.extract(l.Goals, &made))
	c.Bodies = append(c.Bodies, made)
}

// findInside returns the values so far that must be computed inside the bodies.
func (c *control) findInside() map[*tir.Value]bool {
	l := c.l
	for _, v := range l.Values[c.firstValue+c.classified:] {
		_, isParam := c.params[v]
		hasEffect := v.Bodies != nil || v.Routine != nil && v.Routine.Call != nil
		c.inside[v] = isParam || hasEffect || c.Op == ir.If && !l.facts.Of(v).Constant ||
			slices.ContainsFunc(v.Args, func(arg *tir.Value) bool { return c.inside[arg] })
	}
	c.classified = len(l.Values) - c.firstValue
	return c.inside
}

// extract returns a copy of the values that the goals need inside the body, and gives the body a feed for each other one.
func (c *control) extract(goals []tir.Goal, body *plan.Body) *tir.Program {
	inside, copies := c.findInside(), map[*tir.Value]*tir.Value{}
	// A goal is the body's work in any case, and so is the copy that a routine changes.
	pinned := map[*tir.Value]bool{}
	var stack, needed []*tir.Value
	for _, g := range goals {
		pinned[g.Value], stack = true, append(stack, g.Value)
	}
	computes := func(v *tir.Value) bool { return v.Kind != tir.Leaf && (inside[v] || pinned[v] || v.Free()) }
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; copies[v] != nil {
			continue
		}
		if copies[v], needed = new(*v), append(needed, v); !computes(v) {
			continue
		}
		if v.Routine != nil && v.Routine.Task.InPlace() {
			pinned[v.Args[len(v.Args)-1]] = true
		}
		stack = append(stack, v.Args...)
	}
	slices.SortFunc(needed, func(a, b *tir.Value) int { return a.ID - b.ID })

	p := &tir.Program{}
	for _, v := range needed {
		twin := copies[v]
		if computes(v) {
			twin.Args = slices.Clone(v.Args)
			for i, arg := range v.Args {
				twin.Args[i] = copies[arg]
			}
			c.noteCalls(v.Routine)
		} else {
			*twin = c.feed(v, body)
		}
		twin.ID, p.Values = len(p.Values), append(p.Values, twin)
	}
	for _, g := range goals {
		g.Value = copies[g.Value]
		p.Goals = append(p.Goals, g)
	}
	p.Prune()
	return p
}

func (c *control) noteCalls(r *plan.Routine) {
	if r != nil {
		c.Calls, c.Ordered = c.Calls || r.Call != nil || r.Control != nil && r.Control.Calls, c.Ordered || r.Ordered()
	}
}

// feed returns the leaf through which a body reads a parameter, or a value from outside.
func (c *control) feed(v *tir.Value, body *plan.Body) tir.Value {
	buffer := &plan.Buffer{Home: plan.Feed, Slot: len(body.Feeds), Type: v.Type, Layout: array.RowMajor(v.Dims), Node: v.Node}
	if v.Kind == tir.Leaf {
		buffer.Layout = v.Buffer.Layout
	}
	p, isParam := c.params[v]
	switch {
	case !isParam:
		p.port = plan.Port{Kind: plan.Whole, Index: c.operand(v), Bytes: v.Bytes()}
	case p.sequence != nil:
		p.port.Index = c.operand(p.sequence)
	}
	body.Feeds = append(body.Feeds, p.port)
	return tir.Value{Kind: tir.Leaf, Type: v.Type, Dims: v.Dims, Size: v.Size, Node: v.Node, Buffer: buffer}
}
