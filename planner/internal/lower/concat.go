package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// A part is a value and its place in a Concat.
type part struct {
	value *tir.Value
	place affine.Map
	// sole says that nothing else will read the value. If it is a Concat, its own parts are then written in its place.
	sole bool
}

// mostParts bounds what nested Concats are flattened into, so that a long chain of them lowers in linear time.
const mostParts = 128

// concat returns the value that the parts fill.
func (l *lowering) concat(dims []int, parts []part) *tir.Value {
	whole := tir.Value{Kind: tir.Concat, Type: parts[0].value.Type, Dims: dims}
	for _, p := range parts {
		if p.value.Size == 0 {
			continue
		}
		values, places := p.flattened()
		whole.Args, whole.Maps = append(whole.Args, values...), append(whole.Maps, places...)
	}
	if len(whole.Args) == 1 && whole.Maps[0].IsIdentity(array.Count(dims)) {
		return whole.Args[0]
	}
	return l.Shared(whole)
}

func (p part) flattened() ([]*tir.Value, []affine.Map) {
	v, place := p.value, p.place.Merged()
	if !p.sole || v.Kind != tir.Concat || v.Users > 0 || len(v.Args) > mostParts {
		return []*tir.Value{v}, []affine.Map{place}
	}
	places := make([]affine.Map, len(v.Maps))
	for i, inner := range v.Maps {
		direct, ok := inner.Compose(place)
		if !ok {
			return []*tir.Value{v}, []affine.Map{place}
		}
		places[i] = direct.Merged()
	}
	return v.Args, places
}

func (l *lowering) lowerConcat(args []operand, dims []int) operand {
	if l.joinsPadding(l.Node) {
		return l.concatAtRunTime(args, dims)
	}
	args = slices.DeleteFunc(args, func(x operand) bool { return x.Size() == 0 })
	if len(args) == 1 {
		return args[0]
	}
	y := l.joined(args, l.Node.Axes[0], l.order())
	if l.paysToReadInParts(args, y.value) {
		l.noteJoin(y, args, l.Node.Axes[0])
	}
	return y
}

// joined returns the operands side by side along an axis.
func (l *lowering) joined(args []operand, axis int, order layout.Order) operand {
	dims := slices.Clone(args[0].Dims)
	for _, x := range args[1:] {
		dims[axis] += x.Dims[axis]
	}
	whole, start := order.Dense(dims), 0
	parts := make([]part, len(args))
	for i, x := range args {
		parts[i] = part{l.flatIn(x, order), order.Walk(whole.Slice(axis, start, x.Dims[axis], 1)), x.sole}
		start += x.Dims[axis]
	}
	image := paddedImage(parts, order, whole.Size())
	if image != nil {
		image.sole = true
	}
	y := operand{value: l.concat(order.Walk(whole).Dims, parts), Map: whole, sole: true}
	if image != nil && y.value != image.value {
		l.padded[image.value] = operand{value: y.value, Map: image.place}
	}
	return y
}

// paddedImage returns the part that all the others pad, if it is an image that nothing has read yet. Its producer
// then writes it once, between the pads, and later readers such as a residual sum find it there.
func paddedImage(parts []part, order layout.Order, size int) (image *part) {
	for i, p := range parts {
		switch v := p.value; {
		case v.Kind == tir.Literal:
		case image != nil, order != layout.ChannelsLast, v.Free(), v.Users > 0, 4*v.Size < size:
			return nil
		default:
			image = &parts[i]
		}
	}
	return image
}

// insidePadding returns v, as a view of the padded image that holds it if there is one.
func (l *lowering) insidePadding(v *tir.Value) *tir.Value {
	home, ok := l.padded[v]
	if !ok {
		return v
	}
	view := l.View(l.insidePadding(home.value), home.Map)
	if view.Kind == tir.View && view.Args[0].Kind == tir.Concat { // so that a chain of pads is walked only once
		l.padded[v] = operand{value: view.Args[0], Map: view.Maps[0]}
	}
	return view
}

// zeroPadded lengthens an axis at its start and at its end.
func (l *lowering) zeroPadded(x operand, axis, before, after int, order layout.Order) operand {
	if before == 0 && after == 0 {
		return x
	}
	zeros := func(length int) operand {
		dims := slices.Clone(x.Dims)
		dims[axis] = length
		return dense(l.Literal(x.value.Type, 0, dims), dims)
	}
	return l.joined([]operand{zeros(before), x, zeros(after)}, axis, order)
}
