// Package naive is the reference that tests hold every device to. It evaluates nodes one element at a time,
// and shares no code with the planner or the kernels.
//
// Where the contract leaves a device some freedom, such as the order of a sum or the last bits of Exp,
// the evaluator works out how far each element may then move: its slack. Everywhere else results are exact.
package naive

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/tensor"
)

// Run returns f's outputs and the new values of the variables that it updates. Given holds the feed of each
// Input, and the value of each Var that no longer has its initial one. f must have passed its Check.
func Run(f ir.Func, given map[*ir.Node]*tensor.Tensor) (outputs, updates []*Value, err error) {
	if f, given, err = measured(f, given); err != nil {
		return nil, nil, err
	}
	nodes := ir.Needed(f)
	var inputs []*ir.Node
	var layouts []array.Layout
	for _, n := range slices.Concat(nodes, f.Given) {
		if n.Op != ir.Input && n.Op != ir.Measure {
			continue
		}
		if given[n].DType() != n.Type {
			return nil, nil, n.Errorf(ir.ErrFeed, "it was fed %v", given[n].DType())
		}
		inputs, layouts = append(inputs, n), append(layouts, ir.FedLayout(n, ir.ArrayOf(given[n])))
	}
	shapes, err := ir.Infer(nodes, inputs, layouts)
	if err != nil {
		return nil, nil, err
	}
	e := evaluator{given: given, shapes: shapes, body: shapes.Top(), values: map[*ir.Node]*Value{}}
	for _, n := range nodes {
		if err := e.evaluate(n); err != nil {
			return nil, nil, err
		}
	}
	for _, n := range f.Outputs {
		outputs = append(outputs, e.values[n])
	}
	for _, update := range f.Updates {
		updates = append(updates, e.values[update.Value])
	}
	return outputs, updates, nil
}

// measured gives f each length that depends on data. It computes every one from the feeds, and so needs no stages.
func measured(f ir.Func, given map[*ir.Node]*tensor.Tensor) (ir.Func, map[*ir.Node]*tensor.Tensor, error) {
	all := map[*ir.Node]*tensor.Tensor{}
	maps.Copy(all, given)
	for _, n := range ir.Needed(f) {
		if n.Op == ir.Measure {
			count, _, err := Run(ir.Func{Outputs: n.Args, Given: f.Given}, all)
			if err != nil {
				return f, nil, err
			}
			f.Given, all[n] = append(slices.Clip(f.Given), n), count[0].Tensor()
		}
	}
	return f, all, nil
}

type evaluator struct {
	given map[*ir.Node]*tensor.Tensor
	// shapes gives the lengths that are a node's attributes. All others are worked out here, and compared.
	shapes *ir.Shapes
	body   *ir.Body
	values map[*ir.Node]*Value
}

func (e *evaluator) evaluate(n *ir.Node) error {
	args := make([]*Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = e.values[arg]
	}
	v, err := e.compute(n, args)
	if err != nil {
		return fmt.Errorf("%s: %w", n.Label(), err)
	}
	if v.Type != n.Type || !slices.Equal(v.Dims, e.shapes.Of(n)) {
		return fmt.Errorf("%s is %v%v, but the rules say %v%v", n.Label(), v.Type, v.Dims, n.Type, e.shapes.Of(n))
	}
	e.values[n] = inheriting(v, args...)
	return nil
}

// inheriting gives v the freedoms of the values that it was made from, and returns it.
func inheriting(v *Value, args ...*Value) *Value {
	for _, arg := range args {
		if arg != nil && isFloat(v.Type) {
			v.looseZeros = v.looseZeros || arg.looseZeros
			v.roundedProducts = v.roundedProducts || arg.roundedProducts
		}
	}
	return v
}

