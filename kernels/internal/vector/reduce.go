package vector

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// A reduction is a Reduce whose loops are open, with an accumulator for each vector and row of the block.
type reduction struct {
	*loop.Value
	accumulators map[point]accumulator
	points       []point // the keys, in order
	// next is, for an index reduction, the position in the TAD at which the current block starts.
	next simd.Vec
}

// An accumulator holds each lane's result so far, and for an index reduction the position where that was
// met. Lanes start at the worst value and position 0, which is right if nothing is ever better.
type accumulator struct{ value, index simd.Vec }

// pass walks the TADs of the block once.
func (n *nest) pass(passes []loop.Pass, i int) {
	var effects, saves, deep []*loop.Value
	for _, v := range passes[i].Body {
		_, materialised := n.materialised[v.ID]
		switch {
		case v.IsEffect():
			effects = append(effects, v)
		case v.Form == loop.Reduce:
			deep = append(deep, v)
		case materialised && !n.reloaded[v.ID]:
			saves = append(saves, v)
		}
	}
	n.reduce(passes[i].Reduces, loop.Inner, effects, func() {
		if len(deep) > 0 {
			n.reduce(deep, loop.Deep, nil, func() {}, func(point) {})
		}
	}, func(p point) {
		n.prefetch(i, p)
		for _, v := range saves {
			n.Store(n.value(v, p), n.memory(n.materialised[v.ID], 0, p), n.width(p.vector))
		}
		n.effects(effects, p)
	})
	for _, v := range saves {
		n.reloaded[v.ID] = true
	}
}

// reduce writes the loops of a level and leaves the reductions' results known.
// It calls begin at the start of each block, and visit at each point after its values were accumulated.
func (n *nest) reduce(reduces []*loop.Value, level loop.Level, effects []*loop.Value, begin func(), visit func(point)) {
	along := n.kernel.Axes[n.lane].Level == level
	var reductions []*reduction
	for _, r := range reduces {
		if indexReductionFinding(r, reduces) == nil {
			reductions = append(reductions, n.startReduction(r, along))
		}
	}
	if level == loop.Inner && n.resumes {
		n.moveState(reductions, n.restore, !n.suspends)
	}
	n.hoistShifts()
	axes := n.axesAt(level)
	n.loops(axes, slices.Concat(reduces, effects), func() {
		begin()
		n.each(func(p point) {
			for _, t := range reductions {
				n.accumulate(t, p, axes[len(axes)-1], along)
			}
			visit(p)
		})
		for _, t := range reductions {
			if isIndex(t.Value) {
				n.Set(t.next, n.plus(t.next, n.count(axes[len(axes)-1])))
			}
		}
	})
	if level == loop.Inner && n.suspends {
		n.moveState(reductions, func(x simd.Vec, at simd.Mem) { n.Store(x, at, max(x.Lanes(), 1)) }, true)
		return
	}
	for _, t := range reductions {
		n.finish(t, reduces, along)
	}
}

// indexReductionFinding returns the index reduction that finds a Max or a Min on its way, or nil.
func indexReductionFinding(r *loop.Value, reduces []*loop.Value) *loop.Value {
	for _, other := range reduces {
		if isIndex(other) && loop.ValueOp(other.Op) == r.Op && other.Args[0] == r.Args[0] {
			return other
		}
	}
	return nil
}

// indexType is as wide as the values, so that one mask selects both.
func indexType(r *loop.Value) tensor.DType {
	if r.Args[0].Type.Size() == 8 {
		return tensor.Int64
	}
	return tensor.Int32
}

func (n *nest) startReduction(r *loop.Value, along bool) *reduction {
	t, dtype := &reduction{Value: r, accumulators: map[point]accumulator{}}, r.Args[0].Type
	start := func(p point, width int) {
		sum := accumulator{value: n.Var(n.Const(dtype, loop.Identity(r.Op, dtype)), width)}
		if isIndex(r) {
			sum.index = n.Var(n.Const(indexType(r), 0), width)
		}
		t.accumulators[p], t.points = sum, append(t.points, p)
	}
	n.each(func(p point) {
		switch {
		case n.instance(r, p).point != p:
		case along:
			for p.vector = 0; p.vector < min(n.vectors, grid.CeilDiv(n.kernel.Axes[n.lane].Len, n.lanes)); p.vector++ {
				start(p, n.lanes)
			}
		case r.Varies.Has(n.lane):
			start(p, n.width(p.vector))
		default:
			start(p, 0)
		}
	})
	if isIndex(r) {
		first := n.Const(indexType(r), 0)
		if r.Over == loop.Inner && n.resumes {
			first = n.Splat(indexType(r), n.Arg(n.position))
		}
		t.next = n.Var(first, 0)
	}
	return t
}

// moveState takes the accumulators from or to scratch memory, where they lie in the order that blocks come.
func (n *nest) moveState(reductions []*reduction, move func(simd.Vec, simd.Mem), advance bool) {
	at := simd.Mem{Base: n.pointers[n.state].Reg}
	for _, t := range reductions {
		for _, p := range t.points {
			for _, x := range []simd.Vec{t.accumulators[p].value, t.accumulators[p].index} {
				if x.Type() != 0 {
					move(x, at)
					at.Disp += n.lanes * max(x.Type().Size(), 4)
				}
			}
		}
	}
	if advance {
		n.Advance(at.Base, at.Disp)
	}
}

