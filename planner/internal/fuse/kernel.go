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
	values   map[*use]*loop.Value
	literals map[literalKey]*loop.Value
}

type literalKey struct {
	dtype tensor.DType
	bits  uint64
}

// kernel returns the nest with its axes as they are, and adds its buffers and nodes to the step.
func (n *nest) kernel(step *plan.Step) *loop.Kernel {
	w := writer{n, step, &loop.Kernel{}, make(map[*use]*loop.Value, n.size), map[literalKey]*loop.Value{}}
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
	if w.values[u] == nil {
		w.values[u] = w.newValue(u)
	}
	return w.values[u]
}

func (w *writer) newValue(u *use) *loop.Value {
	from := u.value
	v := &loop.Value{Type: from.Type}
	switch {
	case u.buffer != nil:
		return w.load(u)
	case from.Kind == tir.Literal:
		key := literalKey{from.Type, from.Bits}
		if w.literals[key] == nil {
			v.Form, v.Bits = loop.Literal, from.Bits
			w.literals[key] = w.kernel.Add(v)
		}
		return w.literals[key]
	case from.Kind == tir.Iota:
		v.Form, v.At = loop.Index, w.address(u.at)
		return w.kernel.Add(v)
	}

	if from.Node.Op != ir.Host && (from.Kind != tir.View || from.Node.Op.Row().Class == ir.View) {
		w.step.Nodes = append(w.step.Nodes, from.Node)
	}
	for _, arg := range u.args {
		v.Args = append(v.Args, w.value(arg))
	}
	if from.Phase != "" && !from.Free() && !slices.Contains(w.step.Phases, from.Phase) {
		w.step.Phases = append(w.step.Phases, from.Phase)
	}
	switch from.Kind {
	case tir.Contract:
		for i, arg := range v.Args {
			if arg.Type != v.Type {
				v.Args[i] = w.kernel.Add(&loop.Value{Form: loop.Apply, Op: ir.Cast, Type: v.Type, Args: []*loop.Value{arg}})
			}
		}
		v.Args = []*loop.Value{w.kernel.Add(&loop.Value{Form: loop.Apply, Op: ir.Mul, Type: v.Type, Args: v.Args})}
		fallthrough
	case tir.Reduce:
		v.Form, v.Op, v.Over = loop.Reduce, from.Op, u.over
	case tir.Apply:
		v.Form, v.Op = loop.Apply, from.Op
	default: // the index has done the value's work
		return v.Args[0]
	}
	return w.kernel.Add(v)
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
