package planner

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// lowering turns nodes into terms.
type lowering struct {
	terms
	request *plan.Request
	shapes  *ir.Shapes
	termOf  map[*ir.Node]*term
	feedOf  map[*ir.Node]int

	goals     []goal
	variables []*ir.Node
	err       error
}

// lowered is a Func as terms, each after its operands.
type lowered struct {
	terms     []*term
	goals     []goal
	variables []*ir.Node
}

func lower(request *plan.Request, nodes []*ir.Node, shapes *ir.Shapes) (*lowered, error) {
	l := &lowering{
		terms:   terms{seen: make(map[termKey]*term, len(nodes))},
		request: request,
		shapes:  shapes,
		termOf:  make(map[*ir.Node]*term, len(nodes)),
		feedOf:  make(map[*ir.Node]int, len(request.Inputs)),
	}
	for slot, input := range request.Inputs {
		l.feedOf[input] = slot
	}
	var watched, masked map[*ir.Node]bool
	if request.CheckFinite {
		watched, masked = userValues(request.Func, nodes), maskedValues(nodes)
	}
	for _, n := range nodes {
		l.node = n
		l.checkOperands(n)
		l.termOf[n] = l.lowerNode(n)
		if l.err != nil {
			return nil, l.err
		}
		if watched[n] {
			l.checkFinite(n, masked[n])
		}
	}
	l.lowerGoals()
	return &lowered{l.all, l.goals, l.variables}, nil
}

func (l *lowering) lowerNode(n *ir.Node) *term {
	dims := l.shapes.Of(n)
	switch {
	case n.Op == ir.Host:
		return l.call(n.Call, n.Type, dims, l.operands(n)...)
	case n.Op == ir.Var:
		l.variables = append(l.variables, n)
		return l.leaf(plan.Buffer{Home: plan.Variable, Slot: len(l.variables) - 1}, dims)
	case n.Window != nil:
		l.err = l.shapes.Errorf(n, ir.ErrValue, "the planner has no loops for windows")
		return nil
	case array.Count(dims) == 0:
		return l.literal(n.Type, 0, dims)
	}
	switch n.Op.Row().Class {
	case ir.Leaf:
		return l.lowerLeaf(n, dims)
	case ir.Elementwise, ir.Comparison:
		return l.lowerElementwise(n, dims)
	case ir.View:
		return l.lowerView(n, dims)
	case ir.Reduction, ir.IndexReduction:
		return l.lowerReduction(n, dims)
	default:
		return l.lowerStructural(n, dims)
	}
}

func (l *lowering) operands(n *ir.Node) []*term {
	args := make([]*term, len(n.Args))
	for i, arg := range n.Args {
		args[i] = l.termOf[arg]
	}
	return args
}

// operand returns the term and the shape of one of the current node's operands.
func (l *lowering) operand(i int) (*term, []int) {
	arg := l.node.Args[i]
	return l.termOf[arg], l.shapes.Of(arg)
}

func (l *lowering) lowerLeaf(n *ir.Node, dims []int) *term {
	switch n.Op {
	case ir.Input:
		return l.feed(l.feedOf[n], dims)
	case ir.Const:
		if array.Count(dims) == 1 {
			return l.literal(n.Type, elementBits(ir.ArrayOf(n.Value)), dims)
		}
		return l.leaf(plan.Buffer{Home: plan.Constant, Value: n.Value}, dims)
	case ir.Iota:
		return l.ramp(dims[0])
	default:
		return l.integer(tensor.Int64, l.shapes.Eval(n.Dims[0]), dims)
	}
}

// leaf returns the current node as the contents of a buffer, which is dense unless it has a layout.
func (l *lowering) leaf(buffer plan.Buffer, dims []int) *term {
	buffer.Type, buffer.Node = l.node.Type, l.node
	if buffer.Strides == nil {
		buffer.Layout = array.RowMajor(dims)
	}
	return l.unique(term{form: leaf, dtype: buffer.Type, dims: dims, buffer: &buffer})
}

