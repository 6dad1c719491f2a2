package graph

import (
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Func is what a program computes. It may gain fields, so name them in a literal.
type Func struct {
	// Outputs are the nodes that a run can fetch.
	Outputs []*Node
	// Updates all happen at the end of a run, or none does. The run reads the values from before it.
	Updates []Update
}

// Update is a new value for a variable. Use [Assign] to make one.
type Update box.Box[ir.Update]

// Assign returns the update that gives the variable v a value of its own dtype and shape.
// A mistake comes out when a Func that holds the update is compiled.
func Assign(v, value *Node) Update {
	if v.Err() == nil && v.DType() != 0 && value.untyped() {
		value = value.as(v.DType())
	}
	return Update(*box.New(ir.Assign(v.record(), value.record())))
}

// Arg binds a tensor to a node for a run. Use [Node.From] or [Node.Into] to make one, from any goroutine.
// It points to the tensor and copies nothing, so it may be kept and passed to later runs.
type Arg box.Box[ir.Arg]

// From feeds t to the input x. The run borrows t until it returns, and never writes to it.
func (x *Node) From(t *tensor.Tensor) Arg {
	return Arg(*box.New(ir.Arg{Node: x.record(), Tensor: t}))
}

// Into fetches the output x into t. If t has x's dtype and shape, the run writes through its strides.
// Otherwise t gets storage of its own, which later runs reuse without allocating. That is no error, so beware:
// the memory that t had, such as a slice given to tensor.Of, is then left unwritten. Read the result from t.
func (x *Node) Into(t *tensor.Tensor) Arg {
	return Arg(*box.New(ir.Arg{Node: x.record(), Tensor: t, Into: true}))
}
