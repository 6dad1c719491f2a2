package onnx

import (
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// maskingBias is the bias at and below which exporters mean that a key is masked out.
const maskingBias = -10000

func standardAttention(c *call) []*graph.Node {
	a := attention{q: c.typedInput(0, ir.Floats), k: c.input(1), v: c.input(2)}
	a.scale, a.softcap = c.float("scale", 0), c.float("softcap", 0)
	dtype, merged := a.q.DType(), a.q.Rank() == 3
	if c.ignore("q_num_heads", "kv_num_heads"); merged {
		keyHeads := c.positive("kv_num_heads")
		a.q, a.k, a.v = c.splitHeads(a.q, c.positive("q_num_heads")), c.splitHeads(a.k, keyHeads), c.splitHeads(a.v, keyHeads)
	}
	c.require(a.q.Rank() == 4 && a.k.Rank() == 4, "the queries %v and the keys %v must both have 3 or 4 axes", a.q.Shape(), a.k.Shape())
	past := c.appendTo(&a, c.optional(4), c.optional(5))
	presentKeys, presentValues := a.k, a.v
	if c.has(3) {
		c.applyMask(&a, c.input(3))
	}
	if c.opset >= 24 && c.has(6) { // the keys are a cache with room to spare, and the queries its newest tokens
		used := withRank(c.input(6), 4)
		if a.restrict(c.g.Iota(a.k.Dim(2)).Less(used)); !c.has(4) {
			past = used.Sub(c.g.DimValue(a.q.Dim(2)))
		}
	}
	if c.flag("is_causal") {
		a.maskFuture(past)
	}
	if c.dtypeOr("softmax_precision", dtype) == tensor.Float64 {
		a.q, a.k, a.v = a.q.Cast(tensor.Float64), a.k.Cast(tensor.Float64), a.v.Cast(tensor.Float64)
	}
	s, stage := c.attend(a), c.integer("qk_matmul_output_mode", 0)
	c.require(0 <= stage && stage <= 3, "qk_matmul_output_mode is %d, not from 0 to 3", stage)
	if c.has(3) || c.has(6) { // a query that may see no key gives zeros, as the padding on the left of a text does
		sees, zero := a.seesAKey(), c.g.Int(0)
		s.weights, s.result = sees.Where(s.weights, zero), c.sound(sees.Where(s.result, zero))
	}
	if merged {
		s.result = mergeHeads(s.result)
	}
	stages := []*graph.Node{s.scores, s.biased, s.capped, s.weights}
	return []*graph.Node{s.result.Cast(dtype), presentKeys, presentValues, stages[stage].Cast(dtype)}
}

// applyMask applies Attention's mask, of bools or of biases. One that is too short masks the other keys out, but before
// opset 24 one of length 1 stretches, as a dynamic one may have to.
func (c *call) applyMask(a *attention, mask *graph.Node) {
	c.require(mask.Rank() > 0, "the mask is a scalar")
	fill, keys := c.g.Zeros(tensor.Bool), a.k.Dim(2)
	if mask.DType() != tensor.Bool {
		mask, fill = mask.Cast(widened(a.q).DType()), c.g.Scalar(math.Inf(-1))
	}
	length, static := mask.Dim(-1).Static()
	if gap := keys.Sub(mask.Dim(-1)); !is(gap, 0) && (c.opset >= 24 || static && length != 1) {
		mask = mask.Pad(-1, 0, gap, fill).Reshape(mask.Shape()[:mask.Rank()-1], keys)
	}
	switch {
	case c.sound(mask).DType() == tensor.Bool:
		a.restrict(mask)
	case a.softcap > 0: // ONNX caps the sum of the score and the bias, which must not bring a masked key back
		masks := mask.LessEqual(c.g.Int(maskingBias))
		a.earlyBias, a.bias = masks.Where(c.g.Int(0), mask), masks.Where(mask, c.g.Int(0))
	default:
		a.bias = mask
	}
}

// rotary applies RotaryEmbedding to input 0, given tables whose last axis covers at least the pairs that turn.
func (c *call) rotary(cos, sin *graph.Node) *graph.Node {
	x, heads, width := c.typedInput(0, ir.Floats), c.integer("num_heads", 0), c.integer("rotary_embedding_dim", 0)
	c.require(heads >= 0 && width >= 0 && width%2 == 0, "num_heads is %d and rotary_embedding_dim is %d", heads, width)
	c.require(c.sound(cos).Rank() == 3 && c.sound(sin).Rank() == 3,
		"the tables %v and %v do not suit the positions", cos.Shape(), sin.Shape())
	merged := x.Rank() == 3
	switch {
	case merged && heads > 0:
		x = c.splitHeads(x, heads)
	case merged:
		x = c.splitHeads(x, x.Dim(2).FloorDiv(cos.Dim(2).Mul(2)))
	}
	pairs := x.Dim(-1).FloorDiv(2)
	if width > 0 {
		pairs = fixed(width / 2)
	}
	y := c.rotated(x, sliced(cos, 2, fixed(0), pairs), sliced(sin, 2, fixed(0), pairs), c.flag("interleaved"))
	if merged {
		return mergeHeads(y)
	}
	return y
}

func rotaryEmbedding(c *call) *graph.Node {
	if !c.has(3) {
		return c.rotary(c.input(1), c.input(2))
	}
	return c.rotary(c.input(1).Take(c.input(3), 0), c.input(2).Take(c.input(3), 0))
}

func microsoftRotaryEmbedding(c *call) *graph.Node {
	if c.flag("is_packed_batching") || c.float("scale", 1) != 1 {
		c.check(unsupported("it has packed batches or a scale"))
	}
	positions := c.typedInput(1, ir.Integers)
	if positions.Rank() < 2 { // that of the first token
		positions = c.g.Iota(c.input(0).Dim(-2)).Add(c.single(1).Cast(tensor.Int64)).Unsqueeze(0)
	}
	return c.rotary(c.input(2).Take(positions, 0), c.input(3).Take(positions, 0))
}

// maskPadding applies the mask of padded keys that Attention and MultiHeadAttention of com.microsoft take: the length of
// each row, the ends and then the starts, or a flag for each key. As there, it is a bias, so no row becomes NaN.
func (c *call) maskPadding(a *attention, i int) {
	filter := c.scalar("mask_filter_value", maskingBias)
	if !c.has(i) {
		return
	}
	mask, batch, keys := c.typedInput(i, ir.Integers).Cast(tensor.Int64), a.q.Dim(0), c.g.Iota(a.k.Dim(2))
	switch {
	case mask.Rank() == 1 && is(mask.Dim(0).Sub(batch.Mul(2)), 0):
		bounds := mask.Reshape(batch.Mul(2), 1, 1, 1)
		mask = keys.Less(bounds.Slice(0, 0, batch)).And(keys.GreaterEqual(bounds.Slice(0, batch, batch.Mul(2))))
	case mask.Rank() == 1:
		mask = keys.Less(mask.Reshape(batch, 1, 1, 1))
	case mask.Rank() == 2:
		mask = mask.Greater(c.g.Int(0)).Unsqueeze(1, 2)
	case mask.Rank() == 3:
		mask = mask.Greater(c.g.Int(0)).Unsqueeze(1)
	default:
		c.check(unsupported("its mask is %v", mask.Shape()))
	}
	a.addBias(mask.Where(c.g.Int(0), filter).Cast(tensor.Float32))
}

// refuseInputs refuses the inputs with which a cache is written in place, or shared among the beams of a search.
func (c *call) refuseInputs(inputs ...int) {
	for _, i := range inputs {
		if c.has(i) {
			c.check(unsupported("it has input %d, for a cache that is shared", i))
		}
	}
}

// thirds cuts x's last axis into three parts, given the lengths of the first two.
func thirds(x *graph.Node, first, second graph.Dim) (a, b, c *graph.Node) {
	end := first.Add(second)
	return x.Slice(-1, 0, first), x.Slice(-1, first, end), x.Slice(-1, end, x.Dim(-1))
}

func multiHeadAttention(c *call) []*graph.Node {
	c.refuseInputs(8, 9)
	if !c.has(1) || !c.has(2) {
		c.check(unsupported("its queries, keys and values are packed together"))
	}
	q, k, v, heads := c.typedInput(0, ir.Floats), c.input(1), c.input(2), c.positive("num_heads")
	projected := k.Rank() == 3 // otherwise the keys and values come from a cache, with their heads apart and their bias added
	if c.has(3) {
		qBias, kBias, vBias := thirds(c.input(3), q.Dim(-1), q.Dim(-1))
		if q = q.Add(qBias); projected {
			k, v = k.Add(kBias), v.Add(vBias)
		}
	}
	if projected {
		k, v = c.splitHeads(k, heads), c.splitHeads(v, heads)
	}
	c.require(k.Rank() == 4, "the keys %v must have 3 or 4 axes", k.Shape())
	a := attention{q: c.splitHeads(q, heads), k: k, v: v, scale: c.float("scale", 0), bias: c.optional(5)}
	c.appendTo(&a, c.optional(6), c.optional(7))
	if c.maskPadding(&a, 4); c.flag("unidirectional") { // the last query lines up with the last key
		a.maskFuture(c.g.DimValue(a.k.Dim(2).Sub(a.q.Dim(2))))
	}
	return []*graph.Node{mergeHeads(c.attend(a).result), a.k, a.v}
}

// microsoftAttention projects its input to the queries, keys and values too.
func microsoftAttention(c *call) []*graph.Node {
	c.refuseInputs(6)
	if c.ignore("rotary_embedding_dim"); c.flag("do_rotary") || c.flag("past_present_share_buffer") {
		c.check(unsupported("it has do_rotary or past_present_share_buffer"))
	}
	all, heads := c.sound(c.typedInput(0, ir.Floats).MatMul(c.input(1))), c.positive("num_heads")
	if c.has(2) {
		all = c.sound(all.Add(c.input(2)))
	}
	width := all.Dim(-1).FloorDiv(3)
	if sizes := c.ints("qkv_hidden_sizes"); len(sizes) > 0 {
		c.require(len(sizes) == 3 && sizes[0] == sizes[1], "qkv_hidden_sizes is %v", sizes)
		width = fixed(sizes[0])
	}
	q, k, v := thirds(all, width, width)
	a := attention{q: c.splitHeads(q, heads), k: c.splitHeads(k, heads), v: c.splitHeads(v, heads)}
	a.scale, a.bias = c.float("scale", 0), c.optional(5)
	past := c.g.Int(0)
	if c.has(4) {
		past = c.appendTo(&a, c.sound(c.input(4).Slice(0, 0, 1).Squeeze(0)), c.input(4).Slice(0, 1, 2).Squeeze(0))
	}
	if c.maskPadding(&a, 3); c.flag("unidirectional") {
		a.maskFuture(past)
	}
	results := []*graph.Node{mergeHeads(c.attend(a).result)}
	if c.wants(1) {
		results = append(results, graph.Stack(0, a.k, a.v))
	}
	return results
}

// groupQueryAttention keeps each row's tokens at the front of its cache, which may have room to spare.
func groupQueryAttention(c *call) []*graph.Node {
	if c.integer("qk_output", 0) != 0 {
		c.check(unsupported("it has qk_output"))
	}
	q, k, v := c.typedInput(0, ir.Floats), c.optional(1), c.optional(2)
	heads, keyHeads := c.positive("num_heads"), c.positive("kv_num_heads")
	if c.require(k == nil == (v == nil) && c.has(3) == c.has(4), "it takes keys and values together"); k == nil {
		width := q.Dim(-1).FloorDiv(fixed(keyHeads).Mul(2).Add(heads))
		q, k, v = thirds(q, width.Mul(heads), width.Mul(keyHeads))
	}
	a := attention{
		q: c.splitHeads(q, heads), k: c.splitHeads(k, keyHeads), v: c.splitHeads(v, keyHeads),
		scale: c.float("scale", 0), softcap: c.float("softcap", 0), bias: c.optional(10), sink: c.optional(11),
	}
	// Input 5 holds the position of each row's last token. A prompt that is padded on the right still starts at 0.
	batch, length, total := a.q.Dim(0), a.q.Dim(2), c.dims(c.single(6))[0]
	ends := c.typedInput(5, ir.Integers).Cast(tensor.Int64).Reshape(batch).Add(c.g.Int(1))
	starts := c.sound(ends.Sub(c.g.DimValue(length)).Maximum(c.g.Int(0)))
	cos, sin, positions, interleaved := c.optional(7), c.optional(8), c.optional(9), c.flag("rotary_interleaved")
	if c.flag("do_rotary") {
		if positions == nil {
			positions = starts.Unsqueeze(1).Add(c.g.Iota(length))
		} else { // of a first prompt's positions, only the very first counts
			counted := positions.Reshape(-1).Slice(0, 0, 1).Add(c.g.Iota(length))
			positions = c.g.DimValue(total.Sub(length)).Equal(c.g.Int(0)).Where(counted, positions)
		}
		cos, sin = cos.Take(positions, 0), sin.Take(positions, 0)
		a.q, a.k = c.rotated(a.q, cos, sin, interleaved), c.rotated(a.k, cos, sin, interleaved)
	}
	cached := func(past, fresh *graph.Node) *graph.Node {
		if past == nil {
			past = c.g.Zeros(fresh.DType(), batch, keyHeads, total, fresh.Dim(3))
		}
		c.require(past.Rank() == 4, "the cache %v must be [batch, heads, length, width]", past.Shape())
		if k := c.caches[past]; k != nil && k.axis == 2 { // what lies behind a row's tokens is masked, so it can stay
			return c.sound(k.front(c.writtenAt(k.room, fresh, starts, 2, false), total.Max(past.Dim(2))))
		}
		past = c.sound(lengthened(past, 2, total.Max(past.Dim(2))))
		inUse := withRank(c.g.Iota(past.Dim(2)), 2).Less(withRank(starts, 4))
		return c.writtenAt(c.sound(inUse.Where(past, c.g.Int(0))), fresh, starts, 2, false)
	}
	presentKeys, presentValues := cached(c.optional(3), a.k), cached(c.optional(4), a.v)
	a.k, a.v = c.sound(sliced(presentKeys, 2, fixed(0), total)), sliced(presentValues, 2, fixed(0), total)
	a.maskFuture(withRank(starts, 4))
	if window := c.integer("local_window_size", -1); window >= 0 {
		a.restrict(a.distances(withRank(starts, 4)).Less(c.g.Int(int64(window))))
	}
	if c.integer("smooth_softmax", 0) == 1 && a.sink == nil {
		a.sink = c.g.Zeros(q.DType())
	}
	return []*graph.Node{mergeHeads(c.attend(a).result), presentKeys, presentValues}
}
