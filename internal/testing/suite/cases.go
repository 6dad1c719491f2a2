package suite

import (
	"cmp"
	"embed"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// cases/README.md describes these files and credits their sources.
//
//go:embed cases/*.json
var caseFiles embed.FS

type knownCase struct {
	Name, Op     string
	Inputs, Want []knownTensor
	Attrs        attributes
	Error        string
}

type attributes struct {
	Along, Axes, Slice, Map, Fetch []int
	Axis, Index                    int
	Keepdims                       bool
	Cond, Of                       string
	Value                          float64
	Seed                           *uint64
	Steps                          []struct {
		Op   string
		Args []int
	}
}

type knownTensor struct {
	DType, Order string
	Shape        []int
	Data         []json.RawMessage
}

func (k knownTensor) value(t *testing.T) *naive.Value {
	dtypes := sample.AllDTypes()
	v := naive.New(dtypes[slices.IndexFunc(dtypes, func(d tensor.DType) bool { return d.String() == k.DType })], k.Shape)
	for i, raw := range k.Data {
		text := strings.NewReplacer(`"`, "", "true", "1", "false", "0").Replace(string(raw))
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			v.Elements[i] = naive.Int(v.Type, n)
			continue
		}
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			t.Fatal(err)
		}
		v.Elements[i] = naive.Float(v.Type, f)
	}
	return v
}

func (k knownTensor) tensor(t *testing.T) *tensor.Tensor {
	v := k.value(t)
	if k.Order != "f" {
		return v.Tensor()
	}
	columns := naive.Read(v.Tensor().Transpose()).Tensor()
	return columns.Transpose()
}

func runCases(t *testing.T, device *backends.Device) {
	for _, name := range []string{"nd4j", "reported"} {
		text, err := caseFiles.ReadFile("cases/" + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		var cases []knownCase
		if err := json.Unmarshal(text, &cases); err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) { c.check(t, device) })
		}
	}
}

func (c knownCase) check(t *testing.T, device *backends.Device) {
	got, err := c.run(t, device)
	if c.Error != "" {
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), c.Error) {
			t.Fatalf("got the error %v, want one with %q", err, c.Error)
		}
		return
	}
	if err != nil || len(got) != len(c.Want) {
		t.Fatalf("got %d results and the error %v", len(got), err)
	}
	if c.Attrs.Seed != nil {
		got = unshuffle(t, got, c.Attrs.Axis)
	}
	for i, want := range c.Want {
		if !nearlyEqual(naive.Read(got[i]), want.value(t)) {
			t.Errorf("result %d is %v\nwant %v", i, got[i], want.tensor(t))
		}
	}
}

func nearlyEqual(got, want *naive.Value) bool {
	return got.Type == want.Type && slices.Equal(got.Dims, want.Dims) &&
		slices.EqualFunc(got.Elements, want.Elements, func(a, b naive.Element) bool {
			x, y := a.Float(), b.Float()
			near := math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= 1e-5+1e-5*math.Abs(y)
			return a == b || near && ir.Floats.Has(want.Type)
		})
}

// unshuffle sorts the slices of all results by the first element of each slice of the first.
func unshuffle(t *testing.T, shuffled []*tensor.Tensor, axis int) (sorted []*tensor.Tensor) {
	at := func(x *tensor.Tensor, i int) *tensor.Tensor { return x.Slice(axis, i, i+1) }
	key := func(i int) float64 { return naive.Read(at(shuffled[0], i)).Elements[0].Float() }
	order := make([]int, shuffled[0].Shape()[axis])
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
	if slices.IsSorted(order) {
		t.Error("the shuffle moved nothing")
	}
	for _, x := range shuffled {
		result := naive.New(x.DType(), x.Shape()).Tensor()
		for to, from := range order {
			naive.Read(at(x, from)).Write(at(result, to))
		}
		sorted = append(sorted, result)
	}
	return sorted
}

