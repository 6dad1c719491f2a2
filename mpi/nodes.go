package mpi

import (
	"fmt"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Share returns this rank's part of the first axis of x, which is the same on all ranks. The parts are consecutive,
// their lengths differ by one at most, and some are empty if x is shorter than the job is large. It is a view, and no collective.
func (w *World) Share(x *graph.Node) *graph.Node {
	boundary := func(rank int) graph.Dim { return x.Dim(0).Mul(rank).FloorDiv(w.Size()) }
	return x.Slice(0, boundary(w.Rank()), boundary(w.Rank()+1))
}

// AllReduce returns the sum of x over all ranks, which is the same on each. Integers wrap,
// and Float16 and BFloat16 are added as Float32.
func (w *World) AllReduce(x *graph.Node) *graph.Node {
	switch {
	case x.Err() != nil || !ir.Numbers.Has(x.DType()):
		return graphir.Refuse([]*graph.Node{x}, graph.ErrDType, "it takes integers or floats; use Cast")
	case w == nil:
		return x
	}
	wire := wireType(x.DType())
	c := &collective{world: w, name: "AllReduce", request: request{sum: wire}}
	return c.start(x.Cast(wire)).wait(wire, graphir.Node(x).Shape).Cast(x.DType())
}

// wireType returns the dtype in which MPI adds up a t.
func wireType(t tensor.DType) tensor.DType {
	switch {
	case ir.Integers.Has(t):
		return tensor.Uint64
	case t == tensor.Float64:
		return t
	}
	return tensor.Float32
}

// Broadcast returns, on every rank, the value that x has on the root. All give an x of the same dtype and shape.
func (w *World) Broadcast(x *graph.Node, root int) *graph.Node {
	switch {
	case x.Err() != nil || x.DType() == 0:
		return graphir.Refuse([]*graph.Node{x}, graph.ErrDType, "it needs a dtype; use Cast")
	case root < 0 || root >= w.Size():
		return graphir.Refuse([]*graph.Node{x}, graph.ErrValue, "the root is %d, but there are %d ranks", root, w.Size())
	case w == nil:
		return x
	}
	c := &collective{world: w, name: fmt.Sprint("Broadcast from ", root), request: request{root: root}}
	return c.start(x).wait(x.DType(), graphir.Node(x).Shape)
}
