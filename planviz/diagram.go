package planviz

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tadpole/tadpole/internal/report"
)

// A diagram is cards, the arrows between them, and the groups that they fold into.
type diagram struct {
	Root   *card   `json:"root"`
	Arrows []arrow `json:"arrows"`
	// leaves holds the cards that are no groups, each at its ID. Arrows run from lower IDs to higher.
	leaves []*card
}

type arrow struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// A kind is what a card stands for.
type kind string

const (
	stepCard   kind = "step"   // Ref is the step
	inputCard  kind = "input"  // Ref is the buffer
	outputCard kind = "output" // Ref is the buffer
	nodeCard   kind = "node"   // Ref is the node
	fusedGroup kind = "fused"  // the nodes of step Ref
	scopeGroup kind = "scope"  // Ref is shared by repeated layers, and is otherwise 0
	bodyGroup  kind = "body"   // a branch, or a loop's body or condition, of step Ref
	runGroup   kind = "run"    // neighbours, gathered because they are Ref repeated layers, or their group had too many
)

// A card is a leaf, or a group of Children that can be folded into one card.
type card struct {
	ID       int     `json:"id"`
	Kind     kind    `json:"kind"`
	Ref      int     `json:"ref"`
	Title    string  `json:"title,omitempty"`
	Detail   string  `json:"detail,omitempty"`
	Children []*card `json:"children,omitempty"`
	place

	// path holds the groups that a leaf asks to be in, outermost first.
	path []groupKey
	// sources holds the leaves that have arrows to this one.
	sources []*card
}

type groupKey struct {
	kind  kind
	title string
	ref   int
}

// add makes c the next leaf, with an arrow from each of the sources that is not nil.
func (d *diagram) add(c *card, sources ...*card) *card {
	c.ID = len(d.leaves)
	d.leaves = append(d.leaves, c)
	sources = slices.DeleteFunc(sources, func(source *card) bool { return source == nil })
	slices.SortFunc(sources, func(a, b *card) int { return a.ID - b.ID })
	c.sources = slices.Compact(sources)
	for _, source := range c.sources {
		d.Arrows = append(d.Arrows, arrow{source.ID, c.ID})
	}
	return c
}

// The sizes of cards, in pixels. The page cuts short the text that does not fit.
const (
	cardWidth  = 248
	leastWidth = 84
	runeWidth  = 7
	padding    = 30
)

func smallCard(k kind, ref int, title, detail string) *card {
	width := padding + runeWidth*max(utf8.RuneCountInString(title)+1, utf8.RuneCountInString(detail)-1)
	return &card{Kind: k, Ref: ref, Title: title, Detail: detail, place: place{Width: min(max(width, leastWidth), cardWidth)}}
}

// nodeDiagram shows the user's graph, with each node in its step. Scalar constants appear in their users' titles.
func (s subject) nodeDiagram() *diagram {
	d := &diagram{Arrows: []arrow{}}
	steps, paths, cards := s.stepsOfNodes(), s.stepPaths(), map[int]*card{}
	for _, n := range s.Nodes {
		if isLiteral(n) {
			continue
		}
		var sources []*card
		for _, id := range slices.Concat(n.Args, n.Picks) {
			sources = append(sources, cards[id])
		}
		c := smallCard(nodeCard, n.ID, s.nodeTitle(n), report.TypeText(n.DType, n.Shape))
		c.path = s.scopes.path(n.Scope)
		if id, found := steps[n.ID]; found {
			c.path = append(slices.Clip(paths[id]), groupKey{kind: fusedGroup, ref: id})
		}
		cards[n.ID] = d.add(c, sources...)
	}
	d.nest()
	return d
}

func isLiteral(n report.Node) bool { return n.Value != "" && n.Name == "" }

// nodeTitle is the node's name within its scope, or else its op with any literal operands: "Mul 0.5", or "1 Div".
func (s subject) nodeTitle(n report.Node) string {
	switch {
	case n.Name != "":
		return strings.TrimPrefix(n.Name, n.Scope+"/")
	case n.Op == "Identity":
		return cmp.Or(n.Composite, n.Written, n.Op)
	}
	title := n.Op
	for i, id := range n.Args {
		switch operand := s.Node(id); {
		case !isLiteral(operand):
		case i == 0 && len(n.Args) > 1:
			title = briefly(operand.Value) + " " + title
		default:
			title += " " + briefly(operand.Value)
		}
	}
	return title
}

// briefly rounds a number that has many digits.
func briefly(number string) string {
	if x, err := strconv.ParseFloat(number, 64); err == nil && len(number) > 6 {
		return strconv.FormatFloat(x, 'g', 4, 64)
	}
	return number
}

// stepsOfNodes returns the step to draw each node in: the first that computes it. A node that costs no step anything,
// such as a view, goes with its first user, but a mere name or mark goes with its operand.
func (s subject) stepsOfNodes() map[int]int {
	steps := map[int]int{}
	for _, checks := range []bool{true, false} { // a check only borrows the nodes that it looks at
		for _, step := range slices.Backward(s.Steps) {
			for _, id := range step.Nodes {
				if step.Checks == checks && len(s.Node(id).Args) > 0 {
					steps[id] = step.ID
				}
			}
		}
	}
	firstUsers := map[int]int{}
	for _, n := range s.Nodes {
		if _, found := steps[n.ID]; !found && n.Op == "Identity" {
			if step, found := steps[n.Args[0]]; found {
				steps[n.ID] = step
			}
		}
	}
	for _, n := range slices.Backward(s.Nodes) {
		step, found := steps[n.ID]
		if !found {
			if step, found = firstUsers[n.ID]; !found || n.Op == "Input" || n.Op == "Var" {
				continue
			}
			steps[n.ID] = step
		}
		for _, id := range n.Args {
			if first, found := firstUsers[id]; !found || step < first {
				firstUsers[id] = step
			}
		}
	}
	return steps
}
