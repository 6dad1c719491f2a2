package graph

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A step asks for the part of dy, the gradient of y, that goes to one of y's operands.
type step struct {
	y, dy   *Node
	operand int
}

func (s step) arg(i int) *Node { return wrap(s.y.record().Args[i]) }

// x is the operand in question, and other the second of a pair.
func (s step) x() *Node     { return s.arg(s.operand) }
func (s step) other() *Node { return s.arg(1 - s.operand) }

func (s step) axes() []int         { return s.y.record().Axes }
func (s step) num(v float64) *Node { return s.y.scalar(v) }

// A gradientRule answers a step, or returns nil for zeros. Its caller sums broadcast axes away.
type gradientRule func(step) *Node

// gradientRules has a rule for each op that can make floats from floats. For Concat see concatParts,
// and for slices and gathers, gradientSum.
var gradientRules = [ir.NumOps]gradientRule{
	ir.Identity: passOn,
	ir.Cast:     func(s step) *Node { return s.dy.Cast(s.x().DType()) },
	ir.Bitcast:  refuse,
	ir.Neg:      func(s step) *Node { return s.dy.Neg() },
	ir.Abs:      func(s step) *Node { return s.dy.Mul(s.x().Sign()) },
	ir.Sqrt:     rootSlope,
	ir.Floor:    flat,
	ir.Ceil:     flat,
	ir.Round:    flat,
	ir.Trunc:    flat,
	ir.Exp:      func(s step) *Node { return s.dy.Mul(s.y) },
	ir.Log:      func(s step) *Node { return s.dy.Div(s.x()) },
	ir.Tanh:     func(s step) *Node { return s.dy.Mul(s.num(1).Sub(s.y.Square())) },
	ir.Sigmoid:  func(s step) *Node { return s.dy.Mul(s.y.Mul(s.num(1).Sub(s.y))) },
	ir.Erf:      func(s step) *Node { return s.dy.Mul(s.x().Square().Neg().Exp().Mul(s.num(2 / math.SqrtPi))) },
	ir.Sin:      func(s step) *Node { return s.dy.Mul(s.x().Cos()) },
	ir.Cos:      func(s step) *Node { return s.dy.Mul(s.x().Sin()).Neg() },

	ir.Add: passOn,
	ir.Sub: pair(passOn, func(s step) *Node { return s.dy.Neg() }),
	ir.Mul: func(s step) *Node { return s.dy.Mul(s.other()) },
	ir.Div: pair(
		func(s step) *Node { return s.dy.Div(s.other()) },
		func(s step) *Node { return s.dy.Mul(s.y.Div(s.x())).Neg() }),
	ir.Rem:      pair(passOn, remainderByDivisor),
	ir.Mod:      pair(passOn, remainderByDivisor),
	ir.FloorDiv: flat,
	ir.Pow:      pair(powByBase, powByExponent),
	ir.Atan2:    pair(atan2Slope, func(s step) *Node { return atan2Slope(s).Neg() }),
	ir.Minimum:  func(s step) *Node { return s.unlessBeaten(s.x().Greater(s.other())) },
	ir.Maximum:  func(s step) *Node { return s.unlessBeaten(s.x().Less(s.other())) },
	ir.IGamma:   pair(refuse, gammaDensity),
	ir.IGammac:  pair(refuse, func(s step) *Node { return gammaDensity(s).Neg() }),
	ir.Where:    chosenSide,

	ir.Reshape:   func(s step) *Node { return s.dy.reshape(s.x().shape()) },
	ir.Transpose: func(s step) *Node { return s.dy.Transpose(sortingOrder(s.axes())...) },
	ir.Broadcast: passOn,
	ir.Unfold:    foldBack,

	ir.Sum:  func(s step) *Node { return s.kept(s.dy).broadcast(s.x().shape()) },
	ir.Prod: productOfOthers,
	ir.Max:  shareAmongTies,
	ir.Min:  shareAmongTies,

	ir.ScatterAdd:      gatherBack(ir.Take),
	ir.ScatterAddAlong: gatherBack(ir.TakeAlong),
	ir.Scatter:         scatterGradient(ir.Take, ir.ScatterAdd),
	ir.ScatterAlong:    scatterGradient(ir.TakeAlong, ir.ScatterAddAlong),
	ir.Cumulative:      cumulativeGradient,
	ir.MatMul:          pair(func(s step) *Node { return s.dy.MatMul(s.other().transposed()) }, matMulByRight),
	ir.Host:            refuse,

	ir.Fold: unfoldBack,
	ir.Conv: pair(
		func(s step) *Node { return s.convInput(s.dy, s.other()) },
		func(s step) *Node { return s.convKernel(s.other(), s.dy) }),
	ir.ConvTranspose: pair(
		func(s step) *Node { return s.convOutput(s.dy, s.other()) },
		func(s step) *Node { return s.convKernel(s.dy, s.other()) }),
	ir.ConvKernel: pair(
		func(s step) *Node { return s.convInput(s.other(), s.dy) },
		func(s step) *Node { return s.convOutput(s.other(), s.dy) }),
}

