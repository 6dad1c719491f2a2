package mpi

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Values are exchanged in about this many buckets, each of at least leastBucket elements where there are enough.
const buckets, leastBucket = 4, 16 << 10

// A bucket is values of one dtype that are exchanged together.
type bucket struct {
	*collective
	members  []int
	elements int
}

// Average takes means over this rank's rows, such as a loss and its gradients, and returns the means over all the
// ranks' rows, which are the same on each. A rank counts in proportion to its rows, so uneven shares bias nothing,
// and one with no rows is ignored even if its means are NaN. The means are floats of fixed shape.
//
// They are sent from last to first in a few buckets, each as soon as it is ready. So list them in the order of the
// forward pass, as [graph.Graph.Vars] does, and the early buckets overlap the rest of the backward pass.
func (w *World) Average(rows graph.Dim, means ...*graph.Node) []*graph.Node {
	if len(means) == 0 {
		return nil
	}
	count := means[0].Graph().DimValue(rows)
	if failed := checkMeans(count, means); failed != nil {
		return slices.Repeat([]*graph.Node{failed}, len(means))
	}
	if w == nil {
		return slices.Clone(means)
	}

	g, none := count.Graph(), count.Equal(count.Graph().Int(0))
	all := w.fillBuckets(means)
	for i, b := range all {
		weight := count.Cast(b.sum)
		var totals []*graph.Node
		for _, member := range b.members {
			totals = append(totals, none.Where(g.Scalar(0), means[member].Cast(b.sum).Mul(weight)))
		}
		if i == 0 { // the count of rows goes along
			totals, b.elements = append(totals, weight), b.elements+1
		}
		b.start(totals...)
	}

	averages := make([]*graph.Node, len(means))
	for i, b := range all {
		totals, offset := b.wait(b.sum, []ir.Dim{ir.Fixed(b.elements)}), 0
		if i == 0 {
			count = totals.Slice(0, b.elements-1, b.elements).Reshape()
		}
		for _, member := range b.members {
			x, end := means[member], offset+elements(means[member])
			averages[member] = totals.Slice(0, offset, end).Reshape(x.Shape()).Div(count.Cast(b.sum)).Cast(x.DType())
			offset = end
		}
	}
	return averages
}

func checkMeans(count *graph.Node, means []*graph.Node) (failed *graph.Node) {
	for i, x := range means {
		switch operands := []*graph.Node{x}; {
		case x.Err() != nil || count.Err() != nil || x.Graph() != count.Graph():
			return graphir.Refuse(append(operands, count), graph.ErrNode, "value %d or the count of rows is unusable", i)
		case !ir.Floats.Has(x.DType()):
			return graphir.Refuse(operands, graph.ErrDType, "value %d must be a float; use Cast", i)
		case elements(x) < 0:
			return graphir.Refuse(operands, graph.ErrShape, "value %d must have a fixed shape", i)
		}
	}
	return nil
}

// elements returns -1 if the shape is not fixed.
func elements(x *graph.Node) int {
	count := 1
	for _, dim := range x.Shape() {
		length, fixed := dim.Static()
		if !fixed {
			return -1
		}
		count *= length
	}
	return count
}

func (w *World) fillBuckets(means []*graph.Node) (all []*bucket) {
	total := 0
	for _, x := range means {
		total += elements(x)
	}
	open := map[tensor.DType]*bucket{}
	for i, x := range slices.Backward(means) {
		wire := wireType(x.DType())
		b := open[wire]
		if b == nil || b.elements+elements(x) > max(total/buckets, leastBucket) {
			b = &bucket{collective: &collective{world: w, name: "AllReduce", request: request{sum: wire}}}
			all, open[wire] = append(all, b), b
		}
		b.members, b.elements = append(b.members, i), b.elements+elements(x)
	}
	return all
}
