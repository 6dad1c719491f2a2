package lower

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

const whyPacked = "it lays out a product's weights in the order that the loop reads them"

// A product is a sum of a times b over their axes from rank on, the depth. Both have the same dims.
type product struct {
	a, b operand
	rank int
}

func (p product) dims() []int { return p.a.Dims[:p.rank] }

// mapped returns p with both maps changed, and more axes in its result.
func (p product) mapped(more int, change func(affine.Map) affine.Map) product {
	return product{p.a.through(change(p.a.Map)), p.b.through(change(p.b.Map)), p.rank + more}
}

// rows returns how many times p reads each element of b.
func (p product) rows() int {
	rows := 1
	for axis, length := range p.dims() {
		if p.b.Strides[axis] == 0 {
			rows *= length
		}
	}
	return rows
}

func (l *lowering) lowerMatMul(args []operand, dims []int) operand {
	rank, depth := len(dims), args[0].Dims[len(args[0].Dims)-1]
	if depth == 0 {
		return l.zeros(dims)
	}
	a, b := l.computable(args[0], layout.RowMajor), l.computable(args[1], layout.RowMajor)
	cube, columns := append(slices.Clone(dims), depth), len(b.Dims)-1 // batch..., rows, columns, depth
	p := product{
		a:    a.through(a.Insert(len(a.Dims)-1, 1, 0).Broadcast(cube)),
		b:    b.through(b.Move(columns, columns-1).Insert(columns-1, 1, 0).Broadcast(cube)),
		rank: rank,
	}
	if !l.paysToPack(p) {
		return l.result(l.contract(p, false), dims)
	}
	return opened(l.result(l.contractPacked(p), dims))
}

// opened lets a product that was computed in parts take an epilogue in each.
func opened(y operand) operand {
	y.open = y.value.Kind == tir.Concat
	return y
}

// paysToPack reports whether p has constant weights, which are worth laying out once where the emitter would do it
// on every run. Few rows read the weights as quickly where they lie, and so do many rows that must widen them anyway.
// But weights in blocks along the depth, such as nibbles, fill whole vectors only once they lie by columns.
func (l *lowering) paysToPack(p product) bool {
	const fewRows = 8
	const repaysCopy = 32 // rows, if the weights are packed on every run
	weights := l.facts.Of(p.b.value)
	switch {
	case l.target.Panel == 0 || p.dims()[p.rank-1] < l.target.Lanes:
		return false
	case l.multipliesBytes(p):
		return p.rows() >= repaysCopy || weights.Constant && p.rows() >= fewRows
	case l.facts.Of(p.a.value).Constant:
		return false
	case l.widens(p.b.value):
		aligned, pr := l.narrowWeights(p)
		return pr != nil && len(aligned.b.Dims) > len(p.b.Dims)
	}
	once := weights.Constant && p.b.value.Bytes() <= weights.SourceBytes || l.beforeLoop(p.b.value)
	return once && p.rows() >= fewRows || l.likelyTiled(p)
}

// likelyTiled reports whether p is thin, with a large result or left operand, as attention's products are.
// The tile pass cuts such a product into rows, and each tile would pack the right operand again.
func (l *lowering) likelyTiled(p product) bool {
	const manyRows, thin = 256, 128
	elements := max(array.Count(p.dims()), p.a.value.Size)
	return p.rows() >= manyRows && min(p.dims()[p.rank-1], p.a.Dims[p.rank]) <= thin &&
		p.b.value.Size <= elements/4 && 4*elements > 8*l.target.Cached
}

// sumOfProducts returns the current node as a contraction, if it is a matrix product spelled out as Mul and Sum.
func (l *lowering) sumOfProducts(terms operand, dims []int) (operand, bool) {
	n, mul := l.Node, l.Node.Args[0]
	if n.Op != ir.Sum || mul.Op != ir.Mul || l.given[mul] || ir.Halves.Has(n.Type) || !slices.Equal(terms.Dims, l.shapes.Of(mul)) {
		return operand{}, false
	}
	if terms.value != l.operand(mul).value { // they have been masked
		return operand{}, false
	}
	var factors [2]operand
	for i, arg := range mul.Args {
		x := l.operand(arg)
		all := x.Broadcast(terms.Dims)
		starts, along := l.order().Walk(all.Without(n.Axes...)), all.Axes(n.Axes...)
		if !starts.Repeats() || along.Repeats() || along.Size() == 0 || along.Size() >= longSum {
			return operand{}, false
		}
		along.Offset = 0
		factors[i] = x.through(starts.Then(along))
	}
	return l.result(l.contract(product{factors[0], factors[1], len(dims)}, false), dims), true
}

// contract returns p in row-major order.
func (l *lowering) contract(p product, packed bool) *tir.Value {
	if array.Count(p.dims()) > math.MaxInt/array.Count(p.a.Dims[p.rank:]) {
		l.err = l.shapes.Errorf(l.Node, ir.ErrShape, "the number of products overflows")
		return l.Integer(p.a.value.Type, 0, p.dims())
	}
	return l.reduce(reduction{op: ir.Sum, operands: []tads{cut(p.a, p.rank), cut(p.b, p.rank)}, packed: packed})
}

// contractPacked is contract after a copy of b in which vectors along the result's last axis are contiguous.
// If a is the same for all those columns, they go in panels as wide as the register block, so that a block reads
// its weights in one run. Columns that are left over are a product of their own.
func (l *lowering) contractPacked(p product) *tir.Value {
	last := p.rank - 1
	columns, width := p.dims()[last], l.panelWidth(p)
	if columns <= width {
		return l.contractPanels(p)
	}
	whole, left := affine.Dense(p.dims()), columns%width
	inPanels := func(m affine.Map) affine.Map { return m.Slice(last, 0, columns-left, 1).Split(last, width) }
	parts := []part{{value: l.contractPanels(p.mapped(1, inPanels)), place: inPanels(whole)}}
	if left > 0 {
		rest := func(m affine.Map) affine.Map { return m.Slice(last, columns-left, left, 1) }
		parts = append(parts, part{value: l.contractPanels(p.mapped(0, rest)), place: rest(whole)})
	}
	return l.concat(whole.Dims, parts)
}

// contractPanels is contract with b's last result axis innermost in memory, and the depth round it.
func (l *lowering) contractPanels(p product) *tir.Value {
	if l.multipliesBytes(p) {
		return l.contractBytes(p)
	}
	p, pr := l.narrowWeights(p)
	last := p.rank - 1
	if order := slices.Concat(axes(0, last), axes(p.rank, len(p.b.Dims)), []int{last}); pr != nil {
		p.b = l.copySources(p.b, pr, order)
	} else {
		p.b = l.copyIn(p.b, order, whyPacked)
	}
	return l.contract(p, true)
}

// panelWidth returns the widest panel that fits the registers and, unless that halves it, divides the columns.
func (l *lowering) panelWidth(p product) int {
	columns, lanes := p.dims()[p.rank-1], l.target.Lanes
	widest := l.target.Panel * 4 / max(p.b.value.Type.Size(), 4)
	if widest == 0 || p.a.Strides[p.rank-1] != 0 {
		return columns
	}
	for width := widest; 2*width >= widest && width >= 2*lanes; width -= lanes {
		if columns%width == 0 {
			return width
		}
	}
	return widest
}
