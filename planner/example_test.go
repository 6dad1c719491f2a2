package planner_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// Finding each point's nearest centre is one step, which stores no differences and no distances.
func ExamplePlan() {
	g := graph.New()
	points := g.Input("points", tensor.Float32, "n", 4)
	centres := g.Input("centres", tensor.Float32, "k", 4)
	nearest := points.Unsqueeze(1).Sub(centres).Square().Sum(2).ArgMin(1).Named("nearest")

	rt := scheduler.New(g, &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 1, Portable: true})})
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{nearest}})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := program.Plan(
		points.From(tensor.Of(make([]float32, 100*4), 100, 4)),
		centres.From(tensor.Of(make([]float32, 8*4), 8, 4)),
	)
	if err := errors.Join(err, rt.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Print(plan)
	// Output:
	// plan for cpu (portable, 1 worker): 1 step, 0 B of temporaries
	// step  loop           TADs                       bytes  emitter   source
	//    0  Common across  100 x 8 (x 4) axes [1]  2.47 KiB  portable  example_test.go:19
	//       Sub Square Sum ArgMin -> nearest:int64[100]; 1 chunk
}
