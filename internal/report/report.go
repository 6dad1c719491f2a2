// Package report gathers what users are told of a plan, for its text, its JSON and its pictures alike.
//
// The JSON names here are a stored format: add to them freely, but change one only with Version.
package report

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
)

// Version is that of the JSON form.
const Version = 1

// Plan is the facts of a plan. Steps and buffers are listed by ID. Its slices may be the plan's: do not change them.
type Plan struct {
	Version    int    `json:"version"`
	ID         string `json:"id"`
	Device     string `json:"device"`
	ArenaBytes int    `json:"arenaBytes"`
	// PeakBytes is the most that the temporaries hold at once, first during PeakStep, if steps run in order.
	PeakBytes int `json:"peakBytes"`
	PeakStep  int `json:"peakStep"`
	// Folded counts the constants that were computed once, when the plan was loaded.
	Folded int `json:"foldedConstants"`
	// Lengths holds the length that each named dim was planned for. TrueLengths holds the feeds' lengths of those
	// that the plan reads as it runs, and pads.
	Lengths     map[string]int `json:"lengths,omitempty"`
	TrueLengths map[string]int `json:"trueLengths,omitempty"`
	Steps       []Step         `json:"steps"`
	Buffers     []Buffer       `json:"buffers"`
	Nodes       []Node         `json:"nodes"`
	Profile     *Profile       `json:"profile,omitempty"`
	// Runs is how often a body ran in the profiled run.
	Runs *int `json:"runs,omitempty"`
}

// Buffer is memory that steps read or write.
type Buffer struct {
	ID int `json:"id"`
	// Home is "temporary", "feed", "result", "variable", "constant" or, within one tile, "scratch".
	Home string `json:"home"`
	// Name is that of the variable, or else of the node.
	Name    string `json:"name,omitempty"`
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Strides []int  `json:"strides"`
	Bytes   int    `json:"bytes"`
	// Layout is "channels last" if the planner put axis 1 innermost.
	Layout string `json:"layout,omitempty"`
	// Offset is a temporary's place in the arena.
	Offset *int `json:"offset,omitempty"`
	// Node is the node whose value this is, or on whose behalf it was made.
	Node      *int `json:"node,omitempty"`
	FirstStep int  `json:"firstStep"`
	LastStep  int  `json:"lastStep"`
}

// Node is one of the graph's nodes that the plan needs, with its inferred shape.
type Node struct {
	ID    int    `json:"id"`
	Op    string `json:"op"`
	Name  string `json:"name,omitempty"`
	Scope string `json:"scope,omitempty"`
	// Called is the builder's method, where the node is only a part of it.
	Called string `json:"called,omitempty"`
	// Written is the user's word for the work that the node is part of, unless that is Op.
	Written string `json:"written,omitempty"`
	// Composite names the op that an Identity stands for. PartOf is the outermost such node that this one was built for.
	Composite string `json:"composite,omitempty"`
	PartOf    *int   `json:"partOf,omitempty"`
	DType     string `json:"dtype"`
	Shape     []int  `json:"shape"`
	Args      []int  `json:"args,omitempty"`
	Axes      []int  `json:"axes,omitempty"`
	// Picks holds the nodes inside bodies that give an If's or a loop's results, next states and condition.
	Picks []int `json:"picks,omitempty"`
	// Layout is as for a Buffer.
	Layout string `json:"layout,omitempty"`
	// Value is that of a scalar constant.
	Value  string `json:"value,omitempty"`
	Source string `json:"source,omitempty"`
}

