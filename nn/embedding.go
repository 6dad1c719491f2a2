package nn

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// Embedding is a table that has a vector for each of a set of integers.
type Embedding struct {
	// Weight is [count, width].
	Weight *graph.Node
	// Padding lists the rows that get no gradient.
	Padding []int
}

// EmbeddingOptions holds the settings of [NewEmbedding].
type EmbeddingOptions struct {
	// Padding lists rows that start as zeros and get no gradient, as PyTorch's padding_idx does.
	Padding []int
	DType   tensor.DType
}

// NewEmbedding makes the variable name.weight, which starts from the standard normal distribution.
func NewEmbedding(g *graph.Graph, key graph.Key, name string, count, width int, o *EmbeddingOptions) *Embedding {
	o = cmp.Or(o, &EmbeddingOptions{})
	b := newBuilder(g, name, o.DType)
	b.require(count >= 0 && width >= 0, graph.ErrShape, "the count %d and the width %d must not be negative", count, width)
	init := b.keyFor(key, "weight").Normal(b.dtype, count, width)
	if len(o.Padding) > 0 {
		b.require(slices.Min(o.Padding) >= 0 && slices.Max(o.Padding) < count, graph.ErrIndex,
			"the padding %v is out of range for %d rows", o.Padding, count)
		init = isAmong(g.Iota(count), o.Padding).Unsqueeze(1).Where(g.Int(0), init)
	}
	return &Embedding{Weight: b.variable("weight", init), Padding: slices.Clone(o.Padding)}
}

// Apply maps integers [...] to their rows [..., width], in the table's dtype. One that is out of range fails the run.
func (e *Embedding) Apply(indices *graph.Node) *graph.Node {
	return within(e.Weight, func() *graph.Node {
		rows := e.Weight.Take(indices, 0)
		if len(e.Padding) == 0 || rows.Err() != nil {
			return rows
		}
		return isAmong(indices, e.Padding).Unsqueeze(-1).Where(rows.StopGradient(), rows)
	})
}

// Parameters returns the variables to train.
func (e *Embedding) Parameters() []*graph.Node { return present(e.Weight) }
