// Core uses every stage and no opt-in layer.
package main

import (
	"context"
	"fmt"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func main() {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	fmt.Println(scheduler.Eval(context.Background(), x.ArgMax(), x.From(tensor.Of([]float32{1, 3, 2}))))
}
