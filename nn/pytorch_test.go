package nn_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

type (
	node  = *graph.Node
	layer interface {
		Apply(x node) node
		Parameters() []node
	}
)

const f32 = tensor.Float32

// layers builds the model of testdata/pytorch.py.
func layers(g *graph.Graph) map[string]layer {
	key := g.Key(1)
	return map[string]layer{
		"linear":   nn.NewLinear(g, key, "linear", 4, 3, nil),
		"unbiased": nn.NewLinear(g, key, "unbiased", 4, 3, &nn.LinearOptions{NoBias: true}),
		"conv1":    nn.NewConv(g, key, "conv1", 2, 3, []int{4}, &nn.ConvOptions{Same: true, NoBias: true}),
		"conv2": nn.NewConv(g, key, "conv2", 4, 6, []int{3, 2},
			&nn.ConvOptions{Strides: []int{2, 1}, Pads: []int{1, 0}, Dilations: []int{1, 2}, Groups: 2}),
		"conv3":     nn.NewConv(g, key, "conv3", 1, 2, []int{2, 2, 2}, nil),
		"embedding": nn.NewEmbedding(g, key, "embedding", 5, 3, &nn.EmbeddingOptions{Padding: []int{1}}),
		"layer":     nn.NewLayerNorm(g, "layer", 4, nil),
		"loose":     nn.NewLayerNorm(g, "loose", 4, &nn.LayerNormOptions{Epsilon: 0.5, NoBias: true}),
		"rms":       nn.NewRMSNorm(g, "rms", 4, nil),
		"batch":     nn.NewBatchNorm(g, "batch", 3, nil),
		"trained":   nn.NewBatchNorm(g, "trained", 3, &nn.BatchNormOptions{Epsilon: 0.5, Momentum: 0.25}),
		"attention": nn.NewMultiHeadAttention(g, key, "attention", 6, 2, &nn.MultiHeadAttentionOptions{Causal: true}),
		"lstm":      lstm{nn.NewLSTM(g, key, "lstm", 3, 2, &nn.RecurrentOptions{Layers: 2, Bidirectional: true})},
		"gru":       gru{nn.NewGRU(g, key, "gru", 3, 4, &nn.RecurrentOptions{BatchFirst: true})},
		"gru2":      gru{nn.NewGRU(g, key, "gru2", 3, 2, &nn.RecurrentOptions{Layers: 2, Bidirectional: true, NoBias: true})},
		"cross":     cross{nn.NewMultiHeadAttention(g, key, "cross", 6, 3, nil)},
		"rotary": nn.NewMultiHeadAttention(g, key, "rotary", 16, 4,
			&nn.MultiHeadAttentionOptions{Causal: true, KeyHeads: 2, RotaryBase: 100, NoBias: true}),
	}
}

// cross attends from the case's target to those positions of x whose first element is at most 1.
type cross struct{ *nn.MultiHeadAttention }

func (c cross) Apply(x node) node {
	f, _ := tensorio.Read("testdata/results.npz", nil) // which newRig has read
	g := x.Graph()
	seen := x.Slice(2, 0, 1).LessEqual(g.Scalar(1)).Reshape(x.Dim(0), 1, 1, -1)
	return c.Attend(g.Const(f.Tensors["cross.target"]).Cast(x.DType()), x, seen)
}

// A rig is a graph and its runtime, with PyTorch's results to feed it and to hold it to.
type rig struct {
	g       *graph.Graph
	rt      *scheduler.Runtime
	results map[string]*tensor.Tensor
	feeds   []graph.Arg
}

func newRig(t *testing.T) *rig {
	f, err := tensorio.Read("testdata/results.npz", nil)
	expect.Success(t, err)
	r := &rig{g: graph.New(), results: f.Tensors}
	r.rt = scheduler.New(r.g, nil)
	t.Cleanup(func() { expect.Success(t, r.rt.Close()) })
	return r
}

// restored returns the layers, with PyTorch's state.
func (r *rig) restored(t *testing.T) map[string]layer {
	all := layers(r.g)
	_, err := checkpoint.Restore(t.Context(), "testdata/state.npz", r.rt, nil)
	expect.Success(t, err)
	return all
}

// feed returns an input whose first axis is named.
func (r *rig) feed(name string, value *tensor.Tensor) node {
	x := r.g.Input(name, value.DType(), name+".batch", value.Shape()[1:])
	r.feeds = append(r.feeds, x.From(value))
	return x
}

func (r *rig) operand(name string) node { return r.feed(name, r.results[name]) }

func (r *rig) floats(t *testing.T, n node) []float64 {
	t.Helper()
	data, err := tensor.Data[float64](r.eval(t, n.Cast(tensor.Float64)))
	expect.Success(t, err)
	return data
}

