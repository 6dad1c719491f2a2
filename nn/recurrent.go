package nn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// RecurrentOptions holds the settings of [NewLSTM] and [NewGRU].
type RecurrentOptions struct {
	// Layers is how many are stacked. Zero means 1.
	Layers int
	// Bidirectional gives each layer a second cell, which goes from the last time to the first.
	// The outputs of the two lie side by side.
	Bidirectional bool
	// BatchFirst makes the input and the output [batch, time, width]. The states stay as they are.
	BatchFirst bool
	NoBias     bool
	DType      tensor.DType
}

// Cell holds the variables of one direction of one recurrent layer. The rows of each are those of its gates in
// PyTorch's order: input, forget, candidate and output in an LSTM, and reset, update and candidate in a GRU.
type Cell struct {
	// InputWeight is [gates*hidden, in] and HiddenWeight [gates*hidden, hidden]. A bias is [gates*hidden], or nil for none.
	InputWeight, HiddenWeight, InputBias, HiddenBias *graph.Node
}

// LSTM is a stack of long short-term memory layers.
type LSTM struct {
	// Cells holds each layer's forward cell and then, if it is Bidirectional, its backward one.
	Cells                     []Cell
	Bidirectional, BatchFirst bool
}

// GRU is a stack of layers of gated recurrent units. Its fields are those of an [LSTM].
type GRU struct {
	Cells                     []Cell
	Bidirectional, BatchFirst bool
}

// NewLSTM makes the variables name.weight_ih_l0, name.weight_hh_l0, name.bias_ih_l0 and name.bias_hh_l0, and so on for
// each layer, with the suffix _reverse for a backward cell. They start uniform within 1/sqrt(hidden) of 0.
func NewLSTM(g *graph.Graph, key graph.Key, name string, in, hidden int, o *RecurrentOptions) *LSTM {
	return newRecurrent(g, key, name, in, hidden, 4, o)
}

// NewGRU makes the variables of a GRU, which are named as in [NewLSTM].
func NewGRU(g *graph.Graph, key graph.Key, name string, in, hidden int, o *RecurrentOptions) *GRU {
	return (*GRU)(newRecurrent(g, key, name, in, hidden, 3, o))
}

const maxLayers = 1 << 10

func newRecurrent(g *graph.Graph, key graph.Key, name string, in, hidden, gates int, o *RecurrentOptions) *LSTM {
	o = cmp.Or(o, &RecurrentOptions{})
	b, layers := newBuilder(g, name, o.DType), cmp.Or(o.Layers, 1)
	b.require(in >= 0 && hidden >= 0 && hidden <= math.MaxInt/gates, graph.ErrShape, "the widths %d and %d are out of range", in, hidden)
	if b.require(0 < layers && layers <= maxLayers, graph.ErrValue, "it takes 1 to %d layers, not %d", maxLayers, layers); b.failed != nil {
		layers = 1
	}
	l, suffixes := &LSTM{Bidirectional: o.Bidirectional, BatchFirst: o.BatchFirst}, []string{"", "_reverse"}
	for layer := range layers {
		for _, suffix := range suffixes[:l.directions()] {
			variable := func(member string, columns ...int) *graph.Node {
				return b.uniform(key, fmt.Sprint(member, "_l", layer, suffix), hidden, append([]int{gates * hidden}, columns...)...)
			}
			c := Cell{InputWeight: variable("weight_ih", in), HiddenWeight: variable("weight_hh", hidden)}
			if !o.NoBias {
				c.InputBias, c.HiddenBias = variable("bias_ih"), variable("bias_hh")
			}
			l.Cells = append(l.Cells, c)
		}
		in = hidden * l.directions()
	}
	return l
}

func (l *LSTM) directions() int {
	if l.Bidirectional {
		return 2
	}
	return 1
}

// Apply maps x [time, batch, in] to the last layer's outputs y [time, batch, directions*hidden]. It also returns the
// last hidden states and memories, which start as h0 and c0. Those four are [cells, batch, hidden], and nil means zeros.
func (l *LSTM) Apply(x, h0, c0 *graph.Node) (y, h, c *graph.Node) {
	results := l.apply(x, list(h0, c0), func(cell Cell, x *graph.Node) (*graph.Node, step) {
		return cell.project(x, cell.InputBias, cell.HiddenBias), func(state []*graph.Node, x *graph.Node) []*graph.Node {
			gates := gatesOf(state[0].MatMul(cell.HiddenWeight.Cast(x.DType()).Transpose(1, 0)).Add(x), 4)
			memory := gates[1].Sigmoid().Mul(state[1]).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
			return list(gates[3].Sigmoid().Mul(memory.Tanh()), memory)
		}
	})
	return results[0], results[1], results[2]
}

