package onnx

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/x448/float16"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// sketch returns a model from statements that semicolons or lines separate:
//
//	input x FLOAT n,3              a type and axes, or * for an unknown rank
//	weight w FLOAT 2,2 1,2,3,4     a type, lengths and elements
//	y,z = Op x [1,2] 3 0.5 _ k=1   literals are Int64 and Float32 weights, _ is absent and k is an attribute
//
// The outputs are those of the last node.
func sketch(opset int, text string) *schema.Model {
	g := &schema.Graph{}
	for _, statement := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		switch words := strings.Fields(statement); {
		case len(words) == 0:
		case words[0] == "input":
			g.Input = append(g.Input, sketchInput(words[1], words[2], append(words, "")[3]))
		case words[0] == "weight":
			g.Initializer = append(g.Initializer, sketchTensor(words[1], words[2], words[3], words[4]))
		default:
			g.Node = append(g.Node, sketchNode(g, words))
		}
	}
	for _, name := range g.Node[len(g.Node)-1].Output {
		g.Output = append(g.Output, &schema.ValueInfo{Name: &name})
	}
	return &schema.Model{IrVersion: new(int64(10)), Graph: g, OpsetImport: []*schema.Opset{{Version: new(int64(opset))}}}
}

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("[,]", r) })
}

func parseInt(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func parseFloat(text string) float32 {
	v, _ := strconv.ParseFloat(text, 32)
	return float32(v)
}

func typeNumber(name string) *int32 {
	return new(int32(slices.IndexFunc(dataTypes, func(t dataType) bool { return t.name == name })))
}

func sketchInput(name, dtype, axes string) *schema.ValueInfo {
	t := &schema.TensorType{ElemType: typeNumber(dtype)}
	if axes != "*" {
		t.Shape = &schema.Shape{Dim: mapped(items(axes), func(axis string) *schema.Dimension {
			if n, err := strconv.ParseInt(axis, 10, 64); err == nil {
				return &schema.Dimension{DimValue: &n}
			}
			return &schema.Dimension{DimParam: &axis}
		})}
	}
	return &schema.ValueInfo{Name: &name, Type: &schema.Type{TensorType: t}}
}

func sketchTensor(name, dtype, dims, values string) *schema.Tensor {
	t := &schema.Tensor{Name: &name, DataType: typeNumber(dtype), Dims: mapped(items(dims), parseInt)}
	switch dtype {
	case "FLOAT":
		t.FloatData = mapped(items(values), parseFloat)
	case "INT64":
		t.Int64Data = mapped(items(values), parseInt)
	default:
		t.Int32Data = mapped(items(values), func(text string) int32 { return int32(parseInt(text)) })
	}
	return t
}

func sketchNode(g *schema.Graph, words []string) *schema.Node {
	n := &schema.Node{Output: items(words[0]), OpType: &words[2]}
	if dot := strings.LastIndex(words[2], "."); dot >= 0 {
		n.Domain, n.OpType = new(words[2][:dot]), new(words[2][dot+1:])
	}
	for _, word := range words[3:] {
		name, value, isAttribute := strings.Cut(word, "=")
		switch {
		case isAttribute:
			n.Attribute = append(n.Attribute, sketchAttribute(name, value))
		case word == "_":
			n.Input = append(n.Input, "")
		case strings.ContainsAny(word[:1], "[-0123456789"):
			dtype, dims := "INT64", ""
			if strings.Contains(word, ".") {
				dtype = "FLOAT"
			}
			if word[0] == '[' {
				dims = strconv.Itoa(len(items(word)))
			}
			name = "literal" + strconv.Itoa(len(g.Initializer))
			g.Initializer, n.Input = append(g.Initializer, sketchTensor(name, dtype, dims, word)), append(n.Input, name)
		default:
			n.Input = append(n.Input, word)
		}
	}
	return n
}

func sketchAttribute(name, value string) *schema.Attribute {
	switch {
	case value[0] == '[':
		return &schema.Attribute{Name: &name, Type: schema.Attribute_INTS.Enum(), Ints: mapped(items(value), parseInt)}
	case strings.Contains(value, ".") && value[0] <= '9':
		return &schema.Attribute{Name: &name, Type: schema.Attribute_FLOAT.Enum(), F: new(parseFloat(value))}
	case value[0] > '9':
		return &schema.Attribute{Name: &name, Type: schema.Attribute_STRING.Enum(), S: []byte(value)}
	}
	return &schema.Attribute{Name: &name, Type: schema.Attribute_INT.Enum(), I: new(parseInt(value))}
}

// extend merges protobuf's text format into a message.
func extend[M proto.Message](t testing.TB, message M, text string) M {
	more := message.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), more); err != nil {
		t.Fatal(err)
	}
	proto.Merge(message, more)
	return message
}

func encode(t testing.TB, file *schema.Model) []byte { return must(proto.Marshal(file))(t) }

func parsed(t testing.TB, opset int, text string) *Model {
	return must(Parse(encode(t, sketch(opset, text))))(t)
}

// runOnce returns the results as text, in the order of the outputs.
func runOnce(t *testing.T, m *Model, feeds tensors) (string, error) {
	r, err := NewRunner(m, nil)
	if err != nil {
		return "", err
	}
	results, err := r.Run(t.Context(), feeds)
	if err := r.Close(); err != nil {
		t.Error(err)
	}
	if err != nil {
		return "", err
	}
	return strings.Join(mapped(m.Outputs(), func(v Value) string { return oneLine(results[v.Name]) }), "; "), nil
}

func oneLine(t *tensor.Tensor) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(t.String()), " "), "[ ", "[")
}

// counting returns 1, 2, 3, ... in a shape.
func counting(dims ...int) *tensor.Tensor {
	count := 1
	for _, n := range dims {
		count *= n
	}
	return tensor.Of(mapped(span(1, count+1), func(n int) float32 { return float32(n) }), dims...)
}

func halfBits(v float32) string { return strconv.Itoa(int(float16.Fromfloat32(v).Bits())) }