func passOn(s step) *Node { return s.dy }

func flat(step) *Node { return nil }

func refuse(s step) *Node {
	n := s.y.record()
	return wrap(n.Graph.Failed(n.Errorf(ErrGradient, "Grad has no rule for its operand %d; use StopGradient", s.operand)))
}

func pair(first, second gradientRule) gradientRule {
	return func(s step) *Node { return [...]gradientRule{first, second}[s.operand](s) }
}

// rootSlope is infinite at 0. Under a 2-norm that would meet the squares' slope of 0 and make NaN, so there it is 0.
func rootSlope(s step) *Node {
	if isSumOfSquares(s.x()) {
		return s.dy.DivOrZero(s.y.Add(s.y))
	}
	return s.dy.Div(s.y.Add(s.y))
}

// isSumOfSquares reports whether x is spelled as sums or means of squares.
func isSumOfSquares(x *Node) bool {
	seen := map[*ir.Node]bool{}
	for terms := records(x); len(terms) > 0; terms = terms[1:] {
		n := terms[0]
		switch {
		case !ir.Floats.Has(n.Type):
			return false
		case seen[n], wrap(n).isConstant(0):
		case n.Op == ir.Mul && n.Args[0] == n.Args[1], n.Op == ir.Pow && wrap(n.Args[1]).isConstant(2):
		case n.Op == ir.Div && isCount(n.Args[1]):
			terms = append(terms, n.Args[0])
		case n.Op == ir.Add, n.Op == ir.Sum, n.Op == ir.Cast, n.Op == ir.Identity, n.Op.Row().Class == ir.View:
			terms = append(terms, n.Args...)
		default:
			return false
		}
		seen[n] = true
	}
	return true
}

// isCount reports whether n is a constant or a length, such as a mean divides by.
func isCount(n *ir.Node) bool {
	if n.Op == ir.Cast {
		n = n.Args[0]
	}
	return n.Op == ir.Const || n.Op == ir.DimValue
}

// remainderByDivisor recovers the whole quotient from the remainder, since x / y may round across a whole number.
func remainderByDivisor(s step) *Node {
	return s.dy.Mul(s.y.Sub(s.other()).Div(s.x()).Round())
}

func powByBase(s step) *Node {
	exponent, zero := s.other(), s.num(0)
	if exponent.isConstant(2) { // the planner makes x*x of a square, and its slope should be as cheap
		return s.dy.Mul(exponent.Mul(s.x()))
	}
	// At base 0 and exponent 0 the slope is 0, and not 0 * Inf.
	lowered := exponent.Sub(s.num(1))
	if exponent.record().Op == ir.Const {
		lowered = exponent.Equal(zero).Where(zero, lowered)
	} else {
		lowered = exponent.Equal(zero).And(s.x().Equal(zero)).Where(zero, lowered)
	}
	return s.dy.Mul(exponent.Mul(s.x().Pow(lowered)))
}

func powByExponent(s step) *Node {
	base, zero := s.other(), s.num(0)
	vanishes := base.Equal(zero).And(s.x().GreaterEqual(zero))
	return s.dy.Mul(s.y.Mul(vanishes.Where(s.num(1), base).Log()))
}

func atan2Slope(s step) *Node {
	return s.dy.Mul(s.other().DivOrZero(s.x().Square().Add(s.other().Square())))
}

// unlessBeaten gives the gradient to the operand that Minimum or Maximum chose, and half to each on a tie.
func (s step) unlessBeaten(beaten *Node) *Node {
	return beaten.Where(s.num(0), s.x().Equal(s.other()).Where(s.dy.Mul(s.num(0.5)), s.dy))
}

// gammaDensity needs no log-gamma function: the density is a/x times P(a, x) - P(a+1, x).
// It takes that difference in the tail where both are small.
func gammaDensity(s step) *Node {
	a, x := s.other().Cast(tensor.Float64), s.x().Cast(tensor.Float64)
	one := s.num(1)
	next := a.Add(one)
	gap := x.Less(a).Where(a.IGamma(x).Sub(next.IGamma(x)), next.IGammac(x).Sub(a.IGammac(x)))
	atZero := x.Equal(s.num(0))
	limit := x.Pow(a.Sub(one)).StopGradient()
	return s.dy.Mul(atZero.Where(limit, gap.Mul(a).Div(atZero.Where(one, x))).Cast(s.y.DType()))
}

func chosenSide(s step) *Node {
	if s.operand == 1 {
		return s.arg(0).Where(s.dy, s.num(0))
	}
	return s.arg(0).Where(s.num(0), s.dy)
}

