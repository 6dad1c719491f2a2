package onnx

import (
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// An attention is what all the attention ops come down to.
type attention struct {
	// q, k and v are [batch, heads, length, width]. Each head of k and v may serve several neighbours of q.
	q, k, v *graph.Node
	// scale multiplies the scores, and 0 means one over the root of the width.
	scale float64
	// bias is added to the scores, and the Bool allowed says which of them count. Each is nil, or broadcasts
	// to [batch, heads, queries, keys].
	bias, allowed *graph.Node
	// softcap, if positive, makes the scores softcap * tanh(score / softcap) before the bias. earlyBias comes before it.
	softcap   float64
	earlyBias *graph.Node
	// sink, unless nil, is one more score for each head, which takes its share of the softmax and has no value.
	sink *graph.Node
}

// attentionStages holds an attention's result, and the [batch, heads, queries, keys] tensors on the way to it.
type attentionStages struct{ scores, biased, capped, weights, result *graph.Node }

// attend spells out the stages, which few models fetch. The result is a graph.Attention, unless it needs a softcap
// or a sink. Halves are computed in Float32.
func (c *call) attend(a attention) (s attentionStages) {
	q, k, v := widened(c.sound(a.q)), widened(c.sound(a.k)), widened(c.sound(a.v))
	c.require(q.Rank() == 4 && k.Rank() == 4 && v.Rank() == 4 && isFloat(q.DType()),
		"the queries %v, keys %v and values %v must be floats of [batch, heads, length, width]", q.Shape(), k.Shape(), v.Shape())
	batch, heads, queries, keyHeads := q.Dim(0), q.Dim(1), q.Dim(2), k.Dim(1)
	product := (*graph.Node).MatMul
	if !is(heads.Sub(keyHeads), 0) {
		product = func(x, shared *graph.Node) *graph.Node {
			grouped := x.Reshape(batch, keyHeads, heads.FloorDiv(keyHeads), queries, x.Dim(3))
			return grouped.MatMul(shared.Unsqueeze(2)).Reshape(batch, heads, queries, shared.Dim(3))
		}
	}
	scale := c.g.Scalar(a.scale)
	if a.scale == 0 {
		scale = reciprocal(lengthAs(q, q.Dim(3)).Sqrt())
	}
	s.scores = c.sound(product(q, k.Transpose(0, 1, 3, 2)).Mul(scale))
	plus := func(x, bias *graph.Node) *graph.Node {
		if bias == nil {
			return x
		}
		return x.Add(bias.Cast(q.DType()).BroadcastTo(s.scores.Shape()))
	}
	finish := func(x *graph.Node) *graph.Node {
		if x = plus(x, a.bias); a.allowed != nil {
			return a.allowed.BroadcastTo(s.scores.Shape()).Where(x, c.g.Scalar(math.Inf(-1)))
		}
		return x
	}
	early := plus(s.scores, a.earlyBias)
	s.biased = finish(early)
	if s.capped = s.biased; a.softcap > 0 {
		s.capped = finish(early.Div(c.g.Scalar(a.softcap)).Tanh().Mul(c.g.Scalar(a.softcap)))
	}
	if a.sink == nil {
		s.weights = s.capped.Softmax(3)
	} else {
		sink := a.sink.Cast(q.DType()).Reshape(-1, 1, 1).BroadcastTo(batch, heads, queries, 1)
		s.weights = graph.Concat(3, s.capped, sink).Softmax(3).Slice(3, 0, k.Dim(2))
	}
	if c.sound(s.weights); a.softcap > 0 || a.sink != nil {
		s.result = product(s.weights, v)
	} else {
		s.result = graph.Attention(q, k, v, &graph.AttentionOptions{Mask: a.mask(), Scale: a.scale})
	}
	s.result = c.sound(s.result).Cast(a.q.DType())
	return s
}

// mask returns the biases and what is allowed as one mask, or nil if there is none.
func (a attention) mask() *graph.Node {
	if a.addBias(a.earlyBias); a.bias == nil {
		return a.allowed
	}
	bias := a.bias.Cast(widened(a.q).DType())
	if a.allowed == nil {
		return bias
	}
	return a.allowed.Where(bias, bias.Graph().Scalar(math.Inf(-1)))
}

// seesAKey returns whether the mask leaves each query any key, as [..., queries, 1].
func (a attention) seesAKey() *graph.Node {
	mask := a.mask()
	if mask.DType() != tensor.Bool {
		mask = mask.NotEqual(mask.Graph().Scalar(math.Inf(-1)))
	}
	return mask.Any(-1).Unsqueeze(-1)
}

// restrict allows only the scores for which mask is true too.
func (a *attention) restrict(mask *graph.Node) {
	if a.allowed != nil {
		mask = a.allowed.And(mask)
	}
	a.allowed = mask
}

// addBias takes nil too.
func (a *attention) addBias(bias *graph.Node) {
	switch {
	case a.bias == nil:
		a.bias = bias
	case bias != nil:
		a.bias = widened(a.bias).Add(widened(bias))
	}
}

// distances returns, for each query and key, how far the key lies before the query, whose first has the given position.
func (a *attention) distances(first *graph.Node) *graph.Node {
	g := first.Graph()
	return g.Iota(a.q.Dim(2)).Unsqueeze(1).Add(first).Sub(g.Iota(a.k.Dim(2)))
}

// maskFuture keeps each query from the keys after it. The first query has the given position.
func (a *attention) maskFuture(first *graph.Node) {
	a.restrict(a.distances(first).GreaterEqual(first.Graph().Int(0)))
}

// appendTo puts a cache before the keys and values, unless both its parts are nil. It returns the cache's length.
func (c *call) appendTo(a *attention, pastKeys, pastValues *graph.Node) *graph.Node {
	c.require(pastKeys == nil == (pastValues == nil), "it takes past keys and past values together")
	if pastKeys == nil {
		return c.g.Int(0)
	}
	a.k, a.v = c.sound(c.joined(2, pastKeys, a.k)), c.sound(c.joined(2, pastValues, a.v))
	return c.g.DimValue(pastKeys.Dim(2))
}

// splitHeads turns [batch, length, heads*width] into [batch, heads, length, width].
func (c *call) splitHeads(x *graph.Node, heads any) *graph.Node {
	c.require(c.sound(x).Rank() == 3, "%v must be [batch, length, heads*width]", x.Shape())
	return c.sound(x.Reshape(x.Dim(0), x.Dim(1), heads, x.Dim(2).FloorDiv(heads)).Transpose(0, 2, 1, 3))
}

func mergeHeads(x *graph.Node) *graph.Node {
	return x.Transpose(0, 2, 1, 3).Reshape(x.Dim(0), x.Dim(2), x.Dim(1).Mul(x.Dim(3)))
}

// rotated turns pairs of the first elements in each row of x [batch, heads, length, width] by angles, whose cosines and
// sines are [batch or 1, length, pairs]. A pair is two neighbours if interleaved, and else one from each half.
func (c *call) rotated(x, cos, sin *graph.Node, interleaved bool) *graph.Node {
	c.require(x.Rank() == 4 && c.sound(cos).Rank() == 3 && ir.Floats.Has(x.DType()),
		"the input %v and the cosines %v do not suit each other", x.Shape(), cos.Shape())
	rows, pairs := x.Shape()[:3], cos.Dim(2)
	part := widened(c.sound(sliced(x, 3, fixed(0), pairs.Mul(2))))
	// Each element is multiplied by the cosine, and its partner by the sine, with a minus for the first of the two.
	grouped, member, signs := part.Reshape(rows, 2, pairs), 3, c.g.Iota(2).Mul(c.g.Int(2)).Sub(c.g.Int(1)).Cast(part.DType())
	if interleaved {
		grouped, member = part.Reshape(rows, pairs, 2), 4
	}
	laid := func(table *graph.Node) *graph.Node {
		return c.shaped(table, cos.Dim(0), x.Dim(2), pairs).Cast(part.DType()).Unsqueeze(1, member).BroadcastTo(c.sound(grouped).Shape())
	}
	y := grouped.Mul(laid(cos)).Add(grouped.Step(member, -1).Mul(laid(sin).Mul(signs.Along(grouped, member))))
	if y = y.Reshape(part.Shape()).Cast(x.DType()); is(x.Dim(3).Sub(part.Dim(3)), 0) {
		return c.sound(y)
	}
	return c.sound(graph.Concat(3, y, x.Slice(3, part.Dim(3), x.Dim(3))))
}
