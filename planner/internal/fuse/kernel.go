package fuse

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// step returns what a finished group has become.
func (g *group) step() *plan.Step {
	step := &plan.Step{Fault: g.fault, Why: g.why}
	if v := g.routine; v != nil {
		step.Routine, step.Nodes = v.Routine, []*ir.Node{v.Node}
		for _, d := range g.operands {
			step.Buffers = append(step.Buffers, d.buffer)
		}
		return step
	}
	for _, n := range slices.Backward(g.nests) {
		step.Kernels = append(step.Kernels, n.kernel(step))
	}
	slices.SortFunc(step.Nodes, func(a, b *ir.Node) int { return a.ID - b.ID })
	step.Nodes = slices.Compact(step.Nodes)
	return step
}

// A writer lists a nest's uses as loop IR.
type writer struct {
	nest     *nest
	step     *plan.Step
	kernel   *loop.Kernel
	literals map[literalKey]*loop.Value
}

type literalKey struct {
	dtype tensor.DType
	bits  uint64
}

// kernel returns the nest with its axes as they are, and adds its buffers and nodes to the step.
func (n *nest) kernel(step *plan.Step) *loop.Kernel {
	w := writer{n, step, &loop.Kernel{}, map[literalKey]*loop.Value{}}
	if n.product {
		w.kernel.Kind = loop.MatMul
	}
	for _, a := range n.Axes {
		w.kernel.Axes = append(w.kernel.Axes, loop.Axis{Len: a.Len, Level: a.Level})
	}
	for _, e := range slices.Backward(n.effects) {
		w.value(e.value)
	}
	for _, e := range n.effects {
		v := w.value(e.value)
		effect := &loop.Value{Form: loop.Check, Type: v.Type, Args: []*loop.Value{v}}
		if e.buffer != nil {
			effect.Form, effect.Buffer, effect.At = loop.Store, w.buffer(e.buffer), w.address(e.at)
		}
		w.kernel.Add(effect)
		if e.buffer != nil && len(step.Nodes) == 0 {
			step.Nodes = append(step.Nodes, e.buffer.Node)
		}
	}
	return w.kernel
}

// value recurses no deeper than the nest's size.
func (w *writer) value(u *use) *loop.Value {
	if u.written == nil {
		u.written = w.newValue(u)
	}
	return u.written
}

func (w *writer) newValue(u *use) *loop.Value {
	from := u.value
	switch {
	case u.buffer != nil:
		return w.load(u)
	case from.Kind == tir.Literal:
		key := literalKey{from.Type, from.Bits}
		if w.literals[key] == nil {
			w.literals[key] = w.kernel.Add(&loop.Value{Form: loop.Literal, Type: from.Type, Bits: from.Bits})
		}
		return w.literals[key]
	case from.Kind == tir.Iota:
		return w.kernel.Add(&loop.Value{Form: loop.Index, Type: from.Type, At: w.address(u.at)})
	}

	nodes := &w.step.Nodes
	shown := from.Node.Op != ir.Host && (from.Kind != tir.View || from.Node.Op.Row().Class == ir.View)
	if shown && (len(*nodes) == 0 || (*nodes)[len(*nodes)-1] != from.Node) {
		*nodes = append(*nodes, from.Node)
	}
	args := make([]*loop.Value, len(u.args))
	for i, arg := range u.args {
		args[i] = w.value(arg)
	}
	if from.Phase != "" && !from.Free() && !slices.Contains(w.step.Phases, from.Phase) {
		w.step.Phases = append(w.step.Phases, from.Phase)
	}
	if from.Kind != tir.Apply && !from.Reduces() { // the index has done the value's work
		return args[0]
	}
	v := &loop.Value{Form: loop.Apply, Op: from.Op, Type: from.Type, Args: args}
	if from.Kind == tir.Contract {
		v.Args = []*loop.Value{w.product(v.Args, v.Type)}
	}
	if from.Reduces() {
		v.Form, v.Over = loop.Reduce, u.over
	}
	return w.kernel.Add(v)
}

// product returns the terms of a contraction that sums in t, to which factors that are bytes are widened.
func (w *writer) product(factors []*loop.Value, t tensor.DType) *loop.Value {
	for i, x := range factors {
		if x.Type != t {
			factors[i] = w.kernel.Add(&loop.Value{Form: loop.Apply, Op: ir.Cast, Type: t, Args: []*loop.Value{x}})
		}
	}
	return w.kernel.Add(&loop.Value{Form: loop.Apply, Op: ir.Mul, Type: t, Args: factors})
}

func (w *writer) load(u *use) *loop.Value {
	v := &loop.Value{Form: loop.Load, Type: u.value.Type, Buffer: w.buffer(u.buffer), At: w.address(u.at)}
	for _, c := range w.nest.gathered {
		if stride := u.at.Stride(c.axis); stride != 0 {
			v.Args = append(v.Args, w.value(c.index))
			v.Gathers = append(v.Gathers, loop.Gather{Stride: stride, Limit: c.axis.Len})
		}
	}
	return w.kernel.Add(v)
}

func (w *writer) address(x affine.Index) loop.Address {
	at := loop.Address{Offset: x.Offset, Strides: make([]int, len(w.nest.Axes))}
	for _, t := range x.Terms() {
		if i := slices.Index(w.nest.Axes, t.Axis); i >= 0 {
			at.Strides[i] = t.Stride
		}
	}
	return at
}

func (w *writer) buffer(b *plan.Buffer) int {
	if i := slices.Index(w.step.Buffers, b); i >= 0 {
		return i
	}
	w.step.Buffers = append(w.step.Buffers, b)
	return len(w.step.Buffers) - 1
}
