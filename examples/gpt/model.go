package main

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
)

// A model is a transformer that predicts each next character.
type model struct {
	embedding *nn.Embedding
	blocks    []block
	norm      *nn.RMSNorm
	head      *nn.Linear
}

type block struct {
	attentionNorm, mlpNorm *nn.RMSNorm
	attention              *nn.MultiHeadAttention
	up, down               *nn.Linear
}

func newModel(g *graph.Graph, key graph.Key, alphabet int, o options) *model {
	m := &model{
		embedding: nn.NewEmbedding(g, key, "embedding", alphabet, o.width, nil),
		norm:      nn.NewRMSNorm(g, "norm", o.width, nil),
		head:      nn.NewLinear(g, key, "head", o.width, alphabet, nil),
	}
	for i := range o.layers {
		name := fmt.Sprintf("blocks.%d.", i)
		m.blocks = append(m.blocks, block{
			attentionNorm: nn.NewRMSNorm(g, name+"attention_norm", o.width, nil),
			attention: nn.NewMultiHeadAttention(g, key, name+"attention", o.width, o.heads,
				&nn.MultiHeadAttentionOptions{Causal: true, RotaryBase: 10000}),
			mlpNorm: nn.NewRMSNorm(g, name+"mlp_norm", o.width, nil),
			up:      nn.NewLinear(g, key, name+"up", o.width, 4*o.width, nil),
			down:    nn.NewLinear(g, key, name+"down", 4*o.width, o.width, nil),
		})
	}
	return m
}

func (m *model) parameters() []*graph.Node {
	all := slices.Concat(m.embedding.Parameters(), m.norm.Parameters(), m.head.Parameters())
	for _, b := range m.blocks {
		all = slices.Concat(all, b.attentionNorm.Parameters(), b.attention.Parameters(),
			b.mlpNorm.Parameters(), b.up.Parameters(), b.down.Parameters())
	}
	return all
}

// logits scores each character that could follow each of tokens [..., length]. The caller says how to apply an
// attention layer, which is all that differs between training and writing.
func (m *model) logits(tokens *graph.Node, attend func(layer *nn.MultiHeadAttention, x *graph.Node) *graph.Node) *graph.Node {
	x := m.embedding.Apply(tokens)
	for _, b := range m.blocks {
		x = x.Add(attend(b.attention, b.attentionNorm.Apply(x)))
		x = x.Add(b.down.Apply(b.up.Apply(b.mlpNorm.Apply(x)).GeluTanh()))
	}
	return m.head.Apply(m.norm.Apply(x))
}
