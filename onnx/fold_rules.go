package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

var zero, one = ir.Fixed(0), ir.Fixed(1)

// followMove applies a view, or to operands of rank 0 or 1 a gather or a reduction. It returns nil for other ops.
func followMove(n *ir.Node, args [][]ir.Dim, count int) []ir.Dim {
	x := args[0]
	switch {
	case n.Op == ir.Reshape && len(x) == count:
		return x
	case n.Op == ir.Transpose, n.Op == ir.Slice:
		return followStrides(n, x, count)
	case slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return len(arg.Shape) > 1 }):
		return nil
	}
	var positions []ir.Dim
	switch n.Op {
	case ir.Concat:
		return slices.Concat(args...)
	case ir.Broadcast:
		return slices.Repeat(x, count/len(x))
	case ir.Take, ir.TakeAlong:
		positions = args[1]
	case ir.Sum, ir.Prod, ir.Min, ir.Max:
		if len(x) > 0 && !isFloat(n.Type) {
			total := x[0]
			for _, d := range x[1:] {
				total = arithmetic[n.Op](total, d)
			}
			return []ir.Dim{total}
		}
	}
	var picked []ir.Dim
	for _, position := range positions {
		at, static := position.Static()
		if !static || at < 0 || at >= len(x) {
			return nil
		}
		picked = append(picked, x[at])
	}
	return picked
}

// followStrides applies a Transpose or a Slice of any rank, as PyTorch's exporter uses to put pads in ONNX's order.
func followStrides(n *ir.Node, x []ir.Dim, count int) []ir.Dim {
	from, _ := ir.StaticShape(n.Args[0].Shape)
	to, static := ir.StaticShape(n.Shape)
	if !static || len(from) != len(to) {
		return nil
	}
	strides, first := array.RowMajor(from).Strides, 0
	if n.Op == ir.Transpose {
		strides = mapped(n.Axes, func(axis int) int { return strides[axis] })
	} else {
		if first, static = n.Dims[0].Static(); !static {
			return nil
		}
		first *= strides[n.Axes[0]]
		strides[n.Axes[0]] *= n.Step
	}
	return mapped(span(0, count), func(i int) ir.Dim {
		at := first
		for axis, length := range slices.Backward(to) {
			at, i = at+i%length*strides[axis], i/length
		}
		return x[at]
	})
}

// followElementwise applies an op, in which true is 1. It returns nil if it has no rule, or an operand
// that is no single number stretches.
func followElementwise(n *ir.Node, args [][]ir.Dim, count int) []ir.Dim {
	if slices.ContainsFunc(args, func(arg []ir.Dim) bool { return len(arg) != 1 && len(arg) != count }) {
		return nil
	}
	result := make([]ir.Dim, count)
	for i := range result {
		operand := func(k int) ir.Dim { return args[k][i%len(args[k])] }
		a, logical := operand(0), n.Type == tensor.Bool
		switch {
		case n.Op == ir.Cast && logical:
			result[i] = differs(a, zero)
		case n.Op == ir.Cast, n.Op == ir.Identity:
			result[i] = a
		case n.Op == ir.Where:
			result[i] = choose(a, operand(1), operand(2))
		case isFloat(n.Type):
			return nil
		case n.Op == ir.Neg:
			result[i] = zero.Sub(a)
		case n.Op == ir.Abs:
			result[i] = a.Max(zero.Sub(a))
		case n.Op == ir.Not && logical:
			result[i] = one.Sub(a)
		case arithmetic[n.Op] != nil:
			result[i] = arithmetic[n.Op](a, operand(1))
		case logic[n.Op] != nil && logical:
			result[i] = logic[n.Op](a, operand(1))
		default:
			return nil
		}
	}
	return result
}

var arithmetic = map[ir.Op]func(a, b ir.Dim) ir.Dim{
	ir.Add: ir.Dim.Add, ir.Sum: ir.Dim.Add, ir.Sub: ir.Dim.Sub, ir.Mul: ir.Dim.Mul, ir.Prod: ir.Dim.Mul,
	ir.Minimum: ir.Dim.Min, ir.Min: ir.Dim.Min, ir.Maximum: ir.Dim.Max, ir.Max: ir.Dim.Max,
	ir.Div: truncatedQuotient,
	ir.Rem: func(a, b ir.Dim) ir.Dim { return a.Sub(truncatedQuotient(a, b).Mul(b)) },
	ir.Mod: func(a, b ir.Dim) ir.Dim { return a.Sub(a.Div(b).Mul(b)) },
}

var logic = map[ir.Op]func(a, b ir.Dim) ir.Dim{
	ir.And: ir.Dim.Min, ir.Or: ir.Dim.Max, ir.Xor: differs, ir.NotEqual: differs, ir.Less: less,
	ir.Equal:     func(a, b ir.Dim) ir.Dim { return one.Sub(differs(a, b)) },
	ir.LessEqual: func(a, b ir.Dim) ir.Dim { return one.Sub(less(b, a)) },
}

// less is 1 where a < b and otherwise 0. It is a number wherever the answer holds for all lengths.
func less(a, b ir.Dim) ir.Dim { return b.Sub(a).Max(zero).Min(one) }

func differs(a, b ir.Dim) ir.Dim { return less(a, b).Add(less(b, a)) }

func choose(condition, then, otherwise ir.Dim) ir.Dim {
	return condition.Mul(then).Add(one.Sub(condition).Mul(otherwise))
}

// truncatedQuotient rounds towards zero, where a Dim's own division rounds down.
func truncatedQuotient(a, b ir.Dim) ir.Dim {
	floor := a.Div(b)
	signsDiffer := differs(less(a, zero), less(b, zero))
	return floor.Add(signsDiffer.Mul(differs(floor.Mul(b), a)))
}
