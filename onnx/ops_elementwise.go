package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

func unary(f func(x *graph.Node) *graph.Node, types ir.Types) func(*call) *graph.Node {
	return func(c *call) *graph.Node { return f(c.typedInput(0, types)) }
}

func pairwise(f func(x, y *graph.Node) *graph.Node, types ir.Types) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x, y := c.typedInput(0, types), c.typedInput(1, types)
		if c.opset >= 7 {
			return f(x, y)
		}
		// Before NumPy's rule, y alone stretched, and its axes could start at any of x's.
		if axis := c.integer("axis", x.Rank()-y.Rank()); c.flag("broadcast") && !is(product(y.Shape()), 1) {
			y = withRank(y, x.Rank()-c.axis(axis, x.Rank()))
		}
		return f(x, y.BroadcastTo(x.Shape()))
	}
}

// withRank appends axes of length 1 to x until it has the rank.
func withRank(x *graph.Node, rank int) *graph.Node {
	return x.Reshape(x.Shape(), slices.Repeat([]int{1}, max(rank-x.Rank(), 0)))
}

func variadic(f func(x, y *graph.Node) *graph.Node) func(*call) *graph.Node {
	return func(c *call) *graph.Node { return foldLeft(c.allInputs(), f) }
}

func foldLeft(operands []*graph.Node, f func(x, y *graph.Node) *graph.Node) *graph.Node {
	result := operands[0]
	for _, operand := range operands[1:] {
		result = f(result, operand)
	}
	return result
}

func meanOfInputs(c *call) *graph.Node {
	operands := c.allInputs()
	total := foldLeft(mapped(operands, widened), (*graph.Node).Add)
	return total.Div(c.g.Int(int64(len(operands)))).Cast(operands[0].DType())
}

// widened returns halves as Float32, so that a formula of several steps rounds once and does not overflow.
func widened(x *graph.Node) *graph.Node {
	if ir.Halves.Has(x.DType()) {
		return x.Cast(tensor.Float32)
	}
	return x
}

// inFloats applies a formula of floats to any numbers. The result for integers is truncated.
func inFloats(x *graph.Node, formula func(x *graph.Node) *graph.Node) *graph.Node {
	if isFloat(x.DType()) {
		return formula(widened(x)).Cast(x.DType())
	}
	return formula(x.Cast(tensor.Float64)).Cast(x.DType())
}

func erf(x *graph.Node) *graph.Node { return inFloats(x, (*graph.Node).Erf) }

func reciprocal(x *graph.Node) *graph.Node { return x.Graph().Int(1).Div(x) }

// power takes an exponent of any dtype. The result has x's.
func power(x, y *graph.Node) *graph.Node {
	t := x.DType()
	switch exponent, known := wholeConstant(y); {
	case known && (exponent.Is(2) || exponent.Is(3)): // as in norms and in GELU, where Pow would be most of the cost
		base := widened(x)
		result := base.Square()
		if exponent.Is(3) {
			result = result.Mul(base)
		}
		return result.Cast(t).Reshape(slices.Repeat([]int{1}, max(y.Rank()-x.Rank(), 0)), x.Shape())
	case isFloat(t) && widened(x).DType() == widened(y).DType():
		return widened(x).Pow(widened(y)).Cast(t)
	case isFloat(t) || isFloat(y.DType()):
		return x.Cast(tensor.Float64).Pow(y.Cast(tensor.Float64)).Cast(t)
	}
	// Under a negative exponent, only 1 and -1 do not truncate to 0. Wrapping keeps the low bits right.
	g := x.Graph()
	vanishes := y.Less(g.Int(0)).And(x.Abs().NotEqual(g.Int(1)))
	return vanishes.Where(g.Int(0), x.Cast(tensor.Uint64).Pow(y.Cast(tensor.Uint64)).Cast(t))
}

// wholeConstant returns y if it is one whole number that the file holds.
func wholeConstant(y *graph.Node) (ir.Dim, bool) {
	if n := graphir.Node(y); n.Op == ir.Const && ir.Product(n.Shape).Is(1) {
		if values := wholeNumbers(n.Value); values != nil {
			return values[0], true
		}
	}
	return zero, false
}

func modulo(c *call) *graph.Node {
	if c.flag("fmod") {
		return c.input(0).Rem(c.input(1))
	}
	return c.input(0).Mod(c.input(1))
}

func bitShift(c *call) *graph.Node {
	direction := c.text("direction", "")
	c.require(direction == "LEFT" || direction == "RIGHT", "the direction is %q, not LEFT or RIGHT", direction)
	if direction == "LEFT" {
		return c.input(0).ShiftLeft(c.input(1))
	}
	return c.input(0).ShiftRight(c.input(1))
}

func where(c *call) *graph.Node { return c.input(0).Where(c.input(1), c.input(2)) }

func isInfinite(c *call) *graph.Node {
	x := c.typedInput(0, ir.Floats)
	switch positive, negative := c.integer("detect_positive", 1) != 0, c.integer("detect_negative", 1) != 0; {
	case positive && negative:
		return x.IsInf()
	case positive:
		return x.Equal(c.g.Scalar(math.Inf(1)))
	case negative:
		return x.Equal(c.g.Scalar(math.Inf(-1)))
	}
	return c.g.Zeros(tensor.Bool, x.Shape())
}

func clip(c *call) *graph.Node {
	if c.opset < 11 {
		limit := float32(math.MaxFloat32)
		if c.opset < 6 {
			limit = float32(math.Inf(1))
		}
		low, high := c.g.Scalar(c.float("min", -limit)), c.g.Scalar(c.float("max", limit))
		return inFloats(c.input(0), func(x *graph.Node) *graph.Node { return x.Clip(low, high) })
	}
	x := c.input(0)
	bound := func(i int, sign float64) *graph.Node {
		if c.has(i) {
			return c.single(i)
		}
		return c.g.Scalar(sign * cmp.Or(largest[x.DType()], math.MaxFloat64)).Cast(tensor.Float64).Cast(x.DType())
	}
	return x.Clip(bound(1, -1), bound(2, 1))
}

// largest holds the greatest finite value of the narrower floats. A cast to an integer saturates instead.
var largest = map[tensor.DType]float64{tensor.Float16: 65504, tensor.BFloat16: 0x1.fep127, tensor.Float32: math.MaxFloat32}

func cast(c *call) *graph.Node {
	c.ignore("saturate", "round_mode") // both are for 8-bit floats
	if c.opset >= 6 {
		return c.input(0).Cast(c.dtype(clamped(c.required("to", schema.Attribute_INT).GetI())))
	}
	name := c.text("to", "")
	number := slices.IndexFunc(dataTypes, func(t dataType) bool { return t.name == name })
	c.require(number >= 0, "%q is no element type", name)
	return c.input(0).Cast(c.dtype(number))
}

func castLike(c *call) *graph.Node {
	c.ignore("saturate", "round_mode")
	return c.input(0).Cast(c.input(1).DType())
}

func bitCast(c *call) *graph.Node {
	x, to := c.input(0), c.dtype(c.positive("to"))
	if x.DType() == tensor.Bool {
		x = x.Cast(tensor.Uint8)
	}
	if to == tensor.Bool {
		return x.Bitcast(tensor.Uint8).Cast(to)
	}
	return x.Bitcast(to)
}
