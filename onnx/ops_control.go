package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// These ops build subgraphs, and so refer to the table that they are in.
func init() {
	ops["If"] = op{since: 1, build: branch, steering: []int{0}}
	ops["Loop"] = op{since: 1, build: repeat, steering: []int{0, 1}}
	ops["Scan"] = op{since: 8, build: scan}
	ops["SequenceMap"] = op{since: 17, build: sequenceMap}
}

// known returns an integer or a Bool as a Dim, if it depends on constants and lengths alone.
func (c *call) known(x *graph.Node) (d graph.Dim, ok bool) {
	dims, err := c.folder.fold(graphir.Node(c.sound(x.Cast(tensor.Int64))))
	if errors.Is(err, ErrDynamic) {
		return d, false
	}
	c.check(err)
	return graphir.WrapDim(dims[0]), true
}

// decided returns the value of a condition, and whether it is the same in every run.
func (c *call) decided(cond *graph.Node) (value, ok bool) {
	d, isKnown := c.known(cond)
	n, static := d.Static()
	return n != 0, isKnown && static
}

func (c *call) asCondition(x *graph.Node) *graph.Node {
	c.require(x.DType() == tensor.Bool && c.containers[x] == nil, "a condition must be a bool, not %v", x.DType())
	return c.sound(x.Reshape())
}

// onlyTensors refuses sequences and optionals, whose contents must be known while importing.
func (c *call) onlyTensors(values []*graph.Node) []*graph.Node {
	if slices.ContainsFunc(values, func(x *graph.Node) bool { return c.containers[x] != nil }) {
		c.check(fmt.Errorf("%w: a sequence or an optional depends on which branch runs, or on the number of trips", ErrDynamic))
	}
	return values
}

// asBody is instantiate for a subgraph that becomes a body, and so is built once for all that it may be given.
func (c *call) asBody(s *subgraph, trip *graph.Node, inputs ...*graph.Node) []*graph.Node {
	defer func(outer bool) { c.inLoop = outer }(c.inLoop)
	c.inLoop = c.inLoop || trip != nil
	return c.onlyTensors(c.instantiate(s, trip, inputs...))
}

func branch(c *call) []*graph.Node {
	cond, then, otherwise := c.asCondition(c.input(0)), c.subgraph("then_branch"), c.subgraph("else_branch")
	c.require(len(then.declared.Output) == len(otherwise.declared.Output), "the branches differ in their number of outputs")
	if value, ok := c.decided(cond); ok && value {
		return c.instantiate(then, nil)
	} else if ok {
		return c.instantiate(otherwise, nil)
	}
	chooser := cond
	if d, ok := c.known(cond); ok { // then the branch that is not taken need not suit the lengths
		chooser = c.g.DimValue(d).Cast(tensor.Bool)
	}
	// The shapes of each bear on what the other must return, so the first call builds both.
	var b []*graph.Node
	shapes := make([][]graph.Dim, len(then.declared.Output))
	results := graph.If(chooser, func() []*graph.Node {
		a := c.asBody(then, nil)
		b = c.asBody(otherwise, nil)
		for i := range a {
			shapes[i], a[i], b[i] = c.reconciled(cond, a[i], b[i])
		}
		return a
	}, func() []*graph.Node { return b })
	for i, shape := range shapes {
		if shape != nil {
			results[i] = results[i].Slice(0, 0, product(shape)).Reshape(shape)
		}
	}
	return results
}

// reconciled returns what two branches are to return for one output. If their shapes differ, it gives them as vectors
// that are padded to one length, with the shape of the one that is taken.
func (c *call) reconciled(cond, a, b *graph.Node) (shape []graph.Dim, _, _ *graph.Node) {
	from, to := graphir.Node(a).Shape, graphir.Node(b).Shape
	c.require(a.DType() == b.DType(), "one branch returns %v, but the other returns %v", a.DType(), b.DType())
	switch {
	case ir.SameShape(from, to):
		return nil, a, b
	case len(from) != len(to):
		c.check(fmt.Errorf("%w: the shape is %v or %v, by the branch that runs", ErrDynamic, from, to))
	}
	shape = a.Shape()
	for axis, d := range b.Shape() {
		if !from[axis].Equal(to[axis]) {
			// The slice of an axis that was taken not to be empty may be negative, which is for its own check to find.
			shape[axis] = c.asLength(cond.Where(c.g.DimValue(shape[axis].Max(0)), c.g.DimValue(d.Max(0))))
		}
	}
	longest := product(a.Shape()).Max(product(b.Shape()))
	padded := func(x *graph.Node) *graph.Node {
		size := product(x.Shape())
		return x.Reshape(size).Pad(0, 0, longest.Sub(size), c.g.Zeros(x.DType())).Reshape(longest)
	}
	return shape, padded(a), padded(b)
}

// asLength returns an Int64 scalar as a Dim. One that depends on data gets a name of its own, to keep expressions short.
func (c *call) asLength(x *graph.Node) graph.Dim {
	d, ok := c.known(x)
	if _, named := graphir.Dim(d).Name(); ok && (named || c.inLoop || !isMeasured(d)) {
		return d
	}
	c.requireMeasurable()
	return graphir.WrapDim(graphir.Graph(c.g).Measure(graphir.Node(x)))
}

