package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// AttentionOptions holds the settings of [Attention].
type AttentionOptions struct {
	// Mask, unless nil, broadcasts to [..., heads, queries, keys]. A Bool mask is true where a query may see a key.
	// One of floats is added to the scaled scores.
	Mask *Node
	// Causal keeps each query from the keys after it. The last query lines up with the last key, so the
	// queries may be the newest part of a text whose keys are in a cache. It may be used with a Mask.
	Causal bool
	// Scale multiplies the scores. Zero means 1/sqrt(width).
	Scale float64
}

// Attention returns softmax(scale * q k^T + mask) v, for queries [..., heads, queries, width], keys
// [..., key heads, keys, width] and values [..., key heads, keys, value width]. The leading axes broadcast.
// The key heads must divide the heads: each serves that many neighbouring heads, and is not copied.
//
// There must be a key, and a query that may see none gives NaN. Halves are computed in Float32, and rounded once.
func Attention(q, k, v *Node, o *AttentionOptions) *Node {
	o = cmp.Or(o, &AttentionOptions{})
	operands := records(q, k, v)
	if o.Mask != nil {
		operands = append(operands, o.Mask.record())
	}
	return compose(&ir.Composite{Name: "Attention", Operands: operands, Causal: o.Causal, Scale: o.Scale})
}

func attention(q *Node, c *ir.Composite) *Node {
	k, v := wrap(c.Operands[1]), wrap(c.Operands[2])
	var mask *Node
	if len(c.Operands) > 3 {
		mask = wrap(c.Operands[3])
	}
	if failed := checkAttention(q, k, v, mask); failed != nil {
		return failed
	}
	k = k.withShape(ir.Replace(k.shape(), k.Rank()-1, q.shape()[q.Rank()-1]), q, k, v)
	if k.Err() != nil {
		return k
	}
	v = v.withShape(slices.Concat(v.shape()[:v.Rank()-3], k.shape()[k.Rank()-3:k.Rank()-1], v.shape()[v.Rank()-1:]), q, k, v)
	return q.inFloats(func(q *Node) *Node {
		heads := q.shape()[q.Rank()-3 : q.Rank()-2]
		groups := heads
		k, v := k.Cast(q.DType()), v.Cast(q.DType())
		if keyHeads := k.shape()[k.Rank()-3]; !keyHeads.Equal(heads[0]) {
			groups, k, v = []ir.Dim{keyHeads, heads[0].Div(keyHeads)}, k.Unsqueeze(-3), v.Unsqueeze(-3)
		}
		scores := q.regrouped(heads, groups).MatMul(k.transposed()).Mul(q.attentionScale(c.Scale))
		if mask != nil && scores.Err() == nil {
			scores = scores.masked(mask.broadcast(scores.regroupedShape(groups, heads)).regrouped(heads, groups))
		}
		if c.Causal && !q.Dim(-2).record().Is(1) { // a lone query sees every key
			g, queries, keys := q.Graph(), q.Dim(-2), k.Dim(-2)
			scores = scores.masked(g.Iota(keys).LessEqual(g.Iota(queries).Add(g.DimValue(keys.Sub(queries))).Unsqueeze(1)))
		}
		return scores.Softmax(-1).MatMul(v).regrouped(groups, heads)
	})
}

func checkAttention(q, k, v, mask *Node) (failed *Node) {
	operands := []*Node{q, k, v}
	switch {
	case !ir.Floats.Has(q.DType()) || k.DType() != q.DType() || v.DType() != q.DType():
		return failOn(operands, ErrDType, "the queries, keys and values must be floats of one dtype; use Cast")
	case min(q.Rank(), k.Rank(), v.Rank()) < 3:
		return failOn(operands, ErrShape, "the queries, keys and values must be [..., heads, length, width]")
	case mask != nil && mask.DType() != tensor.Bool && !ir.Floats.Has(mask.DType()):
		return failOn(append(operands, mask), ErrDType, "the mask must be Bool or floats")
	}
	counts, static := ir.StaticShape([]ir.Dim{q.Dim(-3).record(), k.Dim(-3).record()})
	if static && counts[0] != counts[1] && (counts[1] == 0 || counts[0]%counts[1] != 0) {
		return failOn(operands, ErrShape, "the %d key heads must divide the %d heads", counts[1], counts[0])
	}
	return nil
}

// regrouped replaces the axes of the heads, which come before the last two.
func (x *Node) regrouped(from, to []ir.Dim) *Node {
	if x.Err() != nil {
		return x
	}
	return x.reshape(x.regroupedShape(from, to))
}

func (x *Node) regroupedShape(from, to []ir.Dim) []ir.Dim {
	end := x.Rank() - 2
	return slices.Concat(x.shape()[:end-len(from)], to, x.shape()[end:])
}

func (x *Node) attentionScale(scale float64) *Node {
	if scale != 0 {
		return x.scalar(scale)
	}
	if width, static := x.Dim(-1).Static(); static {
		return x.scalar(1 / math.Sqrt(float64(max(width, 1))))
	}
	return x.Graph().DimValue(x.Dim(-1).Max(1)).Cast(x.DType()).Rsqrt()
}

// masked adds a mask of floats to the scores x, or makes them -Inf where a Bool mask is false.
func (x *Node) masked(mask *Node) *Node {
	if mask.DType() == tensor.Bool {
		return mask.Where(x, x.scalar(math.Inf(-1)))
	}
	return x.Add(mask.Cast(x.DType()))
}
