package ir

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/tensor"
)

// A length that depends on data is a named dim that a Measure gives. Plans are made for known lengths, so a Func that
// has such dims runs in stages. Each computes some of the lengths, and hands on the values that later stages read.

// maxStages bounds how many such lengths may each depend on the one before.
const maxStages = 256

// Measure returns a new dim whose value is that of count, an Int64 scalar.
func (g *Graph) Measure(count *Node) Dim {
	if err := g.CheckOperands([]*Node{count}); err != nil {
		return BadDim(err)
	}
	name := fmt.Sprint("count", count.ID)
	for g.dims[name].expr != nil {
		name += "_"
	}
	d := g.Dim(name)
	if err := g.Add(&Node{Op: Measure, Args: []*Node{count}, Dims: []Dim{d}}).Err; err != nil {
		return BadDim(err)
	}
	return d
}

// HasMeasures reports whether any length in g depends on data. It is safe while another goroutine builds.
func (g *Graph) HasMeasures() bool { return g != nil && g.measures.Load() }

func (c *checker) measure() {
	c.Type, c.Shape = tensor.Int64, nil
	c.typed(c.Args[0], "the length", 1<<tensor.Int64)
	c.rank(c.Args[0].Shape, "the length", 0)
	if len(c.Dims) != 1 || c.Dims[0].symbol() == nil || c.Dims[0].symbol().input != nil {
		c.fail(ErrShape, "it gives one named dim, which nothing else gives")
	}
	c.Graph.measures.Store(true)
}

// Measures returns the nodes that give those of n's dims that depend on data.
func (n *Node) Measures() (measures []*Node) {
	for _, dims := range [...][]Dim{n.Shape, n.Dims} {
		for _, d := range dims {
			for _, s := range d.symbols() {
				if s.input != n && s.input.Op == Measure {
					measures = append(measures, s.input)
				}
			}
		}
	}
	return measures
}

// IsMeasured reports whether d depends on data.
func (d Dim) IsMeasured() bool {
	return slices.ContainsFunc(d.symbols(), func(s *symbol) bool { return s.input.Op == Measure })
}

// A Stage is a part of a Func that runs before the rest.
type Stage struct {
	Func
	// Gives holds for each output the node that later stages are given it as: a Measure, or the output itself.
	Gives []*Node
}

// Stages returns the stages that must run before f, and the nodes that they give it.
func Stages(f Func) (stages []Stage, given []*Node, err error) {
	for {
		f.Given = slices.Clip(given)
		nodes := Needed(f)
		first := slices.IndexFunc(nodes, func(n *Node) bool { return n.Op == Measure })
		if first < 0 {
			return stages, given, nil
		}
		if len(stages) == maxStages {
			return nil, nil, nodes[first].Errorf(ErrShape, "over %d lengths each depend on the one before", maxStages)
		}
		top, err := Expand(nodes)
		if err != nil {
			return nil, nil, err
		}
		stage := nextStage(f, top)
		if len(stage.Outputs) == 0 {
			return nil, nil, nodes[first].Errorf(ErrShape, "the length depends on a loop or a branch that uses it")
		}
		stages, given = append(stages, stage), append(given, stage.Gives...)
	}
}

// nextStage returns the stage that computes every length that waits for no other. Top is what f needs.
func nextStage(f Func, top *Body) Stage {
	stage, isGiven, waits := Stage{Func: Func{Given: f.Given}}, SetOf(f.Given), map[*Node]bool{}
	later := slices.Clone(f.Outputs)
	for _, update := range f.Updates {
		later = append(later, update.Value)
	}
	lacksLength := func(n *Node) bool {
		return slices.ContainsFunc(n.Measures(), func(m *Node) bool { return !isGiven[m] })
	}
	for _, n := range top.Nodes {
		waits[n] = slices.ContainsFunc(operandsOf(n), func(arg *Node) bool { return waits[arg] }) || lacksLength(n)
		if n.Control != nil {
			waits[n] = waits[n] || slices.ContainsFunc(n.BodyReferences(), lacksLength)
			for _, body := range top.Uses[n].Bodies {
				body.Each(func(b *Body) { waits[n] = waits[n] || slices.ContainsFunc(b.Nodes, lacksLength) })
			}
		}
		if n.Op == Measure && waits[n] {
			later = append(later, n)
		} else if n.Op == Measure {
			stage.Outputs, stage.Gives = append(stage.Outputs, n.Args[0]), append(stage.Gives, n)
		}
	}
	computed := SetOf(Needed(stage.Func))
	isHandedOn := func(n *Node) bool {
		class := n.Op.Row().Class
		cheap := class == Leaf || class == View || !n.fed && class != Structural // or else folded
		return !cheap && n.Control == nil && (computed[n] || n.IsResult() && computed[n.Args[0]] && !waits[n])
	}
	_, boundary := Reach(later, operandsOf, func(n *Node) bool { return isGiven[n] || isHandedOn(n) })
	for _, n := range boundary {
		if !isGiven[n] {
			stage.Outputs, stage.Gives = append(stage.Outputs, n), append(stage.Gives, n)
		}
	}
	return stage
}
