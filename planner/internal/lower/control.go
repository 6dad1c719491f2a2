package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// A scope is what lowering knows of the nodes of one body, or of those outside all bodies.
type scope struct {
	body     *ir.Body
	layouts  *layout.Layouts
	readers  map[*ir.Node]readers
	operands map[*ir.Node]operand
	// given holds the body's parameters and captures. Their own operands have not been lowered in this scope,
	// so a pattern must not look behind them.
	given map[*ir.Node]bool
	// results holds the operands of the Final and Yield nodes whose control node has been lowered.
	results map[*ir.Node]operand
	frame
}

// A frame says which program a scope's values will go to. A body that is lowered in place shares that of its caller.
type frame struct {
	// program numbers the bodies that get a program of their own, from 1.
	program int
	// loopStart is the ID of the first value made for a loop's body, and 0 in any other.
	loopStart int
}

func newScope(f ir.Func, body *ir.Body, shapes *ir.Shapes, layouts *layout.Layouts) scope {
	return scope{
		body: body, layouts: layouts, readers: findReaders(f, body.Nodes, shapes),
		operands: make(map[*ir.Node]operand, len(body.Nodes)), results: map[*ir.Node]operand{},
	}
}

// beforeLoop reports whether the current body is a loop's, and v comes from outside it. Work on v alone is done once.
func (l *lowering) beforeLoop(v *tir.Value) bool { return v.Base().ID < l.loopStart }

// lowerBody returns the operands of a body's roots. Its values join the program, as if it ran where it stands.
func (l *lowering) lowerBody(body *ir.Body, given map[*ir.Node]operand, into frame) []operand {
	outer, n := l.scope, l.Node
	defer func() { l.scope, l.Node = outer, n }()
	f := ir.Func{Outputs: body.Roots}
	l.scope = newScope(f, body, l.shapes, l.layouts.AssignBody(body.Nodes))
	l.given, l.frame = map[*ir.Node]bool{}, into
	for node, x := range given {
		l.operands[node], l.given[node] = x.shared(), true
	}
	if l.lowerNodes(f, body.Nodes); l.err != nil {
		return nil
	}
	roots := make([]operand, len(body.Roots))
	for i, root := range body.Roots {
		roots[i] = l.operand(root)
	}
	return roots
}

// lowerControl notes the operands of a control node's results, and returns that of its own meaningless value.
func (l *lowering) lowerControl(n *ir.Node, args []operand) operand {
	use, given := l.body.Uses[n], map[*ir.Node]operand{}
	for _, capture := range n.Captures() {
		given[capture] = l.operand(capture)
	}
	switch {
	case n.Op == ir.If:
		l.lowerIf(use, args[0], given)
	case n.Op == ir.Scan && l.shapes.Eval(n.Trips()) <= 1:
		l.lowerShortScan(use, args, given)
	default:
		l.lowerLoop(use, args, given)
	}
	return l.zeros(nil)
}

func (l *lowering) lowerIf(use *ir.Use, cond operand, given map[*ir.Node]operand) {
	bodies := l.shapes.MayRun(l.Node, use)
	if len(bodies) > 1 && cond.value.Kind == tir.Literal {
		bodies = bodies[1-min(cond.value.Bits, 1):][:1]
	}
	if len(bodies) == 1 {
		for i, x := range l.lowerBody(bodies[0], given, l.frame) {
			l.results[use.Yields[i]] = x.shared()
		}
		return
	}
	c := l.newControl()
	c.Cond = c.operand(l.flat(cond))
	ports := make([]plan.Port, len(use.Yields))
	for i, y := range use.Yields {
		ports[i] = c.port(plan.Whole, c.output(y, y.Type, l.shapes.Of(y)), y)
	}
	c.begin()
	for _, body := range use.Bodies {
		c.addBody(body, given, ports)
	}
	c.finish()
}

// lowerShortScan lowers a Scan of no trips or of one, which needs no loop.
func (l *lowering) lowerShortScan(use *ir.Use, args []operand, given map[*ir.Node]operand) {
	n := l.Node
	if l.shapes.Eval(n.Trips()) == 0 {
		for _, final := range use.Finals {
			l.results[final] = args[final.Step].shared()
		}
		return
	}
	for i, param := range n.Control.Params() {
		if given[param] = args[i]; i >= len(n.Control.States) {
			given[param] = l.reshaped(args[i], l.shapes.Of(param))
		}
	}
	roots := l.lowerBody(use.Bodies[0], given, l.frame)
	if l.err != nil {
		return
	}
	for _, final := range use.Finals {
		l.results[final] = roots[slices.Index(use.States, final.Step)].shared()
	}
	for i, y := range use.Yields {
		l.results[y] = l.reshaped(roots[len(use.States)+i], l.shapes.Of(y))
	}
}

// shared returns x for a reader that may not be its only one.
func (x operand) shared() operand {
	x.sole, x.open = false, false
	return x
}

func (l *lowering) reshaped(x operand, dims []int) operand {
	if x.Size() == 0 {
		return dense(l.Literal(x.value.Type, 0, dims), dims)
	}
	if m, ok := x.Reshape(dims); ok {
		return x.through(m).shared()
	}
	return dense(l.flat(x), dims)
}

