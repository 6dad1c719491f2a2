package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// Note on narrow weights. They reach a product through a prologue: elementwise ops and views that widen halves, or
// spread nibbles and scale them by blocks. To pack such weights is to pack each stored tensor under the prologue,
// which stays narrow, and to build the prologue again over those. The depth is first split so that each tensor's
// place is a strided map: 4-bit weights in blocks of 32 have the depth [blocks, 16, 2].

// widens reports whether v is a constant that is larger than what it is computed from.
func (l *lowering) widens(v *tir.Value) bool {
	facts := l.facts.Of(v)
	return facts.Constant && v.Base().Kind == tir.Apply && v.Bytes() > facts.SourceBytes
}

// alignedWithPrologue returns p with its depth split so that strides lead to all the tensors under b's prologue.
func (l *lowering) alignedWithPrologue(p product) (aligned product, ok bool) {
	for {
		budget := mostInPrologue
		finer, ok := refinement(p.b.value, p.b.Map, &budget)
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

// refinement reports whether m's axes can walk all the tensors under v. If not, it may return finer dims that get further.
func refinement(v *tir.Value, m affine.Map, budget *int) (finer []int, ok bool) {
	if *budget--; *budget < 0 {
		return nil, false
	}
	switch v.Kind {
	case tir.View:
		direct, ok := m.Compose(v.Maps[0])
		if !ok {
			return nil, false
		}
		if m, ok = direct.Reshape(m.Dims); !ok {
			return direct.Dims, false
		}
	case tir.Apply:
	default:
		return nil, true
	}
	for _, arg := range v.Args {
		if finer, ok := refinement(arg, m, budget); !ok {
			return finer, false
		}
	}
	return nil, true
}

// copyUnderPrologue is copyIn for the tensors under x's prologue, with which x's axes are aligned.
func (l *lowering) copyUnderPrologue(x operand, order []int) operand {
	order = slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return x.Strides[axis] == 0 })
	source := x.Axes(order...)
	var rebuild func(v *tir.Value, m affine.Map) *tir.Value
	rebuild = func(v *tir.Value, m affine.Map) *tir.Value {
		switch v.Kind {
		case tir.Literal:
			return l.View(v, m)
		case tir.View:
			direct, _ := m.Compose(v.Maps[0])
			m, _ = direct.Reshape(m.Dims)
			return rebuild(v.Args[0], m)
		case tir.Apply:
			args := make([]*tir.Value, len(v.Args))
			for i, arg := range v.Args {
				args[i] = rebuild(arg, m)
			}
			return l.Apply(v.Op, v.Type, args...)
		}
		return l.flat(l.copyIn(operand{value: v, Map: m}, axes(0, len(m.Dims)), whyPacked))
	}
	return operand{value: rebuild(x.value, source), Map: denseIn(x.Dims, order)}
}
