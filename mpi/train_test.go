package mpi_test

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/tensor"
)

func TestAConvolutionalNetWithBatchNormTrains(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		g, key := r.g, r.g.Key(1)
		labels := g.Iota(33).Rem(g.Int(2))
		// The second class has stripes, and the first only noise.
		stripes := g.Iota(8).Rem(g.Int(2)).Mul(labels.Reshape(33, 1, 1, 1)).Cast(tensor.Float32)
		images := key.Split("noise").Normal(tensor.Float32, 33, 1, 8, 8).Add(stripes.Mul(g.Scalar(2)))

		conv, norm, head := nn.NewConv(g, key, "conv", 1, 4, []int{3, 3}, nil), nn.NewBatchNorm(g, "norm", 4, nil), nn.NewLinear(g, key, "head", 36, 2, nil)
		classify := func(h *graph.Node) *graph.Node { return head.Apply(h.Relu().MaxPool([]int{2, 2}, nil).Reshape(-1, 36)) }
		mine := r.Share(images)
		normalised, statistics := norm.Train(conv.Apply(mine))
		loss := nn.CrossEntropy(classify(normalised), r.Share(labels), nil)
		parameters := slices.Concat(conv.Parameters(), norm.Parameters(), head.Parameters())
		updates := optim.SGD{Rate: g.Scalar(0.1)}.Updates(parameters, r.Average(mine.Dim(0), graph.Grad(loss, parameters...)...))
		step := must(r.rt.Compile(graph.Func{Updates: append(updates, statistics...)}))
		for range 60 {
			must(0, step.Run(r.Context()))
		}

		differences := func(v *graph.Node) *graph.Node { return v.NotEqual(r.Broadcast(v, 0)).Any() }
		for _, v := range parameters {
			r.expect("differences in "+v.Name(), differences(v), []float64{0})
		}
		must(0, r.Sync(r.Context(), r.rt)) // each rank has kept the statistics of its own rows
		r.expect("differences in the running mean", differences(norm.RunningMean), []float64{0})
		r.expect("mistakes", classify(norm.Apply(conv.Apply(images))).ArgMax(1).NotEqual(labels).Any(), []float64{0})
	})
}