// concatParts finds every part's start in one pass, where a rule would take one pass for each.
func concatParts(y, dy *Node) func(part int) *Node {
	parts, axis := y.record().Args, y.record().Axes[0]
	starts := make([]ir.Dim, len(parts)+1)
	for i, part := range parts {
		starts[i+1] = starts[i].Add(part.Shape[axis])
	}
	return func(i int) *Node { return dy.slice(axis, starts[i], parts[i].Shape[axis], 1) }
}

// kept gives a reduction's axes back to a node of its shape.
func (s step) kept(reduced *Node) *Node { return reduced.Unsqueeze(s.axes()...) }

// total reduces along the step's axes and keeps them. Unlike Sum and Prod, it takes no axes to mean none.
func (s step) total(op ir.Op, x *Node) *Node {
	return s.kept(build(&ir.Node{Op: op, Axes: s.axes()}, x))
}

// productOfOthers multiplies what comes before each element by what comes after it. Dividing the whole product by
// the element would fail at 0, at an infinity, and wherever that element makes the product overflow.
func productOfOthers(s step) *Node {
	x, axes := s.x(), s.axes()
	if len(axes) == 0 {
		return s.dy
	}
	others := x.inFloats(func(x *Node) *Node {
		return x.alongMerged(axes, func(x *Node, axis int) *Node {
			return x.productsBefore(axis).Mul(x.Step(axis, -1).productsBefore(axis).Step(axis, -1))
		})
	})
	return s.kept(s.dy).Mul(others)
}

func shareAmongTies(s step) *Node {
	chosen := s.x().Equal(s.kept(s.y))
	return s.kept(s.dy).inFloats(func(dy *Node) *Node {
		weight := chosen.Cast(dy.DType())
		return weight.Mul(dy.Div(s.total(ir.Sum, weight)))
	})
}

func gatherBack(gather ir.Op) gradientRule {
	return func(s step) *Node {
		if s.operand == 0 {
			return s.dy
		}
		return buildAlong(gather, s.axes()[0], s.dy, s.arg(1))
	}
}

func matMulByRight(s step) *Node {
	left, dy := s.other(), s.dy
	if s.x().Rank() == 2 {
		// A batch that shares one matrix is one tall product, and not a product for each and then a sum.
		left, dy = left.stacked(), dy.stacked()
	}
	return left.transposed().MatMul(dy)
}

// stacked merges every axis but the last.
func (x *Node) stacked() *Node {
	last := x.Rank() - 1
	return x.reshape([]ir.Dim{ir.Product(x.shape()[:last]), x.shape()[last]})
}

// transposed exchanges the last two axes.
func (x *Node) transposed() *Node { return x.Transpose(append(upTo(x.Rank()-2), -1, -2)...) }

// markedPart applies the rule that a composite named for itself. These are shorter or more stable than
// the gradients of its primitives, and read its result where they can.
func markedPart(y, dy *Node, source int) *Node {
	mark := y.record().Gradient
	x := wrap(mark.Of[0])
	switch {
	case mark.Rule == ruleCustom:
		return y.fail(ErrGradient, "the rule given to WithGradient was not saved with the graph")
	case source > 0:
		return nil
	case mark.Rule == ruleRelu:
		return y.LessEqual(y.scalar(0)).Where(y.scalar(0), dy)
	case mark.Rule == ruleLog1p:
		return dy.Div(x.Add(y.scalar(1)))
	case mark.Rule == ruleExpm1:
		return dy.Mul(x.Exp())
	case mark.Rule == ruleSoftplus:
		return dy.Mul(x.Sigmoid())
	case mark.Rule == ruleFirstMax:
		return toFirstMax(x, dy, mark.Axes)
	case mark.Rule == ruleSoftmax:
		return y.Mul(dy.Sub(dy.Mul(y).keptSum(mark.Axes)))
	case mark.Rule == ruleLogSoftmax:
		return dy.Sub(y.Exp().Mul(dy.keptSum(mark.Axes)))
	case mark.Rule == ruleCumSum && len(mark.Axes) == 1: // only stored graphs spell CumSum out and mark it
		return dy.sumsToEnd(mark.Axes[0])
	case mark.Rule == ruleCrossEntropy && len(mark.Of) == 3:
		labels, logs := wrap(mark.Of[1]), wrap(mark.Of[2])
		// A step that does not fetch the loss never runs its TakeAlong, so OneHot has to check the labels.
		hot := labels.Squeeze(-1).OneHot(y.DType(), x.Dim(-1))
		return logs.Exp().Sub(hot).Mul(dy.Unsqueeze(-1))
	}
	return y.fail(ErrGradient, "the rule %q is unknown", mark.Rule)
}
