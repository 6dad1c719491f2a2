package onnx

import (
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// A controlExport is what the model needs of an If, a Scan or a While, which become ONNX's If, Scan and Loop.
type controlExport struct {
	*ir.Use
	// steps holds those of each of the Bodies.
	steps [][]exportStep
}

// newControlExport finds the steps of n's bodies.
func newControlExport(n *ir.Node, use *ir.Use, constant []bool) (*controlExport, error) {
	c, given := &controlExport{Use: use}, ir.SetOf(n.Control.Params(), n.Captures())
	for _, body := range use.Bodies {
		// A composite's operand may be out of a body's reach, if work on it was moved out of the loop.
		computed := ir.SetOf(body.Nodes)
		steps, err := exportSteps(body.Roots, constant, given, func(m *ir.Node) bool { return given[m] || computed[m] })
		if err != nil {
			return nil, err
		}
		c.steps = append(c.steps, steps)
	}
	return c, nil
}

// write adds n, and gives its Finals and Yields their values.
func (c *controlExport) write(e *exporter, n *ir.Node, operands []exported) {
	states, firsts := pickEach(n.Control.States, c.States), pickEach(operands, c.States)
	var node *schema.Node
	switch n.Op {
	case ir.If:
		branch := func(name string, i int) *schema.Attribute {
			return e.subgraph(name, func() { c.writeBody(e, i, c.Yields) })
		}
		then, otherwise := branch("then_branch", 0), branch("else_branch", 1)
		node = operands[0].op("If").with(then, otherwise).node
	case ir.Scan:
		node = c.scan(e, n, states, slices.Concat(firsts, operands[len(n.Control.States):][:len(n.Control.Slices)]))
	default:
		node = c.loop(e, states, firsts)
	}

	results := slices.Concat(states, c.Yields)
	for len(node.Output) < len(results) {
		node.Output = append(node.Output, e.numberedName(node.GetOpType()))
	}
	result := func(i int) exported {
		return exported{exporter: e, name: node.Output[i], dtype: results[i].Type, node: node}
	}
	for _, final := range c.Finals {
		e.values[final] = result(slices.Index(c.States, final.Step))
	}
	for i, yield := range c.Yields {
		e.values[yield] = result(len(states) + i)
	}
}

func (c *controlExport) scan(e *exporter, n *ir.Node, states []*ir.Node, operands []exported) *schema.Node {
	sequences := len(n.Control.Slices)
	body := e.subgraph("body", func() {
		e.declare(slices.Concat(states, n.Control.Slices)...)
		c.writeBody(e, 0, c.Bodies[0].Roots)
	})
	scan := operands[0].op("Scan", operands[1:]...).with(body, intAttribute("num_scan_inputs", sequences))
	if n.Control.Reverse {
		scan.with(intsAttribute("scan_input_directions", slices.Repeat([]int{1}, sequences)))
	}
	if n.Control.Reverse && len(c.Yields) > 0 {
		scan.with(intsAttribute("scan_output_directions", slices.Repeat([]int{1}, len(c.Yields))))
	}
	return scan.node
}

// loop writes the condition twice, since ONNX's Loop wants it before the first trip and at the end of each.
func (c *controlExport) loop(e *exporter, states []*ir.Node, firsts []exported) *schema.Node {
	cond, nexts := c.Bodies[1].Roots[0], c.Bodies[0].Roots
	condition := func(values []exported) (holds exported) {
		e.withOwnValues(func() {
			for i, state := range states {
				e.values[state] = values[i]
			}
			e.writeSteps(c.steps[1])
			holds = e.values[cond]
		})
		return holds
	}
	body := e.subgraph("body", func() {
		e.declare(&ir.Node{Type: tensor.Int64}, &ir.Node{Type: tensor.Bool}) // the trip's number and its condition
		e.declare(states...)
		e.writeSteps(c.steps[0])
		values := e.valuesOf(nexts)
		e.yield(append([]exported{condition(values)}, values...), append([]*ir.Node{cond}, states...))
	})
	noLimit := exported{exporter: e}
	return noLimit.op("Loop", append([]exported{condition(firsts)}, firsts...)...).with(body).node
}

// writeBody writes a body and its outputs, which have the types of some nodes.
func (c *controlExport) writeBody(e *exporter, i int, types []*ir.Node) {
	e.writeSteps(c.steps[i])
	e.yield(e.valuesOf(c.Bodies[i].Roots), types)
}

// subgraph returns an attribute that holds what fill writes.
func (e *exporter) subgraph(name string, fill func()) *schema.Attribute {
	outer, lengths, inner := e.graph, e.lengths, &schema.Graph{}
	inner.ProtoReflect().SetUnknown(slices.Concat(delimited(graphNameField, []byte(name))...)) // our schema has no name
	e.graph, e.lengths = inner, maps.Clone(lengths)
	e.withOwnValues(fill)
	e.graph, e.lengths = outer, lengths
	return &schema.Attribute{Name: &name, Type: schema.Attribute_GRAPH.Enum(), G: inner}
}

// withOwnValues forgets the values that write gives to nodes. Bodies share nodes, and each has its own values of them.
func (e *exporter) withOwnValues(write func()) {
	values, current := e.values, e.current
	e.values = maps.Clone(values)
	write()
	e.values, e.current = values, current
}

// declare adds inputs to a subgraph.
func (e *exporter) declare(params ...*ir.Node) {
	for _, n := range params {
		e.values[n] = exported{exporter: e, name: e.numberedName("argument"), dtype: n.Type}
		e.graph.Input = append(e.graph.Input, valueInfoOf(e.values[n].name, n))
	}
}

// yield adds outputs to a subgraph, each of which must come from a node of its own there.
func (e *exporter) yield(values []exported, types []*ir.Node) {
	for i, x := range values {
		e.graph.Output = append(e.graph.Output, valueInfoOf(x.op("Identity").name, types[i]))
	}
}

func pickEach[T any](list []T, places []int) []T {
	return mapped(places, func(i int) T { return list[i] })
}
