// Package lower turns a graph's nodes into the tensor IR, for one set of shapes.
//
// It is where an op gets its algorithm: a product packs its weights, a convolution becomes a contraction or
// Winograd's transforms, a long reduction becomes two, and the reader of a Concat reads the parts.
package lower

import (
	"context"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// lowering is the state of the pass. Its Builder's Node is the node being lowered.
type lowering struct {
	*tir.Builder
	request *plan.Request
	target  plan.Target
	shapes  *ir.Shapes
	ctx     context.Context
	facts   *tir.Analysis
	scope

	feedOf map[*ir.Node]int
	// permutations holds the vectors that are known to be one.
	permutations map[*tir.Value]bool
	// onHost holds the values whose buffers a host call sees, and which must therefore keep their shapes.
	onHost map[*tir.Value]bool
	// joins holds the Concats that are better read in parts, and padded the values that now live inside their padding.
	joins  map[*tir.Value]*join
	padded map[*tir.Value]operand

	bucket bucket

	programs  int // of bodies, so far
	variables []*ir.Node
	err       error
}

// Lowered is the program that computes a request, and what a plan must say besides its steps.
type Lowered struct {
	*tir.Program
	// Variables are in the order of their slots.
	Variables []*ir.Node
	Bucket    *plan.Bucket
}

// Lower lowers a request. The nodes are all that the request needs, each after its operands.
func Lower(ctx context.Context, request *plan.Request, nodes []*ir.Node, shapes *ir.Shapes, layouts *layout.Layouts,
) (*Lowered, error) {
	l := &lowering{
		Builder: tir.NewBuilder(len(nodes)), request: request, target: request.Target, shapes: shapes, ctx: ctx,
		scope: newScope(request.Func, shapes.Top(), shapes, layouts), feedOf: make(map[*ir.Node]int, len(request.Inputs)),
		permutations: map[*tir.Value]bool{}, onHost: map[*tir.Value]bool{},
		joins: map[*tir.Value]*join{}, padded: map[*tir.Value]operand{},
	}
	l.facts = tir.Analyse(&l.Program)
	for slot, input := range request.Inputs {
		l.feedOf[input] = slot
	}
	l.lowerGiven()
	if l.lowerNodes(request.Func, nodes); l.err != nil {
		return nil, l.err
	}
	l.lowerGoals()
	l.Prune()
	return &Lowered{&l.Program, l.variables, l.finishBucket()}, nil
}

// lowerGiven makes a feed of each node that an earlier stage has computed.
func (l *lowering) lowerGiven() {
	l.given = ir.SetOf(l.request.Func.Given)
	for _, n := range l.request.Func.Given {
		dims := l.shapes.Of(n)
		if l.Node = n; array.Count(dims) == 0 {
			l.operands[n] = l.zeros(dims)
		} else {
			l.operands[n] = dense(l.leaf(plan.Buffer{Home: plan.Feed, Slot: l.feedOf[n]}, dims), dims)
		}
	}
}

// lowerNodes lowers the nodes of the current scope, which f needs. It sets err if it fails.
func (l *lowering) lowerNodes(f ir.Func, nodes []*ir.Node) {
	var watched, masked map[*ir.Node]bool
	if l.request.CheckFinite {
		watched, masked = userValues(f, nodes), maskedValues(nodes)
	}
	for _, n := range nodes {
		if l.err = l.ctx.Err(); l.err != nil {
			return
		}
		l.Node = n
		first := len(l.Values)
		x := l.lowerNode(n)
		if l.err == nil && slices.ContainsFunc(l.Values[first:], overflows) {
			l.err = l.shapes.Errorf(n, ir.ErrShape, "the size of a temporary overflows")
		}
		if l.err != nil {
			return
		}
		l.operands[n] = l.readers[n].restrict(x)
		if watched[n] {
			l.checkFinite(n, masked[n])
		}
	}
}

// overflows reports whether v is too large to address. Every node fits, but padding and tiles are larger than their node.
func overflows(v *tir.Value) bool { return !array.Fits(v.Dims, v.Type.Size()) }

func (l *lowering) lowerNode(n *ir.Node) operand {
	dims := l.shapes.Of(n)
	if n.Op == ir.Var {
		l.variables = append(l.variables, n)
		return dense(l.leaf(plan.Buffer{Home: plan.Variable, Slot: len(l.variables) - 1}, dims), dims)
	}
	args := make([]operand, len(n.Args))
	for i, arg := range n.Args {
		args[i] = l.operand(arg)
	}
	if l.request.Bucketed != nil {
		if l.keepPaddingOut(n, args); l.err != nil {
			return operand{}
		}
	}
	l.checkOperands(n, args)
	switch class := n.Op.Row().Class; {
	case n.Op == ir.Host:
		return dense(l.call(n.Call, args, dims), dims)
	case n.Control != nil:
		return l.lowerControl(n, args)
	case array.Count(dims) == 0:
		return l.zeros(dims)
	case n.IsResult():
		return l.results[n]
	case n.Op == ir.Identity:
		return args[0]
	case class == ir.Leaf:
		return l.lowerLeaf(n, dims)
	case class == ir.View:
		return l.lowerView(n, args[0], dims)
	case class == ir.Elementwise, class == ir.Comparison:
		return l.lowerElementwise(args, dims)
	case class == ir.Reduction, class == ir.IndexReduction:
		return l.inParts(args, dims, l.lowerReduction)
	default:
		return l.lowerStructural(n, args, dims)
	}
}

// lowerStructural has a case for each op of the class ir.Structural.
func (l *lowering) lowerStructural(n *ir.Node, args []operand, dims []int) operand {
	var result *tir.Value // in the node's order, and perhaps in the dtype that it was computed in
	switch n.Op {
	case ir.MatMul:
		return l.inParts(args, dims, l.lowerMatMul)
	case ir.Conv, ir.ConvTranspose, ir.ConvKernel, ir.Fold:
		return l.lowerWindows(args, dims)
	case ir.Concat:
		return l.lowerConcat(args, dims)
	case ir.Take, ir.TakeAlong, ir.Shuffle:
		if l.takesAllInOrder(n) {
			result = l.lowerRanking(plan.Sort, n.Args[1], args[0], dims)
		} else {
			result = l.lowerTake(args[0], args[1])
		}
	case ir.ScatterAdd, ir.ScatterAddAlong, ir.Scatter, ir.ScatterAlong:
		result = l.lowerScatter(args[0], args[1], args[2])
	case ir.Swaps:
		result = l.lowerSwaps(l.flat(args[0]))
	case ir.Perm:
		result = l.permutation(l.call(drawOrder, args, dims))
	case ir.TopK:
		result = l.lowerRanking(plan.TopK, n, args[0], dims)
	case ir.Cumulative:
		result = l.lowerCumulative(args[0])
	default:
		panic(fmt.Sprintf("planner: no lowering for %v", n.Op))
	}
	return l.result(l.Cast(result, n.Type), dims)
}

// order returns how the current node lies in memory.
func (l *lowering) order() layout.Order { return l.layouts.Of(l.Node) }

// result returns the operand of a value that lies in the current node's order.
func (l *lowering) result(v *tir.Value, dims []int) operand {
	return operand{value: v, Map: l.order().Dense(dims), sole: true}
}

func (l *lowering) zeros(dims []int) operand { return dense(l.Literal(l.Node.Type, 0, dims), dims) }

func (l *lowering) lowerLeaf(n *ir.Node, dims []int) operand {
	switch {
	case n.Op == ir.Input && !n.IsLength():
		buffer := plan.Buffer{Home: plan.Feed, Slot: l.feedOf[n]}
		if fed := l.request.Feeds[buffer.Slot]; !l.target.GPU && !fed.Dense() {
			buffer.Layout = fed
			return operand{value: l.leaf(buffer, dims), Map: affine.Of(fed)}
		}
		return dense(l.leaf(buffer, dims), dims)
	case n.Op == ir.Const && array.Count(dims) == 1:
		return dense(l.Literal(n.Type, elementBits(ir.ArrayOf(n.Value)), dims), dims)
	case n.Op == ir.Const:
		return dense(l.leaf(plan.Buffer{Home: plan.Constant, Value: n.Value}, dims), dims)
	case n.Op == ir.Iota:
		return dense(l.Iota(dims[0]), dims)
	default:
		return dense(l.dimValue(n.Dims[0], dims), dims)
	}
}

// leaf returns the current node as the contents of a buffer, which is dense unless it has a layout.
func (l *lowering) leaf(buffer plan.Buffer, dims []int) *tir.Value {
	buffer.Type, buffer.Node = l.Node.Type, l.Node
	if buffer.Strides == nil {
		buffer.Layout = array.RowMajor(dims)
	}
	return l.Unique(tir.Value{Kind: tir.Leaf, Type: buffer.Type, Dims: dims, Buffer: &buffer})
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
