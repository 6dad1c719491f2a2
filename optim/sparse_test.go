package optim_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

const tableRows, tableWidth = 8192, 8

// trainTable takes a step for each list of rows, and returns the table and the bytes that the last step moved.
func trainTable(t *testing.T, dtype tensor.DType, step func(table, grad *graph.Node) []graph.Update, batches ...[]int32) ([]float64, int) {
	g := graph.New()
	table, rows := g.Var("table", g.Key(1).Normal(dtype, tableRows, tableWidth)), g.Input("rows", tensor.Int32, "n")
	wide := table.Cast(tensor.Float32)
	loss := wide.Take(rows, 0).Sin().Sum().Add(wide.Take(rows.Unsqueeze(0), 0).Square().Sum())
	rt := scheduler.New(g, nil)
	defer func() { expect.Success(t, rt.Close()) }()
	program, err := rt.Compile(graph.Func{Updates: step(table, graph.Grad(loss, table)[0])})
	expect.Success(t, err)
	var facts struct{ Steps []struct{ Bytes int } }
	for _, batch := range batches {
		plan, err := program.Profile(t.Context(), rows.From(tensor.Of(batch, len(batch))))
		expect.Success(t, err)
		text, err := json.Marshal(plan)
		expect.Success(t, errors.Join(err, json.Unmarshal(text, &facts)))
	}
	bytes := 0
	for _, s := range facts.Steps {
		bytes += s.Bytes
	}
	value, err := rt.Eval(t.Context(), table.Cast(tensor.Float64))
	expect.Success(t, err)
	data, err := tensor.Data[float64](value)
	expect.Success(t, err)
	return data, bytes
}

func TestSGDOnATableCostsItsRows(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16} {
		train := func(disguise func(*graph.Node) *graph.Node) ([]float64, int) {
			return trainTable(t, dtype, func(table, grad *graph.Node) []graph.Update {
				return optim.SGD{Rate: table.Graph().Scalar(0.1)}.Updates([]*graph.Node{table}, []*graph.Node{disguise(grad)})
			}, []int32{}, []int32{7, 3, 7, 8191, 0, 7}, []int32{3})
		}
		want, _ := train((*graph.Node).StopGradient)
		got, bytes := train(func(grad *graph.Node) *graph.Node { return grad })
		if !slices.Equal(got, want) || bytes > tableRows {
			t.Errorf("%v: a step moves %d bytes, or differs from the dense one", dtype, bytes)
		}
	}
}

func TestLazyAdamLeavesOtherRowsAlone(t *testing.T) {
	type optimiser interface {
		Updates(vars, grads []*graph.Node) []graph.Update
	}
	train := func(lazy, clip bool, batches ...[]int32) ([]float64, int) {
		return trainTable(t, tensor.Float32, func(table, grad *graph.Node) []graph.Update {
			adam, grads := optim.Adam{Rate: table.Graph().Scalar(0.1)}, []*graph.Node{grad}
			if clip {
				grads, _ = optim.ClipByGlobalNorm(grads, 0.5)
			}
			return map[bool]optimiser{false: adam, true: optim.LazyAdam(adam)}[lazy].Updates([]*graph.Node{table}, grads)
		}, batches...)
	}
	for _, clip := range []bool{false, true} {
		// Row 1 is taken twice running, so it is as under Adam. Row 2 stays where Adam's first step left it.
		batches := [][]int32{{1, 2, 1}, {1, 3}}
		first, _ := train(false, clip, batches[0])
		want, _ := train(false, clip, batches...)
		copy(want[2*tableWidth:3*tableWidth], first[2*tableWidth:])
		got, bytes := train(true, clip, batches...)
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) || !clip && bytes > tableRows {
			t.Errorf("a step moves %d bytes, and the first rows are\n%v, want\n%v", bytes, got[:4*tableWidth], want[:4*tableWidth])
		}
	}
}
