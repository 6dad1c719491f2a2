package onnx

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// define adds the function local.NAME, from a signature such as "y,z = Name a b". Its body may hold no literals,
// and an attribute whose value is @name refers to the call's.
func define(file *schema.Model, opset int, signature, body string) *schema.Function {
	head, inner := sketchNode(nil, strings.Fields(signature)), sketch(opset, body)
	for _, n := range inner.Graph.Node {
		for _, a := range n.Attribute {
			if name, refers := strings.CutPrefix(string(a.S), "@"); refers {
				a.RefAttrName, a.S = &name, nil
			}
		}
	}
	f := &schema.Function{
		Domain: new("local"), Name: head.OpType, Input: head.Input, Output: head.Output,
		Node: inner.Graph.Node, OpsetImport: inner.OpsetImport,
	}
	file.Functions = append(file.Functions, f)
	return f
}

func withFunctions(text string) *schema.Model {
	file := sketch(18, matrix+text)
	total := define(file, 11, "y = Total a", "t = ReduceSum a axes=@along keepdims=@keep; y = Neg t")
	total.AttributeProto = []*schema.Attribute{sketchAttribute("along", "[0]")}
	define(file, 18, "y = Twice a", "t = local.Total a keep=@k; y = local.Total t along=[-1] keep=@k")
	define(file, 18, "y = Bound a low high", "y = Clip a low high")
	define(file, 18, "a,y,y = Echo a", "y = Abs a")
	define(file, 18, "y = Twice a", "y = Add a a").Overload = new("sum")
	define(file, 18, "y = Loops a", "y = local.Loops a")
	define(file, 18, "y = Lacks a", "y = Absent a")
	define(file, 18, "y = Double0 a", "y = Neg a")
	for i := range 40 {
		define(file, 18, fmt.Sprintf("y = Double%d a", i+1), fmt.Sprintf("t = local.Double%d a; y = local.Double%[1]d t", i))
	}
	return file
}

func TestFunctionsAreInlined(t *testing.T) {
	for text, want := range map[string]string{
		"t = Neg x; y = local.Total t":           "float32[1 3] [[5 7 9]]",
		"y = local.Total x along=[1] keep=0":     "float32[2] [-6 -15]",
		"y = local.Twice x k=0":                  "float32[] 21",
		"y = local.Bound x _ 2.":                 "float32[2 3] [[1 2 2] [2 2 2]]",
		"y = local.Bound x 5.":                   "float32[2 3] [[5 5 5] [5 5 6]]",
		"a,b,c = local.Echo -1":                  "int64[] -1; int64[] 1; int64[] 1",
		"s = local.Double3 [6]; y = Reshape x s": "float32[6] [1 2 3 4 5 6]",
	} {
		if got, err := runOnce(t, must(Parse(encode(t, withFunctions(text))))(t), nil); got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	file := withFunctions("y = local.Twice [2]")
	file.Graph.Node[0].Overload = new("sum")
	if got, err := runOnce(t, must(Parse(encode(t, file)))(t), nil); got != "int64[1] [4]" {
		t.Errorf("the overload gave %s, %v", got, err)
	}
}

func TestBadFunctions(t *testing.T) {
	for text, c := range map[string]struct {
		kind    error
		message string
	}{
		"y = local.Loops x":           {errors.ErrUnsupported, "more than 64 deep"},
		"y = local.Double40 x":        {errors.ErrUnsupported, "expand to over"},
		"y = local.Lacks x":           {errors.ErrUnsupported, "uses Absent"},
		"y = local.Total x x":         {ErrFormat, "more inputs or outputs"},
		"y = local.Total x along=[2]": {graph.ErrAxis, "ReduceSum at node 0/ReduceSum"},
	} {
		_, err := must(Parse(encode(t, withFunctions(text))))(t).Import(graph.New(), nil)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%s: got %v, want %v and %q", text, err, c.kind, c.message)
		}
	}
}

func TestEachCallRenamesItsSubgraphs(t *testing.T) {
	file := sketch(18, "a = local.F 1.; y = local.F a")
	f := define(file, 18, "y = F in", "y = Branch")
	extend(t, f.Node[0], `attribute {name: "g" g {initializer {name: "w"} node {op_type: "Add" input: ["in","w"] output: "t"} output {name: "t"}}}`)
	m := must(Parse(encode(t, file)))(t)
	first, second := m.nodes[0].Attribute[0].G, m.nodes[1].Attribute[0].G
	if got := fmt.Sprint(freeNames(first), freeNames(second)); got != "[literal0] [a]" || first.Output[0].GetName() == second.Output[0].GetName() {
		t.Errorf("the subgraphs read %s, and make %v and %v", got, first.Output, second.Output)
	}
}