// A loopCall is a Loop node. Its state is the condition and then the carried values.
type loopCall struct {
	*call
	body *subgraph
	// limit is the most trips, or nil.
	limit   *graph.Node
	initial []*graph.Node
}

// repeat heeds the body's condition even if the node has none. The specification ignores it then, but ONNX Runtime does
// not, and ONNX Script writes a for loop with a break in that way.
func repeat(c *call) []*graph.Node {
	l := &loopCall{call: c, body: c.subgraph("body"), initial: []*graph.Node{c.g.Ones(tensor.Bool)}}
	if c.has(0) {
		l.limit = c.sound(c.typedInput(0, ir.Integers).Reshape().Cast(tensor.Int64).Maximum(c.g.Int(0)))
	}
	if c.has(1) {
		l.initial[0] = c.asCondition(c.input(1))
	}
	for i := 2; i < len(c.node.Input); i++ {
		l.initial = append(l.initial, c.anyInput(i))
	}
	c.require(len(l.body.declared.Output) >= len(l.initial), "its body must return a condition and %d values", len(l.initial)-1)

	results, err := attempt(l.rolled)
	if errors.Is(err, ErrDynamic) { // the trips differ in their shapes, or in what their sequences hold
		return l.unrolled(err)
	}
	if err != nil {
		panic(failure{err})
	}
	return results
}

// trip builds the body of a loop, and returns the next state and the values to stack.
func (l *loopCall) trip(number *graph.Node, state []*graph.Node) (next, ys []*graph.Node) {
	results := l.asBody(l.body, number, l.arguments(number, state)...)
	next, ys = results[:len(state)], results[len(state):]
	next[0] = l.asCondition(next[0])
	l.requireSteady(state, next)
	return next, ys
}

// arguments returns the body's inputs. It may declare the trip's number and the condition as vectors of one element.
func (l *loopCall) arguments(number *graph.Node, state []*graph.Node) []*graph.Node {
	inputs := append([]*graph.Node{number}, state...)
	for i, input := range l.body.declared.Input {
		if i < 2 && len(input.GetType().GetTensorType().GetShape().GetDim()) == 1 {
			inputs[i] = inputs[i].Reshape(1)
		}
	}
	return inputs
}

// requireSteady requires a state to keep its shapes in every run, since the body was built for them.
func (c *call) requireSteady(state, next []*graph.Node) {
	for i, x := range state {
		if from, to := graphir.Node(x).Shape, graphir.Node(next[i]).Shape; !ir.SameShape(from, to) {
			c.check(fmt.Errorf("%w: a carried value starts as %v, and the body returns %v", ErrDynamic, from, to))
		}
	}
}

// rolled returns the results as a Scan, through which gradients pass, or else as a While.
func (l *loopCall) rolled() []*graph.Node {
	l.onlyTensors(l.initial)
	stacks := len(l.body.declared.Output) > len(l.initial)
	if l.limit != nil && l.neverStops() {
		if _, isKnown := l.known(l.limit); isKnown || stacks {
			return l.scanned(l.asLength(l.limit))
		}
	}
	trips, final := l.whileLoop()
	if !stacks {
		return final
	}
	// The While only counts the trips, and computes no more than its condition needs.
	return l.scanned(l.asLength(trips))
}

// neverStops reports whether the condition is true throughout, as exporters write a counted loop: the body passes
// it on, or returns a constant from outside or of its own.
func (l *loopCall) neverStops() bool {
	if value, ok := l.decided(l.initial[0]); !ok || !value || len(l.body.declared.Input) < 2 {
		return false
	}
	name := l.body.declared.Output[0].GetName()
	for n := l.body.producedBy(name, "Identity"); n != nil && len(n.Input) == 1; n = l.body.producedBy(name, "Identity") {
		name = n.Input[0]
	}
	var cond *graph.Node
	switch n := l.body.producedBy(name, "Constant"); {
	case name == l.body.declared.Input[1].GetName():
		return true
	case n != nil:
		cond = constant(l.callOf(n, l.site))
	case slices.Contains(l.body.free, name):
		var err error
		cond, err = l.value(name)
		l.check(err)
	default:
		return false
	}
	value, ok := l.decided(l.asCondition(cond))
	return ok && value
}

func (l *loopCall) scanned(trips graph.Dim) []*graph.Node {
	final, ys := graph.Scan(l.initial[1:], []*graph.Node{l.g.Iota(trips)}, func(state, x []*graph.Node) (_, _ []*graph.Node) {
		next, ys := l.trip(x[0], append([]*graph.Node{l.g.Ones(tensor.Bool)}, state...))
		return next[1:], ys
	})
	return append(final, ys...)
}

