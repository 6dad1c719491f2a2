package main

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/onnx"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

var check = expect.Success

// inFolder moves the test to a folder of models and inputs.
func inFolder(t *testing.T) {
	digits, err := os.ReadFile("../../onnx/testdata/mlp_digits/model.onnx")
	check(t, err)
	reshape, err := os.ReadFile("../../onnx/testdata/reshape.onnx")
	check(t, err)
	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{
		"digits.onnx": digits, "digits": digits, "cut.onnx": digits[:len(digits)/2], "reshape.onnx": reshape, "text": []byte("hello"),
		"lacking.onnx": bytes.ReplaceAll(reshape, []byte("Reshape"), []byte("Upended")),
		"lfs.onnx":     []byte("version https://git-lfs.github.com/spec/v1\n"),
		"strings.npy":  []byte("\x93NUMPY\x01\x00\x35\x00{'descr': '<U1', 'fortran_order': False, 'shape': ()}a\x00\x00\x00"),
	} {
		check(t, os.WriteFile(name, data, 0o600))
	}
	pixels := make([]float32, 3*64)
	for i := range pixels {
		pixels[i] = float32(i * i % 17)
	}
	x := tensor.Of([]float32{1, 2, 3, 4}, 2, 2)
	for name, held := range map[string]tensors{
		"pixels.npz": {"pixels": tensor.Of(pixels, 3, 8, 8)}, "pixels.npy": {"": tensor.Of(pixels, 3, 8, 8)},
		"pixels.safetensors": {"pixels": tensor.Of(pixels, 3, 8, 8), "spare": x},
		"x.npy":              {"": x}, "shape.npy": {"": tensor.Of([]int{1, -1})},
		"pair.npz": {"x": x, "target": tensor.Of([]float32{0, 0, 0, 0})},
	} {
		if single := held[""]; single != nil {
			check(t, tensorio.WriteTensor(name, single))
		} else {
			check(t, tensorio.Write(name, &tensorio.File{Tensors: held}))
		}
	}
	saveCheckpoint(t, "saved.safetensors", true)
	saveCheckpoint(t, "bare.ckpt", false)
}

func saveCheckpoint(t *testing.T, path string, withFuncs bool) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n", 2)
	target := g.Input("target", tensor.Float32, x.Dim(0).Mul(2))
	w := g.Var("w", g.Const(tensor.Of([]float32{10, 100})))
	y := x.Mul(w).Named("y")
	loss := y.Reshape(-1).Sub(target).Sum()
	o := &checkpoint.SaveOptions{Metadata: map[string]string{"note": "two\nlines"}}
	if withFuncs {
		o.Funcs = map[string]graph.Func{
			"predict": {Outputs: []*graph.Node{y}},
			"train":   {Outputs: []*graph.Node{loss}, Updates: []graph.Update{graph.Assign(w, w.Neg())}},
		}
	}
	rt := scheduler.New(g, nil)
	check(t, checkpoint.Save(t.Context(), path, rt, o))
	check(t, rt.Close())
}

func tadpole(t *testing.T, line string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = execute(t.Context(), strings.Fields(line), &out, &errs)
	return out.String(), errs.String(), status
}

