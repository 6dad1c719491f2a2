package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

func runtimeOf(t *testing.T, g *graph.Graph) *scheduler.Runtime {
	rt := scheduler.New(g, nil)
	t.Cleanup(func() { expect.Success(t, rt.Close()) })
	return rt
}

func exportAndParse(t *testing.T, rt *scheduler.Runtime, o *ExportOptions, outputs ...*graph.Node) *Model {
	t.Helper()
	var file bytes.Buffer
	expect.Success(t, Export(&file, rt, outputs, o))
	return must(Parse(file.Bytes()))(t)
}

func weightFor(x *graph.Node, name string, dims ...any) *graph.Node {
	g := x.Graph()
	return g.Var(name, g.Key(1).Split(name).Normal(tensor.Float32, dims...).Mul(g.Scalar(0.3)))
}

func denseLayer(x *graph.Node, name string, out int) *graph.Node {
	return x.MatMul(weightFor(x, name+".weight", x.Dim(-1), out)).Add(weightFor(x, name+".bias", out))
}

// exportedNets holds small nets of one input, with the input's shapes to try, and ops that their models must have.
var exportedNets = map[string]struct {
	declared []any
	shapes   [][]int
	ops      string
	build    func(x *graph.Node) *graph.Node
}{
	"mlp": {[]any{"batch", 6}, [][]int{{1, 6}, {5, 6}}, "MatMul Relu Clip Softmax", func(x *graph.Node) *graph.Node {
		g := x.Graph()
		return denseLayer(denseLayer(x.Clip(g.Int(-1), g.Scalar(0.5)), "hidden", 9).Relu(), "output", 4).Softmax(-1)
	}},
	"cnn": {[]any{"batch", 2, "height", "width"}, [][]int{{1, 2, 8, 8}, {3, 2, 13, 10}}, "Conv MaxPool ConvTranspose Resize Pad AveragePool",
		func(x *graph.Node) *graph.Node {
			y := x.Conv(weightFor(x, "down", 4, 1, 3, 3), &graph.ConvOptions{Strides: []int{2, 2}, Same: true, Groups: 2})
			y = y.Add(weightFor(x, "bias", 4).Along(y, 1)).MaxPool([]int{3, 3}, &graph.PoolOptions{Strides: []int{2, 2}, Pads: []int{1, 1}})
			y = y.ConvTranspose(weightFor(x, "up", 4, 3, 3, 3), &graph.ConvOptions{Strides: []int{2, 2}, Pads: []int{1, 1}, OutputPadding: []int{1, 1}})
			y = y.Resize(&graph.ResizeOptions{Mode: graph.Linear}, x.Dim(2), x.Dim(3)).PadReflect(3, 2, 1)
			return y.AveragePool([]int{2, 2}, nil).Reshape(x.Dim(0), -1).LogSoftmax(1)
		}},
	"gpt": {[]any{"batch", "length"}, [][]int{{1, 7}, {3, 4}}, "Gather LayerNormalization Softmax Gelu", func(x *graph.Node) *graph.Node {
		g, batch, length := x.Graph(), x.Dim(0), x.Dim(1)
		tokens := x.Abs().Mul(g.Int(4)).Cast(tensor.Int64).Minimum(g.Int(10))
		table := weightFor(x, "tokens", 11, 8)
		h := table.Take(tokens, 0).Add(weightFor(x, "positions", 16, 8).Slice(0, 0, length))
		heads := func(name string) *graph.Node {
			return denseLayer(h.LayerNorm(1e-5, -1), name, 8).Reshape(batch, length, 2, 4).Transpose(0, 2, 1, 3)
		}
		visible := g.Iota(length).Unsqueeze(1).GreaterEqual(g.Iota(length))
		scores := visible.Where(heads("q").MatMul(heads("k").Transpose(0, 1, 3, 2)), g.Scalar(-1e9))
		h = h.Add(scores.Softmax(-1).MatMul(heads("v")).Transpose(0, 2, 1, 3).Reshape(batch, length, 8))
		h = h.Add(denseLayer(denseLayer(h, "up", 16).GeluTanh(), "down", 8))
		return h.Slice(1, length.Sub(1), length).MatMul(table.Transpose())
	}},
	"scatters": {[]any{"batch", 2, 5, 4}, [][]int{{1, 2, 5, 4}, {3, 2, 5, 4}}, "ScatterElements Softmax", func(x *graph.Node) *graph.Node {
		repeating := x.Graph().Const(tensor.Of([]int{3, 0, 3, 3, 1}))
		k := x.Scatter(repeating, x.Sin(), 2).ScatterMax(repeating, x.Cos(), 2).SetSlice(3, x.Sum().Greater(x.Max()).Cast(tensor.Int32), x.Slice(3, 2, 4))
		v := x.ScatterAlong(x.Abs().Minimum(x.Graph().Int(3)).Cast(tensor.Int64), k, 3)
		return graph.Attention(x, k.Slice(1, 0, 1), v.Slice(1, 1, 2), &graph.AttentionOptions{Causal: true})
	}},
	"lstm": {[]any{"time", "batch", 5}, [][]int{{3, 1, 5}, {6, 4, 5}}, "Scan", func(x *graph.Node) *graph.Node {
		g := x.Graph()
		y, _, cell := nn.NewLSTM(g, g.Key(1), "lstm", 5, 4, &nn.RecurrentOptions{Layers: 2, Bidirectional: true}).Apply(x, nil, nil)
		return y.Add(cell.Sum())
	}},
	"gradient of a gru": {[]any{"time", "batch", 5}, [][]int{{3, 1, 5}, {6, 4, 5}}, "Scan", func(x *graph.Node) *graph.Node {
		g := x.Graph()
		y, _ := nn.NewGRU(g, g.Key(1), "gru", 5, 4, nil).Apply(x, nil)
		return graph.Grad(y.Sin().Sum(), x)[0]
	}},
	"while and if": {[]any{"batch", 4}, [][]int{{1, 4}, {30, 4}}, "Loop", func(x *graph.Node) *graph.Node {
		g, shift := x.Graph(), x.Abs().Named("shift")
		return graph.While([]*graph.Node{x}, func(s []*graph.Node) *graph.Node { return s[0].Sum().Less(g.Int(100)) },
			func(s []*graph.Node) []*graph.Node {
				return graph.If(s[0].Min().Less(g.Int(0)),
					func() []*graph.Node { return []*graph.Node{s[0].Relu()} },
					func() []*graph.Node { return []*graph.Node{s[0].Add(shift).Add(s[0].Softmax(1))} })
			})[0]
	}},
}

