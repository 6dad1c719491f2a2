package optim_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

var must = expect.Success

func TestAVariableThatJoinsLaterStartsItsOwnCount(t *testing.T) {
	for _, adam := range []func(g *graph.Graph) optimiser{
		func(g *graph.Graph) optimiser { return optim.Adam{Rate: g.Scalar(0.1)} },
		func(g *graph.Graph) optimiser { return optim.AdamW{Rate: g.Scalar(0.1)} },
	} {
		path := filepath.Join(t.TempDir(), "run.safetensors")
		train := func(steps int, names ...string) (last float64) {
			g := graph.New()
			var vars, grads []*graph.Node
			for _, name := range names {
				vars, grads = append(vars, g.Var(name, g.Zeros(tensor.Float64))), append(grads, g.Ones(tensor.Float64))
			}
			rt, step := compile(t, g, graph.Func{Updates: adam(g).Updates(vars, grads)})
			if len(names) > 1 {
				_, err := checkpoint.Restore(t.Context(), path, rt, &checkpoint.RestoreOptions{AllowMissing: true})
				must(t, err)
			}
			for range steps {
				run(t, step)
			}
			must(t, checkpoint.Save(t.Context(), path, rt, nil))
			return floats(t, rt, vars[len(vars)-1])[0]
		}
		train(500, "body")
		near(t, []float64{train(1, "body", "head")}, []float64{-0.1}, 1e-8)
	}
}

// threeGroups builds a loss of six variables, and the updates of each pair of them.
func threeGroups() (loss *graph.Node, groups [3][]graph.Update) {
	g := graph.New()
	loss = g.Scalar(0)
	var vars []*graph.Node
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		v := g.Var(name, g.Key(1).Split(name).Normal(tensor.Float64, 2))
		vars, loss = append(vars, v), loss.Add(v.Square().Sum())
	}
	grads, rate := graph.Grad(loss, vars...), g.Scalar(0.1)
	groups[0] = optim.Adam{Rate: rate}.Updates(vars[:2], grads[:2])
	groups[1] = optim.Adam{Rate: rate}.Updates(vars[2:4], grads[2:4])
	g.Scope("late", func() { groups[2] = optim.AdamW{Rate: rate}.Updates(vars[4:], grads[4:]) })
	return loss, groups
}

// Commit 9c932dd, in which a group shared one count, wrote the file after 7, 4 and 2 steps of the groups.
// The losses are those that it went on to.
func TestACheckpointWithSharedCountsResumes(t *testing.T) {
	const sealed = "testdata/shared-count.checkpoint"
	want := []float64{2.083355288839475, 1.5795066187312303, 1.1957365348610074, 0.9071781786231077}

	f, err := tensorio.Read(sealed, nil)
	must(t, err)
	plain := filepath.Join(t.TempDir(), "plain.npz")
	must(t, tensorio.Write(plain, &tensorio.File{Tensors: f.Tensors}))
	for _, path := range []string{sealed, plain} {
		loss, groups := threeGroups()
		rt, step := compile(t, loss.Graph(), graph.Func{Updates: slices.Concat(groups[:]...)})
		_, err := checkpoint.Restore(t.Context(), path, rt, nil)
		must(t, err)
		var got []float64
		for range want {
			run(t, step)
			got = append(got, floats(t, rt, loss)...)
		}
		near(t, got, want, 1e-12)
	}
}
