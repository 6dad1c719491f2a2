package onnx

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// fromFront turns indices that count from the end of an axis into those that count from its front.
// One that is out of range stays so.
func fromFront(indices *graph.Node, length graph.Dim) *graph.Node {
	source := graphir.Node(indices)
	for source.Op.Row().Class == ir.View && source.Err == nil {
		source = source.Args[0]
	}
	if slices.Contains([]ir.Op{ir.ArgMax, ir.ArgMin, ir.TopK, ir.Iota}, source.Op) {
		return indices // as they are, the planner knows their bounds and drops the check
	}
	unsigned := ir.Unsigned.Has(indices.DType())
	if indices = indices.Cast(tensor.Int64); unsigned {
		return indices // one that the cast made negative is too large
	}
	return isNegative(indices).Where(indices.Add(indices.Graph().DimValue(length)), indices)
}

func gather(c *call) *graph.Node {
	x, indices := c.input(0), c.typedInput(1, ir.Integers)
	axis := c.axis(c.integer("axis", 0), x.Rank())
	length := x.Dim(axis)
	index, known := wholeConstant(indices)
	if !known {
		return x.Take(fromFront(indices, length), axis)
	}
	// One known index is a view, as when an attention layer picks its query, key and value.
	at, _ := index.Static()
	if n, static := length.Static(); static && (at < -n || at >= n) {
		c.check(fmt.Errorf("%w: index %d is out of range for length %d", graph.ErrIndex, at, n))
	}
	start := fixed(at)
	if at < 0 {
		start = length.Add(at)
	}
	shape := x.Shape()
	return x.Slice(axis, start, start.Add(1)).Reshape(shape[:axis], indices.Shape(), shape[axis+1:])
}

func gatherElements(c *call) *graph.Node {
	x, indices := c.input(0), c.typedInput(1, ir.Integers)
	axis := c.axis(c.integer("axis", 0), x.Rank())
	c.require(indices.Rank() == x.Rank(), "the data %v and the indices %v differ in rank", x.Shape(), indices.Shape())
	for other := range x.Rank() {
		if other != axis { // the indices may cover only a corner of x
			x = c.sound(sliced(x, other, fixed(0), indices.Dim(other)))
		}
	}
	return x.TakeAlong(fromFront(indices, x.Dim(axis)), axis)
}

// gatherND merges the batch axes and the indexed ones, so that one index picks each slice.
func gatherND(c *call) *graph.Node {
	x, indices := c.input(0), c.typedInput(1, ir.Integers)
	batchRank := 0
	if c.opset >= 12 {
		batchRank = c.integer("batch_dims", 0)
	}
	shape, last := x.Shape(), indices.Rank()-1
	c.require(0 <= batchRank && batchRank <= last && batchRank < x.Rank(),
		"batch_dims %d does not suit the data %v and the indices %v", batchRank, shape, indices.Shape())
	depth := c.static(indices.Dim(last))
	c.require(0 < depth && depth <= x.Rank()-batchRank, "%d indices cannot pick from %v", depth, shape[batchRank:])

	batch, end := shape[:batchRank], batchRank+depth
	place := withRank(c.g.Iota(product(batch)).Reshape(indices.Shape()[:batchRank]), last)
	for i, length := range shape[batchRank:end] {
		place = place.Mul(c.g.DimValue(length)).Add(checkedIndex(indices.Slice(last, i, i+1).Squeeze(last), length))
	}
	return x.Reshape(indices.Shape()[:batchRank], shape[batchRank:]).Reshape(product(shape[:end]), shape[end:]).Take(place, 0)
}

func oneHot(c *call) *graph.Node {
	indices, depth := c.typedInput(0, ir.Numbers), c.dims(c.single(1))[0]
	values := c.input(2).Reshape(2)
	axis := c.axis(c.integer("axis", -1), indices.Rank()+1)
	if c.opset >= 11 {
		indices = fromFront(indices, depth)
	}
	hit := indices.Cast(tensor.Int64).Unsqueeze(axis).Equal(withRank(c.g.Iota(depth), indices.Rank()+1-axis))
	return hit.Where(values.Slice(0, 1, 2), values.Slice(0, 0, 1))
}
