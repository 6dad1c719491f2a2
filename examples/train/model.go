package main

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/mpi"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/tensor"
)

// A model is one graph that trains and tests. The two share its variables.
type model struct {
	graph *graph.Graph

	steps   *graph.Node // a variable that counts the updates so far
	order   *graph.Node // the order of the training images in the present epoch
	rows    *graph.Node // an input: the part of that order to learn from in one step
	loss    *graph.Node
	updates []graph.Update

	images *graph.Node // an input: images to classify
	label  *graph.Node
	right  *graph.Node // how many labels are right, if the images are the test set's
}

// newModel builds the same graph on each rank of the world, which is nil for a process on its own.
func newModel(t *task, a architecture, seed uint64, world *mpi.World) *model {
	g := graph.New()
	key, pixels := g.Key(seed), t.train.images.Shape()[1]
	net := a.build(g, key, t)
	parameters := g.Vars()
	logits := func(images *graph.Node) *graph.Node {
		return net(images.Cast(tensor.Float32).Div(g.Scalar(t.fullScale)))
	}

	m := &model{graph: g}
	m.steps = g.Var("steps", g.Zeros(tensor.Int64))
	epoch := m.steps.Div(g.Int(int64(t.stepsPerEpoch())))
	m.order = key.Split("order").At(epoch).Perm(t.train.len())

	// As constants, the training set stays on the device and out of checkpoints.
	m.rows = g.Input("rows", tensor.Int64, "batch")
	mine := world.Share(m.rows)
	images, labels := g.Const(t.train.images).Take(mine, 0), g.Const(t.train.labels).Take(mine, 0)
	loss := logits(images).CrossEntropy(labels).Mean()
	means := world.Average(mine.Dim(0), append(graph.Grad(loss, parameters...), loss)...)
	grads := means[:len(parameters)]
	m.loss = means[len(parameters)]
	// At a constant rate, the score would move by a percent with the last few batches.
	steps := t.epochs * t.stepsPerEpoch()
	rate := optim.WarmupCosine{Rate: a.rate, Final: 1e-4, Warmup: steps / 20, Steps: steps}.At(m.steps)
	m.updates = optim.Adam{Rate: rate}.Updates(parameters, grads)
	m.updates = append(m.updates, graph.Assign(m.steps, m.steps.Add(g.Int(1))))

	m.images = g.Input("images", t.test.images.DType(), "n", pixels)
	m.label = logits(m.images).ArgMax(1).Named("label")
	m.right = m.label.Equal(g.Const(t.test.labels).Cast(tensor.Int64)).Cast(tensor.Int64).Sum()
	return m
}
