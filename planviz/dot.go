package planviz

import (
	"html"
	"io"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/graph/encoding"
	"gonum.org/v1/gonum/graph/encoding/dot"
	"gonum.org/v1/gonum/graph/simple"

	"github.com/tadpole/tadpole/planner"
)

// WriteDOT writes the plan as Graphviz source: a node for every step, feed and result, and a cluster for every scope.
func WriteDOT(w io.Writer, p *planner.Plan) error {
	return write(w, p, "DOT", subject.dot)
}

// A dotNode is a leaf.
type dotNode struct {
	simple.Node
	encoding.Attributer
	name string
}

func (n *dotNode) DOTID() string { return n.name }

// A cluster is the whole picture, or a scope.
type cluster struct {
	*simple.DirectedGraph
	name               string
	graph, node, arrow encoding.Attributer
	inner              []dot.Graph
}

func (c *cluster) DOTID() string          { return c.name }
func (c *cluster) Structure() []dot.Graph { return c.inner }

func (c *cluster) DOTAttributers() (graph, node, edge encoding.Attributer) {
	return c.graph, c.node, c.arrow
}

func newCluster(name string, graph encoding.Attributer) *cluster {
	return &cluster{DirectedGraph: simple.NewDirectedGraph(), name: name, graph: graph, node: attributes(), arrow: attributes()}
}

func attributes(pairs ...string) encoding.Attributer {
	var list encoding.Attributes
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, encoding.Attribute{Key: pairs[i], Value: pairs[i+1]})
	}
	return &list
}

func (s subject) dot() ([]byte, error) {
	v := s.stepDiagram().view(math.MaxInt)
	top := newCluster("plan", attributes(
		"label", s.heading(v).dot(), "labelloc", "t", "fontname", font, "fontsize", "13",
		"nodesep", "0.3", "ranksep", "0.35", "pad", "0.6,0.25"))
	top.node = attributes("shape", "box", "style", "rounded,filled", "fontname", font, "fontsize", "11", "margin", "0.28,0.1")
	top.arrow = attributes("color", arrowColour, "arrowsize", "0.6")

	nodes := map[*card]*dotNode{}
	var fill func(into *cluster, group *card)
	fill = func(into *cluster, group *card) {
		for _, c := range group.Children {
			switch {
			case !c.isGroup():
				n := s.dotNode(c)
				nodes[c] = n
				top.AddNode(n)
				if into != top {
					into.AddNode(&dotNode{n.Node, attributes(), n.name})
				}
			case c.Kind == runGroup:
				fill(into, c)
			default:
				inner := newCluster("cluster"+strconv.Itoa(c.ID), attributes(
					"label", label{title: brief(c.Title)}.dot(), "labeljust", "l", "fontsize", "11", "style", "rounded", "color", line))
				into.inner = append(into.inner, inner)
				fill(inner, c)
			}
		}
	}
	fill(top, v.root)
	for to, sources := range v.sources {
		for from := range sources {
			top.SetEdge(simple.Edge{F: nodes[from], T: nodes[to]})
		}
	}
	source, err := dot.Marshal(top, "", "", "  ")
	return append(source, '\n'), err
}

func (s subject) dotNode(c *card) *dotNode {
	l := s.label(c)
	look := attributes("label", l.dot(), "color", l.outline, "fillcolor", l.fill)
	return &dotNode{simple.Node(c.ID), look, string(c.Kind) + strconv.Itoa(c.Ref)}
}

// dot returns an HTML-like label with a bold title. Graphviz expands escapes such as \N even in those.
func (l label) dot() string {
	escape := func(text string) string { return html.EscapeString(strings.ReplaceAll(text, `\`, `\\`)) }
	text := "<<b>" + escape(l.title) + "</b>"
	for _, detail := range l.details {
		text += `<br/><font point-size="9" color="` + faint + `">` + escape(detail) + "</font>"
	}
	return text + ">"
}