func (l *lowering) lowerLoop(use *ir.Use, args []operand, given map[*ir.Node]operand) {
	n, c := l.Node, l.newControl()
	values := make([]*tir.Value, len(n.Control.Params()))
	for i := range values {
		values[i] = l.flat(args[i])
	}
	c.begin()
	var ports []plan.Port
	for _, i := range use.States {
		state, at := n.Control.States[i], len(c.States)
		ports = append(ports, c.port(plan.Next, at, state))
		if given[state] = c.param(state, c.port(plan.Current, at, state), nil); values[i].Size == 0 {
			continue
		}
		dims := l.shapes.Of(state)
		final := c.output(nil, state.Type, dims)
		c.States = append(c.States, plan.State{Initial: c.operand(values[i]), Final: final, Spare: c.output(nil, state.Type, dims)})
		for _, reader := range use.Finals {
			if reader.Step == i {
				c.readers[reader] = final
			}
		}
	}
	for i, slice := range n.Control.Slices {
		given[slice] = c.param(slice, c.port(plan.Slice, 0, slice), values[len(n.Control.States)+i])
	}
	for _, y := range use.Yields {
		ports = append(ports, c.port(plan.Slice, c.output(y, y.Type, l.shapes.Of(y)), y.Picks[0]))
	}
	c.addBody(use.Bodies[0], given, ports)
	if n.Op == ir.While {
		c.Cond = c.output(nil, tensor.Bool, nil)
		c.addBody(use.Bodies[1], given, []plan.Port{c.port(plan.Whole, c.Cond, n.Control.Cond)})
	} else {
		c.Trips, c.Reverse = l.shapes.Eval(n.Trips()), n.Control.Reverse
	}
	c.finish()
}

// A control is the routine of a control node, while it is built. The step's buffers will be its operands and then its
// outputs. Until it knows how many operands there are, it names output i by the negative number ^i.
type control struct {
	plan.Control
	l       *lowering
	routine tir.Value
	// firstValue is the ID of the first value made for the bodies.
	firstValue int
	params     map[*tir.Value]param
	// inside says of so many classified values, from the first on, whether the bodies must compute them.
	inside     map[*tir.Value]bool
	classified int
	// readers holds the output of each Final and Yield.
	readers map[*ir.Node]int
}

// A param is a leaf that stands for a parameter. A slice's sequence becomes an operand only if the body reads it.
type param struct {
	port     plan.Port
	sequence *tir.Value
}

func (l *lowering) newControl() *control {
	return &control{
		Control: plan.Control{Op: l.Node.Op}, l: l, params: map[*tir.Value]param{}, readers: map[*ir.Node]int{},
		inside: map[*tir.Value]bool{}, routine: tir.Value{Kind: tir.Routine, Type: tensor.Bool},
	}
}

// begin marks the start of the bodies' values.
func (c *control) begin() { c.firstValue = len(c.l.Values) }

func (c *control) operand(v *tir.Value) int {
	if i := slices.Index(c.routine.Args, v); i >= 0 {
		return i
	}
	c.routine.Args = append(c.routine.Args, v)
	return len(c.routine.Args) - 1
}

// output adds a buffer that the step writes, unless it is empty. Its reader may be nil.
func (c *control) output(reader *ir.Node, t tensor.DType, dims []int) int {
	if array.Count(dims) == 0 {
		return 0
	}
	at := ^len(c.routine.Outputs)
	c.routine.Outputs = append(c.routine.Outputs, plan.Buffer{Type: t, Layout: array.RowMajor(dims), Node: c.l.Node})
	if reader != nil {
		c.readers[reader] = at
	}
	return at
}

func (c *control) port(kind plan.PortKind, index int, n *ir.Node) plan.Port {
	return plan.Port{Kind: kind, Index: index, Bytes: array.Count(c.l.shapes.Of(n)) * n.Type.Size()}
}

func (c *control) param(n *ir.Node, port plan.Port, sequence *tir.Value) operand {
	l, dims := c.l, c.l.shapes.Of(n)
	defer func(current *ir.Node) { l.Node = current }(l.Node)
	if l.Node = n; port.Bytes == 0 {
		return l.zeros(dims)
	}
	leaf := l.leaf(plan.Buffer{Home: plan.Feed}, dims)
	c.params[leaf] = param{port, sequence}
	return dense(leaf, dims)
}

// finish adds the routine, and the values that read its outputs.
func (c *control) finish() {
	l := c.l
	if l.err != nil {
		return
	}
	c.Operands = len(c.routine.Args)
	settle := func(at *int) {
		if *at < 0 {
			*at = c.Operands + ^*at
		}
	}
	settle(&c.Cond)
	for i := range c.States {
		settle(&c.States[i].Final)
		settle(&c.States[i].Spare)
	}
	for _, body := range c.Bodies {
		for i := range body.Results {
			settle(&body.Results[i].Index)
		}
	}
	c.routine.Routine = &plan.Routine{Task: plan.RunBodies, Control: new(c.Control)}
	n, routine := l.Node, l.Unique(c.routine)
	l.Goals = append(l.Goals, tir.Goal{Value: routine}) // its checks count, even if all its results are empty
	use := l.body.Uses[n]
	for _, reader := range slices.Concat(use.Finals, use.Yields) {
		if at, ok := c.readers[reader]; ok {
			l.Node = reader
			dims := l.shapes.Of(reader)
			output := tir.Value{Kind: tir.Output, Type: reader.Type, Dims: dims, Args: []*tir.Value{routine}, Bits: uint64(^at)}
			l.results[reader] = dense(l.Shared(output), dims)
		}
	}
	l.Node = n
}
