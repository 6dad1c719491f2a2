package main

import (
	"errors"
	"fmt"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

// cnnStep is a training step of the net of examples/train -model cnn. The file holds its first weights.
func cnnStep(images, labels *graph.Node, file map[string]*tensor.Tensor) graph.Func {
	g := images.Graph()
	variable := func(name string) *graph.Node { return g.Var(name, g.Const(file[name])) }
	x := images
	for _, layer := range []string{"1", "2"} {
		x = x.Conv(variable("w"+layer), &graph.ConvOptions{Same: true})
		x = x.Add(variable("b"+layer).Along(x, 1)).MaxPool([]int{2, 2}, nil).Relu()
	}
	x = x.Reshape(x.Dim(0), -1).MatMul(variable("w3")).Add(variable("b3")).Relu()
	loss := x.MatMul(variable("w4")).Add(variable("b4")).CrossEntropy(labels).Mean()
	vars := g.Vars()
	updates := optim.Adam{Rate: g.Scalar(mlpRate)}.Updates(vars, graph.Grad(loss, vars...))
	return graph.Func{Outputs: []*graph.Node{loss}, Updates: updates}
}

// runCNN holds the loss of the checked run to PyTorch's, which is in the file, and then times the step.
func (b *bench) runCNN() (err error) {
	const row = "cnn_step"
	file, err := tensorio.Read(b.cnn, nil)
	if err != nil {
		return err
	}
	g, data := graph.New(), file.Tensors
	images, labels := g.Input("images", tensor.Float32, "n", 1, 28, 28), g.Input("labels", tensor.Int64, "n")
	step, loss := cnnStep(images, labels, data), new(tensor.Tensor)
	l := &loaded{
		runtime: scheduler.New(g, &scheduler.Options{Device: b.device}),
		args:    []graph.Arg{images.From(data["images"]), labels.From(data["labels"]), step.Outputs[0].Into(loss)},
	}
	defer func() { err = errors.Join(err, l.runtime.Close()) }()
	if l.program, err = l.runtime.Compile(step); err != nil {
		return err
	}
	if err := l.runToCheck(); err != nil {
		return err
	}
	if err := compareWithStored(loss, data["loss"]); err != nil {
		return fmt.Errorf("the loss: %w", err)
	}
	if b.nanos[row], err = medianNanos(l.run, b.duration); err != nil {
		return err
	}
	plan := ""
	if b.plan {
		plan, err = l.profile()
	}
	fmt.Fprintf(b.text, "%-20s %12.2f us\n%s", row, b.nanos[row]/1e3, plan)
	return err
}
