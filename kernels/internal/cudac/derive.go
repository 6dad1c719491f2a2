package cudac

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// A derived kernel does part of another's work, with scratch memory standing in for the rest.
type derived struct {
	*loop.Kernel
	from *loop.Kernel
	// kept holds the original's axes that are this one's first.
	kept axisGroup
	// copies holds what stands for each of the original's values.
	copies map[*loop.Value]*loop.Value
}

// derive starts a kernel with k's axes down to a level, and then the extra ones.
func derive(k *loop.Kernel, deepest loop.Level, extra ...loop.Axis) derived {
	_, end := k.AxesAt(deepest)
	return newDerived(k, axesIn(1<<end-1), slices.Concat(k.Axes[:end], extra))
}

// deriveElementwise starts a kernel with some of k's axes, in the order given, and all of them Outer.
func deriveElementwise(k *loop.Kernel, kept axisGroup) derived {
	axes := make([]loop.Axis, len(kept))
	for i, axis := range kept {
		axes[i].Len = k.Axes[axis].Len
	}
	return newDerived(k, kept, axes)
}

// newDerived gives the kernel the kind and the TAD plan that assume least about its layout, since the planner never
// sees it: Common, and Tiles, under which the strategies go by the strides.
func newDerived(k *loop.Kernel, kept axisGroup, axes []loop.Axis) derived {
	kernel := &loop.Kernel{Axes: axes, Kind: loop.Common, Vectors: loop.Tiles, Lane: len(axes) - 1, Row: -1}
	return derived{kernel, k, kept, map[*loop.Value]*loop.Value{}}
}

// copyOf adds v and whatever it needs.
func (d derived) copyOf(v *loop.Value) *loop.Value {
	if d.copies[v] == nil {
		c := *v
		c.Args, c.Over = nil, min(v.Over, loop.Inner)
		for _, arg := range v.Args {
			c.Args = append(c.Args, d.copyOf(arg))
		}
		if v.At.Strides != nil {
			c.At.Strides = make([]int, len(d.Axes))
			for i, axis := range d.kept {
				c.At.Strides[i] = v.At.Strides[axis]
			}
		}
		d.copies[v] = d.Add(&c)
	}
	return d.copies[v]
}

// copyEffects adds the original's stores and checks, down to a level.
func (d derived) copyEffects(deepest loop.Level) {
	for _, v := range d.from.Values {
		if v.IsEffect() && v.Level <= deepest {
			d.copyOf(v)
		}
	}
}

func (d derived) load(buffer int, dtype tensor.DType, strides []int) *loop.Value {
	return d.Add(&loop.Value{Form: loop.Load, Type: dtype, Buffer: buffer, At: loop.Address{Strides: strides}})
}

func (d derived) store(buffer int, v *loop.Value, strides []int) {
	at := loop.Address{Strides: strides}
	d.Add(&loop.Value{Form: loop.Store, Type: v.Type, Buffer: buffer, At: at, Args: []*loop.Value{v}})
}

func (d derived) toInt64(v *loop.Value) *loop.Value {
	return d.Add(&loop.Value{Form: loop.Apply, Op: ir.Cast, Type: tensor.Int64, Args: []*loop.Value{v}})
}

// denseStrides returns row-major strides for k's axes down to a level, padded with zeros to so many axes.
func denseStrides(k *loop.Kernel, deepest loop.Level, axes int) []int {
	strides, next := make([]int, axes), 1
	_, end := k.AxesAt(deepest)
	for axis := end - 1; axis >= 0; axis-- {
		strides[axis] = next
		next *= k.Axes[axis].Len
	}
	return strides
}

// passByPass gives each pass launches of its own, and keeps the totals between them in scratch memory.
func (e *stepEmitter) passByPass(k *loop.Kernel, passes []loop.Pass) []part {
	var parts []part
	strides, buffers := denseStrides(k, loop.Outer, len(k.Axes)), map[*loop.Value]int{}
	for i, pass := range passes {
		d := derive(k, loop.Inner)
		for _, earlier := range passes[:i] {
			for _, r := range earlier.Reduces {
				d.copies[r] = d.load(buffers[r], r.Type, strides)
			}
		}
		if i == len(passes)-1 {
			d.copyEffects(loop.Inner)
		} else {
			for _, r := range pass.Reduces {
				buffers[r] = e.scratch(r.Type, k.Points(loop.Outer))
				d.store(buffers[r], d.copyOf(r), strides)
			}
		}
		parts = append(parts, e.kernel(d.Kernel)...)
	}
	return parts
}

// unnested runs the reductions over Deep first, into scratch memory. That suits kernels whose TADs share
// no loads, since the scratch is then much smaller than the data.
func (e *stepEmitter) unnested(k *loop.Kernel) []part {
	first, second := derive(k, loop.Deep), derive(k, loop.Inner)
	for i, axis := range first.Axes {
		first.Axes[i].Level = max(axis.Level, loop.Inner) - 1
	}
	for _, r := range k.Values {
		if r.Form == loop.Reduce && r.Over == loop.Deep {
			buffer := e.scratch(r.Type, k.Points(loop.Outer)*k.Points(loop.Inner))
			first.store(buffer, first.copyOf(r), denseStrides(k, loop.Inner, len(first.Axes)))
			second.copies[r] = second.load(buffer, r.Type, denseStrides(k, loop.Inner, len(second.Axes)))
		}
	}
	second.copyEffects(loop.Outer)
	return append(e.kernel(first.Kernel), e.kernel(second.Kernel)...)
}
