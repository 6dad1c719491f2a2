package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
)

// readers is what lowering needs to know, ahead of time, of the nodes that read one.
type readers struct {
	count int
	// goal says that the node is an output or a variable's new value.
	goal bool
	// beyondEpilogue says that a reader cannot run in the node's own loop: it is not elementwise, or it waits for a
	// later product or reduction.
	beyondEpilogue bool
	// after is the ID of the last node that this one waits for, among those that are not elementwise, views or leaves.
	after int
	// spread is the size of the largest node that elementwise ops and views make of this one.
	spread int
}

func findReaders(f ir.Func, nodes []*ir.Node, shapes *ir.Shapes) map[*ir.Node]readers {
	table := make(map[*ir.Node]readers, len(nodes))
	for _, n := range nodes {
		if n.Op == ir.Var { // whose first value is no part of a run
			continue
		}
		class, after := n.Op.Row().Class, 0
		elementwise := class == ir.Elementwise || class == ir.Comparison
		if !elementwise && class != ir.View && class != ir.Leaf {
			after = n.ID
		}
		for _, arg := range n.Args {
			after = max(after, table[arg].after)
		}
		table[n] = readers{after: after}
		for _, arg := range n.Args {
			r := table[arg]
			r.count, r.beyondEpilogue = r.count+1, r.beyondEpilogue || !elementwise || after > r.after
			table[arg] = r
		}
	}
	for _, n := range slices.Backward(nodes) {
		if class := n.Op.Row().Class; class == ir.Elementwise || class == ir.Comparison || class == ir.View {
			spread := max(table[n].spread, array.Count(shapes.Of(n)))
			for _, arg := range n.Args {
				r := table[arg]
				r.spread = max(r.spread, spread)
				table[arg] = r
			}
		}
	}
	markGoal := func(n *ir.Node) {
		r := table[n]
		r.goal = true
		table[n] = r
	}
	for _, n := range f.Outputs {
		markGoal(n)
	}
	for _, update := range f.Updates {
		markGoal(update.Value)
	}
	return table
}

// restrict takes from a node's operand the freedoms that its readers rule out.
func (r readers) restrict(x operand) operand {
	x.sole = x.sole && r.count == 1 && !r.goal
	x.open = x.open && !r.beyondEpilogue && !r.goal
	return x
}