func (n *nest) restore(x simd.Vec, at simd.Mem) {
	if x.Uniform() {
		n.Set(x, n.Broadcast(x.Type(), at))
	} else {
		n.Set(x, n.Load(x.Type(), at, x.Lanes()))
	}
}

func (n *nest) plus(x simd.Vec, c int) simd.Vec {
	if c == 0 {
		return x
	}
	return n.Apply(ir.Add, x.Type(), x, n.Const(x.Type(), loop.Bits(x.Type(), int64(c))))
}

// accumulate adds the operand at one point to its accumulator. last is the innermost axis of the reduction.
func (n *nest) accumulate(t *reduction, p point, last int, along bool) {
	// key leaves out the coordinates that are being reduced; an accumulator that several points share takes just one.
	key, own, steps := n.instance(t.Value, p).point, p, 0
	switch last {
	case n.lane:
		key.vector = p.vector
	case n.row:
		own.row, steps = 0, p.row
	case n.unrolled:
		own.step, steps = 0, p.step
	}
	if key != own {
		return
	}
	sum, operand := t.accumulators[key], t.Args[0]
	dtype, whole := operand.Type, !along || n.width(p.vector) == n.lanes
	if c := n.kernel.Contraction; n.dotsBytes {
		n.Set(sum.value, n.DotBytes(n.value(n.kernel.Values[c.A], p), n.value(n.kernel.Values[c.B], p), sum.value))
		return
	}
	sumsProducts := t.Op == ir.Sum && operand.Form == loop.Apply && operand.Op == ir.Mul
	if sumsProducts && ir.Floats.Has(dtype) && whole && !n.reloaded[operand.ID] {
		n.Set(sum.value, n.FMA(n.value(operand.Args[0], p), n.value(operand.Args[1], p), sum.value))
		return
	}
	x := n.value(operand, p)
	if !whole {
		x = n.Apply(ir.Where, dtype, n.FirstLanes(n.width(p.vector)), n.Widen(x), n.Const(dtype, loop.Identity(t.Op, dtype)))
	}
	if !isIndex(t.Value) {
		n.Set(sum.value, n.Apply(loop.MergeOp(t.Op), dtype, sum.value, x))
		return
	}
	better := n.better(t.Op, x, sum.value)
	n.Set(sum.value, n.Apply(ir.Where, dtype, better, x, sum.value))
	n.Set(sum.index, n.Apply(ir.Where, t.next.Type(), better, n.plus(t.next, steps), sum.index))
}

// better is true where x displaces the best so far: where it is beyond it, or is the first NaN.
func (n *nest) better(op ir.Op, x, best simd.Vec) simd.Vec {
	high, low := x, best
	if op == ir.ArgMin {
		high, low = best, x
	}
	if !ir.Floats.Has(x.Type()) {
		return n.Apply(ir.Less, tensor.Bool, low, high)
	}
	return n.Apply(ir.And, tensor.Bool, n.NotLessEqual(high, low), n.Apply(ir.Equal, tensor.Bool, best, best))
}

// finish makes known the results of a reduction, and of the Max or Min that it found on its way.
func (n *nest) finish(t *reduction, reduces []*loop.Value, along bool) {
	for _, p := range t.points {
		if along && p.vector > 0 {
			continue
		}
		sum := t.accumulators[p]
		if along {
			sum = n.mergeLanes(t, p)
		}
		if !isIndex(t.Value) {
			n.values.set(instance{t.ID, p}, sum.value)
			continue
		}
		n.values.set(instance{t.ID, p}, n.Apply(ir.Cast, tensor.Int64, sum.index))
		for _, r := range reduces {
			if indexReductionFinding(r, reduces) == t.Value {
				n.values.set(instance{r.ID, p}, sum.value)
			}
		}
	}
}

// mergeLanes returns the uniform accumulator of all the lanes of all the vectors in one row.
func (n *nest) mergeLanes(t *reduction, row point) accumulator {
	var accumulators []accumulator
	var values, places []simd.Vec
	for p := row; t.accumulators[p] != (accumulator{}); p.vector++ {
		accumulators, values = append(accumulators, t.accumulators[p]), append(values, t.accumulators[p].value)
	}
	merged := accumulator{value: n.fold(loop.MergeOp(loop.ValueOp(t.Op)), values)}
	if !isIndex(t.Value) {
		return merged
	}
	for vector, sum := range accumulators {
		won, dtype := n.Apply(ir.Equal, tensor.Bool, sum.value, merged.value), sum.index.Type()
		if ir.Floats.Has(sum.value.Type()) {
			won = n.Apply(ir.Or, tensor.Bool, won, n.Unordered(sum.value, sum.value))
		}
		place := n.Apply(ir.Add, dtype, n.plus(sum.index, vector*n.lanes), n.Ramp(dtype, 1, n.lanes))
		places = append(places, n.Apply(ir.Where, dtype, won, place, n.Const(dtype, math.MaxInt32)))
	}
	merged.index = n.fold(ir.Minimum, places)
	return merged
}

// fold merges every lane of the vectors, pairwise.
func (n *nest) fold(op ir.Op, vectors []simd.Vec) simd.Vec {
	for len(vectors) > 1 {
		vectors = append(vectors[2:], n.Apply(op, vectors[0].Type(), vectors[0], vectors[1]))
	}
	x := vectors[0]
	for distance := 1; distance < min(n.lanes, n.kernel.Axes[n.lane].Len); distance *= 2 {
		x = n.Apply(op, x.Type(), x, n.SwapLanes(x, distance))
	}
	return n.Uniform(x)
}
