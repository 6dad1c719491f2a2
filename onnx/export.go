package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/files/atomicfile"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/variables"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/scheduler"
)

// ExportOptions configures [Export]. Nil means the defaults.
type ExportOptions struct {
	// Inputs lists the model's inputs, in order. It must hold all that the outputs need, and may hold others.
	// By default they are those that the outputs need, in the order that they were built.
	Inputs []*graph.Node
	// Names has a name for each output. Where it is empty, an output keeps its own name, or gets one such as "output_0".
	Names []string
}

// Export writes a model of opset 20 that computes the outputs. Named dims become dynamic axes, and variables become
// weights of the same names, whose values are all from between the same two updates. Other goroutines may use rt
// meanwhile.
//
// A node that ONNX cannot express is an error that names it and wraps [errors.ErrUnsupported], as is a model over
// 2 GiB. Nothing is written unless the whole model can be.
func Export(w io.Writer, rt *scheduler.Runtime, outputs []*graph.Node, o *ExportOptions) error {
	if w == nil {
		return errors.New("onnx: export: the writer is nil")
	}
	file, err := exportModel(rt, outputs, cmp.Or(o, &ExportOptions{}))
	if err == nil {
		err = file.writeTo(w)
	}
	if err != nil {
		return fmt.Errorf("onnx: export: %w", err)
	}
	return nil
}

// ExportFile is [Export] to a file, which is written beside path, synced and renamed. Whatever happens meanwhile,
// path is the old file or the new one, whole.
func ExportFile(path string, rt *scheduler.Runtime, outputs []*graph.Node, o *ExportOptions) error {
	file, err := exportModel(rt, outputs, cmp.Or(o, &ExportOptions{}))
	if err == nil {
		atomicfile.Sweep(path)
		err = atomicfile.Write(path, file.writeTo)
	}
	if err != nil {
		return fmt.Errorf("onnx: export %s: %w", path, err)
	}
	return nil
}

// An exportStep is how one node is written.
type exportStep struct {
	node     *ir.Node
	operands []*ir.Node
	// write is nil for an input, a weight, a node that has control, and the results that such a node writes.
	write   exportRule
	control *controlExport
}

func (s exportStep) isWeight() bool {
	return s.write == nil && s.node.Op != ir.Input && s.node.Control == nil && !s.node.IsResult()
}

func exportModel(rt *scheduler.Runtime, given []*graph.Node, o *ExportOptions) (*exportedFile, error) {
	store, err := variables.Of((*variables.Runtime)(rt))
	if err != nil {
		return nil, err
	}
	outputs, listed := graphir.Nodes(given), graphir.Nodes(o.Inputs)
	if len(outputs) == 0 {
		return nil, fmt.Errorf("%w: a model needs an output", graph.ErrNode)
	}
	if err := (ir.Func{Outputs: outputs}).Check(store.Graph()); err != nil {
		return nil, err
	}
	if err := store.Graph().CheckOperands(listed); err != nil {
		return nil, fmt.Errorf("the inputs: %w", err)
	}
	// A Measure is the operand of none of the nodes whose length it gives.
	measures := slices.DeleteFunc(ir.Needed(ir.Func{Outputs: outputs}), func(n *ir.Node) bool { return n.Op != ir.Measure })
	steps, err := exportSteps(append(measures, outputs...), constantNodes(store.Graph().Nodes()), nil, func(*ir.Node) bool { return true })
	if err != nil {
		return nil, err
	}
	inputs, err := exportedInputs(steps, listed)
	if err != nil {
		return nil, err
	}
	e := newExporter(inputs)
	names, err := e.reserveNames(withInner(steps), outputs, o.Names)
	if err != nil {
		return nil, err
	}
	if err := e.addWeights(rt, store, withInner(steps)); err != nil {
		return nil, err
	}
	e.writeSteps(steps)
	e.addOutputs(outputs, names, steps)
	return e.encode()
}

