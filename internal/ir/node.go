// Package ir holds what every stage knows of a graph: the op table, the node records and the shape rules.
package ir

import (
	"context"
	"math/big"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tadpole/tadpole/tensor"
)

// Node is one operation. But for its name it does not change once it is built,
// so runs may read it while the graph grows.
type Node struct {
	// ID is the node's place in its graph. Operands have lower IDs than their users.
	// A node that is untyped or has an Err has no place, and the ID -1.
	ID    int
	Graph *Graph
	Op    Op
	Type  tensor.DType
	Shape []Dim
	Args  []*Node

	// Attributes; the list of ops says which an op reads. Axes are never negative.
	Axes   []int
	Dims   []Dim
	Step   int
	Value  *tensor.Tensor
	Call   *HostCall
	Window *Window
	// Combine is Sum, Prod, Max or Min, or in a Scatter perhaps Identity.
	Combine Op
	Control *Control
	Picks   []*Node

	// Gradient, on an Identity, replaces the way that gradients pass through it.
	Gradient *Gradient
	// Composite, on an Identity, is the op that its operand is the decomposition of.
	Composite *Composite
	// Untyped is set on the nodes whose Type is 0. No typed node has one as an operand.
	Untyped *Untyped

	// Err is the mistake made in building this node or one of its operands.
	Err error

	name   atomic.Pointer[string]
	site   Site
	partOf *Composite // what an error names in place of the node, unless nil
	checks []check    // what the shape rule could not decide while building
	fed    bool       // whether the value or the shape depends on a feed
}

// Name returns the node's name with its scope, or "". It is safe while another goroutine builds.
func (n *Node) Name() string {
	if name := n.name.Load(); name != nil {
		return *name
	}
	return ""
}

// Label returns the node's name or, if it has none, its op and ID. It is safe while another goroutine builds.
func (n *Node) Label() string {
	if name := n.Name(); name != "" {
		return name
	}
	return n.OpName() + "#" + strconv.Itoa(n.ID)
}

// ScalarText returns the value of a Const that has no axes.
func (n *Node) ScalarText() string {
	words := strings.Fields(n.Value.String())
	return words[len(words)-1]
}

// IDs returns the ID of each node.
func IDs(nodes []*Node) []int {
	ids := make([]int, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}

// Site returns where the node was built.
func (n *Node) Site() Site { return n.site }

// Scope returns the name scopes that were open when the node was built, joined by slashes.
func (n *Node) Scope() string { return n.site.Scope }

// Source returns the user's file and line, such as "main.go:12".
func (n *Node) Source() string { return n.site.Source }

// Gradient says how gradients pass through an Identity.
type Gradient struct {
	// Rule names the rule. Files store it, with Of and Axes.
	Rule string
	// Of holds the earlier nodes that receive gradients in place of the operand.
	Of   []*Node
	Axes []int
	// Custom is the user's own rule, which no file can hold.
	Custom func(y, dy *Node) []*Node
}

// Untyped is what the builder knows of a node that has yet to meet a dtype.
type Untyped struct {
	// A Const has the value Int, or Float if Int is nil.
	Int   *big.Int
	Float float64
	// Default is the dtype to take where no operand gives one.
	Default tensor.DType
	// Typed holds the node's versions so far.
	Typed map[tensor.DType]*Node
}

// Arg binds a tensor to a node for one run: as its feed or, if Into is set, as its destination.
type Arg struct {
	Node   *Node
	Tensor *tensor.Tensor
	Into   bool
}

// HostCall is Go code that a plan calls between kernels.
type HostCall struct {
	Name string
	// Ordered calls are never merged or folded, and run one at a time in the order they were built.
	Ordered bool
	// Run fills result from args. All are dense host tensors, lent until it returns.
	Run func(ctx context.Context, result *tensor.Tensor, args []*tensor.Tensor) error
}

// Func is what one run computes.
type Func struct {
	Outputs []*Node
	Updates []Update
	// Given holds the nodes that earlier Stages have computed, and that are fed like Inputs.
	Given []*Node
}

// Update gives a variable a new value of the same dtype and static shape. Assign makes one.
type Update struct{ Var, Value *Node }
