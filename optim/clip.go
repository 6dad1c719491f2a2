package optim

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// ClipByGlobalNorm scales the gradients by one factor, min(1, limit / (norm + 1e-6)), so that together they have
// a Euclidean norm of at most limit. It also returns the norm from before, as a Float64 scalar.
// There must be a gradient, and limit must be above 0.
func ClipByGlobalNorm(grads []*graph.Node, limit float64) (clipped []*graph.Node, norm *graph.Node) {
	norm = globalNorm(grads)
	if !(limit > 0) {
		norm = graphir.Refuse(grads, graph.ErrValue, "the limit is %v, but must be above 0", limit)
	}
	if norm.Err() != nil {
		return slices.Repeat([]*graph.Node{norm}, len(grads)), norm
	}
	g := norm.Graph()
	factor := g.Scalar(limit).Div(norm.Add(g.Scalar(1e-6))).Minimum(g.Scalar(1))
	for _, grad := range grads {
		clipped = append(clipped, scaled(grad.Cast(working(grad.DType())), factor).Cast(grad.DType()))
	}
	return clipped, norm
}

// globalNorm works in Float64, since the gradients that need clipping are those whose squares overflow.
func globalNorm(grads []*graph.Node) *graph.Node {
	if len(grads) == 0 {
		return graphir.Refuse(nil, graph.ErrNode, "there are no gradients")
	}
	total := grads[0].Graph().Scalar(0)
	for i, grad := range grads {
		if !ir.Floats.Has(grad.DType()) {
			return graphir.Refuse(grads, graph.ErrDType, "gradient %d must hold floats", i)
		}
		total = total.Add(grad.Cast(tensor.Float64).Square().Sum())
	}
	return total.Sqrt()
}
