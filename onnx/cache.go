package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// A cache is an input that is the front part of a variable, along an axis with room to spare.
// Ops that extend such an input write behind it, in place of copying it.
type cache struct {
	room *graph.Node
	axis int
	// extensions holds, for each node that extends the input, the whole of the room that it is the front of.
	extensions map[*ir.Node]*graph.Node
	// lengths holds the length of each of those.
	lengths []graph.Dim
}

// front returns the part of written, a new value for the room, that is in use.
func (k *cache) front(written *graph.Node, length graph.Dim) *graph.Node {
	x := written.Slice(k.axis, 0, length)
	k.extensions[graphir.Node(x)], k.lengths = written, append(k.lengths, length)
	return x
}

// holding returns a value for the room that starts with y.
func (k *cache) holding(y *graph.Node) *graph.Node {
	for n := graphir.Node(y); ; n = n.Args[0] {
		if written := k.extensions[n]; written != nil && ir.SameShape(n.Shape, graphir.Node(y).Shape) {
			return written
		}
		if n.Op != ir.Identity && n.Op != ir.Reshape { // such as names and guards add
			return k.room.SetSlice(k.axis, y.Graph().Int(0), y)
		}
	}
}

// joined is graph.Concat, but appends to a cache in place.
func (im *importer) joined(axis int, parts ...*graph.Node) *graph.Node {
	y := graph.Concat(axis, parts...)
	if y.Err() != nil || len(parts) != 2 {
		return y
	}
	if k := im.caches[parts[0]]; k != nil && (axis == k.axis || axis+y.Rank() == k.axis) && !isMeasured(y.Dim(axis)) {
		return k.front(k.room.SetSlice(k.axis, im.g.DimValue(parts[0].Dim(k.axis)), parts[1]), y.Dim(k.axis))
	}
	return y
}
