package checkpoint

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

// Constants up to this size stay in the graph's text, so that other tools see few tensors but the variables.
const mostInlineBytes = 64

// members is a JSON object to be written. The keys here and in decode.go are the format, and never change.
type members map[string]any

type storedSite struct {
	Source string `json:"source,omitempty"`
	Called string `json:"called,omitempty"`
	Scope  string `json:"scope,omitempty"`
	Caller string `json:"caller,omitempty"`
	// Composite belongs to the one Identity that has this site.
	Composite json.RawMessage `json:"composite,omitempty"`
}

// An encoder gives a graph its stored form: its text, and the constants and variables whose values go beside it.
type encoder struct {
	text      []byte
	constants map[string]*tensor.Tensor
	vars      []*ir.Node

	position map[*ir.Node]int
	siteAt   map[ir.Site]int
	sites    []storedSite
}

func encodeGraph(g *ir.Graph, given map[string]graph.Func) (*encoder, error) {
	funcs, err := checkFuncs(g, given)
	if err != nil {
		return nil, err
	}
	kept, err := nodesToKeep(g.Nodes(), funcs)
	if err != nil {
		return nil, err
	}
	return encodeNodes(kept, funcs)
}

func encodeNodes(kept []*ir.Node, funcs map[string]ir.Func) (_ *encoder, err error) {
	e := &encoder{
		constants: map[string]*tensor.Tensor{},
		position:  make(map[*ir.Node]int, len(kept)), siteAt: map[ir.Site]int{}, sites: []storedSite{},
	}
	nodes := make([]json.RawMessage, len(kept))
	for i, n := range kept {
		if err := checkName(n); err != nil {
			return nil, err
		}
		e.position[n] = i
		if nodes[i], err = json.Marshal(e.node(n)); err != nil {
			return nil, err
		}
	}
	storedFuncs := members{}
	for name, f := range funcs {
		updates := []members{}
		for _, update := range f.Updates {
			updates = append(updates, members{"var": e.position[update.Var], "value": e.position[update.Value]})
		}
		storedFuncs[name] = members{"outputs": e.positions(f.Outputs), "updates": updates}
	}
	e.text, err = json.Marshal(members{"nodes": nodes, "funcs": storedFuncs, "sites": e.sites})
	return e, err
}

func checkFuncs(g *ir.Graph, given map[string]graph.Func) (map[string]ir.Func, error) {
	funcs := map[string]ir.Func{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		f := graphir.Func(given[name])
		if err := f.Check(g); err != nil {
			return nil, fmt.Errorf("func %q: %w", name, err)
		}
		if !utf8.ValidString(name) {
			return nil, errorf(ir.ErrName, "the name of func %q is not UTF-8", name)
		}
		funcs[name] = f
	}
	return funcs, nil
}

func checkName(n *ir.Node) error {
	switch name := n.Name(); {
	case !utf8.ValidString(name):
		return n.Errorf(ir.ErrName, "the name is not UTF-8")
	case n.Op == ir.Var && strings.HasPrefix(name, reserved):
		return n.Errorf(ir.ErrName, "the name begins with %q, which is reserved", reserved)
	}
	return nil
}

// references returns the nodes that n's stored form mentions. A variable's value stands in for its initial one.
func references(n *ir.Node) []*ir.Node {
	if n.Op == ir.Var {
		return nil
	}
	nodes := slices.Concat(n.Args, n.BodyReferences(), n.Measures())
	if n.Gradient != nil {
		nodes = slices.Concat(nodes, n.Gradient.Of)
	}
	if n.Composite != nil {
		nodes = slices.Concat(nodes, n.Composite.Operands)
	}
	return nodes
}

// nodesToKeep returns the nodes that a name or a Func leads to, in their order, on which plans depend.
func nodesToKeep(nodes []*ir.Node, funcs map[string]ir.Func) ([]*ir.Node, error) {
	hostCall := make([]*ir.Node, len(nodes)) // one that the node needs, if any
	keep := make([]bool, len(nodes))
	for _, n := range nodes {
		if n.Op == ir.Host {
			hostCall[n.ID] = n
		}
		for _, needed := range references(n) {
			if call := hostCall[needed.ID]; call != nil {
				hostCall[n.ID] = call
			}
		}
		keep[n.ID] = n.Name() != "" && hostCall[n.ID] == nil
	}
	for _, name := range slices.Sorted(maps.Keys(funcs)) {
		roots := slices.Clone(funcs[name].Outputs)
		for _, update := range funcs[name].Updates {
			roots = append(roots, update.Value)
		}
		for _, root := range roots {
			if call := hostCall[root.ID]; call != nil {
				return nil, fmt.Errorf("func %q: %w", name,
					call.Errorf(tensorio.ErrUnsupported, "%s is Go code, which no file can hold; save without this func", call.Call.Name))
			}
			keep[root.ID] = true
		}
	}
	var kept []*ir.Node
	for _, n := range slices.Backward(nodes) {
		if keep[n.ID] {
			kept = append(kept, n)
			for _, needed := range references(n) {
				keep[needed.ID] = true
			}
		}
	}
	slices.Reverse(kept)
	return kept, nil
}