func (l *loopCall) whileLoop() (trips *graph.Node, final []*graph.Node) {
	final = graph.While(append([]*graph.Node{l.g.DimValue(0)}, l.initial...),
		func(state []*graph.Node) *graph.Node {
			if l.limit == nil {
				return state[1]
			}
			return state[1].And(state[0].Less(l.limit))
		},
		func(state []*graph.Node) []*graph.Node {
			next, _ := l.trip(state[0], state[1:])
			return append([]*graph.Node{state[0].Add(l.g.Int(1))}, next...)
		})
	return final[0], final[2:]
}

// unrolled builds the body once for each trip. If the trips are not known, it fails for the reason given.
func (l *loopCall) unrolled(why error) []*graph.Node {
	limit, static := math.MaxInt, true
	if l.limit != nil {
		d, isKnown := l.known(l.limit)
		limit, static = d.Static()
		static = static && isKnown
	}
	state, stacks := slices.Clone(l.initial), make([][]*graph.Node, len(l.body.declared.Output)-len(l.initial))
	for trip := 0; ; trip++ {
		again, ok := l.decided(state[0])
		if !ok || !static {
			panic(failure{why})
		}
		if !again || trip == limit {
			break
		}
		number := l.g.DimValue(trip)
		state[0] = l.g.Ones(tensor.Bool)
		results := l.instantiate(l.body, number, l.arguments(number, state)...)
		state = results[:len(state)]
		state[0] = l.asCondition(state[0])
		for i, y := range l.onlyTensors(results[len(state):]) {
			stacks[i] = append(stacks[i], y)
		}
	}
	results := slices.Clone(state[1:])
	for i, stack := range stacks {
		results = append(results, l.stacked(stack, len(state)+i))
	}
	return results
}

// stacked joins the values of one of the body's outputs. With none, only the file can give their dtype and shape.
func (l *loopCall) stacked(values []*graph.Node, output int) *graph.Node {
	if len(values) > 0 {
		return graph.Stack(0, values...)
	}
	v := declared(l.body.declared.Output[output], map[string]bool{})
	l.require(v.DType != 0, "it makes no trips, and its body does not give the type of %q", v.Name)
	return l.g.Zeros(v.DType, 0, mapped(v.Shape, func(a Axis) int { return a.Length }))
}

func scan(c *call) []*graph.Node {
	body, first := c.subgraph("body"), 0
	if c.opset < 9 {
		if first = 1; c.has(0) {
			c.check(unsupported("it has sequence_lens, which opset 9 dropped"))
		}
	}
	inputs := mapped(span(first, max(first, len(c.node.Input))), c.input)
	states := len(inputs) - c.positive("num_scan_inputs")
	c.require(states >= 0 && states <= len(body.declared.Output), "its inputs and its body's outputs do not suit num_scan_inputs")
	perValue := func(name string, count int) []int {
		list := c.ints(name)
		c.require(len(list) == 0 || len(list) == count, "%s has %d numbers for %d values", name, len(list), count)
		return append(list, make([]int, count-len(list))...)
	}
	sequences, stacks := len(inputs)-states, len(body.declared.Output)-states
	if c.opset >= 9 {
		in := direction{perValue("scan_input_axes", sequences), perValue("scan_input_directions", sequences)}
		out := direction{perValue("scan_output_axes", stacks), perValue("scan_output_directions", stacks)}
		return c.scanAlong(body, inputs, in, out)
	}
	// Each input has a batch axis first.
	in, out := direction{make([]int, sequences), perValue("directions", sequences)}, direction{make([]int, stacks), make([]int, stacks)}
	_, ys := graph.Scan(nil, inputs, func(_, item []*graph.Node) (_, _ []*graph.Node) { return nil, c.scanAlong(body, item, in, out) })
	return ys
}

// A direction gives each of a Scan's sequences, or each of its stacks, an axis and says whether it is walked backwards.
type direction struct{ axes, backwards []int }

func (d direction) ordered(i int, x *graph.Node) *graph.Node {
	if d.backwards[i] != 0 {
		return x.Step(0, -1)
	}
	return x
}

func (c *call) scanAlong(body *subgraph, inputs []*graph.Node, in, out direction) []*graph.Node {
	states := len(inputs) - len(in.axes)
	var xs []*graph.Node
	for i, x := range inputs[states:] {
		axis := c.axis(in.axes[i], c.sound(x).Rank())
		xs = append(xs, in.ordered(i, x.Transpose(slices.Concat([]int{axis}, span(0, axis), span(axis+1, x.Rank()))...)))
	}
	final, ys := graph.Scan(inputs[:states], append(xs, c.g.Iota(xs[0].Dim(0))), func(state, x []*graph.Node) (_, _ []*graph.Node) {
		results := c.asBody(body, x[len(xs)], slices.Concat(state, x[:len(xs)])...)
		c.requireSteady(state, results)
		return results[:states], results[states:]
	})
	for i, y := range ys {
		axis := c.axis(out.axes[i], c.sound(y).Rank())
		final = append(final, out.ordered(i, y).Transpose(slices.Concat(span(1, axis+1), []int{0}, span(axis+1, y.Rank()))...))
	}
	return final
}
