package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// Options configures [Model.Import].
type Options struct {
	// Inputs holds nodes that stand for the model's inputs, by name: the result of your own ops, an Input of
	// a fixed shape, or a Const for an input that is [Value.Constant]. Each other input becomes an Input.
	Inputs map[string]*graph.Node
	// Variables names the weights that become variables, such as those of [Model.Trainable].
	// The rest become constants.
	Variables []string
	// Key is the source of the random ops' numbers, and the zero Key means g.Key(0). One key gives the same numbers
	// on every run, so pass key.At(step) for new ones.
	Key graph.Key
}

// Nodes is a model's part of a graph.
type Nodes struct {
	// Inputs and Outputs are in the order of [Model.Inputs] and [Model.Outputs].
	Inputs, Outputs []*graph.Node
	// Variables are in the order of [Options.Variables].
	Variables []*graph.Node
}

// Import adds the model to g. Inputs, outputs and weights keep their names, within g's current scope, and
// dynamic axes become named dims. The options may be nil. After an error g may hold a part of the model.
//
// A named dim is taken not to be empty. It never stretches, as ONNX lets one of length 1 do, so a run that
// needs it to fails, as does one that feeds two lengths for one name. A [Runner] has none of these limits.
func (m *Model) Import(g *graph.Graph, o *Options) (*Nodes, error) {
	if !m.loaded() {
		return nil, errNoModel
	}
	nodes, err := m.importInto(g, *cmp.Or(o, &Options{}), hooks{})
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	return nodes, nil
}

// An importer adds one model to one graph.
type importer struct {
	*Model
	g      *graph.Graph
	values map[string]*graph.Node
	folder *folder
	// measured holds the operands of Shape and Size.
	measured []*ir.Node
	// foldable holds the convolutions with constant weights that one node alone reads, by the name of their result.
	foldable map[string]convolution
	// packed holds the types of the values that are integers of less than a byte, by name.
	packed map[string]integerType
	// quantities holds the bytes that dequantised values stand for.
	quantities map[*ir.Node]quantity
	hooks

	// The importers of subgraphs share these: the containers that nodes stand for, and the counts that limits hold.
	containers           map[*graph.Node]*container
	subgraphNodes, items *int
	// inLoop says that the nodes are part of a loop that is not unrolled.
	inLoop bool
}

// hooks holds what a Runner adds to an import. Each may be nil.
type hooks struct {
	// rootKey is called only by random ops, in place of reading the options' key.
	rootKey func() graph.Key
	// caches holds the inputs that have room to grow.
	caches map[*graph.Node]*cache
	// sharedWeights lets several imports into one graph use the same nodes.
	sharedWeights map[string]*graph.Node
}

func (m *Model) importInto(g *graph.Graph, o Options, h hooks) (*Nodes, error) {
	if !graphir.Graph(g).Made() {
		return nil, fmt.Errorf("%w: the graph is nil, or did not come from graph.New", graph.ErrNode)
	}
	if err := cmp.Or(m.checkOps(), m.fault); err != nil {
		return nil, err
	}
	im := &importer{Model: m, g: g, values: map[string]*graph.Node{}, folder: &folder{known: map[*ir.Node]folded{}}}
	im.foldable, im.packed, im.hooks = map[string]convolution{}, map[string]integerType{}, h
	im.quantities = map[*ir.Node]quantity{}
	im.containers, im.subgraphNodes, im.items = map[*graph.Node]*container{}, new(int), new(int)
	if h.rootKey == nil {
		im.rootKey = func() graph.Key { return cmp.Or(o.Key, g.Key(0)) }
	}
	var nodes Nodes
	var err error
	if nodes.Inputs, err = im.addInputs(o.Inputs); err != nil {
		return nil, err
	}
	if nodes.Variables, err = im.addVariables(o.Variables); err != nil {
		return nil, err
	}
	for _, n := range m.nodes {
		if err := im.addNode(n); err != nil {
			return nil, err
		}
	}
	if nodes.Outputs, err = im.nameOutputs(); err != nil {
		return nil, err
	}
	return &nodes, nil
}

