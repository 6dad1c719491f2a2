package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// link puts the nodes in an order in which they can be built, and notes who makes and who reads each value.
// ONNX demands such an order, but tools that edit models break it. A file that has one keeps it.
func (m *Model) link(g *schema.Graph) {
	m.producer, m.readers = map[string]*schema.Node{}, map[string]int{}
	for _, n := range m.nodes {
		for _, name := range n.Output {
			if name != "" && m.producer[name] == nil {
				m.producer[name] = n
			}
		}
	}
	for _, output := range g.Output {
		m.readers[output.GetName()]++
	}

	sorted, placed := make([]*schema.Node, 0, len(m.nodes)), map[*schema.Node]bool{}
	awaited, waiting := map[*schema.Node]int{}, map[*schema.Node][]*schema.Node{}
	for _, n := range m.nodes {
		for _, name := range namesRead(n) {
			m.readers[name]++
			if source := m.producer[name]; source != nil && !placed[source] {
				awaited[n]++
				waiting[source] = append(waiting[source], n)
			}
		}
		if awaited[n] > 0 {
			continue
		}
		next := len(sorted)
		for sorted = append(sorted, n); next < len(sorted); next++ {
			placed[sorted[next]] = true
			for _, reader := range waiting[sorted[next]] {
				if awaited[reader]--; awaited[reader] == 0 {
					sorted = append(sorted, reader)
				}
			}
		}
	}
	if stuck := slices.IndexFunc(m.nodes, func(n *schema.Node) bool { return !placed[n] }); stuck >= 0 {
		m.fault = malformed("%s depends on a cycle of nodes", m.nodes[stuck].GetName())
		return
	}
	m.nodes = sorted
}

// namesRead returns a node's inputs, and the names that its subgraphs take from outside.
func namesRead(n *schema.Node) []string {
	names := slices.Clone(n.Input)
	for _, a := range n.Attribute {
		if a.G != nil {
			names = append(names, freeNames(a.G)...)
		}
	}
	return names
}

func freeNames(g *schema.Graph) []string {
	local, names := map[string]bool{}, mapped(g.Output, (*schema.ValueInfo).GetName)
	for _, name := range slices.Concat(mapped(g.Input, (*schema.ValueInfo).GetName), mapped(g.Initializer, (*schema.Tensor).GetName)) {
		local[name] = true
	}
	for _, n := range slices.Concat(sparseConstants(g), g.Node) {
		names = append(names, namesRead(n)...)
		for _, name := range n.Output {
			local[name] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return local[name] })
}

// producedBy returns the node that makes a value, or nil unless it is one of the ops.
func (m *Model) producedBy(name string, ops ...string) *schema.Node {
	if n := m.producer[name]; slices.Contains(ops, n.GetOpType()) {
		return n
	}
	return nil
}
