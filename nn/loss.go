package nn

import (
	"cmp"
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// CrossEntropyOptions holds the settings of [CrossEntropy].
type CrossEntropyOptions struct {
	// Ignore lists the labels whose examples count for nothing, such as -100 for padding. The default is none.
	Ignore []int
	// Weights is a vector of floats with a weight for each class. The default is ones.
	Weights *graph.Node
	// Smoothing is the share of each label's probability that is spread evenly over all the classes, from 0 to 1.
	Smoothing float64
	// Unreduced gives each example's loss in place of their mean.
	Unreduced bool
}

// CrossEntropy returns the mean loss of logits [..., classes] for integer labels [...]. The classes are last, where PyTorch
// has them second. As there, the mean divides by the total weight of the labels that are not ignored, and is NaN if
// all are. Any other label that is out of range fails the run.
func CrossEntropy(logits, labels *graph.Node, o *CrossEntropyOptions) *graph.Node {
	o = cmp.Or(o, &CrossEntropyOptions{})
	switch operands := list(logits, labels); {
	case !ir.Floats.Has(logits.DType()) || !ir.Integers.Has(labels.DType()):
		return refuse(operands, graph.ErrDType, "the logits must be floats, and the labels integers")
	case !(o.Smoothing >= 0 && o.Smoothing <= 1):
		return refuse(operands, graph.ErrValue, "Smoothing is %v, but must be from 0 to 1", o.Smoothing)
	}
	g, x, ignored := logits.Graph(), widened(logits), isAmong(labels, o.Ignore)
	unlessIgnored := func(n *graph.Node) *graph.Node {
		if len(o.Ignore) == 0 {
			return n
		}
		return ignored.Where(g.Int(0), n)
	}
	labels = unlessIgnored(labels)
	losses, weights := x.CrossEntropy(labels), g.Ones(x.DType(), labels.Shape())
	classLosses := x.LogSoftmax(-1).Neg()
	if o.Weights != nil {
		weights = o.Weights.Cast(x.DType()).Along(x, -1).Reshape(x.Dim(-1)).Take(labels, 0)
		losses, classLosses = losses.Mul(weights), affine(classLosses, o.Weights, nil, -1)
	}
	if o.Smoothing > 0 {
		losses = losses.Mul(g.Scalar(1 - o.Smoothing)).Add(classLosses.Mean(-1).Mul(g.Scalar(o.Smoothing)))
	}
	if losses = unlessIgnored(losses); !o.Unreduced {
		losses = losses.Sum().Div(unlessIgnored(weights).Sum())
	}
	return losses.Cast(logits.DType())
}

// BinaryCrossEntropyOptions holds the settings of [BinaryCrossEntropy].
type BinaryCrossEntropyOptions struct {
	// PositiveWeight multiplies the loss of a target of 1. It is a scalar, or floats that broadcast to the logits' shape.
	PositiveWeight *graph.Node
	// Unreduced gives each element's loss in place of their mean.
	Unreduced bool
}

// BinaryCrossEntropy returns the mean loss of logits for targets, which are probabilities of the same dtype and shape.
// Do not apply Sigmoid first: working from the logits keeps a confident mistake finite.
func BinaryCrossEntropy(logits, targets *graph.Node, o *BinaryCrossEntropyOptions) *graph.Node {
	o = cmp.Or(o, &BinaryCrossEntropyOptions{})
	return elementwiseLoss(logits, targets, o.Unreduced, func(x, target *graph.Node) *graph.Node {
		positive := target.Mul(x.Neg().Softplus())
		if o.PositiveWeight != nil {
			positive = positive.Mul(o.PositiveWeight.Cast(x.DType()).BroadcastTo(x.Shape()))
		}
		return positive.Add(x.Graph().Int(1).Sub(target).Mul(x.Softplus()))
	})
}

// HuberOptions holds the settings of [Huber].
type HuberOptions struct {
	// Delta is the distance at which the loss turns from a square to a line. 0 means 1.
	Delta float64
	// Unreduced gives each element's loss in place of their mean.
	Unreduced bool
}

// Huber returns the mean of d^2/2 where the distance d of x from its target is at most Delta, and of Delta*(d - Delta/2)
// elsewhere. The targets have x's dtype and shape.
func Huber(x, targets *graph.Node, o *HuberOptions) *graph.Node {
	o = cmp.Or(o, &HuberOptions{})
	if !(o.Delta >= 0) || math.IsInf(o.Delta, 0) {
		return refuse(list(x, targets), graph.ErrValue, "Delta is %v, but must be finite and above 0", o.Delta)
	}
	return elementwiseLoss(x, targets, o.Unreduced, func(x, target *graph.Node) *graph.Node {
		g, gap := x.Graph(), x.Sub(target)
		delta, half := g.Scalar(cmp.Or(o.Delta, 1)), g.Scalar(0.5)
		slope := gap.Clip(delta.Neg(), delta)
		return slope.Mul(gap.Sub(slope.Mul(half)))
	})
}

// elementwiseLoss checks that x and the targets match, since a column of targets that broadcast against a row would pass unnoticed.
func elementwiseLoss(x, targets *graph.Node, unreduced bool, loss func(x, target *graph.Node) *graph.Node) *graph.Node {
	switch operands := list(x, targets); {
	case !ir.Floats.Has(x.DType()) || targets.DType() != x.DType():
		return refuse(operands, graph.ErrDType, "it takes floats of one dtype; use Cast")
	case !ir.MayEqual(graphir.Node(x).Shape, graphir.Node(targets).Shape):
		return refuse(operands, graph.ErrShape, "the shapes must be equal")
	}
	losses := loss(widened(x), widened(targets).Along(x, lastAxes(x.Rank())...))
	if !unreduced {
		losses = losses.Mean()
	}
	return losses.Cast(x.DType())
}