func TestOutput(t *testing.T) {
	inFolder(t)
	for _, c := range []struct{ line, stdout, stderr string }{
		{"run digits.onnx --inputs pixels.npz", "\nlabel: int64[3]\n", ""},
		{"run digits --inputs pixels.npy --device cpu", "probabilities: float32[3 10]\n", ""},
		{"run digits.onnx --inputs pixels.safetensors", "label:", `ignoring ["spare"]`},
		{"run reshape.onnx --input x=x.npy --input shape=shape.npy", "y: float32[1 4]\n[[1 2 3 4]]\n", ""},
		{"run saved.safetensors --input x=x.npy", "y: float32[2 2]\n[[ 10 200]\n [ 30 400]]\n", `leaving out ["train.0"]`},
		{"run saved.safetensors --inputs pair.npz", "train.0: float32[] 640\n", ""},
		{"run bare.ckpt --input x=x.npy", "y: float32[2 2]\n", ""},
		{"export saved.safetensors --out all.onnx", "", ""},
		{"run all.onnx --inputs pair.npz", "y: float32[2 2]\n[[ 10 200]\n [ 30 400]]\ntrain.0: float32[] 640\n", ""},
		{"export saved.safetensors --output y --out y.onnx", "", ""},
		{"inspect y.onnx", "inputs\n  x  float32[n 2]\n\noutputs\n  y  float32[n 2]\n\ntensors\n  w  float32[2]\n", ""},
		{"explain digits.onnx", "float32[1 10]", "planning for batch=1"},
		{"explain digits.onnx --dim batch=64", "float32[64 10]", ""},
		{"explain digits.onnx --dim pixels_0=17", "float32[17 10]", ""},
		{"explain digits.onnx --dim batch=64 --analyze", "ran in", ""},
		{"explain digits.onnx --dim batch=2 --format dot", "digraph", ""},
		{"explain digits.onnx --dim batch=2 --format svg", "<svg", ""},
		{"explain digits.onnx --dim batch=2 --format html --analyze", "<!doctype html>", ""},
		{"explain digits.onnx --inputs pixels.npz --device cpu", "ran in", ""},
		{"explain digits.onnx --inputs pixels.npz --format json", `"lengths":{"batch":3}`, ""},
		{"explain digits.onnx --inputs pixels.npz --analyze=false", "bytes  emitter", ""},
		{"explain digits.onnx --inputs pixels.npz --passes", "== fuse", ""},
		{"explain reshape.onnx --input x=x.npy --input shape=shape.npy", "float32[1 4]", ""},
		{"explain saved.safetensors --input x=x.npy", "ran in", `leaving out ["train.0"]`},
		{"explain saved.safetensors --dim n=7 --analyze", "float32[7 2]", ""},
		{"inspect digits.onnx", "opset 20\ncan run\n\ninputs\n  pixels  float32[batch 8 8]\n\noutputs\n  probabilities  float32[batch 10]\n", ""},
		{"inspect digits.onnx", "net.2.weight           float32[10 64]\n", ""},
		{"inspect reshape.onnx", "can be checked only for given inputs", ""},
		{"inspect lacking.onnx", "cannot run: the model uses Upended\n", ""},
		{"inspect reshape.onnx", "shape  int64[2] (decides a shape)\n", ""},
		{"inspect saved.safetensors", "target  float32[2*n]\n\noutputs\n  y        float32[n 2]\n  train.0  float32[]\n\ntensors\n  w ", ""},
		{"inspect saved.safetensors", `note  "two\nlines"`, ""},
		{"inspect pair.npz", "npz file\n\ntensors\n  target  float32[4]\n  x       float32[2 2]\n", ""},
		{"inspect strings.npy", `unsupported[] (dtype "<U1" holds strings)`, ""},
		{"inspect x.npy", "float32[2 2]", ""},
	} {
		stdout, stderr, status := tadpole(t, c.line)
		if status != 0 || !strings.Contains(stdout, c.stdout) || !strings.Contains(stderr, c.stderr) || c.stderr == "" && stderr != "" {
			t.Errorf("%s: status %d\n%.2000s\n%s", c.line, status, stdout, stderr)
		}
	}
}

func TestOutHoldsTheModelsResults(t *testing.T) {
	inFolder(t)
	m, err := onnx.Load("digits.onnx")
	check(t, err)
	r, err := onnx.NewRunner(m, nil)
	check(t, err)
	inputs, err := tensorio.Read("pixels.npz", nil)
	check(t, err)
	want, err := r.Run(t.Context(), inputs.Tensors)
	check(t, err)
	check(t, r.Close())

	for _, out := range []string{"out.npz", "out.safetensors", "OUT.NPZ"} {
		if stdout, stderr, status := tadpole(t, "run digits.onnx --input pixels=pixels.npy --out "+out); status != 0 || stdout != "" {
			t.Fatal(status, stdout, stderr)
		}
		got, err := tensorio.Read(out, nil)
		check(t, err)
		for name, result := range want {
			if got.Tensors[name].String() != result.String() {
				t.Errorf("%s has %s = %v, want %v", out, name, got.Tensors[name], result)
			}
		}
	}
}

func TestExplainWritesJSON(t *testing.T) {
	inFolder(t)
	stdout, _, _ := tadpole(t, "explain digits.onnx --format json")
	var plan struct{ Steps []json.RawMessage }
	check(t, json.Unmarshal([]byte(stdout), &plan))
	if len(plan.Steps) == 0 {
		t.Errorf("no steps in %s", stdout)
	}
}

func TestExplainGivesALengthItsDim(t *testing.T) {
	inFolder(t)
	g := graph.New()
	_, used := g.Length("used")
	g.Var("cache", g.Zeros(tensor.Float32, 9)).Slice(0, 0, used).Neg().Named("y")
	rt := scheduler.New(g, nil)
	check(t, checkpoint.Save(t.Context(), "length.safetensors", rt, nil))
	check(t, rt.Close())
	if stdout, stderr, _ := tadpole(t, "explain length.safetensors --dim used=7"); !strings.Contains(stdout, "float32[7]") {
		t.Errorf("%s%s", stdout, stderr)
	}
}