func (e *encoder) positions(nodes []*ir.Node) []int {
	positions := make([]int, len(nodes))
	for i, n := range nodes {
		positions[i] = e.position[n]
	}
	return positions
}

func (e *encoder) node(n *ir.Node) members {
	m := e.attributes(n)
	m["op"], m["site"] = n.Op.String(), e.site(n)
	if name := n.Name(); name != "" {
		m["name"] = name
	}
	if n.Op == ir.Var {
		e.vars = append(e.vars, n)
	} else if len(n.Args) > 0 {
		m["args"] = e.positions(n.Args)
	}
	return m
}

func (e *encoder) site(n *ir.Node) int {
	if n.Composite != nil {
		return e.compositeSite(n)
	}
	s := n.Site()
	at, known := e.siteAt[s]
	if !known {
		at, e.siteAt[s] = len(e.sites), len(e.sites)
		e.sites = append(e.sites, storedSite{Source: s.Source, Called: s.Called, Scope: s.Scope, Caller: s.Caller})
	}
	return at
}

// attributes returns what the shape rules cannot work out from n's operands. decoder.attributes is its inverse.
func (e *encoder) attributes(n *ir.Node) members {
	switch n.Op {
	case ir.If, ir.Scan, ir.While:
		return e.controlAttributes(n)
	case ir.Final:
		return members{"state": n.Step}
	case ir.Yield:
		return members{"picks": e.positions(n.Picks)}
	case ir.Input, ir.Param:
		if n.IsLength() {
			return members{"dtype": n.Type.String(), "shape": []int{}, "dim": encodeDim(n.Dims[0])}
		}
		return members{"dtype": n.Type.String(), "shape": encodeShape(n.Shape)}
	case ir.Const:
		return e.constant(n)
	case ir.Iota, ir.Perm:
		return members{"length": encodeDim(n.Shape[0])}
	case ir.DimValue, ir.Measure:
		return members{"dim": encodeDim(n.Dims[0])}
	case ir.Cast, ir.Bitcast:
		return members{"dtype": n.Type.String()}
	case ir.Reshape, ir.Broadcast:
		return members{"shape": encodeShape(n.Shape)}
	case ir.Transpose, ir.Sum, ir.Prod, ir.Max, ir.Min, ir.ArgMax, ir.ArgMin, ir.FirstIndex, ir.LastIndex:
		return members{"axes": append([]int{}, n.Axes...)}
	case ir.Take, ir.TakeAlong, ir.Shuffle, ir.ScatterAdd, ir.ScatterAddAlong, ir.Concat:
		return members{"axis": n.Axes[0]}
	case ir.Scatter, ir.ScatterAlong:
		if n.Combine == ir.Identity {
			return members{"axis": n.Axes[0]}
		}
		return members{"axis": n.Axes[0], "combine": n.Combine.String()}
	case ir.Slice:
		return members{"axis": n.Axes[0], "length": encodeDim(n.Shape[n.Axes[0]]), "start": encodeDim(n.Dims[0]), "step": n.Step}
	case ir.Cumulative:
		return members{"axis": n.Axes[0], "combine": n.Combine.String()}
	case ir.TopK:
		return members{"axis": n.Axes[0], "length": encodeDim(n.Shape[n.Axes[0]]), "largest": n.Step >= 0}
	case ir.Conv:
		return members{"window": encodeWindow(n.Window)}
	case ir.ConvTranspose, ir.ConvKernel:
		return members{"window": encodeWindow(n.Window), "shape": encodeShape(n.Shape)}
	case ir.Unfold:
		return members{"window": encodeWindow(n.Window), "axes": n.Axes}
	case ir.Fold:
		return members{"window": encodeWindow(n.Window), "axes": n.Axes, "shape": encodeShape(n.Shape)}
	case ir.Identity:
		if mark := n.Gradient; mark != nil {
			return members{
				"gradient": members{"rule": mark.Rule, "of": e.positions(mark.Of), "axes": append([]int{}, mark.Axes...)},
			}
		}
	default:
	}
	return members{}
}

func (e *encoder) constant(n *ir.Node) members {
	if a := ir.ArrayOf(n.Value); a.Len()*a.Width > mostInlineBytes {
		name := constantPrefix + strconv.Itoa(len(e.constants))
		e.constants[name] = n.Value
		return members{"tensor": name}
	}
	var data strings.Builder
	_ = tensorbytes.Write(hex.NewEncoder(&data), n.Value) // a Builder never fails
	return members{"dtype": n.Type.String(), "shape": n.Value.Shape(), "data": data.String()}
}
