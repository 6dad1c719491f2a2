package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

func (l *lowering) lowerElementwise(args []operand, dims []int) operand {
	open := slices.IndexFunc(args, func(x operand) bool {
		return x.open && x.value.Size == array.Count(dims) && l.order().Walk(x.Broadcast(dims)).IsIdentity(x.value.Size)
	})
	if open >= 0 {
		return l.epilogue(args[open].value, l.broadcast(args, dims), dims)
	}
	return l.inParts(args, dims, func(args []operand, dims []int) operand {
		return l.result(l.apply(l.broadcast(args, dims)), dims)
	})
}

func (l *lowering) broadcast(args []operand, dims []int) []*tir.Value {
	values := make([]*tir.Value, len(args))
	for i, x := range args {
		values[i] = l.flatIn(x.through(x.Broadcast(dims)), l.order())
	}
	return values
}

// epilogue applies the current op to each part of a product, so that it runs in the loop that computes the part.
func (l *lowering) epilogue(product *tir.Value, args []*tir.Value, dims []int) operand {
	parts := make([]part, len(product.Args))
	for i, place := range product.Maps {
		pieces := make([]*tir.Value, len(args))
		for j, arg := range args {
			if arg.Kind == tir.Concat && i < len(arg.Maps) && arg.Maps[i].Equal(place) {
				pieces[j] = arg.Args[i]
			} else {
				pieces[j] = l.View(arg, place)
			}
		}
		parts[i] = part{value: l.apply(pieces), place: place}
	}
	y := l.result(l.concat(product.Dims, parts), dims)
	y.open = true
	return y
}

// apply returns the current node's op of values that have one size. It takes over the list.
func (l *lowering) apply(args []*tir.Value) *tir.Value {
	n := l.Node
	switch n.Op {
	case ir.Cast:
		return l.Cast(args[0], n.Type)
	case ir.Bitcast, ir.Where:
		return l.Apply(n.Op, n.Type, args...)
	}
	squares := n.Op == ir.Pow && isTwo(args[1])
	for i, arg := range args {
		args[i] = l.widened(arg)
	}
	if squares {
		return l.Cast(l.Binary(ir.Mul, args[0], args[0]), n.Type)
	}
	return l.Cast(l.Apply(n.Op, computeType(n.Type), args...), n.Type)
}

func isTwo(v *tir.Value) bool {
	two := uint64(0x4000) // in both halves
	if !ir.Halves.Has(v.Type) {
		two = loop.Bits(v.Type, 2)
	}
	return v.Kind == tir.Literal && v.Bits == two
}

// rounded returns x in the current node's dtype.
func (l *lowering) rounded(x operand) operand {
	if x.value.Type != l.Node.Type {
		x.value, x.open = l.Cast(x.value, l.Node.Type), false
	}
	return x
}