func TestErrorsLeaveNothing(t *testing.T) {
	inFolder(t)
	before, err := filepath.Glob("*")
	check(t, err)
	for line, message := range map[string]string{
		"fly":                           "unknown command",
		"run":                           "takes one file",
		"run digits.onnx --fast":        "unknown flag",
		"run absent.onnx":               "absent.onnx",
		"run cut.onnx":                  "cut short",
		"inspect cut.onnx":              "cut short",
		"inspect text":                  "no sound checkpoint or ONNX model",
		"run pair.npz":                  "no graph",
		"run digits.onnx":               `input "pixels": bad feed: it is missing`,
		"run bare.ckpt":                 `some of the inputs ["x"];`,
		"run saved.safetensors":         `some of the inputs ["x" "target"];`,
		"inspect lfs.onnx":              "git lfs pull",
		"run digits.onnx --device tpu":  "cpu or cuda",
		"run digits.onnx --input x.npy": "name=file",

		"run digits.onnx --input pixel=x.npy --out out.npz":             `no input "pixel"`,
		"run digits.onnx --input pixels=x.npy --out out.npz":            "it takes [batch 8 8], not [2 2]",
		"run digits.onnx --input pixels=shape.npy --out out.npz":        "it takes float32, not int64",
		"run digits.onnx --input pixels=x.npy --input pixels=x.npy":     "twice",
		"run digits.onnx --inputs pair.npz --out out.npz":               "it is missing",
		"run digits.onnx --inputs text --out out.npz":                   "bad file",
		"run digits.onnx --inputs pixels.npz --out out.txt":             "must end in",
		"run digits.onnx --inputs pixels.npz --out out.npy":             "one tensor",
		"run digits.onnx --inputs pixels.npz --out absent/out.npz":      "absent",
		"run digits.onnx --inputs pixels.npz --out ./pixels.npz":        "would replace pixels.npz",
		"run bare.ckpt --input x=x.npy --out x.npy":                     "would replace x.npy",
		"run saved.safetensors --input x=x.npy --out saved.safetensors": "would replace saved.safetensors",
		"run reshape.onnx --input x=pixels.npy --input shape=x.npy ":    "it takes",

		"export bare.ckpt":                                    "--out must",
		"export bare.ckpt --out ./bare.ckpt":                  "would replace bare.ckpt",
		"export bare.ckpt --out absent/m.onnx":                "absent",
		"export pair.npz --out m.onnx":                        "no graph",
		"export bare.ckpt --output z --out m.onnx":            `no node named "z"; its outputs are ["y"]`,
		"export bare.ckpt --output y --output y --out m.onnx": `cannot be named "y"`,

		"explain digits.onnx --device abacus":          "--device is",
		"explain digits.onnx --dim n=1 --inputs x.npy": "none of the others",
		"explain digits.onnx --format png":             "--format is",
		"explain digits.onnx --dim batch":              "name=length",
		"explain digits.onnx --dim batch=-1":           "name=length",
		"explain digits.onnx --dim n=1":                `they are ["batch"]`,
		"explain digits.onnx --dim n=1 --dim n=2":      "twice",
		"explain digits.onnx --dim batch=2000000000 ":  "over the limit",
		"explain reshape.onnx":                         `the value of input "shape"`,
	} {
		if stdout, stderr, status := tadpole(t, line); status != 1 || stdout != "" || !strings.Contains(stderr, message) {
			t.Errorf("%s: status %d, want 1 and %q\n%s\n%s", line, status, message, stdout, stderr)
		}
	}
	after, err := filepath.Glob("*")
	check(t, err)
	if !slices.Equal(before, after) {
		t.Errorf("the folder went from %v to %v", before, after)
	}
}

func TestAxesFollowDims(t *testing.T) {
	n := graph.New().Input("x", tensor.Bool, "odd name", "m")
	a, b := n.Dim(0), n.Dim(1)
	d := b.Mul(-3).Add(a.Mul(a).FloorDiv(2).Min(b.Max(a))).Sub(math.MaxInt16)
	lengths := map[string]int{"odd name": 3, "m": 5}
	if got, want := dimAxis(d).length(func(name string) int { return lengths[name] }), -15+4-math.MaxInt16; got != want {
		t.Errorf("%v is %d, want %d", d, got, want)
	}
}
