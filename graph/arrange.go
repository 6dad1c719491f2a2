package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Split cuts an axis into views of the given lengths, which must add up to its own. It undoes [Concat].
// The lengths are a list of dims, and one may be -1, for what the others leave. There is a part for each length.
func (x *Node) Split(axis int, lengths ...any) []*Node {
	sizes := x.Graph().shape(lengths)
	axis, failed := x.axis(axis)
	if failed != nil {
		return slices.Repeat([]*Node{failed}, len(sizes))
	}
	var total ir.Dim
	for _, size := range sizes {
		total = total.Add(size)
	}
	if open := slices.IndexFunc(sizes, func(d ir.Dim) bool { return d.Is(-1) }); open >= 0 {
		sizes[open], total = x.shape()[axis].Sub(total).Sub(ir.Fixed(1)), x.shape()[axis]
	}
	isNegative := func(d ir.Dim) bool { n, static := d.Static(); return static && n < 0 }
	if slices.ContainsFunc(sizes, isNegative) || !ir.MayEqual([]ir.Dim{total}, x.shape()[axis:axis+1]) {
		x = x.fail(ErrShape, "the parts' lengths %v must add up to %v, and not be negative", sizes, x.shape()[axis])
	} else {
		x = x.withShape(ir.Replace(x.shape(), axis, total), x)
	}
	var parts []*Node
	var start ir.Dim
	for _, size := range sizes {
		parts, start = append(parts, x.slice(axis, start, size, 1)), start.Add(size)
	}
	return parts
}

// Tile repeats the whole of x along each axis, as many times as a list of dims says. As in NumPy, the list lines up
// with x's last axes, and a longer one adds leading axes.
func (x *Node) Tile(repeats ...any) *Node {
	if x.Err() != nil {
		return firstFailure(x)
	}
	counts := x.Graph().shape(repeats)
	for len(counts) > x.Rank() && x.Err() == nil {
		x = x.Unsqueeze(0)
	}
	for i := 0; i < len(counts) && x.Err() == nil; i++ {
		if axis := x.Rank() - len(counts) + i; !counts[i].Is(1) {
			shape, length := x.shape(), x.shape()[axis]
			x = x.Unsqueeze(axis).broadcast(ir.Replace(shape, axis, counts[i], length)).reshape(ir.Replace(shape, axis, counts[i].Mul(length)))
		}
	}
	return x
}

// Roll moves each element shift positions up an axis, and those that pass its end round to its start.
// A negative shift moves them down.
func (x *Node) Roll(axis, shift int) *Node {
	axis, failed := x.axis(axis)
	if failed != nil {
		return failed
	}
	length := x.shape()[axis]
	period := length.Max(ir.Fixed(1))
	wrapped := ir.Fixed(shift).Sub(ir.Fixed(shift).Div(period).Mul(period))
	rest := length.Sub(wrapped)
	return Concat(axis, x.slice(axis, rest, wrapped, 1), x.slice(axis, ir.Fixed(0), rest, 1))
}

// Triu keeps the elements of the last two axes that lie on or above a diagonal, and makes the rest zero or false.
// The diagonal is an int, a name or a Dim: 0 is the main one, and positive ones lie above it.
func (x *Node) Triu(diagonal any) *Node { return x.triangle(diagonal, (*Node).GreaterEqual) }

// Tril is like [Node.Triu], but keeps the elements on or below the diagonal.
func (x *Node) Tril(diagonal any) *Node { return x.triangle(diagonal, (*Node).LessEqual) }

func (x *Node) triangle(diagonal any, keeps func(offset, diagonal *Node) *Node) *Node {
	if x.Rank() < 2 {
		return x.fail(ErrShape, "it takes matrices")
	}
	g := x.Graph()
	kept := keeps(g.Iota(x.Dim(-1)).Sub(g.Iota(x.Dim(-2)).Unsqueeze(1)), g.DimValue(diagonal))
	if x.DType() == tensor.Bool {
		return kept.And(x)
	}
	return kept.Where(x, g.Int(0))
}
