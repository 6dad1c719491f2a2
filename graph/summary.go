package graph

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	gonum "gonum.org/v1/gonum/graph"

	"github.com/tadpole/tadpole/internal/dag"
	"github.com/tadpole/tadpole/internal/ir"
)

// String returns x's name, dtype and shape, or its error.
func (x *Node) String() string {
	switch n := x.record(); {
	case x.Err() != nil:
		return x.Err().Error()
	case x.literal() && n.Untyped.Int != nil:
		return n.Untyped.Int.String()
	case x.literal():
		return fmt.Sprint(n.Untyped.Float)
	case x.untyped():
		return n.Op.String() + " " + n.Describe()
	default:
		return n.Label() + " " + n.Describe()
	}
}

// String returns a table of the nodes, with the name, shape, primitive op and source line of each.
// It leaves out those that are untyped or have an error.
func (g *Graph) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	rows := []string{"node\tname\tshape\top\tsource\n"}
	for _, n := range g.record().Nodes() {
		name := strconv.Quote(n.Name())
		rows = append(rows, fmt.Sprintf("#%d\t%s\t%s\t%s\t%s\n", n.ID, name[1:len(name)-1], n.Describe(), opText(n), n.Source()))
	}
	_, _ = table.Write([]byte(strings.Join(rows, ""))) // a strings.Builder never fails
	_ = table.Flush()
	return text.String()
}

func opText(n *ir.Node) string {
	parts := []string{n.Op.String()}
	for _, operand := range n.Args {
		parts = append(parts, "#"+strconv.Itoa(operand.ID))
	}
	if len(n.Axes) > 0 {
		parts = append(parts, fmt.Sprintf("axes %v", n.Axes))
	}
	switch {
	case n.Op == ir.Slice:
		parts = append(parts, fmt.Sprintf("from %v step %d", n.Dims[0], n.Step))
	case n.Composite != nil:
		parts = append(parts, fmt.Sprintf("is %s of #%d", n.Composite.Name, n.Composite.Operands[0].ID))
	case n.Window != nil:
		parts = append(parts, fmt.Sprintf("strides %v dilations %v", n.Window.Strides, n.Window.Dilations))
	case n.Op == ir.DimValue:
		parts = append(parts, n.Dims[0].String())
	case n.Op == ir.Const && len(n.Shape) == 0:
		parts = append(parts, n.ScalarText())
	}
	return strings.Join(parts, " ")
}

// Directed returns a read-only view of the nodes built so far, for gonum's algorithms. Its nodes are *Node
// values, and an edge runs from each operand to its user. Ascending IDs are already a topological order.
func (g *Graph) Directed() gonum.Directed {
	nodes := g.record().Nodes()
	view := new(dag.Graph)
	for _, n := range nodes {
		view.Add(wrap(n), ir.IDs(n.Args))
	}
	return view
}
