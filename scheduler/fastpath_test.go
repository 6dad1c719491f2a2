package scheduler

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// Profile takes no fast path, so it says what Run must do with the same views of a copy of the memory.
func TestAFastPathChangesNoResultAndMissesNoMistake(t *testing.T) {
	g := graph.New()
	x, y, unused := g.Input("x", tensor.Float32, 2, 2), g.Input("y", tensor.Float32, 2, 2), g.Input("unused", tensor.Float32, 2, 2)
	difference, negated := x.Sub(y), x.Neg()
	r := open(t, g, nil)
	fast, slow := compile(t, r, outputs(difference, negated)), compile(t, r, outputs(difference, negated))
	roles := []func(*tensor.Tensor) graph.Arg{negated.Into, y.From, unused.From, difference.Into, x.From}

	const room = 60
	rng := rand.New(rand.NewPCG(1, 2))
	var fastRuns, refusals int
	for range 4000 {
		got := make([]float32, room+8)
		for i := range got {
			got[i] = float32(i * i)
		}
		want := slices.Clone(got)
		var fastArgs, slowArgs []graph.Arg
		for _, role := range roles {
			start, strides := rng.IntN(room), []int{2, 1}
			if rng.IntN(20) == 0 {
				strides = [][]int{{1, 2}, {4, 2}, {0, 1}}[rng.IntN(3)]
			}
			if rng.IntN(50) == 0 {
				role = roles[rng.IntN(len(roles))]
			}
			fastArgs = append(fastArgs, role(tensor.Strided(got[start:], []int{2, 2}, strides)))
			slowArgs = append(slowArgs, role(tensor.Strided(want[start:], []int{2, 2}, strides)))
		}
		f, err := fast.begin(t.Context(), "Run", fastArgs)
		must(t, err)
		if f.tryFastPath(fast.last.Load()) {
			fastRuns++
		}
		fast.end(f)

		_, wantErr := slow.Profile(t.Context(), slowArgs...)
		if err := fast.Run(t.Context(), fastArgs...); (err == nil) != (wantErr == nil) || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v\nwant %v, %v", got, err, want, wantErr)
		}
		if errors.Is(wantErr, graph.ErrFeed) {
			refusals++
		}
	}
	if fastRuns < 300 || refusals < 300 {
		t.Errorf("only %d fast runs and %d refusals were tried", fastRuns, refusals)
	}
}

func TestAFastPathLooksAtTheDType(t *testing.T) {
	n := newNegation(t)
	out := zeros(1, 1)
	must(t, n.program.Run(t.Context(), n.x.From(zeros(1, 1)), n.y.Into(out)))
	integers := tensor.Of([]int32{1}, 1, 1)
	failsWith(t, n.program.Run(t.Context(), n.x.From(integers), n.y.Into(out)), graph.ErrDType)
	must(t, n.program.Run(t.Context(), n.x.From(tensor.Of([]float32{2}, 1, 1)), n.y.Into(integers)))
	holds[float32](t, integers, -2)
}
