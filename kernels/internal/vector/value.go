package vector

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/kernels/internal/vmath"
	"github.com/tadpole/tadpole/tensor"
)

// value returns v at a point of the block. It is uniform unless v varies along the lanes.
func (n *nest) value(v *loop.Value, p point) simd.Vec {
	key := n.instance(v, p)
	if x, known := n.values.known[key]; known {
		return x
	}
	p = key.point
	var x simd.Vec
	switch {
	case n.reloaded[v.ID]:
		x = n.Load(v.Type, n.memory(n.materialised[v.ID], 0, p), n.width(p.vector))
	case v.Form == loop.Literal:
		x = n.Const(v.Type, v.Bits)
	case v.Form == loop.Index:
		x = n.index(v, p)
	case v.Form == loop.Load && n.sharesLoads:
		x = n.sharedLoad(v, p)
	case v.Form == loop.Load:
		x = n.load(v, p)
	default:
		x = n.apply(v, p)
	}
	return n.values.set(key, x)
}

// sharedLoad returns what another point of the block has loaded from the same address, or else loads it.
func (n *nest) sharedLoad(v *loop.Value, p point) simd.Vec {
	perRow, perStep := v.At.Strides[n.row], v.At.Strides[n.unrolled]
	for step := 0; step < p.step && perRow != 0 && v.Gathers == nil; step++ {
		if apart := (p.step - step) * perStep; apart%perRow == 0 {
			if x, known := n.values.known[instance{v.ID, point{p.vector, p.row + apart/perRow, step}}]; known {
				return x
			}
		}
	}
	return n.load(v, p)
}

// prepare computes what v needs of its operand i at a point.
func (n *nest) prepare(v *loop.Value, i int, p point) {
	switch {
	case v.Gathers == nil:
		n.value(v.Args[i], p)
	case !v.Args[i].Varies.Has(n.lane):
		n.rowOffset(v, i, p)
	}
}

func (n *nest) apply(v *loop.Value, p point) simd.Vec {
	if x, ok := n.lookUpField(v, p); ok {
		return x
	}
	if simd.Supports(v.Op, v.Type, v.Args[len(v.Args)-1].Type) {
		return n.Apply(v.Op, v.Type, n.operands(v, p)...)
	}
	return n.applyInterleaved(v, p)
}

func (n *nest) operands(v *loop.Value, p point) []simd.Vec {
	args := make([]simd.Vec, len(v.Args))
	for i, arg := range v.Args {
		args[i] = n.value(arg, p)
	}
	return args
}

// applyInterleaved computes one of vmath's functions at p, and along with it at a few points that will be wanted next.
func (n *nest) applyInterleaved(v *loop.Value, p point) simd.Vec {
	points, most := []point{p}, vmath.Interleaving(n.ISA(), v.Type)
	n.each(func(q point) {
		key := n.instance(v, q)
		if _, known := n.values.known[key]; !known && key.point == q && q != p && len(points) < most {
			points = append(points, q)
		}
	})
	operands := make([][]simd.Vec, len(points))
	for i, q := range points {
		operands[i] = n.operands(v, q)
	}
	results := vmath.Apply(n.Builder, v.Op, operands...)
	for i, q := range points[1:] {
		n.values.set(instance{v.ID, q}, results[i+1])
	}
	return results[0]
}

func (n *nest) index(v *loop.Value, p point) simd.Vec {
	at := n.memory(v.Buffer, v.At.Offset, p)
	first := n.Splat(tensor.Int64, n.Offset(at.Base, at.Disp))
	if !v.Varies.Has(n.lane) {
		return first
	}
	return n.Apply(ir.Add, tensor.Int64, first, n.Ramp(tensor.Int64, v.At.Strides[n.lane], n.width(p.vector)))
}