// checkOps lists all the ops that cannot be imported.
func (m *Model) checkOps() error {
	missing := map[string]bool{}
	m.findMissing(m.nodes, missing)
	if len(missing) > 0 {
		return unsupported("the model uses %s", strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	if opset := slices.Max(append(slices.Collect(maps.Values(m.inlinedOpsets)), m.opset)); opset > newestOpset {
		return unsupported("the model has opset %d, and the newest known is %d", opset, newestOpset)
	}
	return nil
}

func (m *Model) findMissing(nodes []*schema.Node, missing map[string]bool) {
	for _, n := range nodes {
		switch op, known := ops[n.GetOpType()]; {
		case !known:
			missing[n.GetOpType()] = true
		case m.opsetAt(n) < op.since:
			missing[fmt.Sprintf("%s (in opset %d, though it came in %d)", n.GetOpType(), m.opsetAt(n), op.since)] = true
		}
		for _, a := range n.Attribute {
			m.findMissing(a.G.GetNode(), missing)
		}
	}
}

// checkInputNames returns an error for the first of names that is no input.
func checkInputNames[T any](m *Model, given map[string]T) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(m.inputs, func(v Value) bool { return v.Name == name }) {
			names := mapped(m.Inputs(), func(v Value) string { return v.Name })
			return fmt.Errorf("%w: the model has no input %q; it takes %q", graph.ErrName, name, names)
		}
	}
	return nil
}

func (im *importer) addInputs(given map[string]*graph.Node) ([]*graph.Node, error) {
	if err := checkInputNames(im.Model, given); err != nil {
		return nil, err
	}
	var inputs []*graph.Node
	for _, v := range im.inputs {
		x, isGiven := given[v.Name]
		hasDefault := im.weightNamed[v.Name] != nil
		var err error
		switch {
		case isGiven:
			err = im.checkStandIn(v, x)
		case hasDefault:
			continue
		default:
			x, err = im.newInput(v)
		}
		if err != nil {
			return nil, err
		}
		if im.values[v.Name] = x; !hasDefault {
			inputs = append(inputs, x)
		}
	}
	return inputs, nil
}

func (im *importer) checkStandIn(v Value, x *graph.Node) error {
	if err := graphir.Graph(im.g).CheckOperands([]*ir.Node{graphir.Node(x)}); err != nil {
		return fmt.Errorf("input %q: %w", v.Name, err)
	}
	lengths := mapped(x.Shape(), func(d graph.Dim) int {
		if n, static := d.Static(); static {
			return n
		}
		return -1
	})
	return v.check(x.DType(), lengths)
}

func (im *importer) newInput(v Value) (*graph.Node, error) {
	switch {
	case v.DType == 0:
		return nil, unsupportedInput(v)
	case v.Constant:
		return nil, fmt.Errorf("%w: the value of input %q, which decides a shape, an axis or a mode", ErrDynamic, v.Name)
	case v.Shape == nil:
		return nil, fmt.Errorf("%w: the rank of input %q", ErrDynamic, v.Name)
	}
	x := im.g.Input(v.Name, v.DType, mapped(v.Shape, func(a Axis) any {
		if a.Name != "" {
			return a.Name
		}
		return a.Length
	})...)
	return x, x.Err()
}

func unsupportedInput(v Value) error {
	return unsupported("input %q is not a tensor of bools, or of integers or floats of 8 to 64 bits", v.Name)
}

func (im *importer) addVariables(names []string) ([]*graph.Node, error) {
	constant := im.shapeDeciders()
	var variables []*graph.Node
	for _, name := range names {
		switch {
		case im.weightNamed[name] == nil:
			return nil, fmt.Errorf("%w: the model has no weight %q", graph.ErrName, name)
		case im.values[name] != nil:
			return nil, fmt.Errorf("%w: weight %q is given twice", graph.ErrName, name)
		case packedTypeOf(im.weightNamed[name]).bits != 0:
			return nil, unsupported("weight %q holds integers of less than a byte, so it cannot vary", name)
		case constant[name]:
			return nil, fmt.Errorf("%w: weight %q decides a shape, an axis or a mode, so it cannot vary", ErrDynamic, name)
		}
		initial, err := im.stored(im.weightNamed[name])
		if err != nil {
			return nil, err
		}
		v := im.g.Var(name, initial)
		if v.Err() != nil {
			return nil, v.Err()
		}
		im.values[name], variables = v, append(variables, v)
	}
	return variables, nil
}

