package onnx

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// An exporter builds one ONNX graph.
type exporter struct {
	// graph is the one being written: the model's, or a body.
	graph   *schema.Graph
	weights []exportedWeight
	inputs  []*ir.Node
	// current is the node being written, whose scope names the ONNX nodes.
	current *ir.Node
	values  map[*ir.Node]exported
	// names holds the user's names, and taken those and all that were made up.
	names map[*ir.Node]string
	taken map[string]bool
	// numbered counts the names that have a number.
	numbered int
	// literals and lengths let small constants and dims be written once. Their keys are their texts.
	literals, lengths map[string]exported
}

type exportedWeight struct {
	name  string
	value *tensor.Tensor
}

// An exported is a value in the ONNX graph. The zero one is an optional input that is left out.
type exported struct {
	*exporter
	name  string
	dtype tensor.DType
	// node makes the value, unless that is an input or a weight.
	node *schema.Node
}

func newExporter(inputs []*ir.Node) *exporter {
	e := &exporter{
		graph: &schema.Graph{}, inputs: inputs, values: map[*ir.Node]exported{}, names: map[*ir.Node]string{}, taken: map[string]bool{},
		literals: map[string]exported{}, lengths: map[string]exported{},
	}
	for _, x := range inputs {
		e.values[x] = exported{exporter: e, name: x.Name(), dtype: x.Type}
		e.graph.Input = append(e.graph.Input, valueInfoOf(x.Name(), x))
	}
	return e
}

func (e *exporter) newName(name string) string {
	for e.taken[name] {
		name += "_"
	}
	e.taken[name] = true
	return name
}

func (e *exporter) numberedName(stem string) string {
	e.numbered++
	return e.newName(stem + "_" + strconv.Itoa(e.numbered-1))
}

// op adds a node whose first input is x. Its result has x's dtype, unless it is a comparison, a Where or an index.
func (x exported) op(opType string, others ...exported) exported {
	y := exported{exporter: x.exporter, name: x.numberedName(opType), dtype: x.dtype}
	switch opType {
	case "Equal", "Less", "LessOrEqual":
		y.dtype = tensor.Bool
	case "Where":
		y.dtype = others[0].dtype
	case "Shape", "ArgMax", "ArgMin":
		y.dtype = tensor.Int64
	}
	y.node = &schema.Node{
		OpType: &opType,
		Name:   new(path.Join("/", x.current.Scope(), y.name)), // as other exporters name a node by its modules
		Input:  append([]string{x.name}, mapped(others, func(v exported) string { return v.name })...),
		Output: []string{y.name},
	}
	x.graph.Node = append(x.graph.Node, y.node)
	return y
}

// with gives attributes to the node that has just made x.
func (x exported) with(attributes ...*schema.Attribute) exported {
	x.node.Attribute = append(x.node.Attribute, attributes...)
	return x
}

func intAttribute(name string, v int) *schema.Attribute {
	return &schema.Attribute{Name: &name, Type: schema.Attribute_INT.Enum(), I: new(int64(v))}
}

func flagAttribute(name string, set bool) *schema.Attribute {
	if set {
		return intAttribute(name, 1)
	}
	return intAttribute(name, 0)
}

func intsAttribute(name string, list []int) *schema.Attribute {
	return &schema.Attribute{Name: &name, Type: schema.Attribute_INTS.Enum(), Ints: mapped(list, func(v int) int64 { return int64(v) })}
}

func floatAttribute(name string, v float64) *schema.Attribute {
	return &schema.Attribute{Name: &name, Type: schema.Attribute_FLOAT.Enum(), F: new(float32(v))}
}

func textAttribute(name, text string) *schema.Attribute {
	return &schema.Attribute{Name: &name, Type: schema.Attribute_STRING.Enum(), S: []byte(text)}
}

func (x exported) cast(t tensor.DType) exported {
	if x.dtype == t {
		return x
	}
	y := x.op("Cast").with(intAttribute("to", dataTypeNumber(t)))
	y.dtype = t
	return y
}

