package onnx

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/scheduler"
)

// FuzzModel takes bytes as far as they go: parsed, imported, exported and, if the graph is small, run.
func FuzzModel(f *testing.F) {
	for _, c := range opCases {
		f.Add(encode(f, sketch(c.opset, matrix+c.text)))
		f.Add(encode(f, sketch(c.opset, "input x FLOAT n,3; "+c.text)))
	}
	for text := range shapeCases {
		f.Add(encode(f, sketch(18, shapeStart+text)))
	}
	for text := range storedTensors {
		f.Add(withWeight(f, text))
	}
	for _, c := range controlCases {
		f.Add(encode(f, nestedFile(controlInputs+c.text, subgraphs)))
	}
	f.Add(encode(f, withFunctions("y = local.Twice x k=0")))
	f.Add(encode(f, loopInAFunction()))
	f.Add(must(os.ReadFile("testdata/reshape.onnx"))(f))
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, data) })
}

func loopInAFunction() *schema.Model {
	file := sketch(17, "input x FLOAT n; y = local.Sum x 2 0.")
	f := define(file, 17, "y = Sum x count first", "y = Neg x")
	f.Node = nestedFile("y,all = Loop count _ first body=@sum", subgraphs).Graph.Node
	return file
}

const (
	oddValues   = "input d FLOAT n,3; input i INT64 n,1; input e FLOAT 0,2; weight t BOOL , 1; sh = Shape d; n = Size i; "
	oddOperands = `x x d d d i e t sh n _ 0 1 -1 2. 0.5 [] [0] [1] [-1] [2] [0,1] [1,1] [3,-1] [1.,2.,3.]
		[9223372036854775807] [-9223372036854775808] -9223372036854775808`
)

// TestNearMissesNeverPanic gets past the checks that stop a random node: it spoils one or two words of a sound one.
func TestNearMissesNeverPanic(t *testing.T) {
	const start = matrix + oddValues + "input d3 FLOAT n,2,2; input d4 FLOAT 1,n,2,n; input e4 FLOAT 1,1,0,2; input u3 UINT8 1,n,0; "
	operands := strings.Fields(oddOperands + " d3 d3 d4 d4 e4 u3")
	values := strings.Fields("0 -1 1 2 3 8 9223372036854775807 -9223372036854775808 [] [0] [2] [1,2] [1,1,1] [16777216] 0. -1.")
	rng, rounds := rand.New(rand.NewPCG(5, 6)), 4_000
	if testing.Short() {
		rounds /= 20
	}
	for range rounds {
		c := opCases[len(basicCases)+rng.IntN(len(opCases)-len(basicCases))]
		last := strings.LastIndex(c.text, ";") + 1
		words := strings.Fields(c.text[last:])
		for range 1 + rng.IntN(2) {
			at := 3 + rng.IntN(len(words)-3)
			name, _, isAttribute := strings.Cut(words[at], "=")
			if words[at] = operands[rng.IntN(len(operands))]; isAttribute {
				words[at] = name + "=" + values[rng.IntN(len(values))]
			}
		}
		exercise(t, encode(t, sketch(c.opset, start+c.text[:last]+strings.Join(words, " "))))
	}
}

// TestOddNodesNeverPanic reaches what byte mutations seldom do: every op, on operands and attributes that may not suit it.
func TestOddNodesNeverPanic(t *testing.T) {
	const start = matrix + oddValues + "y"
	operands := strings.Fields(oddOperands)
	attributes := strings.Fields(`axis=0 axis=-1 axis=2 axis=-9223372036854775808 axes=[] axes=[1,1] axes=[-2] perm=[0] k=-1 k=1
		to=9 to=7 to=-1 split=[-1,3] starts=[0] ends=[] shape=[0,0,0] batch_dims=1 keepdims=0 broadcast=1 num_outputs=2
		start=9223372036854775807 select_last_index=1 is_test=1 transB=1 direction=LEFT value=1`)
	rng, names := rand.New(rand.NewPCG(3, 4)), slices.Sorted(maps.Keys(ops))
	rounds, ran := 10_000, 0
	if testing.Short() {
		rounds /= 20
	}
	for range rounds {
		text := start + []string{"", "", "", ",z"}[rng.IntN(4)] + " = " + names[rng.IntN(len(names))]
		for range []int{0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5}[rng.IntN(11)] {
			text += " " + operands[rng.IntN(len(operands))]
		}
		for range rng.IntN(5) / 2 {
			text += " " + attributes[rng.IntN(len(attributes))]
		}
		if exercise(t, encode(t, sketch([]int{1, 6, 11, 13, 18, 27}[rng.IntN(6)], text))) {
			ran++
		}
	}
	if ran < rounds/100 {
		t.Errorf("only %d of %d models ran", ran, rounds)
	}
}

// exercise reports whether the model ran.
func exercise(t *testing.T, data []byte) bool {
	m, err := Parse(data)
	if err != nil {
		return false
	}
	options := &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 1}), MemoryLimit: 1 << 24}
	exportAgain(t, m, options)

	g, inputs, feeds := graph.New(), map[string]*graph.Node{}, tensors{}
	for _, v := range m.Inputs() {
		dims := mapped(v.Shape, func(a Axis) int { return a.Length + 2*min(len(a.Name), 1) })
		x := g.Input(v.Name, v.DType, dims)
		if x.Err() != nil || isLarge(graphir.Node(x)) {
			return false
		}
		inputs[v.Name], feeds[v.Name] = x, ir.TensorOf(newArray(v.DType, dims))
	}
	if _, err := m.Import(g, &Options{Inputs: inputs}); err != nil || slices.ContainsFunc(graphir.Graph(g).Nodes(), isLarge) {
		return false
	}
	r, err := NewRunner(m, options)
	if err != nil {
		t.Fatalf("it imports, but has no runner: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a loop may be endless
	defer cancel()
	_, err = r.Run(ctx, feeds)
	if err := r.Close(); err != nil {
		t.Error(err)
	}
	return err == nil
}

// exportAgain requires that whatever is exported of a model can be read.
func exportAgain(t *testing.T, m *Model, options *scheduler.Options) {
	g := graph.New()
	nodes, err := m.Import(g, &Options{Variables: m.Trainable()})
	if err != nil {
		return
	}
	rt := scheduler.New(g, options)
	defer func() { expect.Success(t, rt.Close()) }()
	var file bytes.Buffer
	if Export(&file, rt, nodes.Outputs, nil) == nil {
		expect.Success(t, must(Parse(file.Bytes()))(t).checkOps())
	}
}

func isLarge(n *ir.Node) bool {
	dims, _ := ir.StaticShape(n.Shape)
	return array.Count(dims) > 1<<12
}