// exportSteps returns a step for each node that some roots need, operands first, but for those that are given.
// A composite becomes one op only if its operands are in reach.
func exportSteps(roots []*ir.Node, constant []bool, given map[*ir.Node]bool, inReach func(*ir.Node) bool) ([]exportStep, error) {
	stepOf := map[*ir.Node]exportStep{}
	nodes, _ := ir.Reach(roots, func(n *ir.Node) []*ir.Node {
		step := exportStep{node: n}
		if n.Control != nil || n.IsResult() {
			step.operands = n.Args
		} else if n.Op != ir.Input && n.Op != ir.Var && n.Op != ir.Const {
			step.operands, step.write = exportRuleFor(n, inReach)
		}
		stepOf[n] = step
		return step.operands
	}, func(n *ir.Node) bool { return given[n] })
	expanded, err := ir.Expand(nodes)
	if err != nil {
		return nil, err
	}
	steps := make([]exportStep, len(nodes))
	for i, n := range slices.Backward(nodes) {
		switch steps[i] = stepOf[n]; {
		case n.Control != nil:
			steps[i].control, err = newControlExport(n, expanded.Uses[n], constant)
		case steps[i].isWeight() && n.Op != ir.Var && !constant[n.ID]:
			err = n.Errorf(errors.ErrUnsupported, "opset %d has no form of it", exportOpset)
		}
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// withInner returns steps and those of the bodies among them.
func withInner(steps []exportStep) []exportStep {
	all := slices.Clone(steps)
	for _, step := range steps {
		if step.control != nil {
			all = append(all, withInner(slices.Concat(step.control.steps...))...)
		}
	}
	return all
}

func (e *exporter) writeSteps(steps []exportStep) {
	for _, step := range steps {
		switch n := step.node; {
		case step.control != nil:
			e.current = n
			step.control.write(e, n, e.valuesOf(step.operands))
		case step.write != nil:
			e.current = n
			e.values[n] = step.write(e, n, e.valuesOf(step.operands)).cast(n.Type)
		}
	}
}

func (e *exporter) valuesOf(nodes []*ir.Node) []exported {
	return mapped(nodes, func(n *ir.Node) exported { return e.values[n] })
}

// constantNodes marks, by ID, the nodes that have one value in every run. Those need no ONNX form: their value will do.
// A loop is never one, since nothing could stop an endless one.
func constantNodes(nodes []*ir.Node) []bool {
	constant := make([]bool, len(nodes))
	for _, n := range nodes {
		_, static := ir.StaticShape(slices.Concat(n.Shape, n.Dims))
		constant[n.ID] = static && !n.IsSource() && n.Op != ir.Host && n.Control == nil &&
			!slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return !constant[arg.ID] })
	}
	return constant
}

// exportedInputs returns the model's inputs, among them any that is needed only for the length of a named dim.
func exportedInputs(steps []exportStep, listed []*ir.Node) ([]*ir.Node, error) {
	for i, x := range listed {
		if x.Op != ir.Input || slices.Contains(listed[:i], x) {
			return nil, x.Errorf(graph.ErrNode, "it is in the list of inputs, but is no Input or is there twice")
		}
	}
	needed := ir.Needed(ir.Func{Outputs: mapped(steps, func(s exportStep) *ir.Node { return s.node })}, listed...)
	needed = slices.DeleteFunc(needed, func(n *ir.Node) bool { return n.Op != ir.Input })
	if len(listed) == 0 {
		return needed, nil
	}
	for _, x := range needed {
		if !slices.Contains(listed, x) {
			return nil, x.Errorf(graph.ErrFeed, "the outputs need it, but it is not in the list of inputs")
		}
	}
	return listed, nil
}

