package nn_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func TestACacheGivesWhatTheWholeTextDoes(t *testing.T) {
	r := newRig(t)
	m := r.restored(t)["rotary"].(*nn.MultiHeadAttention)
	text, whole := r.results["rotary.x"], r.g.Const(r.results["rotary.y"])
	x := r.g.Input("x", f32, 2, "length", 16)
	position, past := r.g.Length("past")
	y, updates := m.Extend(x, m.NewCache("cache", 6, 2), past)
	step, err := r.rt.Compile(graph.Func{Outputs: []node{y}, Updates: updates})
	expect.Success(t, err)

	got := new(tensor.Tensor)
	extend := func(at, from, to int) error {
		return step.Run(t.Context(), x.From(text.Slice(1, from, to)), position.From(tensor.Scalar(int64(at))), y.Into(got))
	}
	for _, part := range [][2]int{{0, 2}, {2, 3}, {3, 5}, {0, 1}, {1, 5}} {
		expect.Success(t, extend(part[0], part[0], part[1]))
		want := r.floats(t, whole.Slice(1, part[0], part[1]))
		if !slices.EqualFunc(r.floats(t, r.g.Const(got)), want, func(a, b float64) bool { return math.Abs(a-b) < 2e-6 }) {
			t.Errorf("positions %v:\n got %v\nwant %v", part, got, want)
		}
	}
	if err := extend(5, 0, 2); !errors.Is(err, graph.ErrIndex) {
		t.Errorf("a text that is too long gave %v", err)
	}
}

// decoder returns a function that runs one token through two layers, at a position, and the bytes that it moves at 100.
func decoder(t testing.TB, slots int) (run func(position int), bytes int) {
	g := graph.New()
	x := g.Input("x", f32, 1, 1, 256)
	position, past := g.Length("past")
	y, updates := x, []graph.Update(nil)
	for i := range 2 {
		m := nn.NewMultiHeadAttention(g, g.Key(1), fmt.Sprint(i), 256, 8, &nn.MultiHeadAttentionOptions{KeyHeads: 4, RotaryBase: 1e4})
		next, more := m.Extend(y, m.NewCache(fmt.Sprint("cache", i), slots, 1), past)
		y, updates = next, append(updates, more...)
	}
	rt := scheduler.New(g, nil)
	t.Cleanup(func() { expect.Success(t, rt.Close()) })
	step, err := rt.Compile(graph.Func{Outputs: []node{y}, Updates: updates})
	expect.Success(t, err)
	at := []int64{100}
	args := []graph.Arg{
		x.From(tensor.Of(slices.Repeat([]float32{1}, 256), 1, 1, 256)), position.From(tensor.Of(at).Reshape()), y.Into(new(tensor.Tensor)),
	}
	plan, err := step.Plan(args...)
	expect.Success(t, err)
	var facts struct{ Steps []struct{ Bytes int } }
	text, err := json.Marshal(plan)
	expect.Success(t, errors.Join(err, json.Unmarshal(text, &facts)))
	for _, s := range facts.Steps {
		bytes += s.Bytes
	}
	return func(position int) {
		at[0] = int64(position)
		if err := step.Run(t.Context(), args...); err != nil {
			t.Fatal(err)
		}
	}, bytes
}

func TestATokenCostsTheSameInAnyCache(t *testing.T) {
	_, small := decoder(t, 128)
	run, large := decoder(t, 2048)
	if small == 0 || large > small+small/20 { // the smaller cache leaves less room to pad the length
		t.Errorf("a token moves %d bytes with 128 slots, and %d with 2,048", small, large)
	}
	if n := testing.AllocsPerRun(5, func() { run(100); run(101) }); n > 0 {
		t.Errorf("two tokens allocate %v times", n)
	}
}

func BenchmarkTokenAtPosition100(b *testing.B) {
	for _, slots := range []int{128, 2048} {
		b.Run(fmt.Sprint(slots, "slots"), func(b *testing.B) {
			run, _ := decoder(b, slots)
			run(100)
			for b.ReportAllocs(); b.Loop(); {
				run(100)
			}
		})
	}
}
