package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// A join is a Concat along one axis whose readers take its parts where they lie, so that it is never copied.
// Its elements are [rows, length, width], and part i holds the positions from ends[i-1] to ends[i] of the length.
type join struct {
	rows, length, width int
	parts               []*tir.Value
	ends                []int
}

// paysToReadInParts reports whether a Concat would be a large copy of what is in memory already.
// One of computed parts costs nothing, since their loops write straight into it.
func (l *lowering) paysToReadInParts(args []operand, whole *tir.Value) bool {
	const fewParts = 8 // each reader is lowered once for each
	copied := 0
	for _, x := range args {
		if x.value.Base().Kind == tir.Leaf || l.joins[x.value] != nil {
			copied += x.Size()
		}
	}
	return whole.Bytes() > l.target.Cached && 2*copied > whole.Size && len(args) <= fewParts &&
		!l.readers[l.Node].goal && !l.facts.Of(whole).Constant
}

func (l *lowering) noteJoin(whole operand, args []operand, axis int) {
	j := &join{length: whole.Dims[axis], width: whole.Strides[axis]}
	j.rows = whole.Size() / j.length / j.width
	end := 0
	for _, x := range args {
		end += x.Dims[axis]
		j.parts, j.ends = append(j.parts, l.flatIn(x, l.order())), append(j.ends, end)
	}
	l.joins[whole.value] = j
}

// along returns where on the joined axis each point of m lies, if a map can say that.
func (j *join) along(m affine.Map) (affine.Map, bool) {
	return m.Compose(affine.Map{Dims: []int{j.rows, j.length, j.width}, Strides: []int{0, 1, 0}})
}

// fromPart returns x as a view of one part of a join, if it lies within one.
func (l *lowering) fromPart(x operand) operand {
	j := l.joins[x.value]
	if j == nil {
		return x
	}
	along, ok := j.along(x.Map)
	low, high := along.Reach()
	start := 0
	for i, end := range j.ends {
		if ok && start <= low && high < end {
			inPart := affine.Map{
				Dims: []int{j.rows, j.length, j.width}, Strides: []int{(end - start) * j.width, j.width, 1}, Offset: -start * j.width,
			}
			m, _ := x.Compose(inPart) // it has the dims that j.along took
			if shaped, ok := m.Reshape(x.Dims); ok {
				return operand{value: j.parts[i], Map: shaped, view: x.view}
			}
			return dense(l.View(j.parts[i], m), x.Dims)
		}
		start = end
	}
	return x
}

// joinedAxis returns the axis of x that runs through all the parts of a join, or -1.
func (l *lowering) joinedAxis(x operand) int {
	j := l.joins[x.value]
	if j == nil {
		return -1
	}
	for axis, length := range x.Dims {
		if length == j.length && x.Strides[axis] == j.width {
			along, ok := j.along(x.Slice(axis, 0, 1, 1))
			if _, high := along.Reach(); ok && high == 0 {
				return axis
			}
		}
	}
	return -1
}

// reduced stands for an operand's axis that the result lacks.
const reduced = -1

// resultAxis returns the axis of the current node that an axis of its operand i becomes.
func (l *lowering) resultAxis(i, axis int) int {
	n := l.Node
	fromEnd := len(n.Args[i].Shape) - axis
	switch class := n.Op.Row().Class; {
	case class == ir.Reduction || class == ir.IndexReduction:
		before, found := slices.BinarySearch(n.Axes, axis)
		if found {
			return reduced
		}
		return axis - before
	case n.Op == ir.MatMul && fromEnd == i+1:
		return reduced
	}
	return len(n.Shape) - fromEnd
}

// A rule lowers the current node for operands and a result of some shapes.
// It may leave the result in the dtype that it was computed in.
type rule func(args []operand, dims []int) operand

// inParts lowers the current node, once for each part if an operand is a join.
func (l *lowering) inParts(args []operand, dims []int, lower rule) operand {
	for i, x := range args {
		if axis := l.joinedAxis(x); axis >= 0 && l.paysToSplit(x, l.resultAxis(i, axis), dims) {
			return l.splitAt(i, axis, args, dims, lower)
		}
	}
	return l.rounded(lower(args, dims))
}

// paysToSplit reports whether the current node's parts can be put together for less than x's.
func (l *lowering) paysToSplit(x operand, resultAxis int, dims []int) bool {
	if resultAxis == reduced {
		return l.Node.Op.Row().Class != ir.IndexReduction && array.Count(dims) <= x.value.Size/len(l.joins[x.value].parts)
	}
	return array.Count(dims) <= x.value.Size
}

// splitAt lowers the current node for each part of the join that an axis of operand i runs through.
func (l *lowering) splitAt(i, axis int, args []operand, dims []int, lower rule) operand {
	n, resultAxis, start := l.Node, l.resultAxis(i, axis), 0
	var results []operand
	for _, end := range l.joins[args[i].value].ends {
		pieces, pieceDims := slices.Clone(args), slices.Clone(dims)
		for j, x := range args {
			for k, length := range x.Dims {
				if j == i && k == axis || j != i && length > 1 && l.resultAxis(j, k) == resultAxis {
					pieces[j] = l.fromPart(x.through(x.Slice(k, start, end-start, 1)))
				}
			}
		}
		if resultAxis != reduced {
			pieceDims[resultAxis] = end - start
		}
		results, start = append(results, lower(pieces, pieceDims)), end
	}
	if resultAxis == reduced {
		return l.rounded(l.merged(results))
	}
	for j, y := range results {
		results[j] = l.rounded(y)
	}
	y := l.joined(results, resultAxis, l.order())
	if class := n.Op.Row().Class; (class == ir.Elementwise || class == ir.Comparison) && !l.readers[n].goal {
		l.noteJoin(y, results, resultAxis)
	}
	return y
}

// merged combines the current node's results over the parts of a reduced axis.
func (l *lowering) merged(results []operand) operand {
	op := ir.Add
	if l.Node.Op != ir.MatMul {
		op = loop.MergeOp(l.Node.Op)
	}
	var total *tir.Value
	for _, y := range results {
		v := l.Cast(l.flatIn(y, l.order()), computeType(l.Node.Type))
		if total != nil {
			v = l.Binary(op, total, v)
		}
		total = v
	}
	return l.result(total, results[0].Dims)
}
