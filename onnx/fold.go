package onnx

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// maxFolded bounds the elements of a list of lengths.
	maxFolded = 1 << 16
	// maxDepth bounds the recursion. What lies deeper is evaluated.
	maxDepth = 1 << 12
	// maxEvaluated bounds the elements that one import computes to find its shapes.
	maxEvaluated = 1 << 26
)

// A folder finds the elements of the nodes that decide shapes, as Dims.
//
// Ops build the same nodes whatever their results are for. The folder reads those nodes back: it follows
// views and integer arithmetic, named dims included, and has the scheduler evaluate anything else.
// The nodes that it has read are then needed by nothing, so they reach no plan.
type folder struct {
	known     map[*ir.Node]folded
	depth     int
	evaluated float64
}

type folded struct {
	dims []ir.Dim
	err  error
}

// fold returns the elements of n, which is an Int64 or else an operand on the way to one.
func (f *folder) fold(n *ir.Node) ([]ir.Dim, error) {
	result, seen := f.known[n]
	if !seen {
		f.depth++
		result.dims, result.err = f.find(n)
		f.depth--
		f.known[n] = result
	}
	return result.dims, result.err
}

func (f *folder) find(n *ir.Node) ([]ir.Dim, error) {
	count, static := ir.Product(n.Shape).Static()
	switch {
	case !static:
		return nil, fmt.Errorf("%w: a shape comes from a list of dynamic length, %v", ErrDynamic, n.Shape)
	case count > maxFolded:
		return nil, unsupported("a shape comes from %d numbers, and the limit is %d", count, maxFolded)
	case count == 0:
		return nil, nil
	}
	if f.depth < maxDepth && !slices.ContainsFunc(n.Args, isUnfoldable) {
		dims, err := f.follow(n, count)
		if err != nil || dims != nil && !slices.ContainsFunc(dims, func(d ir.Dim) bool { return !fits(d, n.Type) }) {
			return dims, err
		}
	}
	if isFloat(n.Type) { // it need not be whole, so the integer that comes from it is evaluated
		return nil, nil
	}
	value, err := f.evaluate(graphir.WrapNode(n).Cast(tensor.Int64))
	if err != nil {
		return nil, err
	}
	return wholeNumbers(value), nil
}

func isUnfoldable(n *ir.Node) bool {
	count, static := ir.Product(n.Shape).Static()
	return !static || count > maxFolded || n.Type == tensor.Uint64
}

// follow returns n's elements from those of its operands, or nil if it has no rule for them.
func (f *folder) follow(n *ir.Node, count int) ([]ir.Dim, error) {
	switch n.Op {
	case ir.Const:
		return wholeNumbers(n.Value), nil
	case ir.DimValue:
		return n.Dims, nil
	case ir.Input, ir.Var, ir.Iota, ir.Host, ir.Param, ir.Final, ir.Yield:
		return nil, nil
	}
	args := make([][]ir.Dim, len(n.Args))
	for i, arg := range n.Args {
		var err error
		if args[i], err = f.fold(arg); err != nil {
			return nil, err
		}
		if args[i] == nil && !ir.Product(arg.Shape).Is(0) {
			return nil, nil
		}
	}
	if class := n.Op.Row().Class; class == ir.Elementwise || class == ir.Comparison {
		return followElementwise(n, args, count), nil
	}
	return followMove(n, args, count), nil
}

// fits reports whether a dtype holds d exactly. A dynamic length is taken to fit in 32 bits.
func fits(d ir.Dim, t tensor.DType) bool {
	n, static := d.Static()
	switch t {
	case tensor.Int64, tensor.Bool:
		return d.Err() == nil
	case tensor.Int32:
		return d.Err() == nil && (!static || n == int(int32(n)))
	case tensor.Float32, tensor.Float64:
		return d.Err() == nil && (!static || -1<<24 <= n && n <= 1<<24)
	default:
		return false
	}
}

// wholeNumbers returns t's elements, or nil if one is not whole or the dtype is a rare one.
func wholeNumbers(t *tensor.Tensor) []ir.Dim {
	switch t.DType() {
	case tensor.Int64:
		return ir.FixedShape(clampedAll(elements[int64](t)))
	case tensor.Int32:
		return wholeOf(elements[int32](t))
	case tensor.Float32:
		return wholeOf(elements[float32](t))
	case tensor.Float64:
		return wholeOf(elements[float64](t))
	case tensor.Bool:
		return wholeOf(mapped(ir.ArrayOf(t).Bytes(), func(b byte) int32 { return int32(b) }))
	default:
		return nil
	}
}

func wholeOf[T int32 | float32 | float64](values []T) []ir.Dim {
	if slices.ContainsFunc(values, func(v T) bool { return math.Abs(float64(v)) > math.MaxInt32 || T(int(v)) != v }) {
		return nil
	}
	return mapped(values, func(v T) ir.Dim { return ir.Fixed(int(v)) })
}

// evaluate computes a node that depends on no feed.
func (f *folder) evaluate(x *graph.Node) (*tensor.Tensor, error) {
	if x.Err() != nil {
		return nil, x.Err()
	}
	total := f.evaluated
	for _, n := range ir.Needed(ir.Func{Outputs: []*ir.Node{graphir.Node(x)}}) {
		if _, static := ir.StaticShape(n.Shape); !static || n.IsSource() || n.Op == ir.Host || n.Control != nil {
			return nil, fmt.Errorf("%w: a shape depends on %s in a way that dims cannot express", ErrDynamic, n.Label())
		}
		total += 1 + operations(n)
	}
	if f.evaluated = total; total > maxEvaluated {
		return nil, unsupported("finding the shapes takes over %d operations", maxEvaluated)
	}
	return scheduler.Eval(context.Background(), x)
}

// operations returns about how many it takes to compute a node whose shapes are static.
func operations(n *ir.Node) float64 {
	count := func(shape []ir.Dim) float64 {
		lengths, _ := ir.StaticShape(shape)
		return float64(array.Count(lengths))
	}
	switch n.Op {
	case ir.MatMul:
		return count(n.Shape) * count(n.Args[0].Shape[len(n.Args[0].Shape)-1:])
	case ir.Conv, ir.ConvTranspose:
		return count(n.Shape) * count(n.Args[1].Shape)
	default:
		return count(n.Shape)
	}
}
