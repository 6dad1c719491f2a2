package nn

import (
	"cmp"
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// MultiHeadAttention is a transformer's attention layer, with its projections. Its operands are
// [..., length, width], as with PyTorch's batch_first.
type MultiHeadAttention struct {
	// Weight holds the rows that make the queries, then the keys, then the values: [3*width, width] unless there
	// are fewer key heads. Bias has an element for each row, or is nil for none.
	Weight, Bias *graph.Node
	// Output mixes the heads' results.
	Output *Linear
	// The rest are as in the options, but KeyHeads is never 0.
	Heads, KeyHeads int
	Causal          bool
	RotaryBase      float64
}

// MultiHeadAttentionOptions holds the settings of [NewMultiHeadAttention].
type MultiHeadAttentionOptions struct {
	// Causal keeps each position from those after it.
	Causal bool
	// KeyHeads is the number of heads that the keys and values have, which must divide the heads. Zero means as many.
	KeyHeads int
	// RotaryBase, unless 0, turns queries and keys by their positions; 10000 is usual. In a head of width w, elements i and
	// i + w/2 are a pair that turns by position * RotaryBase^(-2i/w), as in Hugging Face's Llama.
	RotaryBase float64
	NoBias     bool
	DType      tensor.DType
}

// NewMultiHeadAttention makes the variables name.in_proj_weight, name.in_proj_bias, name.out_proj.weight and
// name.out_proj.bias. The first starts from Glorot's uniform distribution, and the biases from zero.
func NewMultiHeadAttention(
	g *graph.Graph, key graph.Key, name string, width, heads int, o *MultiHeadAttentionOptions,
) *MultiHeadAttention {
	o = cmp.Or(o, &MultiHeadAttentionOptions{})
	m := &MultiHeadAttention{Heads: heads, KeyHeads: cmp.Or(o.KeyHeads, heads), Causal: o.Causal, RotaryBase: o.RotaryBase}
	b := newBuilder(g, name, o.DType)
	b.require(width > 0 && heads > 0 && width%heads == 0, graph.ErrShape, "the %d heads must divide the width %d", heads, width)
	b.require(m.KeyHeads > 0 && heads%m.KeyHeads == 0, graph.ErrShape, "the %d key heads must divide the %d heads", m.KeyHeads, heads)
	b.require(o.RotaryBase >= 0 && !math.IsInf(o.RotaryBase, 0), graph.ErrValue, "the rotary base is %v", o.RotaryBase)
	size := width / max(heads, 1)
	b.require(o.RotaryBase == 0 || size%2 == 0, graph.ErrShape, "rotary positions need heads of an even width, not %d", size)

	rows := width + 2*m.KeyHeads*size
	m.Weight = b.variable("in_proj_weight", b.keyFor(key, "in_proj_weight").GlorotUniform(working(b.dtype), rows, width))
	if !o.NoBias {
		m.Bias = b.variable("in_proj_bias", g.Zeros(b.dtype, rows))
	}
	m.Output = &Linear{Weight: b.uniform(key, "out_proj.weight", width, width, width)}
	if !o.NoBias {
		m.Output.Bias = b.variable("out_proj.bias", g.Zeros(b.dtype, width))
	}
	return m
}

// Apply lets the positions of x [..., length, width] attend to each other, and returns the same shape.
func (m *MultiHeadAttention) Apply(x *graph.Node) *graph.Node { return m.Attend(x, x, nil) }

// Attend lets the positions of x attend to those of memory, which may be x. The mask may be nil, and is as for
// graph.Attention: a Bool one is true where a query may see a key, which is the opposite of PyTorch's in this layer.
func (m *MultiHeadAttention) Attend(x, memory, mask *graph.Node) *graph.Node {
	return m.onSequences(x, memory, func() *graph.Node {
		q, k, v := m.project(x, memory, graph.Dim{})
		return m.attend(q, k, v, mask)
	})
}

// Parameters returns the variables to train.
func (m *MultiHeadAttention) Parameters() []*graph.Node {
	return slices.Concat(present(m.Weight, m.Bias), m.Output.Parameters())
}

func (m *MultiHeadAttention) onSequences(x, memory *graph.Node, apply func() *graph.Node) *graph.Node {
	return onFloats(x, m.Weight, func() *graph.Node {
		if x.Rank() < 2 || memory.Rank() < 2 {
			return refuse(list(x, memory), graph.ErrShape, "it takes [..., length, width]")
		}
		return apply()
	})
}

func (m *MultiHeadAttention) headWidth() graph.Dim { return m.Weight.Dim(1).FloorDiv(m.Heads) }

// project returns the queries, keys and values as [..., heads, length, head width]. The positions count from first.
func (m *MultiHeadAttention) project(x, memory *graph.Node, first graph.Dim) (q, k, v *graph.Node) {
	size := m.headWidth()
	heads := func(x *graph.Node, from, count int) *graph.Node {
		start, stop := size.Mul(from), size.Mul(from+count)
		rows := Linear{Weight: m.Weight.Slice(0, start, stop)}
		if m.Bias != nil {
			rows.Bias = m.Bias.Slice(0, start, stop)
		}
		return exchanged(rows.Apply(x).Reshape(x.Shape()[:x.Rank()-1], count, size))
	}
	q, k, v = heads(x, 0, m.Heads), heads(memory, m.Heads, m.KeyHeads), heads(memory, m.Heads+m.KeyHeads, m.KeyHeads)
	return m.rotated(q, first), m.rotated(k, first), v
}

func (m *MultiHeadAttention) attend(q, k, v, mask *graph.Node) *graph.Node {
	y := exchanged(graph.Attention(q, k, v, &graph.AttentionOptions{Mask: mask, Causal: m.Causal}))
	if y.Err() != nil {
		return y
	}
	return m.Output.Apply(y.Reshape(y.Shape()[:y.Rank()-2], m.Weight.Dim(1)))
}

// exchanged swaps the axes of the heads and the positions, which come before the last.
func exchanged(x *graph.Node) *graph.Node {
	if x.Err() != nil {
		return x
	}
	order := lastAxes(x.Rank())
	slices.Reverse(order[x.Rank()-3 : x.Rank()-1])
	return x.Transpose(order...)
}

// rotated turns x [..., length, head width] by its positions, which count from first.
func (m *MultiHeadAttention) rotated(x *graph.Node, first graph.Dim) *graph.Node {
	if m.RotaryBase == 0 || x.Err() != nil {
		return x
	}
	g, dtype, pairs := x.Graph(), working(x.DType()), x.Dim(-1).FloorDiv(2)
	exponents := g.Iota(pairs).Cast(tensor.Float64).Div(g.DimValue(pairs).Cast(tensor.Float64))
	rates := g.Scalar(1 / m.RotaryBase).Pow(exponents).Cast(dtype)
	angles := g.Iota(x.Dim(-2)).Add(g.DimValue(first)).Cast(dtype).Unsqueeze(1, 2).Mul(rates)
	// Each element takes the cosine times itself and the sine times its partner, with a minus in the first half.
	halves := widened(x).Reshape(x.Shape()[:x.Rank()-1], 2, pairs)
	signs := g.Const(tensor.Of([]float32{-1, 1}, 2, 1)).Cast(dtype)
	return halves.Mul(angles.Cos()).Add(halves.Step(-2, -1).Mul(angles.Sin().Mul(signs))).Reshape(x.Shape()).Cast(x.DType())
}