// stored returns a constant that shares the elements of one of the model's tensors.
func (im *importer) stored(t *schema.Tensor) (*graph.Node, error) {
	if im.tensors[t] == nil {
		return nil, unsupported("tensor %q has the element type %s", t.GetName(), dataTypeOf(int(t.GetDataType())).name)
	}
	x := graphir.WrapNode(graphir.Graph(im.g).Add(&ir.Node{Op: ir.Const, Value: im.tensors[t]}))
	if packed := packedTypeOf(t); packed.bits != 0 {
		shape := mapped(clampedAll(t.Dims), fixed)
		x = sliced(unpacked(x, packed), 0, fixed(0), product(shape)).Reshape(shape)
	}
	return x, nil
}

// storedValue returns the elements of x if it is a constant, and otherwise nil.
func storedValue(x *graph.Node) *tensor.Tensor {
	if x == nil || graphir.Node(x).Op != ir.Const {
		return nil
	}
	return graphir.Node(x).Value
}

// value returns the node for a name. Weights join the graph when they are first used.
func (im *importer) value(name string) (*graph.Node, error) {
	if im.values[name] == nil {
		weight := im.weightNamed[name]
		if weight == nil {
			return nil, malformed("%q is no input, weight or result of a node", name)
		}
		x := im.sharedWeights[name]
		if x == nil {
			stored, err := im.stored(weight)
			if err != nil {
				return nil, err
			}
			if x = stored.Named(name); im.sharedWeights != nil {
				im.sharedWeights[name] = x
			}
		}
		if im.values[name] = x; packedTypeOf(weight).bits != 0 {
			im.packed[name] = packedTypeOf(weight)
		}
	}
	return im.values[name], im.values[name].Err()
}

func (im *importer) addNode(n *schema.Node) error {
	g := graphir.Graph(im.g)
	site := ir.Site{
		Source: n.GetName(),
		Called: n.GetOpType(),
		Scope:  strings.Trim(g.Scope+"/"+im.scopeOf(n), "/"),
	}
	defer func(outer *ir.Site) { g.Origin = outer }(g.Origin)
	g.Origin = &site

	results, err := im.callOf(n, site).build()
	if err != nil {
		return err
	}
	for i, name := range n.Output {
		if name == "" {
			continue
		}
		if im.values[name] != nil || im.weightNamed[name] != nil {
			return malformed("%q is defined again at %s", name, site.Source)
		}
		im.values[name] = results[i]
	}
	return nil
}

func (im *importer) nameOutputs() ([]*graph.Node, error) {
	var outputs []*graph.Node
	assumptions := assumptionsBehind(im.measured)
	for _, v := range im.outputs {
		y, err := im.value(v.Name)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", v.Name, err)
		}
		if im.containers[y] != nil {
			return nil, unsupported("output %q is a sequence or an optional", v.Name)
		}
		if t, isPacked := im.packed[v.Name]; isPacked {
			return nil, unsupported("output %q holds integers of %d bits", v.Name, t.bits)
		}
		if v.DType != 0 && v.DType != y.DType() {
			return nil, malformed("output %q is declared as %v, but is %v", v.Name, v.DType, y.DType())
		}
		// An input or a weight that is also an output has its name already.
		if y != im.g.Lookup(im.scoped(v.Name)) {
			y = guarded(y, assumptions).Named(v.Name)
		}
		if y.Err() != nil {
			return nil, y.Err()
		}
		outputs = append(outputs, y)
	}
	return outputs, nil
}

func (im *importer) scoped(name string) string {
	if scope := graphir.Graph(im.g).Scope; scope != "" {
		return scope + "/" + name
	}
	return name
}

func isFloat(t tensor.DType) bool { return ir.Floats.Has(t) }
