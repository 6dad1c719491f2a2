package onnx

import (
	"fmt"
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// measuring returns an op whose results have lengths that depend on data.
func measuring(since int, build func(*call) []*graph.Node) op {
	return op{since: since, build: func(c *call) []*graph.Node {
		c.requireMeasurable()
		return build(c)
	}}
}

func (c *call) requireMeasurable() {
	if c.inLoop {
		c.check(fmt.Errorf("%w: inside a loop, a length depends on the data", ErrDynamic))
	}
}

func nonZero(c *call) []*graph.Node { return []*graph.Node{c.input(0).NonZero().Transpose()} }

// slicedInput returns input 0 and the axis to select along. With no such attribute the input is flattened.
func (c *call) slicedInput() (x *graph.Node, axis int) {
	if x = c.input(0); c.attribute("axis", schema.Attribute_INT) == nil {
		return c.sound(x.Reshape(product(x.Shape()))), 0
	}
	return x, c.axis(c.integer("axis", 0), x.Rank())
}

// compress takes a condition of any length, if it is false past the end of the axis.
func compress(c *call) []*graph.Node {
	x, axis := c.slicedInput()
	mask := c.typedInput(1, ir.Bools)
	c.require(mask.Rank() == 1, "the condition must be a vector, not %v", mask.Shape())
	return []*graph.Node{x.Take(mask.NonZero().Squeeze(1), axis)}
}

func unique(c *call) []*graph.Node {
	x, axis := c.slicedInput()
	keys, length := x, x.Dim(axis)
	if x.Rank() > 1 {
		keys = c.ranks(asMatrix(x.Transpose(append(append(span(0, axis), span(axis+1, x.Rank())...), axis)...), x.Rank()-1))
	}
	_, inverse, counts := keys.Unique()
	first := c.g.DimValue(length).BroadcastTo(c.sound(counts).Shape()).ScatterMin(inverse, c.g.Iota(length), 0)
	if c.integer("sorted", 1) == 0 { // in the order in which they first occur
		order := first.ArgSort(0)
		first, counts, inverse = first.Take(order, 0), counts.Take(order, 0), order.ArgSort(0).Take(inverse, 0)
	}
	return []*graph.Node{x.Take(first, axis), first, inverse, counts}
}

// ranks returns numbers that are ordered as the columns of a matrix are, when compared from the first row down.
func (c *call) ranks(rows *graph.Node) *graph.Node {
	places := c.g.Iota(rows.Dim(1))
	final, _ := graph.Scan([]*graph.Node{places}, []*graph.Node{rows.Step(0, -1)}, func(order, row []*graph.Node) (_, _ []*graph.Node) {
		return []*graph.Node{order[0].Take(row[0].Take(order[0], 0).ArgSort(0), 0)}, nil // a stable sort by each row, the last first
	})
	sorted := rows.Take(final[0], 1)
	differs := sorted.NotEqual(sorted.Take(places.Sub(c.g.Int(1)).Maximum(c.g.Int(0)), 1)).Any(0)
	return places.Scatter(final[0], differs.Cast(tensor.Int64).CumSum(0), 0)
}

// A box holds the least and the greatest coordinates of some boxes, two of each along the last axis.
type box struct{ low, high *graph.Node }

func (b box) area() *graph.Node {
	sides := b.high.Sub(b.low).Maximum(b.low.Graph().Int(0))
	return sides.Slice(-1, 0, 1).Mul(sides.Slice(-1, 1, 2)).Squeeze(-1)
}

// overlap returns the intersection over the union. Where that is 0/0, the NaN is above no threshold.
func (b box) overlap(other box) *graph.Node {
	shared := box{b.low.Maximum(other.low), b.high.Minimum(other.high)}.area()
	return shared.Div(b.area().Add(other.area()).Sub(shared))
}

func nonMaxSuppression(c *call) []*graph.Node {
	g, boxes, scores := c.g, c.typedInput(0, ir.Floats), c.typedInput(1, ir.Floats)
	c.require(boxes.Rank() == 3 && scores.Rank() == 3, "the boxes and the scores must have rank 3")
	boxes = c.shaped(boxes, scores.Dim(0), scores.Dim(2), 4)
	scalar := func(i int, t tensor.DType) *graph.Node {
		if !c.nonEmpty(i) {
			return g.Zeros(t)
		}
		return c.single(i)
	}
	most, threshold := scalar(2, tensor.Int64), scalar(3, boxes.DType())
	eligible, indices := scores.IsNaN().Not(), g.Iota(scores.Dim(2))
	if c.nonEmpty(4) { // most boxes pass for no class, and are dropped at once
		eligible = scores.Greater(c.single(4))
		indices = eligible.Any(0, 1).NonZero().Squeeze(1)
	}
	// One more box, which is never chosen, keeps the axis from being empty.
	kept := func(x *graph.Node, axis int) *graph.Node {
		return c.sound(x.Take(indices, axis).Pad(axis, 0, 1, g.Zeros(x.DType())))
	}
	boxes, scores, eligible = kept(boxes, 1).Unsqueeze(1), kept(scores, 2), kept(eligible, 2)
	a, b := boxes.Slice(-1, 0, 2), boxes.Slice(-1, 2, 4)
	all := box{a.Minimum(b), a.Maximum(b)}
	if c.flag("center_point_box") {
		all = box{a.Sub(b.Div(g.Int(2))), a.Add(b.Div(g.Int(2)))}
	}
	turns, order := suppress(all, scores, eligible, most, threshold).BottomK(scores.Dim(2), 2)
	rows := turns.Less(g.Int(math.MaxInt64)).NonZero()
	column := func(i int) *graph.Node { return rows.Slice(1, i, i+1) }
	place := column(0).Mul(g.DimValue(scores.Dim(1))).Add(column(1)).Mul(g.DimValue(scores.Dim(2))).Add(column(2))
	chosen := order.Reshape(product(scores.Shape())).Take(place, 0)
	return []*graph.Node{graph.Concat(1, rows.Slice(1, 0, 2), indices.Take(chosen, 0))}
}

// suppress returns the turn in which each box [batch, class, box] is chosen, or the greatest Int64 if it never is.
// In each turn every class of every image takes its best box, and drops those that overlap it by over the threshold.
func suppress(boxes box, scores, eligible, most, threshold *graph.Node) *graph.Node {
	g := scores.Graph()
	never := g.Int(math.MaxInt64).Cast(tensor.Int64).BroadcastTo(scores.Shape())
	return graph.While([]*graph.Node{g.DimValue(0), eligible, never},
		func(state []*graph.Node) *graph.Node { return state[0].Less(most).And(state[1].Any()) },
		func(state []*graph.Node) []*graph.Node {
			turn, left := state[0], state[1]
			highest := left.Where(scores, g.Scalar(math.Inf(-1))).Max(2).Unsqueeze(2)
			best := left.And(scores.Equal(highest)).FirstIndex(2).Unsqueeze(2) // -1 where none is left
			pick := func(corner *graph.Node) *graph.Node {
				at := best.Maximum(g.Int(0)).Unsqueeze(3).BroadcastTo(best.Shape(), 2)
				return corner.BroadcastTo(scores.Shape(), 2).TakeAlong(at, 2)
			}
			isBest := g.Iota(scores.Dim(2)).Equal(best)
			dropped := isBest.Or(boxes.overlap(box{pick(boxes.low), pick(boxes.high)}).Greater(threshold))
			return []*graph.Node{turn.Add(g.Int(1)), left.And(dropped.Not()), isBest.Where(turn, state[2])}
		})[2]
}