func (l *lowering) feed(slot int, dims []int) *term {
	layout := l.request.Feeds[slot]
	if l.request.Target.GPU || layout.Dense() {
		return l.leaf(plan.Buffer{Home: plan.Feed, Slot: slot}, dims)
	}
	memory := l.leaf(plan.Buffer{Home: plan.Feed, Slot: slot, Layout: layout}, dims)
	return l.view(memory, windowOf(layout))
}

func (l *lowering) lowerView(n *ir.Node, dims []int) *term {
	x, from := l.operand(0)
	switch n.Op {
	case ir.Transpose:
		return l.view(x, denseWindow(from).axes(n.Axes))
	case ir.Broadcast:
		return l.view(x, broadcastWindow(from, dims))
	case ir.Slice:
		w, along := denseWindow(from), n.Axes[0]
		w.dims, w.offset = dims, l.shapes.Eval(n.Dims[0])*w.strides[along]
		w.strides[along] *= n.Step
		return l.view(x, w)
	default:
		return x
	}
}

func (l *lowering) lowerElementwise(n *ir.Node, dims []int) *term {
	args := l.operands(n)
	for i, arg := range n.Args {
		if args[i].size != array.Count(dims) {
			args[i] = l.view(args[i], broadcastWindow(l.shapes.Of(arg), dims))
		}
	}
	switch n.Op {
	case ir.Identity:
		return args[0]
	case ir.Cast:
		return l.cast(args[0], n.Type)
	case ir.Bitcast, ir.Where:
		return l.apply(n.Op, n.Type, args...)
	}
	squares := n.Op == ir.Pow && args[1].isTwo()
	for i, arg := range args {
		args[i] = l.widened(arg)
	}
	if squares {
		return l.cast(l.binary(ir.Mul, args[0], args[0]), n.Type)
	}
	return l.cast(l.apply(n.Op, computeType(n.Type), args...), n.Type)
}

// lowerGoals gives each output and update a term of its own to be stored.
func (l *lowering) lowerGoals() {
	claimed := map[*term]bool{}
	claim := func(t *term) *term {
		reshapedRoutine := t.form == routine && !slices.Equal(t.dims, l.shapes.Of(l.node))
		if claimed[t] || t.form == leaf || reshapedRoutine {
			t = l.copyOf(t)
		}
		claimed[t] = true
		return t
	}
	for slot, n := range l.request.Func.Outputs {
		l.node = n
		t, dims := l.termOf[n], l.shapes.Of(n)
		if t.size == 0 {
			continue
		}
		result := &plan.Buffer{Home: plan.Result, Slot: slot, Type: n.Type, Layout: l.resultLayout(slot, dims), Node: n}
		if !result.Dense() {
			t = l.piece(t, windowOf(result.Layout))
		}
		l.goals = append(l.goals, goal{term: claim(t), result: result})
	}
	for _, update := range l.request.Func.Updates {
		l.node = update.Value
		variable, value := l.termOf[update.Var], l.termOf[update.Value]
		if value.size == 0 || value == variable {
			continue
		}
		if inPlace := l.routineInPlace(variable, value); inPlace != nil {
			l.goals = append(l.goals, goal{term: inPlace})
		} else {
			l.goals = append(l.goals, goal{term: claim(value), variable: variable.buffer})
		}
	}
}

func (l *lowering) resultLayout(slot int, dims []int) array.Layout {
	if given := l.request.Results; !l.request.Target.GPU && slot < len(given) {
		if layout := given[slot]; layout.Strides != nil && slices.Equal(layout.Dims, dims) {
			return layout
		}
	}
	return array.RowMajor(dims)
}

// elementBits returns the bit pattern of an array's first element.
func elementBits(a *array.Array) uint64 {
	switch a.Width {
	case 1:
		return uint64(*(*uint8)(a.Data))
	case 2:
		return uint64(*(*uint16)(a.Data))
	case 4:
		return uint64(*(*uint32)(a.Data))
	default:
		return *(*uint64)(a.Data)
	}
}