// in returns x in the nearest of the dtypes that holds its values. A Uint64 that is not among them wraps to an Int64.
func (x exported) in(dtypes ir.Types) exported {
	switch {
	case dtypes.Has(x.dtype):
		return x
	case ir.Halves.Has(x.dtype):
		return x.cast(tensor.Float32)
	case x.dtype.Size() < 4 && dtypes.Has(tensor.Int32):
		return x.cast(tensor.Int32)
	}
	return x.cast(tensor.Int64)
}

// weight adds an initializer. Without a name it gets one, and if it is small may be shared.
func (e *exporter) weight(name string, value *tensor.Tensor) exported {
	const small = 64
	key := ""
	if name == "" && array.Count(value.Shape()) <= small {
		key = fmt.Sprint(value.DType(), value.Shape(), string(ir.ArrayOf(value).Bytes()))
		if x, known := e.literals[key]; known {
			return x
		}
	}
	if name == "" {
		name = e.newName("constant_" + strconv.Itoa(len(e.weights)))
	}
	e.weights = append(e.weights, exportedWeight{name, value})
	x := exported{exporter: e, name: name, dtype: value.DType()}
	if key != "" {
		e.literals[key] = x
	}
	return x
}

// whole returns a scalar of x's dtype, and so does number, for floats.
func (x exported) whole(v int64) exported {
	if isFloat(x.dtype) {
		return x.number(float64(v))
	}
	return x.weight("", tensor.Scalar(v)).cast(x.dtype)
}

func (x exported) number(v float64) exported {
	if x.dtype == tensor.Float64 {
		return x.weight("", tensor.Scalar(v))
	}
	return x.weight("", tensor.Scalar(float32(v))).cast(x.dtype)
}

func (e *exporter) list(values ...int) exported {
	return e.weight("", tensor.Of(mapped(values, func(v int) int64 { return int64(v) })))
}

// dims returns lengths as an Int64 vector.
func (e *exporter) dims(dims ...ir.Dim) exported {
	if lengths, static := ir.StaticShape(dims); static {
		return e.list(lengths...)
	}
	parts := mapped(dims, e.length)
	if len(parts) == 1 {
		return parts[0]
	}
	return parts[0].op("Concat", parts[1:]...).with(intAttribute("axis", 0))
}

// length returns a dim as an Int64 vector of one element, computed from the shapes of the inputs.
func (e *exporter) length(d ir.Dim) exported {
	if x, known := e.lengths[d.String()]; known {
		return x
	}
	var x exported
	if n, static := d.Static(); static {
		x = e.list(n)
	} else if op, a, b, isOperation := d.Operation(); !isOperation {
		x = e.namedLength(d)
	} else if a, b := e.length(a), e.length(b); op == ir.FloorDiv {
		x = a.op("Sub", a.op("Mod", b)).op("Div", b)
	} else {
		x = a.op(map[ir.Op]string{ir.Add: "Add", ir.Mul: "Mul", ir.Minimum: "Min", ir.Maximum: "Max"}[op], b)
	}
	e.lengths[d.String()] = x
	return x
}

// namedLength reads a named dim off an input. exportedInputs has made sure that one has it.
func (e *exporter) namedLength(d ir.Dim) exported {
	input := e.inputs[slices.IndexFunc(e.inputs, func(x *ir.Node) bool { return slices.ContainsFunc(x.FedDims(), d.Equal) })]
	if input.IsLength() {
		return e.values[input].op("Unsqueeze", e.list(0))
	}
	axis := slices.IndexFunc(input.Shape, d.Equal)
	return e.values[input].op("Shape").with(intAttribute("start", axis), intAttribute("end", axis+1))
}

func (e *exporter) scalarLength(d ir.Dim) exported {
	if n, static := d.Static(); static {
		return e.weight("", tensor.Scalar(int64(n)))
	}
	return e.length(d).op("Squeeze", e.list(0))
}

// positions returns 0, step, 2*step and so on.
func (e *exporter) positions(count ir.Dim, step int) exported {
	scalar := func(n int) exported { return e.scalarLength(ir.Fixed(n)) }
	positions := scalar(0).op("Range", e.scalarLength(count), scalar(1))
	if step == 1 {
		return positions
	}
	return positions.op("Mul", scalar(step))
}
