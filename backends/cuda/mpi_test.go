package cuda

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/mpitest"
	"github.com/tadpole/tadpole/mpi"
	"github.com/tadpole/tadpole/tensor"
)

func TestTwoRanksAverageThroughTheHost(t *testing.T) {
	const passed = "this rank passed"
	device := openRig(t, setup{exact: true})
	if mpitest.Role() == "" {
		if output, err := mpitest.Launch(t, 2, "rank"); err != nil || strings.Count(output, passed) != 2 {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	world, err := mpi.Open(&mpi.Options{Size: 2})
	check(t, err)

	const wide = 20_000 // enough for a bucket of its own
	g := graph.New()
	start := g.Scalar(float64(1 + world.Rank())).Cast(tensor.Float32)
	small, large := g.Var("small", start), g.Var("large", start.BroadcastTo(wide))
	x := g.Input("x", tensor.Float32, "n")
	mine := world.Share(x)
	means := world.Average(mine.Dim(0), mine.Mean(), large.Mul(mine.Mean()))
	runtime := device.runtime(t, g)
	check(t, world.Sync(t.Context(), runtime))
	step := compile(t, runtime, graph.Func{Updates: []graph.Update{
		graph.Assign(small, small.Add(means[0])), graph.Assign(large, means[1]),
	}})
	// The third run of a shape replays captured graphs, and the last leaves rank 0 no rows.
	for _, rows := range [][]float32{{1, 2, 3}, {4, 0, 8}, {9, 0, 0}, {5}} {
		check(t, step.Run(t.Context(), x.From(tensor.Of(rows))))
	}
	wantElements(t, "the sum of the means", valueOf[float32](t, runtime, small), []float32{1 + 2 + 4 + 3 + 5})
	wantElements(t, "their product", valueOf[float32](t, runtime, large), slices.Repeat([]float32{2 * 4 * 3 * 5}, wide))
	check(t, world.Close())
	fmt.Println(passed)
}
