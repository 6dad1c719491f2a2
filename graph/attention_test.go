package graph_test

import (
	"math"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// attendByLoops takes q [2, 4, queries, 3], k [2, keyHeads, keys, 3] and v [2, keyHeads, keys, 2].
func attendByLoops(q, k, v []float64, keyHeads, queries, keys int, scale float64, bias func(head, i, j int) float64) (y []float64) {
	for head := range 8 {
		shared := head / (4 / keyHeads)
		for i := range queries {
			var total float64
			var sums [2]float64
			for j := range keys {
				score, at := bias(head%4, i, j), shared*keys+j
				for d := range 3 {
					score += scale * q[(head*queries+i)*3+d] * k[at*3+d]
				}
				weight := math.Exp(score)
				total, sums[0], sums[1] = total+weight, sums[0]+weight*v[2*at], sums[1]+weight*v[2*at+1]
			}
			y = append(y, sums[0]/total, sums[1]/total)
		}
	}
	return y
}

func TestAttention(t *testing.T) {
	const queries, keys = 3, 5
	for _, keyHeads := range []int{4, 2, 1} {
		g := graph.New()
		draw := func(name string, dims ...any) node { return g.Key(1).Split(name).Normal(f64, dims...) }
		fed := eval(t, draw("k", 2, keyHeads, keys, 3))
		q, k, v := draw("q", 2, 4, queries, 3), g.Input("k", f64, 2, keyHeads, "keys", 3), draw("v", 2, keyHeads, keys, 2)
		slopes := draw("slopes", 4, 1, keys)
		slope := floats(t, slopes)
		unless := func(hidden bool) float64 { return map[bool]float64{true: -inf}[hidden] }
		for _, c := range []struct {
			o     *graph.AttentionOptions
			scale float64
			bias  func(head, i, j int) float64
		}{
			{nil, 1 / math.Sqrt(3), func(_, _, _ int) float64 { return 0 }},
			{&graph.AttentionOptions{Causal: true, Scale: 2}, 2, func(_, i, j int) float64 { return unless(j > i+keys-queries) }},
			{
				&graph.AttentionOptions{Mask: slopes, Causal: true, Scale: -1}, -1,
				func(head, i, j int) float64 { return slope[head*keys+j] + unless(j > i+keys-queries) },
			},
			{ // the first query sees no key
				&graph.AttentionOptions{Mask: g.Ones(tensor.Bool, queries, keys).Tril(-1), Scale: 1}, 1,
				func(_, i, j int) float64 { return unless(j >= i) },
			},
		} {
			want := attendByLoops(floats(t, q), elements[float64](t, fed), floats(t, v), keyHeads, queries, keys, c.scale, c.bias)
			near(t, floats(t, graph.Attention(q, k, v, c.o), k.From(fed)), want, 1e-13)
		}
		half := graph.Attention(q.Cast(tensor.Float16), k.Cast(tensor.Float16), v.Cast(tensor.Float16), nil)
		near(t, floats(t, half, k.From(fed)), floats(t, graph.Attention(q, k, v, nil), k.From(fed)), 5e-3)
	}
}

func TestAttentionMistakes(t *testing.T) {
	g := graph.New()
	x := g.Zeros(f32, 4, 5, 3)
	attend := func(k, v node, o *graph.AttentionOptions) error { return graph.Attention(x, k, v, o).Err() }
	fails(t, attend(g.Zeros(f32, 3, 5, 3), g.Zeros(f32, 3, 5, 3), nil), graph.ErrShape, "Attention", "3 key heads")
	fails(t, attend(g.Zeros(f32, 4, 5, 2), x, nil), graph.ErrShape, "Attention", "float32[4 5 2]")
	fails(t, attend(x, g.Zeros(f32, 1, 5, 3), nil), graph.ErrShape, "Attention")
	fails(t, attend(x, g.Zeros(f32, 5, 3), nil), graph.ErrShape, "heads")
	fails(t, attend(x, x.Cast(f64), nil), graph.ErrDType, "one dtype")
	fails(t, attend(x, nil, nil), graph.ErrNode)
	fails(t, attend(x, x, &graph.AttentionOptions{Mask: g.Iota(5)}), graph.ErrDType, "mask")
	fails(t, attend(x, x, &graph.AttentionOptions{Mask: g.Zeros(f32, 2, 4, 5, 5), Causal: true}), graph.ErrShape, "Attention")
	fails(t, attend(x, x, &graph.AttentionOptions{Scale: nan}), graph.ErrValue, "scale")
}
