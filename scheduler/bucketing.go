package scheduler

import (
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
)

// A bucketing chooses, for a program, the longer lengths whose plan will serve those of a run. The choice follows
// from the lengths alone, so a result never depends on what ran before.
type bucketing struct {
	plan.Bucketing
	// dims holds the named dims that may be padded, and batches those that are only if no other is.
	dims, batches []ir.Dim
	checks        []ir.Condition
	// work estimates a run's cycles, and copies those of moving feeds and results to and from padded memory.
	work, copies []term
}

// A term is so many cycles for each element of a shape.
type term struct {
	cycles float64
	shape  []ir.Dim
}

// newBucketing returns nil if each of f's lengths should have its own plan.
func newBucketing(f ir.Func, policy plan.Bucketing) *bucketing {
	nodes := ir.Needed(f)
	if policy.Step == 0 || len(nodes) < policy.FewestNodes || slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.Op == ir.Measure }) {
		return nil
	}
	b := &bucketing{Bucketing: policy}
	for _, n := range nodes {
		if n.Op == ir.Input {
			b.addDims(n)
		}
	}
	b.dims = slices.DeleteFunc(b.dims, func(d ir.Dim) bool { return slices.ContainsFunc(b.batches, d.Equal) })
	if len(f.Updates) > 0 { // a training loop keeps to one batch size
		b.batches = nil
	}
	if len(b.dims)+len(b.batches) == 0 {
		return nil
	}

	var checks ir.Conditions
	var work, copies terms
	for _, n := range nodes {
		checks.AddChecks(n)
		work.addNode(n)
		if n.Op == ir.Input {
			copies.add(1, n.Shape)
		}
	}
	for _, n := range f.Outputs {
		copies.add(1, n.Shape)
	}
	b.checks, b.work, b.copies = checks.List, work.list, slices.DeleteFunc(copies.list, func(t term) bool { return len(t.shape) == 0 })
	return b
}

func (b *bucketing) addDims(input *ir.Node) {
	for axis, d := range input.FedDims() {
		list := &b.dims
		if axis == 0 && len(input.Shape) > 1 {
			list = &b.batches
		}
		if _, named := d.Name(); named && !slices.ContainsFunc(*list, d.Equal) {
			*list = append(*list, d)
		}
	}
}

// terms sums those with the same named lengths.
type terms struct {
	list  []term
	place map[string]int
}

func (t *terms) add(cycles float64, shape []ir.Dim) {
	var named []ir.Dim
	key := ""
	for _, d := range shape {
		if length, static := d.Static(); static {
			cycles *= float64(length)
		} else {
			named, key = append(named, d), fmt.Sprint(key, d, ",")
		}
	}
	if _, seen := t.place[key]; !seen {
		if t.place == nil {
			t.place = map[string]int{}
		}
		t.place[key], t.list = len(t.list), append(t.list, term{shape: named})
	}
	t.list[t.place[key]].cycles += cycles
}

func (t *terms) addNode(n *ir.Node) {
	const perProduct, perWeight, perInstruction, perNode = 1.0 / 24, 1, 1.0 / 16, 200
	switch row := n.Op.Row(); {
	case n.Op == ir.MatMul:
		t.add(perProduct, append(slices.Clone(n.Shape), n.Args[0].Shape[len(n.Args[0].Shape)-1]))
		t.add(perWeight, n.Args[1].Shape)
	case n.Op == ir.Conv || n.Op == ir.ConvTranspose:
		t.add(perProduct, slices.Concat(n.Shape, n.Args[1].Shape[1:]))
	case row.Class == ir.Reduction || row.Class == ir.IndexReduction:
		t.add(perInstruction*float64(row.Cost), n.Args[0].Shape)
	case row.Class != ir.Leaf && row.Class != ir.View:
		t.add(perInstruction*float64(max(row.Cost, 1)), n.Shape)
		t.add(perNode, nil)
	}
}

func cycles(terms []term, lengths *ir.Binding) (total float64) {
	for _, t := range terms {
		for _, d := range t.shape {
			length, _ := lengths.Eval(d) // 0 for a dim of outputs that this run does not fetch
			t.cycles *= float64(length)
		}
		total += t.cycles
	}
	return total
}

// A choice is the working memory of choose, and its result.
type choice struct {
	// actual holds a run's lengths, and room those of its plan. They differ in the dims that are listed.
	actual, room ir.Binding
	dims         []ir.Dim
}

// choose fills in the widest bucket that wastes little, given the actual lengths in both of c's bindings.
// It reports false if there is none, or if the lengths are the longest of theirs and so need no padding.
func (b *bucketing) choose(c *choice) bool {
	least := math.MaxInt
	c.dims = c.dims[:0]
	for _, candidates := range [...][]ir.Dim{b.dims, b.batches} {
		for _, d := range candidates {
			if length, bound := c.actual.Eval(d); bound && length > b.Step && length < math.MaxInt32 {
				c.dims, least = append(c.dims, d), min(least, length)
			}
		}
		if len(c.dims) > 0 {
			break
		}
	}
	if len(c.dims) == 0 {
		return false
	}
	width := 8 * b.Step
	for 8*width <= least {
		width *= 2
	}
	for ; width >= b.Step; width /= 2 {
		// Lengths that must keep their differences, as a decoder's past and total do, all gain what the least does.
		for _, together := range [...]bool{false, true} {
			// set gives room the bucket's longest lengths less below, and reports whether the longest are not the run's.
			set := func(below int) (padded bool) {
				for _, d := range c.dims {
					length, _ := c.actual.Eval(d)
					gain := -length & (width - 1)
					if together {
						gain = -least & (width - 1)
					}
					c.room.Set(d, length+gain-below)
					padded = padded || gain > 0
				}
				return padded
			}
			set(width - 1)
			shortest := cycles(b.work, &c.room)
			padded := set(0)
			if c.room.Satisfies(b.checks) && cycles(b.work, &c.room)+cycles(b.copies, &c.room) <= (1+b.Waste)*shortest {
				return padded
			}
		}
	}
	return false
}
