package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// Exporters spell normalisations out: always before opset 17, and often since. Taken op by op, Float16 overflows
// once a square passes 65504, and a rounded mean leaves a row of equal values off zero. So the usual layer norm
// becomes one LayerNorm, and any other root of summed squares is computed in Float32.

// respelled returns a better way to compute y, the result of the call, or else y.
func (c *call) respelled(y *graph.Node) *graph.Node {
	if !isFloat(y.DType()) {
		return y
	}
	if x, epsilon, axes := c.matchLayerNorm(); x != nil && x.Rank() == y.Rank() {
		return x.LayerNorm(epsilon, axes...)
	}
	if squares := c.underRoot(c.node, 0.5) + c.underRoot(c.node, -0.5); squares != "" && ir.Halves.Has(y.DType()) {
		const longestPath = 6 // such as Add, Div, Mul, Sub, ReduceMean, Pow
		if wide := c.wideSquares(squares, longestPath, false); wide != nil {
			return c.inFloat32(c.node, squares, wide).Cast(y.DType())
		}
	}
	return y
}

// revisit returns a call for a node that has been built, and so has the inputs that it needs.
func (c *call) revisit(n *schema.Node) *call {
	return c.callOf(n, c.site)
}

// inFloat32 builds a node again on widened operands, with x in place of the named one.
func (c *call) inFloat32(n *schema.Node, name string, x *graph.Node) *graph.Node {
	again := c.revisit(n)
	again.replace = func(input string, operand *graph.Node) *graph.Node {
		switch {
		case input == name:
			return x
		case name != "" && c.squared(input) != "", c.squared(n.Output[0]) != "" && c.producedBy(input, "ReduceMean") != nil:
			return c.inFloat32(c.producer[input], "", nil) // the second term of mean(x^2) - mean(x)^2
		}
		return widened(operand)
	}
	return ops[n.GetOpType()].build(again)[0]
}

// wideSquares computes a value in Float32 if it is arithmetic on a sum of squares, and otherwise returns nil.
func (c *call) wideSquares(name string, steps int, summed bool) *graph.Node {
	n := c.producer[name]
	switch op := n.GetOpType(); {
	case op == "ReduceSumSquare", summed && c.squared(name) != "":
		return c.inFloat32(n, "", nil)
	case steps == 0:
		return nil
	case op == "ReduceMean", op == "ReduceSum":
		summed = true
	case !slices.Contains([]string{"Add", "Sub", "Mul", "Div", "Max", "Clip", "Abs", "Relu", "Reshape", "Unsqueeze"}, op):
		return nil
	}
	for _, input := range n.Input[:min(len(n.Input), 2)] {
		if wide := c.wideSquares(input, steps-1, summed); wide != nil {
			return c.inFloat32(n, input, wide)
		}
	}
	return nil
}

// matchLayerNorm returns x, or nil unless the call ends (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon).
func (c *call) matchLayerNorm() (x *graph.Node, epsilon float64, axes []int) {
	numerator, radicand := c.overRoot()
	name, axes := c.centred(numerator)
	sum := c.producedBy(radicand, "Add")
	if name == "" || sum == nil {
		return nil, 0, nil
	}
	for i, variance := range sum.Input[:2] {
		squares, varianceAxes := c.averaged(variance)
		source, sourceAxes := c.centred(c.squared(squares))
		epsilon, known := c.number(sum.Input[1-i])
		if known && epsilon >= 0 && source == name && slices.Equal(axes, varianceAxes) && slices.Equal(axes, sourceAxes) {
			return c.values[name], epsilon, axes
		}
	}
	return nil, 0, nil
}

// The matchers below return the names of operands, or "" where the value has another form.

// overRoot matches the call with a / sqrt(b).
func (c *call) overRoot() (a, b string) {
	switch operands := c.node.Input; c.node.GetOpType() {
	case "Div":
		return operands[0], c.underRoot(c.producer[operands[1]], 0.5)
	case "Mul":
		for i, factor := range operands[:2] {
			if b = c.underRoot(c.producer[factor], -0.5) + c.underRoot(c.producer[c.inverted(factor)], 0.5); b != "" {
				return operands[1-i], b
			}
		}
	}
	return "", ""
}

// underRoot matches a node with a^exponent.
func (c *call) underRoot(n *schema.Node, exponent float64) (a string) {
	if op := n.GetOpType(); op == "Sqrt" && exponent == 0.5 || op == "Pow" && c.isNumber(n.Input[1], exponent) {
		return n.Input[0]
	}
	return ""
}

// inverted matches 1 / a.
func (c *call) inverted(name string) (a string) {
	switch n := c.producer[name]; {
	case n.GetOpType() == "Reciprocal":
		return n.Input[0]
	case n.GetOpType() == "Div" && c.isNumber(n.Input[0], 1):
		return n.Input[1]
	}
	return ""
}

// squared matches a^2.
func (c *call) squared(name string) (a string) {
	if n := c.producedBy(name, "Mul"); n != nil && n.Input[0] == n.Input[1] {
		return n.Input[0]
	}
	return c.underRoot(c.producer[name], 2)
}

// averaged matches the mean of a along axes that it keeps.
func (c *call) averaged(name string) (a string, axes []int) {
	if n := c.producedBy(name, "ReduceMean"); n != nil {
		mean := c.revisit(n)
		if axes, keep := mean.reducedAxes(18); keep && len(axes) > 0 {
			return n.Input[0], axes
		}
	}
	return "", nil
}

// centred matches a - mean(a).
func (c *call) centred(name string) (a string, axes []int) {
	if n := c.producedBy(name, "Sub"); n != nil {
		if a, axes = c.averaged(n.Input[1]); a == n.Input[0] {
			return a, axes
		}
	}
	return "", nil
}

// number returns a value if it is one float that the file holds.
func (c *call) number(name string) (value float64, known bool) {
	if t := storedValue(c.values[name]); t != nil && isFloat(t.DType()) && ir.ArrayOf(t).Len() == 1 {
		return floats(t)[0], true
	}
	return 0, false
}

func (c *call) isNumber(name string, want float64) bool {
	value, known := c.number(name)
	return known && value == want
}