// reserveNames keeps the user's names from being given to other values, and returns those of the outputs.
func (e *exporter) reserveNames(steps []exportStep, outputs []*ir.Node, given []string) ([]string, error) {
	if len(given) > 0 && len(given) != len(outputs) {
		return nil, fmt.Errorf("%w: there are %d names for %d outputs", graph.ErrName, len(given), len(outputs))
	}
	owner := map[string]*ir.Node{}
	for _, n := range slices.Concat(e.inputs, mapped(steps, func(s exportStep) *ir.Node { return s.node })) {
		if name := n.Name(); name != "" {
			owner[name], e.taken[name], e.names[n] = n, true, name
		}
		if text := n.Name() + n.Scope(); !utf8.ValidString(text) {
			return nil, n.Errorf(graph.ErrName, "its name or scope is not UTF-8")
		}
	}
	names := make([]string, len(outputs))
	copy(names, given)
	for i, n := range outputs {
		names[i] = cmp.Or(names[i], e.names[n])
		switch other := owner[names[i]]; {
		case names[i] == "":
		case other != nil && other != n, slices.Contains(names[:i], names[i]):
			return nil, n.Errorf(graph.ErrName, "output %d cannot be named %q, as another value is", i, names[i])
		case !utf8.ValidString(names[i]):
			return nil, n.Errorf(graph.ErrName, "the name of output %d is not UTF-8", i)
		}
		e.taken[names[i]] = true
	}
	for i := range names {
		if names[i] == "" {
			names[i] = e.newName(fmt.Sprint("output_", i))
		}
	}
	return names, nil
}

// addWeights adds the variables, the constants, and the values of the constant nodes that have no ONNX form.
func (e *exporter) addWeights(rt *scheduler.Runtime, store variables.Store, steps []exportStep) error {
	var weights, vars []*ir.Node
	size := 0.0                 // which cannot overflow
	seen := map[*ir.Node]bool{} // as bodies may share a constant
	for _, step := range steps {
		if n := step.node; step.isWeight() && !seen[n] {
			seen[n] = true
			count, _ := ir.Product(n.Shape).Static()
			weights, size = append(weights, n), size+float64(count)*float64(n.Type.Size())
		}
		if step.node.Op == ir.Var {
			vars = append(vars, step.node)
		}
	}
	if size > maxFileBytes {
		return tooLargeToExport(size)
	}
	values, err := store.Read(context.Background(), vars)
	if err != nil {
		return err
	}
	for _, n := range weights {
		value := n.Value
		switch n.Op {
		case ir.Const:
		case ir.Var:
			value, values = values[0], values[1:]
		default:
			if value, err = rt.Eval(context.Background(), graphir.WrapNode(n)); err != nil {
				return err
			}
		}
		e.values[n] = e.weight(e.names[n], value)
	}
	return nil
}

// addOutputs gives outputs and named nodes their names. A value that already has another gets an Identity.
func (e *exporter) addOutputs(outputs []*ir.Node, names []string, steps []exportStep) {
	renamed := map[string]string{}
	rename := func(x exported, name string) bool {
		free := x.node != nil && renamed[x.name] == ""
		if free {
			renamed[x.name] = name
		}
		return free
	}
	for i, n := range outputs {
		if x := e.values[n]; x.name != names[i] && !rename(x, names[i]) {
			e.current = n
			rename(x.op("Identity"), names[i])
		}
		e.graph.Output = append(e.graph.Output, valueInfoOf(names[i], n))
	}
	for _, step := range steps {
		if name := e.names[step.node]; name != "" && !slices.Contains(names, name) {
			rename(e.values[step.node], name)
		}
	}
	renameValues(e.graph, renamed)
}

func renameValues(g *schema.Graph, renamed map[string]string) {
	for _, node := range g.GetNode() {
		for _, list := range [][]string{node.Input, node.Output} {
			for i, name := range list {
				list[i] = cmp.Or(renamed[name], name)
			}
		}
		for _, attribute := range node.Attribute {
			renameValues(attribute.G, renamed)
		}
	}
}

func valueInfoOf(name string, n *ir.Node) *schema.ValueInfo {
	shape := &schema.Shape{Dim: mapped(n.Shape, func(d ir.Dim) *schema.Dimension {
		if length, static := d.Static(); static {
			return &schema.Dimension{DimValue: new(int64(length))}
		}
		if name, named := d.Name(); named && utf8.ValidString(name) {
			return &schema.Dimension{DimParam: &name}
		}
		return &schema.Dimension{DimParam: new(d.String())}
	})}
	described := &schema.TensorType{ElemType: new(int32(dataTypeNumber(n.Type))), Shape: shape}
	return &schema.ValueInfo{Name: &name, Type: &schema.Type{TensorType: described}}
}
