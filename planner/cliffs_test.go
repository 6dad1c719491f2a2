package planner_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// A pairwiseGraph draws functions of all pairs of the rows of two matrices, as [rows, columns, depth].
type pairwiseGraph struct {
	*sketch
	t                    *rapid.T
	rows, columns, depth int
}

// operand returns an input that is broadcast along at least one of the three axes.
func (g pairwiseGraph) operand(dtype tensor.DType) *graph.Node {
	shapes := [][]int{{g.rows, 1, g.depth}, {g.columns, g.depth}, {g.rows, g.columns, 1}, {g.depth}, {g.rows, 1, 1}}
	return g.typed(dtype, rapid.SampledFrom(shapes).Draw(g.t, "shape")...)
}

// chain applies up to 600 ops to x. Some read new inputs, and some an earlier link.
func (g pairwiseGraph) chain(x *graph.Node) *graph.Node {
	earlier, length := x, rapid.SampledFrom([]int{1, 5, 30, 600}).Draw(g.t, "length")
	kinds := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 7).Draw(g.t, "kinds")
	for i := range length {
		switch kind := kinds[i%len(kinds)]; {
		case kind == 0 && i < 40:
			x = g.operand(tensor.Bool).Where(x, g.Int(0))
		case kind == 1 && i < 40:
			x = x.Mul(g.operand(tensor.Float32))
		case kind == 2:
			x, earlier = x.Add(earlier), x
		case kind == 3:
			x = x.Tanh()
		default:
			x = x.Mul(g.Scalar(0.9 + float64(i)/1e4))
		}
	}
	return x
}

// reduced returns something of x that lacks one of its axes.
func (g pairwiseGraph) reduced(x *graph.Node) *graph.Node {
	axis := rapid.IntRange(0, 2).Draw(g.t, "axis")
	switch rapid.IntRange(0, 5).Draw(g.t, "reduction") {
	case 0:
		return x.Max(axis)
	case 1:
		return x.ArgMin(axis)
	case 2:
		return x.LogSumExp(axis)
	case 3:
		return x.MatMul(g.floats(g.depth, 2))
	case 4:
		return x.Sum()
	default:
		return x.Sum(axis)
	}
}

// However a pairwise value is masked, chained and reduced, it is never stored, and all its loops are machine code.
func TestPairwiseValuesAreNeverStored(t *testing.T) {
	suite.Configure(t, 40, 300)
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.IntRange(200, 700)
		g := pairwiseGraph{newSketch(), t, length.Draw(t, "rows"), length.Draw(t, "columns"), length.Draw(t, "depth")}
		x := g.floats(g.rows, 1, g.depth).Sub(g.floats(g.columns, g.depth))
		var outputs []*graph.Node
		for range rapid.IntRange(1, 3).Draw(t, "outputs") {
			x = g.chain(x)
			outputs = append(outputs, g.reduced(x))
		}
		p, text := g.plan(t, outputs...)
		if whole := 4 * g.rows * g.columns * g.depth; p.ArenaBytes > whole/16 {
			t.Fatalf("the temporaries take %d bytes, and the pairwise value %d\n%v", p.ArenaBytes, whole, text)
		}
		emitter := kernels.Emitters()[0]
		for _, step := range p.Steps {
			job := kernels.CPU(step, emitter, cpujob.HostTuning())
			if job.Free(); emitter != cpujob.Portable && job.Placement.Emitter != string(emitter) {
				t.Fatalf("step %d runs as %s: %s", step.ID, job.Placement.Emitter, job.Placement.Note)
			}
		}
	})
}
