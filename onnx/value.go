package onnx

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// Value describes an input, an output or a weight of a model.
type Value struct {
	Name string
	// DType is zero if the file gives none or one that tensors cannot hold, or the value is no tensor.
	DType tensor.DType
	// Shape is nil if the file does not give the rank, and empty for a scalar.
	Shape []Axis
	// Constant says that the elements decide a shape, an axis or a mode, and so must be known while importing.
	Constant bool
}

// Axis is one axis of a [Value]. A dynamic axis has a Name, and any other a Length.
// One that the file leaves unnamed is named for its value and place, such as "x_0".
type Axis struct {
	Name   string
	Length int
}

// String returns the name or the length.
func (a Axis) String() string {
	if a.Name != "" {
		return a.Name
	}
	return strconv.Itoa(a.Length)
}

func cloneValues(values []Value) []Value {
	return mapped(values, func(v Value) Value {
		v.Shape = slices.Clone(v.Shape)
		return v
	})
}

// describe lists the model's inputs, outputs and weights.
func (m *Model) describe(g *schema.Graph) error {
	constant := m.shapeDeciders()
	for _, t := range g.Initializer {
		name := t.GetName()
		if name == "" || m.weightNamed[name] != nil {
			return malformed("the weight name %q is empty or repeated", name)
		}
		m.weightNamed[name] = t
		shape := mapped(t.Dims, func(n int64) Axis { return Axis{Length: clamped(n)} })
		m.weights = append(m.weights, Value{name, dtypeOf(t.GetDataType()), shape, constant[name]})
	}
	axisNames := map[string]bool{}
	for _, info := range slices.Concat(g.Input, g.Output) {
		for _, d := range info.GetType().GetTensorType().GetShape().GetDim() {
			axisNames[d.GetDimParam()] = true
		}
	}
	seen := map[string]bool{}
	for _, info := range g.Input {
		v := declared(info, axisNames)
		if v.Name == "" || seen[v.Name] {
			return malformed("the input name %q is empty or repeated", v.Name)
		}
		seen[v.Name], v.Constant = true, constant[v.Name]
		m.inputs = append(m.inputs, v)
	}
	clear(seen)
	for _, info := range g.Output {
		if !seen[info.GetName()] {
			seen[info.GetName()] = true
			m.outputs = append(m.outputs, declared(info, axisNames))
		}
	}
	if len(m.outputs) == 0 {
		return malformed("the graph has no outputs")
	}
	return nil
}

// declared describes an input or an output, and gives its unnamed dynamic axes names that are not taken.
func declared(info *schema.ValueInfo, taken map[string]bool) Value {
	t := info.GetType().GetTensorType()
	v := Value{Name: info.GetName(), DType: dtypeOf(t.GetElemType())}
	if t.GetShape() == nil {
		return v
	}
	v.Shape = make([]Axis, len(t.Shape.Dim))
	for axis, d := range t.Shape.Dim {
		switch name := d.GetDimParam(); {
		case d.DimValue != nil && *d.DimValue >= 0: // some exporters write -1 for a dynamic axis
			v.Shape[axis].Length = clamped(*d.DimValue)
		case name != "" && name != "?" && name != "*":
			v.Shape[axis].Name = name
		default:
			name = placeName(v.Name, axis)
			for taken[name] {
				name += "_"
			}
			taken[name], v.Shape[axis].Name = true, name
		}
	}
	return v
}

func placeName(value string, axis int) string { return fmt.Sprintf("%s_%d", value, axis) }

// shapeDeciders returns the names of the values whose elements some op needs while it is imported.
func (m *Model) shapeDeciders() map[string]bool {
	decides := map[string]bool{}
	m.noteDeciders(decides, false)
	return decides
}

// check returns why a tensor or a node cannot be the input v. A length of -1 is not known yet.
func (v Value) check(t tensor.DType, lengths []int) error {
	if t != v.DType {
		return fmt.Errorf("input %q: %w: %w: it takes %v, not %v", v.Name, graph.ErrFeed, graph.ErrDType, v.DType, t)
	}
	suits := func(axis Axis, length int) bool { return axis.Name != "" || length < 0 || length == axis.Length }
	if v.Shape != nil && !slices.EqualFunc(v.Shape, lengths, suits) {
		return fmt.Errorf("input %q: %w: %w: it takes %v, not %v", v.Name, graph.ErrFeed, graph.ErrShape, v.Shape, lengths)
	}
	return nil
}