func (c knownCase) run(t *testing.T, device *backends.Device) (results []*tensor.Tensor, err error) {
	switch c.Op {
	case "tad":
		view := c.Inputs[0].tensor(t).TAD(c.Attrs.Index, c.Attrs.Axes...)
		return []*tensor.Tensor{view}, view.Err()
	case "tad_layout":
		return tadLayout(c.Inputs[0].tensor(t), c.Attrs), nil
	}
	g, runtime := open(t, device)
	var inputs []*graph.Node
	var args []graph.Arg
	for i, known := range c.Inputs {
		feed := known.tensor(t)
		inputs = append(inputs, g.Input("x"+strconv.Itoa(i), feed.DType(), feed.Shape()))
		args = append(args, inputs[i].From(feed))
	}
	outputs := build(g, c.Op, c.Attrs, inputs)
	program, err := runtime.Compile(graph.Func{Outputs: outputs})
	if err != nil {
		return nil, err
	}
	for i, output := range outputs {
		results = append(results, new(tensor.Tensor))
		args = append(args, output.Into(results[i]))
	}
	return results, program.Run(t.Context(), args...)
}

// tadLayout returns the shape of a TAD and the offset of each.
func tadLayout(x *tensor.Tensor, a attributes) []*tensor.Tensor {
	parent := ir.ArrayOf(x)
	if a.Slice != nil {
		x = x.Slice(a.Slice[0], a.Slice[1], a.Slice[2])
	}
	offsets := make([]int, x.NumTADs(a.Axes...))
	for i := range offsets {
		offsets[i] = int(uintptr(ir.ArrayOf(x.TAD(i, a.Axes...)).Data)-uintptr(parent.Data)) / parent.Width
	}
	return []*tensor.Tensor{tensor.Of(x.TAD(0, a.Axes...).Shape()), tensor.Of(offsets)}
}

type node = *graph.Node

var (
	binaryOps = map[string]func(x, y node) node{
		"add": node.Add, "sub": node.Sub, "mul": node.Mul, "div": node.Div, "pow": node.Pow, "atan2": node.Atan2,
		"min": node.Minimum, "max": node.Maximum, "abs_min": node.AbsMinimum, "abs_max": node.AbsMaximum,
		"floor_div": node.FloorDiv, "floor_mod": node.Mod, "equal": node.Equal, "less": node.Less,
	}
	conditions = map[string]func(x, y node) node{"eq": node.Equal, "lt": node.Less, "ge": node.GreaterEqual}
	indexOps   = map[string]func(x node, axes ...int) node{
		"argmax": node.ArgMax, "argmin": node.ArgMin, "argabsmax": node.ArgAbsMax, "argabsmin": node.ArgAbsMin,
		"first_index": node.FirstIndex, "last_index": node.LastIndex,
	}
)

func build(g *graph.Graph, op string, a attributes, inputs []node) (outputs []node) {
	x := inputs[0]
	switch op {
	case "transpose":
		return []node{x.Transpose()}
	case "grad":
		return graph.Grad(binaryOps[a.Of](x, inputs[1]).Mul(inputs[2]).Sum(), x, inputs[1])
	case "shuffle":
		order := g.Const(tensor.Of(a.Map)).Swaps()
		if a.Seed != nil {
			order = g.Key(*a.Seed).Perm(x.Dim(a.Axis))
		}
		for _, input := range inputs {
			outputs = append(outputs, input.Shuffle(order, a.Axis))
		}
		return outputs
	case "program":
		values := slices.Clone(inputs)
		for _, step := range a.Steps {
			values = append(values, build(g, step.Op, attributes{}, numbered(values, step.Args))...)
		}
		return numbered(values, a.Fetch)
	}
	if binary := binaryOps[op]; binary != nil {
		return []node{binary(align(x, inputs[1], a.Along))}
	}
	if a.Cond != "" {
		x = conditions[a.Cond](x, g.Scalar(a.Value))
	}
	index := indexOps[op](x, a.Axes...)
	if a.Keepdims {
		index = index.Unsqueeze(a.Axes...)
	}
	return []node{index}
}

// align lays the operand of lower rank on the given axes of the other.
func align(x, y node, axes []int) (node, node) {
	switch {
	case axes == nil:
		return x, y
	case len(x.Shape()) < len(y.Shape()):
		return x.Along(y, axes...), y
	}
	return x, y.Along(x, axes...)
}

func numbered(values []node, numbers []int) (chosen []node) {
	for _, number := range numbers {
		chosen = append(chosen, values[number])
	}
	return chosen
}
