package checkpoint

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A decoder rebuilds a stored graph. It trusts nothing: every node goes through the graph's shape rules.
type decoder struct {
	graph   *ir.Graph
	tensors map[string]*tensor.Tensor
	sites   []storedSite
	nodes   []*ir.Node
	dims    map[string]ir.Dim
}

func decodeGraph(text []byte, tensors map[string]*tensor.Tensor) (*graph.Graph, map[string]graph.Func, error) {
	o := parseObject(text)
	d := &decoder{graph: ir.NewGraph(), tensors: tensors, sites: take[[]storedSite](o, "sites"), dims: map[string]ir.Dim{}}
	nodes, storedFuncs := take[[]json.RawMessage](o, "nodes"), take[map[string]json.RawMessage](o, "funcs")
	if err := o.finish(); err != nil {
		return nil, nil, fmt.Errorf("the graph: %w", err)
	}
	for i, text := range nodes {
		n, err := d.node(parseObject(text))
		if err != nil {
			return nil, nil, fmt.Errorf("node %d: %w", i, err)
		}
		d.nodes = append(d.nodes, n)
	}
	d.graph.Origin = nil
	funcs := map[string]graph.Func{}
	for _, name := range slices.Sorted(maps.Keys(storedFuncs)) {
		f, err := d.function(parseObject(storedFuncs[name]))
		if err != nil {
			return nil, nil, fmt.Errorf("func %q: %w", name, err)
		}
		funcs[name] = graphir.WrapFunc(f)
	}
	return graphir.WrapGraph(d.graph), funcs, nil
}

func (d *decoder) node(o *object) (*ir.Node, error) {
	opName := take[string](o, "op")
	op, known := ir.OpNamed(opName)
	if !known || op == ir.Host {
		o.fail(ErrVersion, "the op %.40q is unknown", opName)
		return nil, o.err
	}
	n, name := &ir.Node{Op: op}, ""
	if o.has("name") {
		name = take[string](o, "name")
	}
	d.graph.Origin = d.site(o, n)
	if op == ir.Var {
		n.Args = []*ir.Node{d.graph.Add(&ir.Node{Op: ir.Const, Value: d.tensorNamed(o, name)})}
	} else if op.Row().Arity != 0 {
		n.Args = d.earlier(o, take[[]int](o, "args")...)
	}
	if o.err == nil {
		d.attributes(o, n)
	}
	if err := o.finish(); err != nil {
		return nil, fmt.Errorf("%v: %w", op, err)
	}
	if d.graph.AddNamed(name, n); n.Err != nil {
		return nil, errorf(ErrCorrupt, "%w", n.Err)
	}
	return n, nil
}

// site returns n's site, and gives n the composite that is stored there.
func (d *decoder) site(o *object, n *ir.Node) *ir.Site {
	if !o.has("site") {
		return &ir.Site{}
	}
	at := take[int](o, "site")
	if at < 0 || at >= len(d.sites) {
		o.fail(ErrCorrupt, "there is no site %d", at)
		return &ir.Site{}
	}
	if text := d.sites[at].Composite; text != nil && n.Op == ir.Identity {
		n.Composite, d.sites[at].Composite = d.composite(o, text), nil
	}
	s := d.sites[at]
	return &ir.Site{Source: s.Source, Called: s.Called, Scope: s.Scope, Caller: s.Caller}
}

// earlier returns the nodes at the given positions. One that is out of range is a mistake, and nil.
func (d *decoder) earlier(o *object, positions ...int) []*ir.Node {
	nodes := make([]*ir.Node, len(positions))
	for i, at := range positions {
		if at < 0 || at >= len(d.nodes) {
			o.fail(ErrCorrupt, "%d is not the position of an earlier node", at)
			break
		}
		nodes[i] = d.nodes[at]
	}
	return nodes
}

func (d *decoder) tensorNamed(o *object, name string) *tensor.Tensor {
	if d.tensors[name] == nil {
		o.fail(ErrCorrupt, "the file has no tensor named %q", name)
	}
	return d.tensors[name]
}