func (r *rig) eval(t *testing.T, n node) *tensor.Tensor {
	t.Helper()
	value, err := r.rt.Eval(t.Context(), n, r.feeds...)
	expect.Success(t, err)
	return value
}

// matches holds n to one of PyTorch's results. The tolerance is relative above 1 and absolute below.
func (r *rig) matches(t *testing.T, n node, name string, tolerance float64) {
	t.Helper()
	got, want := r.floats(t, n), r.floats(t, r.g.Const(r.results[name]))
	agree := func(a, b float64) bool { return math.Abs(a-b) <= tolerance*max(1, math.Abs(b)) }
	if n.Rank() != len(r.results[name].Shape()) || !slices.EqualFunc(got, want, agree) {
		t.Errorf("%s:\n got %v %.7g\nwant %v %.7g", name, n.Shape(), got, r.results[name].Shape(), want)
	}
}

// matchesWithGradients checks a case's result y, and its gradients by those of xs that are floats.
func (r *rig) matchesWithGradients(t *testing.T, name string, y node, xs ...node) {
	t.Helper()
	r.matches(t, y, name+".y", 2e-6)
	for _, x := range xs {
		if x.DType() == f32 {
			r.matches(t, graph.Grad(y.Sin().Sum(), x)[0], x.Name()+".grad", 2e-5)
		}
	}
}

func TestLayersMatchPyTorch(t *testing.T) {
	r := newRig(t)
	for name, l := range r.restored(t) {
		if name != "trained" {
			t.Run(name, func(t *testing.T) {
				x := r.operand(name + ".x")
				r.matchesWithGradients(t, name, l.Apply(x), append(l.Parameters(), x)...)
			})
		}
	}
}

func TestBatchNormTrainsAsInPyTorch(t *testing.T) {
	r := newRig(t)
	b, x := r.restored(t)["trained"].(*nn.BatchNorm), r.operand("trained.x")
	y, updates := b.Train(x)
	r.matchesWithGradients(t, "trained", y, append(b.Parameters(), x)...)

	step, err := r.rt.Compile(graph.Func{Updates: updates})
	expect.Success(t, err)
	expect.Success(t, step.Run(t.Context(), r.feeds...))
	expect.Success(t, step.Run(t.Context(), x.From(tensor.Of([]float32{}, 0, 3, 2)))) // which must change nothing
	for _, v := range []node{b.RunningMean, b.RunningVariance, b.Batches} {
		r.matches(t, v, v.Name(), 1e-6)
	}
}

func TestFloat32VariablesComputeInHalves(t *testing.T) {
	r := newRig(t)
	for name, l := range r.restored(t) {
		if name != "trained" && name != "embedding" {
			t.Run(name, func(t *testing.T) {
				y := l.Apply(r.operand(name + ".x").Cast(tensor.BFloat16))
				weight := l.Parameters()[0]
				grad := graph.Grad(y.Cast(f32).Sin().Sum(), weight)[0]
				if y.DType() != tensor.BFloat16 || grad.DType() != f32 {
					t.Errorf("the result is %v, and the gradient %v", y, grad)
				}
				r.matches(t, y, name+".y", 0.03)
				r.matches(t, grad, weight.Name()+".grad", 0.1)
			})
		}
	}
}

func TestLossesMatchPyTorch(t *testing.T) {
	r := newRig(t)
	weights, padding := r.g.Const(tensor.Of([]float32{0.5, 2, 1, 3})), []int{-100}
	entropy := func(o *nn.CrossEntropyOptions) func(x, target node) node {
		return func(x, target node) node { return nn.CrossEntropy(x, target, o) }
	}
	for name, loss := range map[string]func(x, target node) node{
		"entropy":  entropy(nil),
		"ignoring": entropy(&nn.CrossEntropyOptions{Ignore: []int{-100, 1}}),
		"smoothed": entropy(&nn.CrossEntropyOptions{Ignore: padding, Smoothing: 0.2}),
		"weighted": entropy(&nn.CrossEntropyOptions{Ignore: padding, Smoothing: 0.2, Weights: weights}),
		"each":     entropy(&nn.CrossEntropyOptions{Ignore: padding, Smoothing: 0.2, Weights: weights, Unreduced: true}),
		"binary":   func(x, target node) node { return nn.BinaryCrossEntropy(x, target, nil) },
		"positive": func(x, target node) node {
			return nn.BinaryCrossEntropy(x, target, &nn.BinaryCrossEntropyOptions{PositiveWeight: weights, Unreduced: true})
		},
		"huber": func(x, target node) node { return nn.Huber(x, target, nil) },
		"delta": func(x, target node) node { return nn.Huber(x, target, &nn.HuberOptions{Delta: 0.5, Unreduced: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			x := r.operand(name + ".x")
			r.matchesWithGradients(t, name, loss(x, r.operand(name+".target")), x)
		})
	}
}
