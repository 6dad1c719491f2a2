package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
)

// compositeName returns the name of the composite op that n marks, or "". Most of the library's gradient rules
// mark one too.
func compositeName(n *ir.Node) string {
	switch mark := n.Gradient; {
	case n.Composite != nil:
		return n.Composite.Name
	case mark == nil || len(mark.Of) == 0 || slices.Contains([]string{"Stop", "Custom", "FirstMax"}, mark.Rule):
		return ""
	default:
		return mark.Rule
	}
}

// marks maps each node of a decomposition to the mark of the outermost composite that it is part of.
type marks map[*ir.Node]*ir.Node

func findMarks(nodes []*ir.Node) marks {
	m := marks{}
	for _, n := range slices.Backward(nodes) {
		mark := m[n]
		if mark == nil && compositeName(n) != "" {
			mark = n
		}
		for _, arg := range n.Args {
			if mark != nil && m[arg] == nil && builtFor(mark, arg) {
				m[arg] = mark
			}
		}
	}
	return m
}

// builtFor reports whether n, which a mark's decomposition reads, was built by the same call.
func builtFor(mark, n *ir.Node) bool {
	var operands []*ir.Node
	if mark.Composite != nil {
		operands = mark.Composite.Operands
	} else {
		operands = mark.Gradient.Of[:1] // the rest may lie within
	}
	return n.Site() == mark.Site() && n.ID > operands[0].ID && !slices.Contains(operands, n)
}

// writtenAs returns the user's word for the work that n is part of: a method of package graph, an ONNX op,
// a composite within a layer, or else the layer or optimiser, as "Adam" for "optim.Adam.Updates".
func (m marks) writtenAs(n *ir.Node) string {
	called := strings.Split(n.Site().Called, ".")
	isLayer := len(called) > 1 && (called[0] == "nn" || called[0] == "optim")
	switch last := called[len(called)-1]; {
	case !isLayer && last != "" && last != "Grad": // an ONNX op may have a domain before it
		return last
	case m[n] != nil:
		return compositeName(m[n])
	case compositeName(n) != "":
		return compositeName(n)
	case isLayer:
		return called[1]
	}
	return n.Op.String()
}

// written returns the words for a step's nodes. Those from one place in the source come once.
func (m marks) written(nodes []*ir.Node) []string {
	type call struct {
		word string
		site ir.Site
	}
	words, seen := []string{}, map[call]bool{}
	for _, n := range nodes {
		if c := (call{m.writtenAs(n), n.Site()}); computes(n) && !seen[c] {
			words, seen[c] = append(words, c.word), true
		}
	}
	return words
}

func computes(n *ir.Node) bool { return n.Op.Row().Class != ir.Leaf && n.Op != ir.Identity }

func convolves(n *ir.Node) bool {
	return n.Op == ir.Conv || n.Op == ir.ConvTranspose || n.Op == ir.ConvKernel
}

func multiplies(n *ir.Node) bool { return n.Op == ir.MatMul || convolves(n) }

func reduces(n *ir.Node) bool {
	class := n.Op.Row().Class
	return class == ir.Reduction || class == ir.IndexReduction
}

// chief returns the node that a step is known by: the last product, or else the last reduction, or else the last of all.
// A step that mostly copies, such as one that appends a product's result to a long cache, is known by its Concat.
func chief(s *plan.Step) *ir.Node {
	joins := func(n *ir.Node) bool { return n.Op == ir.Concat && mostlyCopies(s) }
	for _, qualifies := range []func(*ir.Node) bool{joins, multiplies, reduces, func(*ir.Node) bool { return true }} {
		for _, n := range slices.Backward(s.Nodes) {
			if qualifies(n) {
				return n
			}
		}
	}
	return nil
}

// mostlyCopies reports whether the longest of a step's loops loads and stores, and computes nothing.
func mostlyCopies(s *plan.Step) bool {
	if len(s.Kernels) == 0 {
		return false
	}
	all := func(k *loop.Kernel) float64 { return points(k, ^loop.AxisSet(0)) }
	longest := slices.MaxFunc(s.Kernels, func(a, b *loop.Kernel) int { return cmp.Compare(all(a), all(b)) })
	return hasForm(longest, loop.Load) && !hasForm(longest, loop.Apply) && !hasForm(longest, loop.Reduce)
}

func hasForm(k *loop.Kernel, form loop.Form) bool {
	return slices.ContainsFunc(k.Values, func(v *loop.Value) bool { return v.Form == form })
}
