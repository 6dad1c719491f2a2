package ir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
)

// Graph holds nodes and their names. One goroutine builds it; Nodes and Lookup are safe meanwhile.
type Graph struct {
	ID uuid.UUID
	// Scope is given to new nodes. So is Origin, unless it is nil: it stands in for the scope and the
	// caller while gradients are derived or a stored graph is rebuilt.
	Scope  string
	Origin *Site

	dims      map[string]Dim
	composing *Composite
	measures  atomic.Bool

	mu    sync.RWMutex
	nodes []*Node
	names map[string]*Node
}

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	return &Graph{ID: uuid.New(), dims: map[string]Dim{}, names: map[string]*Node{}}
}

// Made reports whether g came from NewGraph. The other methods give errors or nothing if it did not.
func (g *Graph) Made() bool { return g != nil && g.names != nil }

// Nodes returns the typed nodes without errors so far, each at its ID. The caller must not change the list.
func (g *Graph) Nodes() []*Node {
	if !g.Made() {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.Clip(g.nodes)
}

// Lookup returns the node with the given full name, or nil.
func (g *Graph) Lookup(name string) *Node {
	if !g.Made() {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.names[name]
}

// Dim returns the named dim. Nodes may use it once it is an axis of an Input.
func (g *Graph) Dim(name string) Dim {
	if !g.Made() {
		return BadDim(errNoGraph)
	}
	if name == "" {
		return BadDim(errors.New("the name of a dim is empty"))
	}
	d, known := g.dims[name]
	if !known {
		d = (&symbol{name: name, graph: g}).dim()
		g.dims[name] = d
	}
	return d
}

var errNoGraph = errors.New("the graph is nil, or did not come from graph.New")

// Add checks n by the rule table and makes it part of the graph, or else sets its Err. It trusts nothing
// in n, so it also serves to rebuild stored nodes and to add Host calls. It keeps n's slices and returns n.
//
// The caller sets Op, Args and the attributes that the op reads. Type is read for Input, Cast, Bitcast and
// Host, and Shape where the list of ops mentions it and for Input and Host; the rule fills in the rest.
func (g *Graph) Add(n *Node) *Node { return g.add("", n, g.site()) }

// AddNamed is Add for a node with a full name, which an Input or a Var must have.
func (g *Graph) AddNamed(name string, n *Node) *Node { return g.add(name, n, g.site()) }

func (g *Graph) add(name string, n *Node, site Site) *Node {
	n.ID, n.Graph, n.site = -1, g, site
	if g != nil {
		n.partOf = g.composing
	}
	if name != "" {
		n.name.Store(new(name))
	}
	if n.Err = g.check(n); n.Err != nil {
		n.Type, n.Shape = 0, nil
		return n
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if name != "" {
		g.names[name] = n
	}
	if n.Type != 0 {
		n.ID = len(g.nodes)
		g.nodes = append(g.nodes, n)
	}
	return n
}

func (g *Graph) check(n *Node) error {
	if n.Op >= NumOps {
		return n.site.errorf(fmt.Sprintf("op %d", uint8(n.Op)), ErrNode, "there is no such op", nil)
	}
	if err := g.CheckOperands(n.Args); err != nil {
		return err
	}
	if name := n.Name(); name != "" && g.names[name] != nil {
		return n.Errorf(ErrName, "the name was already used at %s", g.names[name].Source())
	}
	return applyRule(n)
}

// Rename gives the full name to n, a sound node of g that has none, and returns n or else a failed node.
func (g *Graph) Rename(n *Node, name string) *Node {
	if other := g.names[name]; other != nil {
		return g.Fail([]*Node{n}, ErrName, "%q was already used at %s", name, other.Source())
	}
	n.name.Store(&name)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.names[name] = n
	return n
}

// CheckOperands returns the first operand's error, or says why one cannot be used in g.
func (g *Graph) CheckOperands(operands []*Node) error {
	for _, operand := range operands {
		if operand != nil && operand.Err != nil {
			return operand.Err
		}
	}
	for _, operand := range operands {
		if operand == nil || operand.Graph == nil {
			return g.Fail(operands, ErrNode, "a node is nil, or was not built by a graph").Err
		}
	}
	if !g.Made() {
		return g.Fail(operands, ErrNode, "%w", errNoGraph).Err
	}
	for _, operand := range operands {
		if operand.Graph != g {
			return g.Fail(operands, ErrNode, "the node from %s belongs to another graph", operand.Source()).Err
		}
	}
	return nil
}

// Fail returns a node whose Err names the function that the user called, these operands and the user's line.
func (g *Graph) Fail(operands []*Node, sentinel error, format string, args ...any) *Node {
	site := g.site()
	what := cmp.Or(site.Called, "graph") + listOperands(operands, (*Node).Describe)
	return g.Failed(site.errorf(what, sentinel, format, args))
}

// Refuse is Fail in the operands' graph. If they have an error or cannot be used together, the node says that instead.
func Refuse(operands []*Node, sentinel error, format string, args ...any) *Node {
	g := GraphOf(operands)
	if err := g.CheckOperands(operands); err != nil && len(operands) > 0 {
		return g.Failed(err)
	}
	return g.Fail(operands, sentinel, format, args...)
}

// GraphOf returns the graph of the first operand that has one, or nil.
func GraphOf(operands []*Node) *Graph {
	for _, operand := range operands {
		if operand != nil && operand.Graph != nil {
			return operand.Graph
		}
	}
	return nil
}

// Failed returns a node that carries err.
func (g *Graph) Failed(err error) *Node { return &Node{ID: -1, Graph: g, Op: Identity, Err: err} }

// PinSite gives new nodes the present site until unpin is called. It spares a recursion from unwinding
// its stack for each node.
func (g *Graph) PinSite() (unpin func()) {
	outer := g.Origin
	g.Origin = new(g.site())
	return func() { g.Origin = outer }
}

func (g *Graph) site() Site {
	if g != nil && g.Origin != nil {
		return *g.Origin
	}
	site := callerSite()
	if g != nil {
		site.Scope = g.Scope
	}
	return site
}
