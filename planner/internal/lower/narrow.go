package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// Note on narrow weights. They reach a product through a prologue: elementwise ops and views that widen halves, or
// spread nibbles and scale them by blocks. To pack such weights is to pack each source of the prologue, which stays
// narrow, and to build the prologue again over those. The depth is first split so that each source's place is a
// strided map: 4-bit weights in blocks of 32 have the depth [blocks, 16, 2].

// A prologue says where one ends: at what is no view or elementwise op, and at what has at most so many bytes.
type prologue struct{ sourceBytes int }

func (pr prologue) isSource(v *tir.Value) bool {
	return v.Kind != tir.View && v.Kind != tir.Apply || v.Bytes() <= pr.sourceBytes
}

// widens reports whether v is a constant that is larger than what it is computed from.
func (l *lowering) widens(v *tir.Value) bool {
	facts := l.facts.Of(v)
	return facts.Constant && v.Base().Kind == tir.Apply && v.Bytes() > facts.SourceBytes
}

// narrowWeights returns the prologue of weights that widen, and p aligned with it. It is nil if there is none.
func (l *lowering) narrowWeights(p product) (product, *prologue) {
	if !l.widens(p.b.value) {
		return p, nil
	}
	// What is small beside the weights, such as packed zero points, need not stay as it is stored. Nibbles whose
	// neighbours are in other columns cannot, and become bytes.
	for _, pr := range []prologue{{l.facts.Of(p.b.value).SourceBytes / 8}, {p.b.value.Bytes() / 4}} {
		if aligned, ok := pr.align(p); ok {
			return aligned, &pr
		}
	}
	return p, nil
}

// align returns p with its depth split so that strides lead to all the sources of b.
func (pr prologue) align(p product) (aligned product, ok bool) {
	for {
		budget := mostInPrologue
		finer, ok := pr.refinement(p.b.value, p.b.Map, &budget)
		if ok || finer == nil {
			return p, ok
		}
		depth, size := len(finer), array.Count(p.b.Dims[p.rank:])
		for depth > 0 && array.Count(finer[depth:]) < size {
			depth--
		}
		dims := slices.Concat(p.dims(), finer[depth:])
		if array.Count(finer[depth:]) != size || len(dims) <= len(p.b.Dims) {
			return p, false
		}
		a, aFits := p.a.Reshape(dims)
		b, bFits := p.b.Reshape(dims)
		if !aFits || !bFits {
			return p, false
		}
		p.a, p.b = p.a.through(a), p.b.through(b)
	}
}

// mostInPrologue bounds the values that are visited, which a prologue with shared operands would multiply.
const mostInPrologue = 64

// refinement reports whether m's axes can walk all the sources of v. If not, it may return finer dims that get further.
func (pr prologue) refinement(v *tir.Value, m affine.Map, budget *int) (finer []int, ok bool) {
	switch *budget--; {
	case *budget < 0:
		return nil, false
	case pr.isSource(v):
		return nil, true
	case v.Kind == tir.View:
		direct, ok := m.Compose(v.Maps[0])
		if !ok {
			return nil, false
		}
		if m, ok = direct.Reshape(m.Dims); !ok {
			return direct.Dims, false
		}
	}
	for _, arg := range v.Args {
		if finer, ok := pr.refinement(arg, m, budget); !ok {
			return finer, false
		}
	}
	return nil, true
}

// copySources is copyIn for the sources of x's prologue, with which x is aligned.
func (l *lowering) copySources(x operand, pr *prologue, order []int) operand {
	order = slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return x.Strides[axis] == 0 })
	var rebuild func(v *tir.Value, m affine.Map) *tir.Value
	rebuild = func(v *tir.Value, m affine.Map) *tir.Value {
		switch {
		case v.Kind == tir.Literal:
			return l.View(v, m)
		case pr.isSource(v):
			return l.flat(l.copyIn(operand{value: v, Map: m}, axes(0, len(m.Dims)), whyPacked))
		case v.Kind == tir.View:
			direct, _ := m.Compose(v.Maps[0])
			m, _ = direct.Reshape(m.Dims)
			return rebuild(v.Args[0], m)
		}
		args := make([]*tir.Value, len(v.Args))
		for i, arg := range v.Args {
			args[i] = rebuild(arg, m)
		}
		return l.Apply(v.Op, v.Type, args...)
	}
	return operand{value: rebuild(x.value, x.Axes(order...)), Map: denseIn(x.Dims, order)}
}