// Apply is as [LSTM.Apply], with no memories.
func (l *GRU) Apply(x, h0 *graph.Node) (y, h *graph.Node) {
	results := (*LSTM)(l).apply(x, list(h0), func(cell Cell, x *graph.Node) (*graph.Node, step) {
		return cell.project(x, cell.InputBias), func(state []*graph.Node, x *graph.Node) []*graph.Node {
			product := state[0].MatMul(cell.HiddenWeight.Cast(x.DType()).Transpose(1, 0))
			given, recalled := gatesOf(x, 3), gatesOf(plusBias(product, cell.HiddenBias, -1), 3)
			reset, update := given[0].Add(recalled[0]).Sigmoid(), given[1].Add(recalled[1]).Sigmoid()
			candidate := given[2].Add(reset.Mul(recalled[2])).Tanh()
			return list(candidate.Add(update.Mul(state[0].Sub(candidate))))
		}
	})
	return results[0], results[1]
}

// Parameters returns the variables to train.
func (l *LSTM) Parameters() (all []*graph.Node) {
	for _, c := range l.Cells {
		all = append(all, present(c.InputWeight, c.HiddenWeight, c.InputBias, c.HiddenBias)...)
	}
	return all
}

// Parameters returns the variables to train.
func (l *GRU) Parameters() []*graph.Node { return (*LSTM)(l).Parameters() }

// project returns the input's share of the gates, for all times.
func (c Cell) project(x *graph.Node, biases ...*graph.Node) *graph.Node {
	var bias *graph.Node
	for _, b := range present(biases...) {
		if bias != nil {
			b = bias.Add(b)
		}
		bias = b
	}
	return plusBias(x.MatMul(c.InputWeight.Cast(x.DType()).Transpose(1, 0)), bias, -1)
}

func gatesOf(x *graph.Node, count int) []*graph.Node {
	gates, width := make([]*graph.Node, count), x.Dim(-1).FloorDiv(count)
	for i := range gates {
		gates[i] = x.Slice(-1, width.Mul(i), width.Mul(i+1))
	}
	return gates
}

// A step returns a cell's next state, whose first node is its output, from one time's share of the gates.
type step func(state []*graph.Node, x *graph.Node) []*graph.Node

// apply returns the outputs and then each kind of last state. Prepare gives a cell's projected input and its step.
func (l *LSTM) apply(x *graph.Node, initial []*graph.Node, prepare func(Cell, *graph.Node) (*graph.Node, step)) []*graph.Node {
	if failed := l.check(x, initial); failed != nil {
		return slices.Repeat(list(failed), 1+len(initial))
	}
	timeFirst := func(x *graph.Node) *graph.Node {
		if l.BatchFirst {
			return x.Transpose(1, 0, 2)
		}
		return x
	}
	x = timeFirst(x)
	last, sides := make([][]*graph.Node, len(initial)), list()
	for i, cell := range l.Cells {
		state := make([]*graph.Node, len(initial))
		for k, given := range initial {
			shape := []any{len(l.Cells), x.Dim(1), cell.HiddenWeight.Dim(-1)}
			state[k] = cmp.Or(given, x.Graph().Zeros(x.DType(), shape...)).BroadcastTo(shape...).Slice(0, i, i+1).Squeeze(0)
		}
		inOrder := func(x *graph.Node) *graph.Node {
			if i%l.directions() == 1 {
				return x.Step(0, -1)
			}
			return x
		}
		projected, step := prepare(cell, inOrder(x))
		final, ys := graph.Scan(state, list(projected), func(state, x []*graph.Node) (next, y []*graph.Node) {
			next = step(state, x[0])
			return next, next[:1]
		})
		for k := range last {
			last[k] = append(last[k], final[k])
		}
		if sides = append(sides, inOrder(ys[0])); len(sides) == l.directions() {
			x, sides = graph.Concat(-1, sides...), nil
		}
	}
	results := list(timeFirst(x))
	for _, states := range last {
		results = append(results, graph.Stack(0, states...))
	}
	return results
}

// check returns nil, or a node that says why the layers cannot be applied.
func (l *LSTM) check(x *graph.Node, initial []*graph.Node) *graph.Node {
	operands := append(list(x), present(slices.Clone(initial)...)...)
	switch {
	case len(l.Cells) == 0 || len(l.Cells)%l.directions() != 0:
		return refuse(operands, graph.ErrNode, "it has %d cells for %d directions", len(l.Cells), l.directions())
	case !ir.Floats.Has(x.DType()):
		return refuse(operands, graph.ErrDType, "it takes floats; use Cast")
	case slices.ContainsFunc(operands, func(x *graph.Node) bool { return x.Rank() != 3 }):
		return refuse(operands, graph.ErrShape, "its input and its states must have rank 3")
	}
	return nil
}
