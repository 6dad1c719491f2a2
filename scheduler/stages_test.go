package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func TestLengthsThatDependOnData(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n", 3)
	flat := x.Reshape(-1)
	positive := flat.Compress(flat.Greater(g.Int(0)), 0)
	values, inverse, counts := x.Unique()
	twice, _, _ := positive.Unique()
	sums, _ := graph.Scan([]*graph.Node{g.Zeros(tensor.Float32)}, []*graph.Node{positive}, func(s, x []*graph.Node) (_, _ []*graph.Node) {
		return []*graph.Node{s[0].Add(x[0])}, nil
	})
	rt := scheduler.New(g, nil)
	defer func() { expect.Success(t, rt.Close()) }()
	feeds := []*tensor.Tensor{
		tensor.Of([]float32{2, 0, -1, 0, 2, 5}, 2, 3), tensor.Of([]float32{0, 0, 0}, 1, 3), tensor.Of([]float32{}, 0, 3),
	}
	for i, c := range []struct {
		n    *graph.Node
		want string
	}{
		{x.NonZero(), "int64[4 2] [[0 0] [0 2] [1 1] [1 2]]; int64[0 2] []; int64[0 2] []"},
		{x.Sum().NonZero(), "int64[1 0] []; int64[0 0] []; int64[0 0] []"},
		{positive, "float32[3] [2 2 5]; float32[0] []; float32[0] []"},
		{x.Compress(x.Sum(0).Greater(g.Int(2)), -1), "float32[2 1] [[-1] [5]]; float32[1 0] []; float32[0 0] []"},
		{g.Iota(positive.Dim(0).Add(1)), "int64[4] [0 1 2 3]; int64[1] [0]; int64[1] [0]"},
		{values, "float32[4] [-1 0 2 5]; float32[1] [0]; float32[0] []"},
		{inverse, "int64[2 3] [[2 1 0] [1 2 3]]; int64[1 3] [[0 0 0]]; int64[0 3] []"},
		{counts, "int64[4] [1 2 2 1]; int64[1] [3]; int64[0] []"},
		{twice, "float32[2] [2 5]; float32[0] []; float32[0] []"},
		{sums[0], "float32[] 9; float32[] 0; float32[] 0"},
		{graph.Grad(positive.Square().Sum(), flat)[0], "float32[6] [4 0 0 0 4 10]; float32[3] [0 0 0]; float32[0] []"},
	} {
		var got []string
		for _, feed := range feeds {
			result, err := rt.Eval(t.Context(), c.n, x.From(feed))
			expect.Success(t, err)
			got = append(got, strings.ReplaceAll(strings.Join(strings.Fields(result.String()), " "), "[ ", "["))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("case %d gave %s\nwant %s", i, strings.Join(got, "; "), c.want)
		}
	}
}

func TestWorkBeforeALengthIsDoneOnce(t *testing.T) {
	g, calls := graph.New(), 0
	x := graph.Call("count", func(_ context.Context, _, out []*tensor.Tensor) error {
		calls++
		data, err := tensor.Data[int32](out[0])
		copy(data, []int32{0, 4, 7})
		return err
	}, []graph.Type{{DType: tensor.Int32, Dims: []any{3}}}, g.Iota(1))[0]
	some := x.Compress(x.Greater(g.Int(0)), 0)
	got, err := scheduler.Eval(t.Context(), some.Compress(some.Less(g.Int(5)), 0).Add(x.Sum()))
	if err != nil || calls != 1 || !strings.HasSuffix(got.String(), "[15]") {
		t.Error(got, err, calls)
	}
}

// Each run adds one to the next element, and so would go wrong if another came between its stages.
func TestStagesSeeTheVariablesAtOneMoment(t *testing.T) {
	const runs = 24
	g := graph.New()
	v := g.Var("v", g.Zeros(tensor.Int64, runs))
	rt := scheduler.New(g, nil)
	defer func() { expect.Success(t, rt.Close()) }()
	next := g.Iota(runs).Equal(g.DimValue(v.NonZero().Dim(0))).Cast(tensor.Int64)
	p, err := rt.Compile(graph.Func{Updates: []graph.Update{graph.Assign(v, v.Add(next))}})
	expect.Success(t, err)
	_, err = p.Plan() // which changes nothing
	expect.Success(t, err)
	var group sync.WaitGroup
	for range runs {
		group.Go(func() {
			if _, err := p.Profile(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if least, err := rt.Eval(t.Context(), v.Min().Add(v.Max())); err != nil || fmt.Sprint(least) != "int64[] 2" {
		t.Error(least, err)
	}
}

func TestMistakesWithLengthsThatDependOnData(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	found := x.NonZero()
	_, inLoop := graph.Scan(nil, []*graph.Node{x}, func(_, x []*graph.Node) (_, _ []*graph.Node) {
		return nil, []*graph.Node{x[0].NonZero().Sum()}
	})
	rt := scheduler.New(g, &scheduler.Options{MemoryLimit: 1 << 20})
	defer func() { expect.Success(t, rt.Close()) }()
	feed := make([]float32, 1000)
	for i := range 900 {
		feed[i] = math.Pi
	}
	for n, want := range map[*graph.Node]error{
		found.Mul(found.Transpose()):            scheduler.ErrMemory,
		found.Squeeze(1).Cast(x.DType()).Add(x): graph.ErrShape,
		x.Compress(x, 0):                        graph.ErrDType,
		x.Compress(g.Ones(tensor.Bool, 3), 0):   graph.ErrShape,
		g.Var("v", g.DimValue(found.Dim(0))):    graph.ErrFeed,
		inLoop[0]:                               graph.ErrNode,
	} {
		if _, err := rt.Eval(t.Context(), n, x.From(tensor.Of(feed))); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if _, err := rt.Eval(t.Context(), found, x.From(tensor.Of(feed)), found.From(tensor.Of(feed))); !errors.Is(err, graph.ErrFeed) {
		t.Error(err)
	}
}
