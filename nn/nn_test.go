package nn_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/tensor"
)

func TestFirstValuesHavePyTorchsDistributions(t *testing.T) {
	r := newRig(t)
	g, key := r.g, r.g.Key(1)
	linear := nn.NewLinear(g, key, "linear", 4, 5000, nil)
	conv := nn.NewConv(g, key, "conv", 8, 5000, []int{2, 2}, &nn.ConvOptions{Groups: 2, DType: tensor.Float16})
	table := nn.NewEmbedding(g, key, "table", 100, 100, &nn.EmbeddingOptions{Padding: []int{7}}).Weight
	batch, root3 := nn.NewBatchNorm(g, "batch", 2, nil), math.Sqrt(3)
	for _, c := range []struct {
		v               node
		mean, deviation float64
	}{
		{linear.Weight, 0, 0.5 / root3}, {linear.Bias, 0, 0.5 / root3}, {conv.Weight, 0, 0.25 / root3}, {conv.Bias, 0, 0.25 / root3},
		{table, 0, 1}, {table.Slice(0, 7, 8), 0, 0},
		{batch.Weight, 1, 0}, {batch.Bias, 0, 0}, {batch.RunningMean, 0, 0}, {batch.RunningVariance, 1, 0},
		{nn.NewLayerNorm(g, "layer", 2, nil).Weight, 1, 0}, {g.Lookup("layer.bias"), 0, 0}, {nn.NewRMSNorm(g, "rms", 2, nil).Weight, 1, 0},
	} {
		got := r.floats(t, graph.Stack(0, c.v.Mean(), c.v.Std()))
		if !(math.Abs(got[0]-c.mean)+math.Abs(got[1]-c.deviation) <= 0.05*c.deviation) {
			t.Errorf("%v has the mean and deviation %v, want %v and %v", c.v, got, c.mean, c.deviation)
		}
	}
}

func TestNoTwoVariablesStartAlike(t *testing.T) {
	r := newRig(t)
	for _, scope := range []string{"", "first", "second"} {
		r.g.Scope(scope, func() {
			nn.NewLinear(r.g, r.g.Key(1), "", 1, 1, nil)
			nn.NewLinear(r.g, r.g.Key(1), "fc", 1, 1, nil)
		})
	}
	seen := map[float64]string{}
	for _, v := range r.g.Vars() {
		value := r.floats(t, v)[0]
		if other, taken := seen[value]; taken {
			t.Errorf("%s starts as %s does", v.Name(), other)
		}
		seen[value] = v.Name()
	}
	for _, name := range []string{"weight", "fc.bias", "first/bias", "second/fc.weight"} {
		expect.Success(t, r.g.Lookup(name).Err())
	}
}

func TestABatchWhoseLabelsAreAllIgnoredTeachesNothing(t *testing.T) {
	r := newRig(t)
	x := r.operand("entropy.x")
	loss := nn.CrossEntropy(x, r.g.Zeros(tensor.Uint8, 2, 3), &nn.CrossEntropyOptions{Ignore: []int{-100, 0}, Smoothing: 0.1})
	if got := r.floats(t, graph.Stack(0, loss, graph.Grad(loss, x)[0].Norm())); !math.IsNaN(got[0]) || got[1] != 0 {
		t.Errorf("the loss and the norm of its gradient are %v", got)
	}
}

