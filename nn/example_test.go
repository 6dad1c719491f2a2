package nn_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// This network learns the exclusive or.
func Example() {
	g := graph.New()
	x := g.Const(tensor.Of([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2))
	labels := g.Const(tensor.Of([]int32{0, 1, 1, 0}))

	key := g.Key(1)
	fc1, norm, fc2 := nn.NewLinear(g, key, "fc1", 2, 16, nil), nn.NewBatchNorm(g, "norm", 16, nil), nn.NewLinear(g, key, "fc2", 16, 2, nil)
	parameters := slices.Concat(fc1.Parameters(), norm.Parameters(), fc2.Parameters())

	hidden, statistics := norm.Train(fc1.Apply(x))
	loss := nn.CrossEntropy(fc2.Apply(hidden.Relu()), labels, nil)
	updates := optim.Adam{Rate: g.Scalar(0.01)}.Updates(parameters, graph.Grad(loss, parameters...))
	step := graph.Func{Updates: append(updates, statistics...)}

	guess := fc2.Apply(norm.Apply(fc1.Apply(x)).Relu()).ArgMax(1)

	rt := scheduler.New(g, nil)
	program, err := rt.Compile(step)
	for i := 0; i < 100 && err == nil; i++ {
		err = program.Run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rt.Eval(context.Background(), guess))
	// Output:
	// int64[4]
	// [0 1 1 0] <nil>
}
