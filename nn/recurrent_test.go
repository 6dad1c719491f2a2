package nn_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// lstm and gru give all of a layer's results as one vector. The LSTM starts from states that are cut from x.
type (
	lstm struct{ *nn.LSTM }
	gru  struct{ *nn.GRU }
)

func (l lstm) Apply(x node) node {
	y, h, c := l.LSTM.Apply(x, x.Slice(2, 0, 2), x.Slice(2, 1, 3))
	return graph.Concat(0, y.Reshape(-1), h.Reshape(-1), c.Reshape(-1))
}

func (l gru) Apply(x node) node {
	y, h := l.GRU.Apply(x, nil)
	return graph.Concat(0, y.Reshape(-1), h.Reshape(-1))
}

func TestMistakesInRecurrentLayers(t *testing.T) {
	g := graph.New()
	x, good := g.Input("x", f32, 5, 2, 3), nn.NewGRU(g, g.Key(1), "good", 3, 4, nil)
	for i, c := range []struct {
		layer    *nn.GRU
		x, h     node
		sentinel error
	}{
		{good, x.Sum(0), nil, graph.ErrShape},
		{good, x.Cast(tensor.Int32), nil, graph.ErrDType},
		{good, x.Slice(2, 0, 2), nil, graph.ErrShape},
		{good, x, g.Zeros(f32, 2, 2, 4), graph.ErrShape},
		{good, nil, nil, graph.ErrNode},
		{&nn.GRU{}, x, nil, graph.ErrNode},
		{nn.NewGRU(g, g.Key(1), "bad", 3, 4, &nn.RecurrentOptions{Layers: -1}), x, nil, graph.ErrValue},
	} {
		if y, h := c.layer.Apply(c.x, c.h); !errors.Is(y.Err(), c.sentinel) || !errors.Is(h.Err(), c.sentinel) {
			t.Errorf("case %d: %v", i, y.Err())
		}
	}
}

// BenchmarkLSTMTraining is a step of SGD. testdata/lstm_speed.py is its twin in PyTorch.
func BenchmarkLSTMTraining(b *testing.B) {
	const batch, width = 32, 256
	for _, steps := range []int{100, 1000} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			g := graph.New()
			x, layer := g.Var("x", g.Key(2).Normal(f32, steps, batch, width)), nn.NewLSTM(g, g.Key(1), "lstm", width, width, nil)
			y, _, _ := layer.Apply(x, nil, nil)
			var step graph.Func
			for i, gradient := range graph.Grad(y.Square().Mean(), layer.Parameters()...) {
				v := layer.Parameters()[i]
				step.Updates = append(step.Updates, graph.Assign(v, v.Sub(gradient.Mul(g.Scalar(0.01)))))
			}
			rt := scheduler.New(g, nil)
			defer func() { expect.Success(b, rt.Close()) }()
			program, err := rt.Compile(step)
			expect.Success(b, err)
			start := time.Now()
			_, err = program.Plan()
			planning := time.Since(start)
			expect.Success(b, errors.Join(err, program.Run(b.Context())))
			for b.Loop() {
				expect.Success(b, program.Run(b.Context()))
			}
			b.ReportMetric(planning.Seconds()*1000, "ms-to-plan")
		})
	}
}
