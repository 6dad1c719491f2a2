package graph

import (
	"bytes"
	"fmt"
	"math"
	"math/big"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Scalar returns an untyped number. Like an untyped constant in Go, it takes the dtype of the operand that
// it meets, afresh at each use, and an expression of untyped nodes stays untyped. A number that the dtype
// cannot hold, such as 0.5 for Int32 or 1e9 for Float16, is an error. [Node.Cast] gives it a dtype outright.
func (g *Graph) Scalar(v float64) *Node {
	return g.add(&ir.Node{Op: ir.Const, Untyped: &ir.Untyped{Float: v, Default: tensor.Float64}})
}

// Int returns an untyped integer; see [Graph.Scalar]. As in Go, one Int divided by another is an integer.
func (g *Graph) Int(v int64) *Node { return g.bigInt(big.NewInt(v)) }

func (g *Graph) bigInt(v *big.Int) *Node {
	return g.add(&ir.Node{Op: ir.Const, Untyped: &ir.Untyped{Int: v, Default: tensor.Int64}})
}

func (x *Node) untyped() bool { return x != nil && x.record().Untyped != nil && x.record().Err == nil }

func (x *Node) literal() bool { return x.untyped() && x.record().Op == ir.Const }

// isConstant reports whether x, which holds floats, is a Const whose one element is v.
func (x *Node) isConstant(v float64) bool {
	n := x.record()
	return n.Op == ir.Const && bytes.Equal(ir.ArrayOf(n.Value).Bytes(), ir.ArrayOf(floatScalar(v, n.Type)).Bytes())
}

// carriesData reports whether an operand has the op's own dtype, and is no condition or index.
func carriesData(op ir.Op, operand int) bool {
	switch op {
	case ir.Where:
		return operand != 0
	case ir.Take, ir.TakeAlong, ir.Shuffle, ir.ScatterAdd, ir.ScatterAddAlong, ir.Scatter, ir.ScatterAlong:
		return operand != 1
	default:
		return true
	}
}

// keepsType reports whether the result has the dtype of the data operands.
func keepsType(op ir.Op) bool {
	class := op.Row().Class
	return class != ir.Comparison && class != ir.IndexReduction && op != ir.TopK && op != ir.Swaps && op != ir.Bitcast
}

// settleTypes gives n's untyped operands their dtypes, or marks n as untyped too. It returns a node
// only where that takes n's place: a folded number or a failure.
func settleTypes(n *ir.Node, operands []*Node) *Node {
	var t tensor.DType
	fallback := tensor.Int64
	for i, operand := range n.Args {
		switch {
		case !carriesData(n.Op, i):
		case operand.Type != 0:
			t = operand.Type
		case operand.Untyped.Default == tensor.Float64:
			fallback = tensor.Float64
		}
	}
	if n.Op.Row().Types == ir.Floats {
		fallback = tensor.Float64
	}
	switch {
	case t != 0:
	case !keepsType(n.Op):
		t = fallback
	default:
		if folded := fold(n.Op, operands, fallback); folded != nil {
			return folded
		}
		n.Untyped = &ir.Untyped{Default: fallback}
	}
	for i, operand := range operands {
		want := t
		if !carriesData(n.Op, i) {
			want = tensor.Int64
		}
		if operand.untyped() && want != 0 {
			n.Args[i] = operand.asOperand(want, operands).record()
		}
	}
	return nil
}

// as returns the untyped x with a dtype.
func (x *Node) as(t tensor.DType) *Node { return x.asOperand(t, []*Node{x}) }

// asOperand is like as, and names these operands in an error.
func (x *Node) asOperand(t tensor.DType, operands []*Node) *Node {
	n, untyped := x.record(), x.record().Untyped
	if !ir.Numbers.Has(t) {
		return failOn(operands, ErrDType, "an untyped number cannot be a %v", t)
	}
	if x.literal() {
		value := scalarOf(untyped, t)
		if value == nil {
			return failOn(operands, errNoFit, "%v does not fit in %v", x, t)
		}
		return x.Graph().add(&ir.Node{Op: ir.Const, Value: value})
	}
	// Div is the one op whose value in integers is not its value in floats, so it keeps its own kind.
	if n.Op == ir.Div && ir.Floats.Has(t) != ir.Floats.Has(untyped.Default) {
		if ir.Floats.Has(t) {
			return x.asOperand(tensor.Int64, operands).Cast(t)
		}
		return failOn(operands, errNoFit, "a quotient of untyped floats may not fit in %v; use FloorDiv", t)
	}
	if untyped.Typed[t] == nil {
		defer n.Graph.PinSite()()
		typed := &ir.Node{Op: n.Op, Shape: n.Shape, Axes: n.Axes, Dims: n.Dims, Step: n.Step}
		for _, operand := range n.Args {
			if operand.Type == 0 {
				operand = wrap(operand).asOperand(t, operands).record()
			}
			typed.Args = append(typed.Args, operand)
		}
		if n.Graph.Add(typed).Err != nil {
			return wrap(typed)
		}
		if untyped.Typed == nil {
			untyped.Typed = map[tensor.DType]*ir.Node{}
		}
		untyped.Typed[t] = typed
	}
	return wrap(untyped.Typed[t])
}

var errNoFit = fmt.Errorf("%w: %w", ErrDType, ErrValue)

// scalarOf returns a literal as a tensor of a number type, or nil if it does not fit.
func scalarOf(literal *ir.Untyped, t tensor.DType) *tensor.Tensor {
	if ir.Floats.Has(t) {
		return floatScalar(floatOf(literal), t)
	}
	v, whole := integerOf(literal)
	if !whole {
		return nil
	}
	switch t {
	case tensor.Int8:
		return integerScalar[int8](v)
	case tensor.Int16:
		return integerScalar[int16](v)
	case tensor.Int32:
		return integerScalar[int32](v)
	case tensor.Int64:
		return integerScalar[int64](v)
	case tensor.Uint8:
		return integerScalar[uint8](v)
	case tensor.Uint16:
		return integerScalar[uint16](v)
	case tensor.Uint32:
		return integerScalar[uint32](v)
	default:
		return integerScalar[uint64](v)
	}
}

func integerScalar[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](v *big.Int) *tensor.Tensor {
	switch {
	case v.IsUint64() && T(v.Uint64()) >= 0 && uint64(T(v.Uint64())) == v.Uint64():
		return tensor.Scalar(T(v.Uint64()))
	case v.IsInt64() && T(v.Int64()) < 0 && int64(T(v.Int64())) == v.Int64():
		return tensor.Scalar(T(v.Int64()))
	}
	return nil
}

func floatScalar(v float64, t tensor.DType) *tensor.Tensor {
	var scalar *tensor.Tensor
	var rounded float32
	switch t {
	case tensor.Float16:
		half := float16.Fromfloat32(roundToOdd(v))
		scalar, rounded = tensor.Scalar(half), half.Float32()
	case tensor.BFloat16:
		half := tensor.NewBF16(roundToOdd(v))
		scalar, rounded = tensor.Scalar(half), half.Float32()
	case tensor.Float32:
		scalar, rounded = tensor.Scalar(float32(v)), float32(v)
	default:
		return tensor.Scalar(v)
	}
	if math.IsInf(float64(rounded), 0) && !math.IsInf(v, 0) {
		return nil
	}
	return scalar
}

// roundToOdd narrows v so that rounding it again, to a half, gives what one rounding would.
func roundToOdd(v float64) float32 {
	near := float32(v)
	if float64(near) == v || math.IsNaN(v) {
		return near
	}
	bits := math.Float32bits(near)
	if math.Abs(float64(near)) > math.Abs(v) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}

func floatOf(literal *ir.Untyped) float64 {
	if literal.Int == nil {
		return literal.Float
	}
	v, _ := literal.Int.Float64()
	return v
}

func integerOf(literal *ir.Untyped) (v *big.Int, whole bool) {
	if literal.Int != nil {
		return literal.Int, true
	}
	if math.IsInf(literal.Float, 0) || literal.Float != math.Trunc(literal.Float) {
		return nil, false
	}
	v, _ = big.NewFloat(literal.Float).Int(nil)
	return v, true
}
