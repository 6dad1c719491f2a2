package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// maxSubgraphNodes bounds the nodes of subgraphs that one import builds. An unrolled loop builds its own many times.
const maxSubgraphNodes = 1 << 18

// A subgraph is a branch or the body of a loop. Its Model has only its nodes, among which its weights are Constants.
type subgraph struct {
	*Model
	declared *schema.Graph
	// free lists the names that it takes from outside.
	free []string
}

// linkSubgraphs gives each subgraph of some nodes a Model, and returns the nodes with all those inside them.
func (m *Model) linkSubgraphs(nodes []*schema.Node) (all []*schema.Node) {
	for _, n := range nodes {
		all = append(all, n)
		for _, a := range n.Attribute {
			if a.G == nil || m.subgraphs[a.G] != nil {
				continue
			}
			inner := &Model{opset: m.opset, inlinedOpsets: m.inlinedOpsets, tensors: m.tensors, subgraphs: m.subgraphs}
			inner.nodes = slices.Concat(weightConstants(a.G), sparseConstants(a.G), a.G.Node)
			m.subgraphs[a.G] = &subgraph{inner, a.G, slices.Compact(slices.Sorted(slices.Values(freeNames(a.G))))}
			inner.link(a.G)
			all = append(all, inner.linkSubgraphs(inner.nodes)...)
			m.fault = cmp.Or(m.fault, inner.fault)
		}
	}
	return all
}

// weightConstants returns a Constant node for each of a subgraph's weights that no input takes the place of.
func weightConstants(g *schema.Graph) (nodes []*schema.Node) {
	isInput := map[string]bool{}
	for _, input := range g.Input {
		isInput[input.GetName()] = true
	}
	for _, t := range g.Initializer {
		if !isInput[t.GetName()] {
			nodes = append(nodes, constantNode(t.GetName(), &schema.Attribute{Name: new("value"), T: t}))
		}
	}
	return nodes
}

func (c *call) subgraph(name string) *subgraph {
	s := c.subgraphs[c.required(name, schema.Attribute_GRAPH).G]
	c.require(s != nil, "attribute %q holds no graph", name)
	return s
}

// instantiate builds a subgraph on some inputs, and returns its outputs. In a loop, trip tells the random ops apart.
func (c *call) instantiate(s *subgraph, trip *graph.Node, inputs ...*graph.Node) []*graph.Node {
	c.require(len(inputs) == len(s.declared.Input), "a subgraph takes %d inputs, but gets %d", len(s.declared.Input), len(inputs))
	if *c.subgraphNodes += 1 + len(s.nodes) + len(s.free) + len(inputs); *c.subgraphNodes > maxSubgraphNodes {
		c.check(unsupported("its subgraphs come to over %d nodes, with those of unrolled loops", maxSubgraphNodes))
	}
	inner := *c.importer
	inner.Model, inner.measured = s.Model, nil
	inner.values, inner.foldable, inner.packed = map[string]*graph.Node{}, map[string]convolution{}, map[string]integerType{}
	inner.rootKey = func() graph.Key { // the names inside two subgraphs may be the same
		key := c.rootKey().Split(fmt.Sprint("subgraph ", c.node.Output))
		if trip == nil {
			return key
		}
		return key.At(trip)
	}
	for _, name := range s.free {
		if name == "" {
			continue
		}
		x, err := c.value(name)
		c.check(err)
		if inner.values[name] = x; c.packed[name].bits != 0 {
			inner.packed[name] = c.packed[name]
		}
	}
	for i, input := range s.declared.Input {
		inner.values[input.GetName()] = c.sound(inputs[i])
	}

	for _, n := range s.nodes {
		if err := inner.addNode(n); err != nil {
			panic(failure{err})
		}
	}
	c.measured = append(c.measured, inner.measured...)
	return mapped(s.declared.Output, func(output *schema.ValueInfo) *graph.Node {
		y, err := inner.value(output.GetName())
		if t := inner.packed[output.GetName()]; t.bits != 0 {
			err = unsupported("a subgraph returns integers of %d bits", t.bits)
		}
		c.check(err)
		return y
	})
}

// noteDeciders adds the names of the values whose elements the nodes need while they are imported. With steering it
// also adds those that choose a branch or a number of trips, which can be imported as they are, but may not suit each.
func (m *Model) noteDeciders(decides map[string]bool, steering bool) {
	for _, n := range slices.Backward(m.nodes) {
		op := ops[n.GetOpType()]
		passesOn := slices.ContainsFunc(n.Output, func(name string) bool { return decides[name] })
		for _, a := range n.Attribute {
			if s := m.subgraphs[a.G]; s != nil {
				passesOn = s.noteDeciders(decides, passesOn, steering) || passesOn
			}
		}
		for i, name := range n.Input {
			if name != "" && (op.needsValue(i) || passesOn && !op.ignoresValue(i) || steering && slices.Contains(op.steering, i)) {
				decides[name] = true
			}
		}
	}
}

// noteDeciders adds the names from outside that the subgraph needs, and with steering reports whether it needs an input.
func (s *subgraph) noteDeciders(decides map[string]bool, outputsDecide, steering bool) bool {
	inner := map[string]bool{}
	for _, output := range s.declared.Output {
		inner[output.GetName()] = outputsDecide
	}
	s.Model.noteDeciders(inner, steering)
	for _, name := range s.free {
		decides[name] = decides[name] || inner[name]
	}
	return steering && slices.ContainsFunc(s.declared.Input, func(v *schema.ValueInfo) bool { return inner[v.GetName()] })
}

// steeringInputs returns the inputs that a Runner takes as constants once it imports the model for particular feeds.
// They are those that must be, and the integers and bools of at most one axis that steer its control flow.
func (m *Model) steeringInputs() map[string]bool {
	steers, fixed := map[string]bool{}, map[string]bool{}
	m.noteDeciders(steers, true)
	for _, v := range m.inputs {
		small := len(v.Shape) == 0 || len(v.Shape) == 1 && v.Shape[0].Name == ""
		fixed[v.Name] = v.Constant || steers[v.Name] && !isFloat(v.DType) && small
	}
	return fixed
}