func (e *evaluator) compute(n *ir.Node, args []*Value) (*Value, error) {
	switch n.Op.Row().Class {
	case ir.Leaf:
		return e.leaf(n)
	case ir.Elementwise, ir.Comparison:
		return elementwise(n.Op, n.Type, args)
	case ir.View:
		return e.view(n, args[0]), nil
	case ir.Reduction, ir.IndexReduction:
		return reduce(n.Op, args[0], n.Axes), nil
	default:
		return e.structural(n, args)
	}
}

func (e *evaluator) leaf(n *ir.Node) (*Value, error) {
	switch {
	case n.Op == ir.Const:
		return Read(n.Value), nil
	case n.Op == ir.Iota:
		return positions(e.shapes.Of(n)[0]), nil
	case n.Op == ir.DimValue:
		return &Value{Type: tensor.Int64, Elements: []Element{Element(e.shapes.Eval(n.Dims[0]))}}, nil
	case e.given[n] != nil:
		return Read(e.given[n]), nil
	}
	initial, _, err := Run(ir.Func{Outputs: n.Args}, e.given)
	if err != nil {
		return nil, err
	}
	return initial[0], nil
}

func (e *evaluator) view(n *ir.Node, x *Value) *Value {
	switch n.Op {
	case ir.Transpose:
		return transpose(x, n.Axes)
	case ir.Broadcast:
		return broadcast(x, e.shapes.Of(n))
	case ir.Unfold:
		return unfold(x, n.Axes, n.Window)
	case ir.Slice:
		axis := n.Axes[0]
		return slice(x, axis, e.shapes.Eval(n.Dims[0]), e.shapes.Of(n)[axis], n.Step)
	default:
		return reshape(x, e.shapes.Of(n))
	}
}

func (e *evaluator) structural(n *ir.Node, args []*Value) (*Value, error) {
	switch n.Op {
	case ir.Take, ir.TakeAlong:
		return take(args[0], args[1], n.Axes[0], n.Op == ir.TakeAlong)
	case ir.Shuffle:
		return shuffle(args[0], args[1], n.Axes[0])
	case ir.Scatter, ir.ScatterAlong:
		return scatter(n.Combine, args[0], args[1], args[2], n.Axes[0], n.Op == ir.ScatterAlong)
	case ir.ScatterAdd, ir.ScatterAddAlong:
		return scatterAdd(args[0], args[1], args[2], n.Axes[0], n.Op == ir.ScatterAddAlong)
	case ir.Swaps:
		return swaps(args[0])
	case ir.Perm:
		order := make([]int64, e.shapes.Of(n)[0])
		err := random.Perm(context.Background(), uint64(args[0].Elements[0]), order)
		return Read(tensor.Of(order)), err
	case ir.TopK:
		return topK(args[0], n.Axes[0], e.shapes.Of(n)[n.Axes[0]], n.Step < 0), nil
	case ir.Cumulative:
		return cumulative(n.Combine, args[0], n.Axes[0]), nil
	case ir.Concat:
		return concat(args, n.Axes[0]), nil
	case ir.Fold:
		return fold(args[0], n.Axes, n.Window, e.shapes.Of(n)), nil
	case ir.Conv:
		return conv(args[0], args[1], n.Window), nil
	case ir.ConvTranspose:
		return convTranspose(args[0], args[1], n.Window, e.shapes.Of(n)), nil
	case ir.ConvKernel:
		return convKernel(args[0], args[1], n.Window, e.shapes.Of(n)), nil
	case ir.If, ir.Scan, ir.While:
		return e.control(n, args)
	case ir.Final, ir.Yield:
		return e.values[n], nil
	case ir.MatMul:
		return matMul(args[0], args[1]), nil
	default:
		return call(n.Call, New(n.Type, e.shapes.Of(n)).Tensor(), args)
	}
}

func call(host *ir.HostCall, result *tensor.Tensor, args []*Value) (*Value, error) {
	tensors := make([]*tensor.Tensor, len(args))
	for i, arg := range args {
		tensors[i] = arg.Tensor()
	}
	err := host.Run(context.Background(), result, tensors)
	return Read(result), err
}
