// Package graph builds dataflow graphs. Building computes nothing: package scheduler runs a graph.
//
// A [Graph] starts from inputs, constants and variables, and each op is a method of [Node] that returns
// a new Node. Most ops are composed of a few primitives, which the planner fuses back together.
//
// # Errors
//
// No op panics or returns an error. A mistake sticks to the node, as NaN does to a number, and comes out
// of [Node.Err] or of the scheduler. It names the op, its operands and the caller's file and line, and
// wraps one of the Err variables. It ends with the scope and the line that called that function, if there are any.
//
// # Shapes and dtypes
//
// A list of dims takes ints, names such as "batch", [Dim] values, []int and []Dim. Operands broadcast by
// NumPy's rule, but only an axis known to be 1 while building stretches. Negative axes count from the end.
// Dtypes never mix silently: use [Node.Cast], or the untyped [Graph.Scalar] and [Graph.Int].
//
// # Goroutines
//
// One goroutine builds a Graph. It may go on building while others run the nodes that it has built.
package graph

import (
	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Graph holds nodes and their names. Use [New] to make one, and build it from one goroutine at a time.
// It needs no closing, and keeps every node and constant for as long as it lives.
type Graph box.Box[ir.Graph]

// New returns an empty graph.
func New() *Graph { return wrapGraph(ir.NewGraph()) }

func wrapGraph(g *ir.Graph) *Graph { return (*Graph)(box.Around(g)) }

func (g *Graph) record() *ir.Graph { return box.Open((*box.Box[ir.Graph])(g)) }

// ID returns the graph's random identity.
func (g *Graph) ID() uuid.UUID {
	if g == nil {
		return uuid.Nil
	}
	return g.record().ID
}

// Input returns a node that each run feeds. A name among the dims stands for a length that the feeds
// give, and means the same length throughout the graph. No dims means a scalar.
func (g *Graph) Input(name string, t tensor.DType, dims ...any) *Node {
	return wrap(g.record().AddNamed(g.scoped(name), &ir.Node{Op: ir.Input, Type: t, Shape: g.shape(dims)}))
}

// Length returns an Int64 scalar input, and the Dim whose value each run takes from its feed. So a run can say how much
// of a variable to read, as in cache.Slice(2, 0, used). A negative feed fails the run.
//
// The Dim has the input's full name. As for any named dim, each value has a plan of its own.
func (g *Graph) Length(name string) (*Node, Dim) {
	d := g.dim(g.scoped(name))
	return wrap(g.record().AddNamed(g.scoped(name), &ir.Node{Op: ir.Input, Type: tensor.Int64, Dims: []ir.Dim{d}})), wrapDim(d)
}

// Const returns a node that holds a copy of t.
func (g *Graph) Const(t *tensor.Tensor) *Node {
	if source := ir.ArrayOf(t); t.DType() != 0 {
		dense, err := source.Pack()
		if err != nil {
			return wrap(g.record().Fail(nil, ErrShape, "%w; use BroadcastTo", err))
		}
		t = ir.TensorOf(dense)
	}
	return g.add(&ir.Node{Op: ir.Const, Value: t})
}

// Var returns a variable, whose value lives in a Runtime and changes by [Assign]. It has the dtype and
// shape of init, which gives its first value and must depend on no input and no named dim.
func (g *Graph) Var(name string, init *Node) *Node {
	return wrap(g.record().AddNamed(g.scoped(name), &ir.Node{Op: ir.Var, Args: records(init)}))
}

// Zeros returns a node of the given dtype and shape whose elements are zero or false. It takes no memory.
func (g *Graph) Zeros(t tensor.DType, dims ...any) *Node {
	return g.Int(0).Cast(t).BroadcastTo(dims...)
}

// Ones is like [Graph.Zeros], with elements that are one or true.
func (g *Graph) Ones(t tensor.DType, dims ...any) *Node {
	return g.Int(1).Cast(t).BroadcastTo(dims...)
}

// Iota returns the Int64 vector 0, 1, ..., n-1. Its length n is an int, a name or a Dim.
func (g *Graph) Iota(n any) *Node {
	return g.add(&ir.Node{Op: ir.Iota, Shape: []ir.Dim{g.dim(n)}})
}

// DimValue returns a dim, which is an int, a name or a Dim, as an Int64 scalar.
func (g *Graph) DimValue(dim any) *Node {
	d := g.dim(dim)
	if n, static := d.Static(); static {
		return g.Int(int64(n)).Cast(tensor.Int64)
	}
	return g.add(&ir.Node{Op: ir.DimValue, Dims: []ir.Dim{d}})
}

// Scope calls build, and puts name and a slash before the names that are given meanwhile. Scopes nest,
// and pictures of a plan group nodes by them. An empty name adds no scope.
func (g *Graph) Scope(name string, build func()) {
	if record := g.record(); record != nil && name != "" {
		defer func(outer string) { record.Scope = outer }(record.Scope)
		record.Scope = g.scoped(name)
	}
	if build != nil {
		build()
	}
}

func (g *Graph) scoped(name string) string {
	if g == nil || name == "" || g.record().Scope == "" {
		return name
	}
	return g.record().Scope + "/" + name
}

// Lookup returns the node whose full name, with its scopes, is name. If there is none, the
// result's Err wraps [ErrName].
func (g *Graph) Lookup(name string) *Node {
	if n := g.record().Lookup(name); n != nil {
		return wrap(n)
	}
	return wrap(g.record().Failed(ir.Errorf("Lookup", ErrName, "no node is named %q", name)))
}

// Inputs returns the inputs, in the order they were built.
func (g *Graph) Inputs() []*Node { return g.nodesOf(ir.Input) }

// Vars returns the variables, an optimiser's among them, in the order they were built.
func (g *Graph) Vars() []*Node { return g.nodesOf(ir.Var) }

func (g *Graph) nodesOf(op ir.Op) []*Node {
	var nodes []*Node
	for _, n := range g.record().Nodes() {
		if n.Op == op {
			nodes = append(nodes, wrap(n))
		}
	}
	return nodes
}

func (g *Graph) add(n *ir.Node) *Node { return wrap(g.record().Add(n)) }
