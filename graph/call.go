package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Type is the dtype and shape of a result of [Call]. It may gain fields, so name them in a literal.
type Type struct {
	DType tensor.DType
	// Dims is a list of dims, as for [Graph.Input]. None means a scalar.
	Dims []any
}

type callFunc = func(ctx context.Context, in, out []*tensor.Tensor) error

// Call runs a Go function as a step, for what has no op, and returns a node for each of results. There must be a result
// and an operand. Use [Node.WithGradient] to give a result a gradient.
//
// The function gets the operands' values, which it must not change, and fills out, which starts as zeros. All are dense
// host tensors, lent until it returns. An error from it, or a panic, fails the run, which then changes no variable.
//
// It is called once by each run that needs a result, in the order that calls were built. Runs may call it from several
// goroutines at once. It must not use the run's own Runtime, whose variables may be locked.
func Call(name string, f func(ctx context.Context, in, out []*tensor.Tensor) error, results []Type, operands ...*Node) []*Node {
	var failed *Node
	switch {
	case len(operands) == 0:
		failed = noParts("Call")
	case f == nil || len(results) == 0:
		failed = failOn(operands, ErrValue, "%q needs a function and a result", name)
	default:
		failed = firstFailure(operands...)
	}
	var blanks []*Node // which have the results' types
	for i := 0; failed == nil && i < len(results); i++ {
		if t := results[i].DType; t.Size() == 0 {
			failed = failOn(operands, ErrDType, "result %d of %q has no dtype", i, name)
		} else {
			blanks = append(blanks, operands[0].Graph().Zeros(t, results[i].Dims...))
			failed = firstFailure(blanks[i])
		}
	}
	switch {
	case failed != nil:
		return slices.Repeat([]*Node{failed}, max(len(results), 1))
	case len(results) == 1:
		return []*Node{blanks[0].filledBy(name, operands, func(ctx context.Context, result *tensor.Tensor, in []*tensor.Tensor) error {
			return callSafely(ctx, f, in, []*tensor.Tensor{result})
		})}
	}
	return callPacked(name, f, blanks, operands)
}

// filledBy returns a node of x's dtype and shape that a host call computes. Its errors name the user's line.
func (x *Node) filledBy(name string, operands []*Node, run func(context.Context, *tensor.Tensor, []*tensor.Tensor) error) *Node {
	n := &ir.Node{Op: ir.Host, Type: x.DType(), Shape: x.shape(), Args: records(operands...)}
	n.Call = &ir.HostCall{Name: name, Ordered: true, Run: func(ctx context.Context, result *tensor.Tensor, args []*tensor.Tensor) error {
		if err := run(ctx, result, args); err != nil {
			return fmt.Errorf("%s %q at %s: %w", cmp.Or(n.Site().Called, "Call"), name, n.Source(), err)
		}
		return nil
	}}
	return x.Graph().add(n)
}

// callPacked is Call for several results. A step has only one, so the function writes them side by side into a vector
// of words, and a further step copies each of them out. Their lengths reach the function as more operands.
func callPacked(name string, f callFunc, blanks, operands []*Node) []*Node {
	const word = 8
	g, args := operands[0].Graph(), slices.Clone(operands)
	bounds := make([]Dim, len(blanks)+1)
	for i, blank := range blanks {
		for _, d := range blank.Shape() {
			args = append(args, g.DimValue(d))
		}
		bounds[i+1] = wrapDim(ir.Product(blank.shape())).Mul(blank.DType().Size()).Add(word - 1).FloorDiv(word).Add(bounds[i])
	}
	packed := g.Zeros(tensor.Uint64, bounds[len(blanks)])
	if packed.Err() != nil {
		return slices.Repeat([]*Node{packed}, len(blanks))
	}
	count := len(operands)
	packed = packed.filledBy(name, args, func(ctx context.Context, result *tensor.Tensor, args []*tensor.Tensor) error {
		room, lengths, out := ir.ArrayOf(result).Bytes(), args[count:], make([]*tensor.Tensor, len(blanks))
		for i, blank := range blanks {
			dims, t := make([]int, blank.Rank()), blank.DType()
			for axis := range dims {
				dims[axis], lengths = int(*(*int64)(ir.ArrayOf(lengths[0]).Data)), lengths[1:]
			}
			a := array.Array{Data: unsafe.Pointer(unsafe.SliceData(room)), Type: uint8(t), Width: t.Size(), Layout: array.RowMajor(dims)}
			out[i], room = ir.TensorOf(a), room[(a.Len()*a.Width+word-1)&^(word-1):]
		}
		return callSafely(ctx, f, args[:count], out)
	})
	results := make([]*Node, len(blanks))
	for i, blank := range blanks {
		part := []*Node{packed.Slice(0, bounds[i], bounds[i+1])}
		results[i] = blank.filledBy(fmt.Sprintf("%s, result %d", name, i), part, copyBytes)
	}
	return results
}

func copyBytes(_ context.Context, result *tensor.Tensor, args []*tensor.Tensor) error {
	copy(ir.ArrayOf(result).Bytes(), ir.ArrayOf(args[0]).Bytes())
	return nil
}

// callSafely turns a panic into an error. The function gets tensors of its own that point to the run's memory,
// so that nothing it does to them reaches the plan.
func callSafely(ctx context.Context, f callFunc, in, out []*tensor.Tensor) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			reason, isError := cause.(error)
			if !isError {
				reason = errors.New(fmt.Sprint(cause))
			}
			err = fmt.Errorf("panic: %w\n\n%s", reason, debug.Stack())
		}
	}()
	for _, t := range out {
		clear(ir.ArrayOf(t).Bytes())
	}
	results := lent(out)
	if err := f(ctx, lent(in), results); err != nil {
		return err
	}
	for i, t := range results {
		if a := ir.ArrayOf(t); a == nil || a.Data != ir.ArrayOf(out[i]).Data {
			return fmt.Errorf("%w: the function replaced result %d, and must write into it", ErrValue, i)
		}
	}
	return nil
}

func lent(tensors []*tensor.Tensor) []*tensor.Tensor {
	views := make([]*tensor.Tensor, len(tensors))
	for i, t := range tensors {
		a := ir.ArrayOf(t)
		views[i] = ir.TensorOf(array.Array{Data: a.Data, Type: a.Type, Width: a.Width, Layout: a.Clone()})
	}
	return views
}

// Print returns x, and writes the label and x's value to w in each run that needs the result: so use that in place of x.
// Gradients pass through it. It is a [Call] that writes once, and an error from w fails the run.
func (x *Node) Print(w io.Writer, label string) *Node {
	switch {
	case x.DType() == 0:
		return x.fail(ErrDType, "it is untyped; give it a dtype with Cast")
	case w == nil:
		return x.fail(ErrValue, "the writer is nil")
	}
	y := Call(label, func(ctx context.Context, in, out []*tensor.Tensor) error {
		_, err := fmt.Fprintf(w, "%s: %v\n", label, in[0])
		return cmp.Or(err, copyBytes(ctx, out[0], in))
	}, []Type{{DType: x.DType(), Dims: []any{x.Shape()}}}, x)[0]
	if !ir.Floats.Has(x.DType()) {
		return y
	}
	return y.WithGradient(func(_, dy *Node) []*Node { return []*Node{dy} }, x)
}
