package report

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
)

const channelsLast = "channels last"

// placeOf returns where n is in p.Nodes, if it is there.
func placeOf(p *plan.Plan, n *ir.Node) (int, bool) {
	if n == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(p.Nodes, n.ID, func(n *ir.Node, id int) int { return n.ID - id })
}

// knownLayout returns b in the shape that the user knows it by, if it has one. Loops and routines cut the axes
// to suit themselves.
func knownLayout(p *plan.Plan, b *plan.Buffer) (layout array.Layout, isChannelsLast bool) {
	owner := b.Node
	if b.Home == plan.Variable {
		owner = p.Variables[b.Slot]
	}
	var shape []int
	switch i, found := placeOf(p, owner); {
	case !b.Dense():
	case b.Home == plan.Result:
		shape = p.Results[b.Slot]
	case !found:
	case p.ChannelsLast[i]:
		inMemory := slices.Concat(p.Shapes[i][:1], p.Shapes[i][2:], p.Shapes[i][1:2])
		if b.Home == plan.Temporary && splits(b.Dims, inMemory) {
			strides, last := array.RowMajor(inMemory).Strides, len(inMemory)-1
			return array.Layout{Dims: p.Shapes[i], Strides: slices.Concat(strides[:1], strides[last:], strides[1:last])}, true
		}
	case b.Home == plan.Variable || splits(b.Dims, p.Shapes[i]):
		shape = p.Shapes[i]
	}
	if len(shape) == 0 {
		return b.Layout, false
	}
	return array.RowMajor(shape), false
}

// splits reports whether each axis of shape is the product of the next few of dims.
func splits(dims, shape []int) bool {
	for _, length := range shape {
		product := 1
		for ; product < length && len(dims) > 0; dims = dims[1:] {
			product *= dims[0]
		}
		if product != length {
			return false
		}
	}
	return array.Count(dims) == 1
}

// transposition says whether a step moves an image to channels last, or from there.
func (r *Plan) transposition(step Step) string {
	has := func(ids []int, test func(Buffer) bool) bool {
		return slices.ContainsFunc(ids, func(id int) bool { return test(r.Buffers[id]) })
	}
	// With one channel or one pixel, the two layouts are the same.
	isImage := func(b Buffer) bool { return len(b.Shape) > 2 && b.Shape[1] > 1 && array.Count(b.Shape[2:]) > 1 }
	ofChannelsLast := func(b Buffer) bool { return b.Node != nil && r.Node(*b.Node).Layout == channelsLast }
	last := func(b Buffer) bool { return isImage(b) && b.Layout == channelsLast }
	first := func(b Buffer) bool {
		return isImage(b) && !ofChannelsLast(b) && b.Strides[1] != 1 && !r.isKernel(step, b)
	}
	tiled := slices.ContainsFunc(step.Loops, func(l Loop) bool { return l.Vectors == "tiles" })
	switch {
	case has(step.Writes, last) && has(step.Reads, first):
		return "to " + channelsLast
	case has(step.Writes, func(b Buffer) bool { return b.Home == "result" && isImage(b) && ofChannelsLast(b) }),
		tiled && has(step.Reads, last) && !has(step.Writes, ofChannelsLast):
		return "from " + channelsLast
	}
	return ""
}

// isKernel reports whether b holds weights, which have the rank of an image.
func (r *Plan) isKernel(step Step, b Buffer) bool {
	return b.Home == "constant" || b.Home == "variable" || slices.ContainsFunc(step.Nodes, func(id int) bool {
		n := r.Node(id)
		return b.Node != nil && (n.Op == ir.Conv.String() || n.Op == ir.ConvTranspose.String()) && n.Args[1] == *b.Node
	})
}
