package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// Note on products of bytes. Processors multiply four neighbouring bytes by four others and add them all to an Int32
// lane in one instruction. So an Int32 product of two casts from bytes reads the bytes themselves, with the weights
// laid out as [depth/4, columns, 4]. The instruction fixes which factor has a sign. One that differs is moved by 128,
// and the sums of the other factor make up for that.

const whyBytes = "a product of bytes reads four neighbours at once"

// multipliesBytes reports whether p is such a product, and its rows lie in whole groups of four.
func (l *lowering) multipliesBytes(p product) bool {
	const shallow = 16
	last := len(p.a.Dims) - 1
	if l.target.ByteFactor == 0 || !widensBytes(p.a.value) || !widensBytes(p.b.value) || array.Count(p.a.Dims[p.rank:]) < shallow {
		return false
	}
	for axis, stride := range p.a.Strides[:last] {
		if stride%loop.Quad != 0 && p.a.Dims[axis] > 1 {
			return false
		}
	}
	return p.a.Strides[p.rank-1] == 0 && p.a.Strides[last] == 1 && p.a.Dims[last]%loop.Quad == 0 && p.a.Offset%loop.Quad == 0
}

func widensBytes(v *tir.Value) bool {
	v = v.Base()
	return v.Kind == tir.Apply && v.Op == ir.Cast && v.Type == tensor.Int32 &&
		(v.Args[0].Type == tensor.Int8 || v.Args[0].Type == tensor.Uint8)
}

// contractBytes computes a product that multipliesBytes and is at most a panel wide.
func (l *lowering) contractBytes(p product) *tir.Value {
	a, aShift := l.bytesAs(p.a, l.target.ByteFactor)
	b, bShift := l.bytesAs(p.b, tensor.Int8)
	if a.value.Kind == tir.View {
		a.value = l.Shared(tir.Value{Kind: tir.Copy, Type: a.value.Type, Dims: a.value.Dims, Args: []*tir.Value{a.value}, Why: whyBytes})
	}
	columns, quad := p.rank-1, len(p.a.Dims)
	q := product{a, b, p.rank}.mapped(0, func(m affine.Map) affine.Map { return m.Split(quad-1, loop.Quad) })
	q.b = l.copyIn(q.b, slices.Concat(axes(0, columns), axes(p.rank, quad), []int{columns, quad}), whyPacked)
	y := l.reduce(reduction{op: ir.Sum, operands: []tads{cut(q.a, p.rank), cut(q.b, p.rank)}, packed: true, sum: tensor.Int32})
	if aShift != 0 {
		y = l.Binary(ir.Add, y, l.depthSums(p.b, p.rank, aShift))
	}
	if bShift != 0 {
		y = l.Binary(ir.Add, y, l.depthSums(a, p.rank, bShift))
	}
	return y
}

// bytesAs returns an operand that widensBytes as bytes of the dtype t, and what must be added to them to give it again.
func (l *lowering) bytesAs(x operand, t tensor.DType) (_ operand, shift int) {
	const signBit = 0x80
	if x.value = l.beforeCast(x.value); x.value.Type == t {
		return x, 0
	}
	x.value = l.Apply(ir.Bitcast, t, l.Binary(ir.Xor, x.value, l.Literal(x.value.Type, signBit, x.value.Dims)))
	if t == tensor.Uint8 {
		return x, -signBit
	}
	return x, signBit
}

// beforeCast returns the operand of a cast, through the views that v has of the cast.
func (l *lowering) beforeCast(v *tir.Value) *tir.Value {
	if v.Kind == tir.View {
		return l.View(l.beforeCast(v.Args[0]), v.Maps[0])
	}
	return v.Args[0]
}

// depthSums returns, for each point of a product's result, a factor times the sum of one operand over the depth.
func (l *lowering) depthSums(x operand, rank, factor int) *tir.Value {
	t := cut(x, rank)
	dims, distinct := t.starts.Dims, slices.Clone(t.starts.Dims)
	for axis, stride := range t.starts.Strides {
		if stride == 0 {
			distinct[axis] = 1
		}
	}
	t.value, t.starts.Dims = l.Cast(t.value, tensor.Int32), distinct
	sums := l.reduce(reduction{op: ir.Sum, operands: []tads{t}})
	return l.View(l.Binary(ir.Mul, sums, l.Like(sums, factor)), affine.Dense(distinct).Broadcast(dims))
}
