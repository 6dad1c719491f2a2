package graph

import "github.com/tadpole/tadpole/internal/ir"

// The rules that a mark can name. Stored graphs hold these names.
const (
	ruleStop         = "Stop"
	ruleCustom       = "Custom"
	ruleRelu         = "Relu"
	ruleLog1p        = "Log1p"
	ruleExpm1        = "Expm1"
	ruleSoftplus     = "Softplus"
	ruleSoftmax      = "Softmax"
	ruleLogSoftmax   = "LogSoftmax"
	ruleCrossEntropy = "CrossEntropy"
	ruleFirstMax     = "FirstMax"
	ruleCumSum       = "CumSum"
)

// StopGradient returns x as a constant for [Grad]: no gradient passes through it.
func (x *Node) StopGradient() *Node { return x.marked(ruleStop, nil) }

// WithGradient returns x with a gradient rule of your own, which takes the place of the ops that built x.
// Given the result y and its gradient dy, the rule returns a gradient for each of operands, of that operand's
// dtype and shape, or nil for none. Nothing else that x came from gets a gradient through it.
//
// The rule is called by [Grad]. A saved graph cannot hold it, so Grad through a loaded one is an error.
func (x *Node) WithGradient(rule func(y, dy *Node) []*Node, operands ...*Node) *Node {
	switch {
	case rule == nil:
		return x.fail(ErrGradient, "the rule is nil")
	case !ir.Floats.Has(x.DType()):
		return x.fail(errNotFloat, "only floats have gradients")
	}
	custom := func(y, dy *ir.Node) []*ir.Node { return records(rule(wrap(y), wrap(dy))...) }
	gradient := &ir.Gradient{Rule: ruleCustom, Of: records(operands...), Custom: custom}
	return build(&ir.Node{Op: ir.Identity, Gradient: gradient}, x)
}

// marked returns x with one of the library's rules, which sends x's gradient straight to the first of operands.
func (x *Node) marked(rule string, axes []int, operands ...*Node) *Node {
	if x.Err() == nil && !ir.Floats.Has(x.DType()) {
		return x
	}
	gradient := &ir.Gradient{Rule: rule, Of: records(operands...), Axes: axes}
	return build(&ir.Node{Op: ir.Identity, Gradient: gradient}, x)
}