func TestMistakes(t *testing.T) {
	r := newRig(t)
	g, key := r.g, r.g.Key(1)
	all := layers(g)
	x, labels := g.Ones(f32, 2, 5), g.Ones(tensor.Int32, 2)
	column := r.feed("column", tensor.Of([]float32{1}, 1, 1)).Reshape(-1)
	train := func(x node) node {
		y, updates := all["batch"].(*nn.BatchNorm).Train(x)
		_, err := r.rt.Compile(graph.Func{Updates: updates})
		expect.Failure(t, err, y.Err())
		return y
	}
	for _, c := range []struct {
		n     node
		kind  error
		words string
	}{
		{all["linear"].Apply(x), graph.ErrShape, `nn.Linear.Apply|float32[2 5]|at nn_test.go:|in scope "linear"`},
		{all["linear"].Apply(labels), graph.ErrDType, "nn.Linear.Apply(int32[2]"},
		{all["conv2"].Apply(x), graph.ErrShape, `nn.Conv.Apply|in scope "conv2"`},
		{all["embedding"].Apply(x), graph.ErrDType, `nn.Embedding.Apply|in scope "embedding"`},
		{all["embedding"].Apply(labels.Neg()), graph.ErrIndex, `nn.Embedding.Apply|in scope "embedding"`},
		{all["layer"].Apply(g.Ones(f32, 4, 1)), graph.ErrShape, "nn.LayerNorm.Apply"},
		{all["rms"].Apply(x), graph.ErrShape, "nn.RMSNorm.Apply"},
		{all["batch"].Apply(x), graph.ErrShape, "nn.BatchNorm.Apply"},
		{train(x), graph.ErrShape, "nn.BatchNorm.Train"},
		{train(g.Ones(f32, 3)), graph.ErrShape, "[N, channels, ...]"},
		{train(g.Ones(f32, 1, 3, 1)), graph.ErrShape, "two values"},
		{nn.NewLinear(g, key, "linear", 5, 2, nil).Apply(x), graph.ErrName, `nn.NewLinear|"linear.weight"|already used`},
		{nn.NewLinear(g, key, "a", -5, 2, nil).Apply(x), graph.ErrShape, `layer "a"|negative`},
		{nn.NewLinear(g, key, "b", 5, 2, &nn.LinearOptions{DType: tensor.Int8}).Apply(x), graph.ErrDType, "floats, not int8"},
		{nn.NewLinear(g, graph.New().Key(1), "c", 5, 2, nil).Apply(x), graph.ErrNode, "another graph"},
		{nn.NewLinear(nil, graph.Key{}, "d", 5, 2, nil).Apply(x), graph.ErrNode, "the graph is nil"},
		{nn.NewConv(g, key, "e", 4, 4, nil, nil).Apply(x), graph.ErrShape, "1 to 3 positive lengths"},
		{nn.NewConv(g, key, "f", 4, 6, []int{1}, &nn.ConvOptions{Groups: 4}).Apply(x), graph.ErrShape, "4 and 6 channels"},
		{nn.NewEmbedding(g, key, "g", 4, 2, &nn.EmbeddingOptions{Padding: []int{4}}).Apply(labels), graph.ErrIndex, "padding"},
		{nn.NewRMSNorm(g, "h", 5, &nn.RMSNormOptions{Epsilon: -1}).Apply(x), graph.ErrValue, "Epsilon"},
		{nn.NewBatchNorm(g, "i", 5, &nn.BatchNormOptions{Momentum: 2}).Apply(x), graph.ErrValue, "Momentum"},
		{nn.CrossEntropy(x, x, nil), graph.ErrDType, "nn.CrossEntropy(float32[2 5], float32[2 5])"},
		{nn.CrossEntropy(x, labels.Unsqueeze(1), nil), graph.ErrShape, "int32[2 1]"},
		{nn.CrossEntropy(x, labels.Neg(), &nn.CrossEntropyOptions{Ignore: []int{-100}}), graph.ErrIndex, "nn.CrossEntropy"},
		{nn.CrossEntropy(x, labels, &nn.CrossEntropyOptions{Weights: g.Ones(f32, 4)}), graph.ErrShape, "float32[4]"},
		{nn.CrossEntropy(x, labels, &nn.CrossEntropyOptions{Smoothing: 2}), graph.ErrValue, "Smoothing"},
		{nn.BinaryCrossEntropy(x, g.Ones(f32, 2, 1), nil), graph.ErrShape, "must be equal"},
		{nn.BinaryCrossEntropy(g.Ones(f32, 2), labels, nil), graph.ErrDType, "use Cast"},
		{nn.Huber(g.Ones(f32, 2), column, nil), graph.ErrShape, "nn.Huber"},
		{nn.Huber(x, x, &nn.HuberOptions{Delta: -1}), graph.ErrValue, "Delta"},
	} {
		_, err := r.rt.Eval(t.Context(), c.n, r.feeds...)
		expect.Failure(t, err, c.kind, strings.Split(c.words, "|")...)
	}
}

func TestUnusableOperandsGiveErrors(t *testing.T) {
	g := graph.New()
	unusable := []node{nil, new(graph.Node), g.Scalar(0.5), g.Ones(f32).Sum(1), graph.New().Ones(f32, 3, 4)}
	empty := []layer{new(nn.Linear), new(nn.Conv), new(nn.Embedding), new(nn.LayerNorm), new(nn.RMSNorm), new(nn.BatchNorm)}
	var results []node
	for _, l := range empty {
		results = append(results, l.Apply(g.Ones(f32, 3, 4)))
	}
	for _, l := range layers(g) {
		for _, x := range append(unusable, g.Ones(f32)) {
			results = append(results, l.Apply(x))
		}
	}
	for _, x := range unusable {
		sound := g.Ones(f32, 3, 4)
		results = append(results, nn.CrossEntropy(sound, x, nil), nn.BinaryCrossEntropy(x, sound, nil), nn.Huber(sound, x, nil))
	}
	if i := slices.IndexFunc(results, func(y node) bool { return y == nil || y.Err() == nil }); i >= 0 {
		t.Errorf("result %d is %v", i, results[i])
	}
}