// eachExportedNet gives check each net's model, and feeds with the results that the net itself computes.
func eachExportedNet(t *testing.T, check func(name string, model []byte, feeds, want []tensors)) {
	for name, net := range exportedNets {
		g := graph.New()
		x := g.Input("x", tensor.Float32, net.declared...)
		y, rt := net.build(x).Named("y"), runtimeOf(t, g)
		var model bytes.Buffer
		expect.Success(t, Export(&model, rt, []*graph.Node{y}, nil))
		var feeds, want []tensors
		for _, shape := range net.shapes {
			feed := must(rt.Eval(t.Context(), g.Key(2).Normal(tensor.Float32, shape)))(t)
			feeds, want = append(feeds, tensors{"x": feed}), append(want, tensors{"y": must(rt.Eval(t.Context(), y, x.From(feed)))(t)})
		}
		check(name, model.Bytes(), feeds, want)
	}
}

func TestExportedNetsHaveONNXsOwnOpsAndImportAgain(t *testing.T) {
	eachExportedNet(t, func(name string, model []byte, feeds, want []tensors) {
		m := must(Parse(model))(t)
		used := map[string]bool{}
		for _, n := range m.nodes {
			used[n.GetOpType()] = true
		}
		for op := range strings.FieldsSeq(exportedNets[name].ops) {
			if !used[op] {
				t.Errorf("%s has no %s, only %v", name, op, used)
			}
		}
		r := newRunner(t, m)
		for i := range feeds {
			if err := compare(must(r.Run(t.Context(), feeds[i]))(t)["y"], want[i]["y"], modelTolerance); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if len(r.specific) > 0 {
			t.Errorf("%s: one graph should serve both shapes", name)
		}
	})
}

func TestExportedNetsAgreeWithONNXRuntime(t *testing.T) {
	folder, wanted := t.TempDir(), map[string]*tensor.Tensor{}
	eachExportedNet(t, func(name string, model []byte, feeds, want []tensors) {
		path := filepath.Join(folder, name)
		expect.Success(t, os.WriteFile(path+".onnx", model, 0o600))
		for i := range feeds {
			expect.Success(t, tensorio.Write(fmt.Sprintf("%s.%d.feeds.npz", path, i), &tensorio.File{Tensors: feeds[i]}))
			wanted[fmt.Sprintf("%s.%d.results.npz", path, i)] = want[i]["y"]
		}
	})
	runInONNXRuntime(t, folder)
	for path, want := range wanted {
		if err := compare(must(tensorio.Read(path, nil))(t).Tensors["y"], want, modelTolerance); err != nil {
			t.Errorf("%s: %v", filepath.Base(path), err)
		}
	}
}

func TestAModelIsImportedFineTunedAndExported(t *testing.T) {
	original := must(Load("testdata/encoder/model.onnx"))(t)
	feeds := readSet(t, "testdata/encoder/test_data_set_1", "input", original.Inputs())
	g := graph.New()
	net := must(original.Import(g, &Options{Variables: original.Trainable()}))(t)
	rt, loss := runtimeOf(t, g), net.Outputs[0].Sin().Mean()
	args := mapped(net.Inputs, func(x *graph.Node) graph.Arg { return x.From(feeds[x.Name()]) })
	updates := optim.Adam{Rate: g.Scalar(0.01)}.Updates(net.Variables, graph.Grad(loss, net.Variables...))
	before := must(rt.Eval(t.Context(), net.Outputs[0], args...))(t)
	expect.Success(t, must(rt.Compile(graph.Func{Updates: updates}))(t).Run(t.Context(), args...))

	tuned := exportAndParse(t, rt, nil, net.Outputs...)
	if got, want := fmt.Sprint(tuned.Inputs()), fmt.Sprint(original.Inputs()); got != want {
		t.Errorf("the inputs are %s, want %s", got, want)
	}
	results := must(newRunner(t, tuned).Run(t.Context(), feeds))(t)
	for _, y := range net.Outputs {
		expect.Success(t, compare(results[y.Name()], must(rt.Eval(t.Context(), y, args...))(t), modelTolerance))
	}
	if compare(results[net.Outputs[0].Name()], before, modelTolerance) == nil {
		t.Error("the model has the weights from before the update")
	}

	path := filepath.Join(t.TempDir(), "tuned")
	expect.Success(t, ExportFile(path+".onnx", rt, net.Outputs, nil))
	expect.Success(t, tensorio.Write(path+".0.feeds.npz", &tensorio.File{Tensors: feeds}))
	runInONNXRuntime(t, filepath.Dir(path))
	for name, got := range must(tensorio.Read(path+".0.results.npz", nil))(t).Tensors {
		expect.Success(t, compare(got, results[name], modelTolerance))
	}
}

func TestALengthIsExportedAsAScalarInput(t *testing.T) {
	g := graph.New()
	_, used := g.Length("used")
	m := exportAndParse(t, runtimeOf(t, g), nil, g.Var("table", g.Iota(5)).Slice(0, 1, used.Add(1)).Named("y"))
	if got := must(runOnce(t, m, tensors{"used": tensor.Scalar[int64](3)}))(t); got != "int64[3] [1 2 3]" {
		t.Errorf("got %s", got)
	}
}

func TestExportKeepsNamesAndAxes(t *testing.T) {
	g := graph.New()
	x, spare := g.Input("x", tensor.Float32, "batch size", 2), g.Input("spare", tensor.Int8)
	w := weightFor(x, "Add_0", 2) // as a value that Export names would be
	hidden := x.Add(w).Named("hidden")
	twice := graph.Concat(0, hidden, hidden).Neg()
	o := &ExportOptions{Inputs: []*graph.Node{spare, x}, Names: []string{"", "again", "", "", "copy", ""}}
	m := exportAndParse(t, runtimeOf(t, g), o, twice, twice, x, w, w, g.DimValue(x.Dim(0)))
	describe := func(values []Value) string {
		return strings.Join(mapped(values, func(v Value) string { return fmt.Sprint(v.Name, v.Shape) }), ", ")
	}
	const want = `spare[], x[batch size 2] -> output_0[2*"batch size" 2], again[2*"batch size" 2], x[batch size 2], Add_0[2], copy[2], output_5[]`
	if got := describe(m.Inputs()) + " -> " + describe(m.Outputs()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if m.producer["hidden"].GetOpType() != "Add" || m.weightNamed["Add_0"] == nil {
		t.Error("a named node or a variable lost its name")
	}
	results := must(newRunner(t, m).Run(t.Context(), tensors{"x": tensor.Of(make([]float32, 6), 3, 2), "spare": tensor.Scalar(int8(0))}))(t)
	expect.Success(t, errors.Join(
		compare(results["again"], results["output_0"], tolerance{}),
		compare(results["copy"], results["Add_0"], tolerance{}),
		compare(results["output_5"], tensor.Scalar(3), tolerance{}),
	))
}

func TestExportStoresAConstantThatHasNoForm(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 5)
	y, rt := x.Shuffle(g.Key(3).Perm(5)).Add(g.Key(4).Normal(tensor.Float32, 5)).Named("y"), runtimeOf(t, g)
	feed := tensor.Of([]float32{1, 2, 3, 4, 5})
	got := must(newRunner(t, exportAndParse(t, rt, nil, y)).Run(t.Context(), tensors{"x": feed}))(t)["y"]
	expect.Success(t, compare(got, must(rt.Eval(t.Context(), y, x.From(feed)))(t), modelTolerance))
}

func TestAFailedExportNamesTheCauseAndLeavesTheOldFile(t *testing.T) {
	g := graph.New()
	x, other := g.Input("x", tensor.Float32, "n"), g.Input("other", tensor.Float32)
	rt, closed := runtimeOf(t, g), scheduler.New(g, nil)
	expect.Success(t, closed.Close())
	huge := g.Var("huge", g.Zeros(tensor.Float64, 1<<14, 1<<14))
	noisy := func() []*graph.Node { return []*graph.Node{x.Dropout(g.Key(1), 0.5)} }
	folder := t.TempDir()
	path := filepath.Join(folder, "model.onnx")
	expect.Success(t, os.WriteFile(path, []byte("old"), 0o600))
	for _, c := range []struct {
		rt      *scheduler.Runtime
		output  *graph.Node
		options ExportOptions
		kind    error
		text    string
	}{
		{rt, x.IGamma(x).Named("odd"), ExportOptions{}, errors.ErrUnsupported, `IGamma "odd"(float32[n], float32[n]) at export_test.go:`},
		{rt, x.Dropout(g.Key(1), 0.5), ExportOptions{}, errors.ErrUnsupported, "Dropout"},
		{rt, graph.If(other.IsNaN(), noisy, noisy)[0], ExportOptions{}, errors.ErrUnsupported, "Dropout"},
		{rt, huge, ExportOptions{}, errors.ErrUnsupported, "2 GiB"},
		{rt, x.Sum(3), ExportOptions{}, graph.ErrAxis, "Sum"},
		{rt, nil, ExportOptions{}, graph.ErrNode, "nil"},
		{rt, graph.New().Ones(tensor.Bool), ExportOptions{}, graph.ErrNode, "another graph"},
		{rt, x.Neg(), ExportOptions{Inputs: []*graph.Node{other}}, graph.ErrFeed, `"x"`},
		{rt, x.Neg(), ExportOptions{Inputs: []*graph.Node{x, x}}, graph.ErrNode, "twice"},
		{rt, x.Neg(), ExportOptions{Inputs: []*graph.Node{nil}}, graph.ErrNode, "nil"},
		{rt, x.Neg(), ExportOptions{Names: []string{"x"}}, graph.ErrName, `cannot be named "x"`},
		{rt, x.Neg(), ExportOptions{Names: []string{"a", "b"}}, graph.ErrName, "2 names for 1"},
		{rt, x.Neg().Named("\xff"), ExportOptions{}, graph.ErrName, "UTF-8"},
		{closed, weightFor(x, "w", 2), ExportOptions{}, scheduler.ErrClosed, ""},
	} {
		err := ExportFile(path, c.rt, []*graph.Node{c.output}, &c.options)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %q with %q", err, c.kind, c.text)
		}
	}
	if left := glob(t, filepath.Join(folder, "*")); !slices.Equal(left, []string{path}) || string(must(os.ReadFile(path))(t)) != "old" {
		t.Errorf("the folder holds %v, or the old file changed", left)
	}

	_, broken := io.Pipe()
	expect.Success(t, broken.Close())
	outputs := []*graph.Node{x}
	for i, err := range []error{
		Export(broken, rt, outputs, nil), Export(nil, rt, outputs, nil), Export(io.Discard, nil, outputs, nil), Export(io.Discard, rt, nil, nil),
	} {
		if err == nil {
			t.Errorf("bad call %d gave no error", i)
		}
	}
}

func TestExportKeepsLengthsThatDependOnData(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	values, _, counts := x.Compress(x.Greater(g.Int(1)), 0).Unique()
	got, err := runOnce(t, exportAndParse(t, runtimeOf(t, g), nil, values, counts), tensors{"x": tensor.Of([]float32{3, 1, 2, 3})})
	if got != "float32[2] [2 3]; int64[2] [1 2]" {
		t.Error(got, err)
	}
}

func TestExportDoesNotRunAnEndlessLoopOnConstants(t *testing.T) {
	g := graph.New()
	same := func(state []*graph.Node) []*graph.Node { return state }
	endless := graph.While([]*graph.Node{g.Ones(tensor.Bool)}, func(state []*graph.Node) *graph.Node { return state[0] }, same)
	m := exportAndParse(t, runtimeOf(t, g), nil, endless...)
	if op := m.producer["output_0"].GetOpType(); op != "Loop" {
		t.Errorf("the output is a %s", op)
	}
}