// Of returns the facts of p, in time about linear in its size.
func Of(p *plan.Plan) *Plan {
	r := &Plan{
		Version: Version, ID: p.ID.String(), Device: p.Device, ArenaBytes: p.ArenaBytes, Folded: len(p.Folded),
		Lengths: p.Lengths, TrueLengths: p.TrueLengths,
		Steps: make([]Step, len(p.Steps)), Buffers: make([]Buffer, len(p.Buffers)), Nodes: make([]Node, len(p.Nodes)),
	}
	marks := findMarks(p.Nodes)
	for i, buffer := range p.Buffers {
		r.Buffers[i] = bufferOf(p, buffer)
	}
	for i, node := range p.Nodes {
		r.Nodes[i] = nodeOf(node, p.Shapes[i], marks)
		if p.ChannelsLast[i] {
			r.Nodes[i].Layout = channelsLast
		}
	}
	for i, step := range p.Steps {
		r.Steps[i] = stepOf(step, marks)
		r.Steps[i].Transposes = r.transposition(r.Steps[i])
	}
	r.PeakBytes, r.PeakStep = peak(p)
	if p.Profile != nil {
		r.addProfile(p.Profile)
		r.addInnerTimes(p, p.Profile)
	}
	return r
}

func peak(p *plan.Plan) (bytes, step int) {
	live, sizes := 0, map[int]int{} // by offset, so that a buffer and the one written over it count once
	for _, s := range p.Steps {
		temporaries := slices.DeleteFunc(slices.Clone(s.Buffers), func(b *plan.Buffer) bool {
			return b.Home != plan.Temporary || b.Bytes() == 0
		})
		for _, b := range temporaries {
			live += b.Bytes() - sizes[b.Offset]
			sizes[b.Offset] = b.Bytes()
		}
		if live > bytes {
			bytes, step = live, s.ID
		}
		for _, b := range temporaries {
			live -= sizes[b.Offset]
			delete(sizes, b.Offset)
		}
		for _, b := range temporaries {
			if b.Last > s.ID {
				live += b.Bytes() - sizes[b.Offset]
				sizes[b.Offset] = b.Bytes()
			}
		}
	}
	return bytes, step
}

// Node returns the node with that ID, or an empty one if the plan has none.
func (r *Plan) Node(id int) Node {
	if i, found := slices.BinarySearchFunc(r.Nodes, id, func(n Node, id int) int { return n.ID - id }); found {
		return r.Nodes[i]
	}
	return Node{}
}

func bufferOf(p *plan.Plan, b *plan.Buffer) Buffer {
	layout, isChannelsLast := knownLayout(p, b)
	r := Buffer{
		ID: b.ID, Home: b.Home.String(), DType: b.Type.String(), Shape: list(layout.Dims), Strides: list(layout.Strides),
		Bytes: b.Bytes(), FirstStep: b.First, LastStep: b.Last,
	}
	if isChannelsLast {
		r.Layout = channelsLast
	}
	if b.Home == plan.Temporary {
		r.Offset = new(b.Offset)
	}
	if b.Node != nil {
		r.Node, r.Name = new(b.Node.ID), b.Node.Name()
	}
	if b.Home == plan.Variable {
		r.Name = p.Variables[b.Slot].Name()
	}
	return r
}

func nodeOf(n *ir.Node, shape []int, m marks) Node {
	r := Node{
		ID: n.ID, Op: n.Op.String(), Name: n.Name(), Scope: n.Scope(), DType: n.Type.String(),
		Shape: list(shape), Axes: n.Axes, Source: n.Source(), Composite: compositeName(n),
	}
	if written := m.writtenAs(n); written != r.Op {
		r.Written = written
	}
	if m[n] != nil {
		r.PartOf = new(m[n].ID)
	}
	if called := n.Site().Called; called != r.Op {
		r.Called = called
	}
	if n.Op == ir.Const && len(shape) == 0 {
		r.Value = n.ScalarText()
	}
	if n.Op != ir.Var { // whose initial value is no part of the plan
		r.Args = ir.IDs(n.Args)
	}
	for _, pick := range n.BodyReferences() {
		if pick.Op != ir.Param {
			r.Picks = append(r.Picks, pick.ID)
		}
	}
	return r
}

// list returns a slice that JSON writes as [] and never as null.
func list[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