// attributes is the inverse of encoder.attributes.
func (d *decoder) attributes(o *object, n *ir.Node) {
	switch n.Op {
	case ir.If, ir.Scan, ir.While:
		n.Control = d.control(o, n.Op)
	case ir.Final:
		n.Step = take[int](o, "state")
	case ir.Yield:
		n.Picks = d.earlier(o, take[[]int](o, "picks")...)
	case ir.Input, ir.Param:
		n.Type, n.Shape = takeDType(o), d.takeShape(o)
		if o.has("dim") {
			n.Dims = []ir.Dim{d.takeDim(o, "dim")}
		}
	case ir.Const:
		n.Value = d.constant(o)
	case ir.Iota, ir.Perm:
		n.Shape = []ir.Dim{d.takeDim(o, "length")}
	case ir.DimValue, ir.Measure:
		n.Dims = []ir.Dim{d.takeDim(o, "dim")}
	case ir.Cast, ir.Bitcast:
		n.Type = takeDType(o)
	case ir.Reshape, ir.Broadcast:
		n.Shape = d.takeShape(o)
	case ir.Transpose, ir.Sum, ir.Prod, ir.Max, ir.Min, ir.ArgMax, ir.ArgMin, ir.FirstIndex, ir.LastIndex:
		n.Axes = take[[]int](o, "axes")
	case ir.Take, ir.TakeAlong, ir.Shuffle, ir.ScatterAdd, ir.ScatterAddAlong, ir.Concat:
		n.Axes = []int{take[int](o, "axis")}
	case ir.Scatter, ir.ScatterAlong:
		if n.Axes, n.Combine = []int{take[int](o, "axis")}, ir.Identity; o.has("combine") {
			n.Combine = takeReduction(o, "combine")
		}
	case ir.Slice:
		d.resize(o, n)
		n.Dims, n.Step = []ir.Dim{d.takeDim(o, "start")}, take[int](o, "step")
	case ir.Cumulative:
		n.Axes, n.Combine = []int{take[int](o, "axis")}, takeReduction(o, "combine")
	case ir.TopK:
		d.resize(o, n)
		if n.Step = -1; take[bool](o, "largest") {
			n.Step = 1
		}
	case ir.Conv:
		n.Window = takeWindow(o)
	case ir.ConvTranspose, ir.ConvKernel:
		n.Window, n.Shape = takeWindow(o), d.takeShape(o)
	case ir.Unfold:
		n.Window, n.Axes = takeWindow(o), take[[]int](o, "axes")
	case ir.Fold:
		n.Window, n.Axes, n.Shape = takeWindow(o), take[[]int](o, "axes"), d.takeShape(o)
	case ir.Identity:
		if o.has("gradient") {
			mark := parseObject(take[json.RawMessage](o, "gradient"))
			n.Gradient = &ir.Gradient{
				Rule: take[string](mark, "rule"),
				Of:   d.earlier(mark, take[[]int](mark, "of")...),
				Axes: take[[]int](mark, "axes"),
			}
			o.note(mark.finish())
		}
	default:
	}
}

// resize gives n its operand's shape, with the stored length along the stored axis.
func (d *decoder) resize(o *object, n *ir.Node) {
	axis, length := take[int](o, "axis"), d.takeDim(o, "length")
	if len(n.Args) == 0 || axis < 0 || axis >= len(n.Args[0].Shape) {
		o.fail(ErrCorrupt, "it has no operand with an axis %d", axis)
		return
	}
	n.Axes, n.Shape = []int{axis}, ir.Replace(n.Args[0].Shape, axis, length)
}

func takeReduction(o *object, member string) ir.Op {
	name := take[string](o, member)
	op, known := ir.OpNamed(name)
	if !known || op.Row().Class != ir.Reduction {
		o.fail(ErrVersion, "the reduction %.40q is unknown", name)
	}
	return op
}

func takeDType(o *object) tensor.DType {
	name := take[string](o, "dtype")
	for t := tensor.DType(1); t.Size() > 0; t++ {
		if t.String() == name {
			return t
		}
	}
	o.fail(ErrVersion, "the dtype %.40q is unknown", name)
	return 0
}

func (d *decoder) constant(o *object) *tensor.Tensor {
	if o.has("tensor") {
		return d.tensorNamed(o, take[string](o, "tensor"))
	}
	dtype, shape, digits := takeDType(o), take[[]int](o, "shape"), take[string](o, "data")
	if o.err != nil {
		return nil
	}
	value, err := inlineTensor(dtype, shape, digits)
	if err != nil {
		o.fail(ErrCorrupt, "%w", err)
	}
	return value
}

func inlineTensor(dtype tensor.DType, shape []int, digits string) (*tensor.Tensor, error) {
	size, err := tensorbytes.Size(dtype, shape)
	if err != nil {
		return nil, err
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) != size {
		return nil, fmt.Errorf("%v%v takes %d bytes, but the data has %d", dtype, shape, size, len(data))
	}
	return tensorbytes.Read(bytes.NewReader(data), dtype, shape, false)
}

func (d *decoder) function(o *object) (ir.Func, error) {
	f := ir.Func{Outputs: d.earlier(o, take[[]int](o, "outputs")...)}
	for _, text := range take[[]json.RawMessage](o, "updates") {
		update := parseObject(text)
		pair := d.earlier(update, take[int](update, "var"), take[int](update, "value"))
		if err := update.finish(); err != nil {
			return f, err
		}
		f.Updates = append(f.Updates, ir.Assign(pair[0], pair[1]))
	}
	if err := o.finish(); err != nil {
		return f, err
	}
	if err := f.Check(d.graph); err != nil {
		return f, errorf(ErrCorrupt, "%w", err)
	}
	return f, nil
}
