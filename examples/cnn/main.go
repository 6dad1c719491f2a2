// Cnn is a whole training program in few lines: a convolutional network learns the embedded digits.
// examples/train has the same network, with other data, checkpoints and MPI.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tadpole/tadpole/examples/internal/digits"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

const batch, steps = 64, 200

func main() {
	train, test, err := digits.Load()
	if err != nil {
		log.Fatal(err)
	}
	right, err := learn(context.Background(), train, test)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("test images right:", right, "of", test.Len())
}

// learn trains the network, and returns how many of the test images it then gets right.
func learn(ctx context.Context, train, test digits.Set) (right int64, err error) {
	g := graph.New()
	key, same := g.Key(1), &nn.ConvOptions{Same: true}
	first, second := nn.NewConv(g, key, "first", 1, 32, []int{3, 3}, same), nn.NewConv(g, key, "second", 32, 64, []int{3, 3}, same)
	hidden, output := nn.NewLinear(g, key, "hidden", 64*2*2, 128, nil), nn.NewLinear(g, key, "output", 128, digits.Classes, nil)
	logits := func(x *graph.Node) *graph.Node {
		x = first.Apply(x.Reshape(-1, 1, 8, 8)).MaxPool([]int{2, 2}, nil).Relu()
		x = second.Apply(x).MaxPool([]int{2, 2}, nil).Relu()
		return output.Apply(hidden.Apply(x.Reshape(x.Dim(0), -1)).Relu())
	}
	parameters := g.Vars()

	step := g.Var("step", g.Zeros(tensor.Int64))
	rows := key.Split("batch").At(step).Perm(train.Len()).Slice(0, 0, batch)
	loss := nn.CrossEntropy(logits(g.Const(train.Images).Take(rows, 0)), g.Const(train.Labels).Take(rows, 0), nil)
	updates := optim.Adam{Rate: g.Scalar(3e-3)}.Updates(parameters, graph.Grad(loss, parameters...))

	rt := scheduler.New(g, nil)
	defer func() { err = errors.Join(err, rt.Close()) }()
	program, err := rt.Compile(graph.Func{Updates: append(updates, graph.Assign(step, step.Add(g.Int(1))))})
	for i := 0; i < steps && err == nil; i++ {
		err = program.Run(ctx)
	}
	if err != nil {
		return 0, err
	}

	score, err := rt.Eval(ctx, logits(g.Const(test.Images)).ArgMax(1).Equal(g.Const(test.Labels)).Cast(tensor.Int64).Sum())
	if err != nil {
		return 0, err
	}
	counts, err := tensor.Data[int64](score)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
