package onnx

import (
	"slices"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

type activation = func(x *graph.Node) *graph.Node

// A cell is one direction of a recurrent layer. Halves compute in Float32.
type cell struct {
	*call
	index  int
	hidden graph.Dim
	// r is the recurrent weights, transposed, and rBias their bias.
	r, rBias *graph.Node
	// f, g and h are the activations.
	f, g, h activation
}

// A stepper returns the next state, whose first node is the output, from a slice of the input product.
type stepper func(state []*graph.Node, x *graph.Node) []*graph.Node

// A recurrent describes RNN, GRU or LSTM.
type recurrent struct {
	gates, states int
	activations   []string
	// prepare returns the cell's step, and the part of the recurrent bias that can be added to the input product.
	prepare func(c *cell) (step stepper, bias *graph.Node)
}

var (
	rnn  = recurrent{1, 1, []string{"Tanh"}, rnnStep}
	gru  = recurrent{3, 1, []string{"Sigmoid", "Tanh"}, gruStep}
	lstm = recurrent{4, 2, []string{"Sigmoid", "Tanh", "Tanh"}, lstmStep}
)

// part returns the columns of some gates.
func (c *cell) part(x *graph.Node, first, end int) *graph.Node {
	return x.Slice(-1, c.hidden.Mul(first), c.hidden.Mul(end))
}

func (c *cell) gate(x *graph.Node, i int) *graph.Node { return c.part(x, i, i+1) }

// own returns this direction's part of an input that has the given shape for each.
func (c *cell) own(x *graph.Node, dims ...any) *graph.Node {
	c.require(x.DType() == c.input(0).DType(), "its operands must all be %v", c.input(0).DType())
	x = c.shaped(x, append([]any{c.input(1).Dim(0)}, dims...)...)
	return c.sound(widened(x.Slice(0, c.index, c.index+1).Squeeze(0)))
}

func rnnStep(c *cell) (stepper, *graph.Node) {
	return func(state []*graph.Node, x *graph.Node) []*graph.Node {
		return []*graph.Node{c.f(state[0].MatMul(c.r).Add(x))}
	}, c.rBias
}

func gruStep(c *cell) (stepper, *graph.Node) {
	blend := func(update, candidate, h *graph.Node) []*graph.Node {
		return []*graph.Node{c.call.g.Int(1).Sub(update).Mul(candidate).Add(update.Mul(h))}
	}
	if c.opset >= 3 && c.flag("linear_before_reset") {
		return func(state []*graph.Node, x *graph.Node) []*graph.Node {
			product := state[0].MatMul(c.r).Add(c.rBias)
			update, reset := c.f(c.gate(x, 0).Add(c.gate(product, 0))), c.f(c.gate(x, 1).Add(c.gate(product, 1)))
			return blend(update, c.g(c.gate(x, 2).Add(reset.Mul(c.gate(product, 2)))), state[0])
		}, nil
	}
	return func(state []*graph.Node, x *graph.Node) []*graph.Node {
		gates := c.f(state[0].MatMul(c.part(c.r, 0, 2)).Add(c.part(x, 0, 2)))
		candidate := c.g(c.gate(gates, 1).Mul(state[0]).MatMul(c.gate(c.r, 2)).Add(c.gate(x, 2)))
		return blend(c.gate(gates, 0), candidate, state[0])
	}, c.rBias
}

func lstmStep(c *cell) (stepper, *graph.Node) {
	const input, output, forget, candidate = 0, 1, 2, 3
	coupled := c.flag("input_forget")
	var peepholes *graph.Node
	if c.has(7) {
		peepholes = c.own(c.input(7), c.hidden.Mul(3))
	}
	return func(state []*graph.Node, x *graph.Node) []*graph.Node {
		sums := state[0].MatMul(c.r).Add(x)
		open := func(gate int, memory *graph.Node) *graph.Node {
			if peepholes == nil {
				return c.f(c.gate(sums, gate))
			}
			return c.f(c.gate(sums, gate).Add(c.gate(peepholes, gate).Mul(memory)))
		}
		written, kept := open(input, state[1]), open(forget, state[1])
		if coupled {
			kept = c.call.g.Int(1).Sub(written)
		}
		memory := kept.Mul(state[1]).Add(written.Mul(c.g(c.gate(sums, candidate))))
		return []*graph.Node{open(output, memory).Mul(c.h(memory)), memory}
	}, c.rBias
}

func (r recurrent) build(c *call) []*graph.Node {
	x, w := c.typedInput(0, ir.Floats), c.input(1)
	c.require(x.Rank() == 3 && w.Rank() == 3 && c.input(2).Rank() == 3, "its input and its weights must have rank 3")
	backwards := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[c.choice(
		"direction", "forward", "reverse", "bidirectional")]
	c.require(c.static(w.Dim(0)) == len(backwards), "it has weights for %v directions, not %d", w.Dim(0), len(backwards))
	if c.opset < 7 {
		c.ignore("output_sequence")
	}
	// swapped puts the batch axis second, where the layout has it first, and back.
	swapped := func(x *graph.Node) *graph.Node { return x }
	batchFirst := c.opset >= 14 && c.flag("layout")
	if batchFirst {
		swapped = func(x *graph.Node) *graph.Node { return c.sound(x.Transpose(1, 0, 2)) }
	}
	x = swapped(x)
	hidden, batch := c.input(2).Dim(2), x.Dim(1)
	if size := c.integer("hidden_size", -1); size != -1 {
		hidden = fixed(size)
	}
	functions, width := c.activations(r.activations, len(backwards)), hidden.Mul(r.gates)

	results := make([][]*graph.Node, 1+r.states)
	for i, backward := range backwards {
		one := &cell{call: c, index: i, hidden: hidden}
		own := functions[i*len(r.activations):][:len(r.activations)]
		one.f, one.g, one.h = c.clipped(own[0]), c.clipped(own[min(1, len(own)-1)]), own[len(own)-1]
		biases := widened(c.g.Zeros(x.DType(), width.Mul(2)))
		if c.has(3) {
			biases = one.own(c.input(3), width.Mul(2))
		}
		one.r, one.rBias = one.own(c.input(2), width, hidden).Transpose(), biases.Slice(0, width, width.Mul(2))
		step, rBias := r.prepare(one)
		bias := biases.Slice(0, 0, width)
		if rBias != nil {
			bias = bias.Add(rBias)
		}
		state := mapped(span(0, r.states), func(k int) *graph.Node {
			if !c.has(5 + k) {
				return widened(c.g.Zeros(x.DType(), batch, hidden))
			}
			return one.own(swapped(c.input(5+k)), batch, hidden)
		})
		weights := one.own(w, width, x.Dim(2)).Transpose()
		projected := asMatrix(widened(x), 2).MatMul(weights).Add(bias).Reshape(x.Dim(0), batch, width)
		for k, y := range c.recur(step, state, projected, backward) {
			results[k] = append(results[k], y.Cast(x.DType()))
		}
	}
	outputs := []*graph.Node{graph.Stack(1, results[0]...)}
	if batchFirst {
		outputs[0] = outputs[0].Transpose(2, 0, 1, 3)
	}
	for _, last := range results[1:] {
		outputs = append(outputs, swapped(graph.Stack(0, last...)))
	}
	return outputs
}

// recur returns the outputs at all times and then the last state. Past the end of its sequence an item keeps its
// state, and its outputs are zeros. So is the last state of an empty one.
func (c *call) recur(step stepper, state []*graph.Node, xs *graph.Node, backward bool) []*graph.Node {
	sequences, zero := []*graph.Node{c.sound(xs)}, c.g.Int(0)
	var lengths *graph.Node
	if c.has(4) {
		// Taking each length from the possible ones fails the run for any other.
		lengths = c.g.Iota(xs.Dim(0).Add(1)).Take(c.shaped(c.typedInput(4, ir.Signed), xs.Dim(1)), 0).Unsqueeze(1)
		sequences = append(sequences, c.g.Iota(xs.Dim(0)))
	}
	inOrder := func(x *graph.Node) *graph.Node {
		if backward {
			return x.Step(0, -1)
		}
		return x
	}
	final, ys := graph.Scan(state, mapped(sequences, inOrder), func(state, x []*graph.Node) (next, y []*graph.Node) {
		if next = step(state, x[0]); lengths == nil {
			return next, next[:1]
		}
		within := x[1].Less(lengths)
		y = []*graph.Node{within.Where(next[0], zero)}
		return mapped(span(0, len(state)), func(k int) *graph.Node { return within.Where(next[k], state[k]) }), y
	})
	if lengths != nil {
		final = mapped(final, func(last *graph.Node) *graph.Node { return lengths.Equal(zero).Where(zero, last) })
	}
	return append(mapped(ys, inOrder), final...)
}

// clipped returns f after the layer's clip, if it has one.
func (c *call) clipped(f activation) activation {
	if c.attribute("clip", schema.Attribute_FLOAT) == nil {
		return f
	}
	limit := c.scalar("clip", 0)
	return func(x *graph.Node) *graph.Node { return f(x.Minimum(limit).Maximum(limit.Neg())) }
}

// activations returns those of each direction in turn. Each that has an alpha or a beta takes the next of that list.
func (c *call) activations(defaults []string, directions int) []activation {
	names := slices.Repeat(defaults, directions)
	if given := c.attribute("activations", schema.Attribute_STRINGS).GetStrings(); len(given) > 0 {
		// RNN's default is two, whatever its direction.
		c.require(len(given) == len(names) || len(defaults) == 1 && len(given) == 2, "it takes %d activations, not %d", len(names), len(given))
		names = mapped(given[:len(names)], func(name []byte) string { return string(name) })
	}
	taker := func(name string) func(fallback float64) *graph.Node {
		values := c.attribute(name, schema.Attribute_FLOATS).GetFloats()
		return func(value float64) *graph.Node {
			if len(values) > 0 {
				value, values = float64(values[0]), values[1:]
			}
			return c.g.Const(tensor.Scalar(float32(value))).Cast(widened(c.input(0)).DType())
		}
	}
	alpha, beta := taker("activation_alpha"), taker("activation_beta")
	return mapped(names, func(name string) activation { return c.activation(name, alpha, beta) })
}

func (c *call) activation(name string, alpha, beta func(fallback float64) *graph.Node) activation {
	switch strings.ToLower(name) {
	case "relu":
		return (*graph.Node).Relu
	case "tanh":
		return (*graph.Node).Tanh
	case "sigmoid":
		return (*graph.Node).Sigmoid
	case "softplus":
		return (*graph.Node).Softplus
	case "softsign":
		return softsign
	case "affine":
		a, b := alpha(1), beta(0)
		return func(x *graph.Node) *graph.Node { return x.Mul(a).Add(b) }
	case "leakyrelu":
		a := alpha(0.01)
		return func(x *graph.Node) *graph.Node { return isNegative(x).Where(x.Mul(a), x) }
	case "thresholdedrelu":
		a := alpha(1)
		return func(x *graph.Node) *graph.Node { return x.Greater(a).Where(x, c.g.Int(0)) }
	case "scaledtanh":
		a, b := alpha(1), beta(1)
		return func(x *graph.Node) *graph.Node { return x.Mul(b).Tanh().Mul(a) }
	case "hardsigmoid":
		a, b := alpha(0.2), beta(0.5)
		return func(x *graph.Node) *graph.Node { return x.Mul(a).Add(b).Maximum(c.g.Int(0)).Minimum(c.g.Int(1)) }
	case "elu":
		a := alpha(1)
		return func(x *graph.Node) *graph.Node { return exponentialLinear(x, a) }
	}
	c.check(malformed("there is no activation %.40q", name))
	return nil
}
