package checkpoint

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

var must = expect.Success

type (
	funcs   = map[string]graph.Func
	tensors = map[string]*tensor.Tensor
)

func start(t testing.TB, g *graph.Graph) *scheduler.Runtime {
	rt := scheduler.New(g, nil)
	t.Cleanup(func() { must(t, rt.Close()) })
	return rt
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "model.safetensors") }

func save(t testing.TB, rt *scheduler.Runtime, f funcs) (path string) {
	t.Helper()
	path = tempPath(t)
	must(t, Save(t.Context(), path, rt, &SaveOptions{Funcs: f}))
	return path
}

func load(t testing.TB, path string) *Checkpoint {
	t.Helper()
	c, err := Load(path)
	must(t, err)
	return c
}

func read(t testing.TB, path string) *tensorio.File {
	t.Helper()
	f, err := tensorio.Read(path, nil)
	must(t, err)
	return f
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func decode(data []byte) (*Checkpoint, error) { return Decode(bytes.NewReader(data), int64(len(data))) }

func run(t testing.TB, rt *scheduler.Runtime, f graph.Func, times int) {
	t.Helper()
	program, err := rt.Compile(f)
	must(t, err)
	for range times {
		must(t, program.Run(t.Context()))
	}
}

func bitsOf(x *tensor.Tensor) string {
	var data bytes.Buffer
	_ = tensorbytes.Write(&data, x)
	return fmt.Sprintf("%v%v %x", x.DType(), x.Shape(), data.Bytes())
}

// state returns every bit of every variable.
func state(t testing.TB, g *graph.Graph, rt *scheduler.Runtime) string {
	t.Helper()
	var text strings.Builder
	for _, v := range g.Vars() {
		value, err := rt.Get(v)
		must(t, err)
		fmt.Fprintln(&text, v.Name(), bitsOf(value))
	}
	return text.String()
}

// trainer builds a network whose step draws its own minibatch and dropout mask, and follows a schedule.
func trainer(seed uint64) (*graph.Graph, graph.Func) {
	g := graph.New()
	key := g.Key(7)
	rows := g.Var("rows", key.Split("rows").Normal(tensor.Float32, 64, 8))
	step := g.Var("step", g.Zeros(tensor.Int64))
	w1 := g.Var("w1", g.Key(seed).Split("w1").HeNormal(tensor.Float32, 8, 24))
	w2 := g.Var("w2", g.Key(seed).Split("w2").GlorotUniform(tensor.Float32, 24, 3))

	batch := rows.Take(key.Split("order").At(step).Perm(64).Slice(0, 0, 16), 0)
	hidden := batch.MatMul(w1).Relu().Dropout(key.Split("dropout").At(step), 0.25)
	loss := hidden.MatMul(w2).CrossEntropy(batch.Slice(1, 0, 3).ArgMax(1)).Mean()
	grads, _ := optim.ClipByGlobalNorm(graph.Grad(loss, w1, w2), 1)
	rate := optim.WarmupCosine{Rate: 0.05, Warmup: 5, Steps: 40}.At(step)
	updates := optim.Adam{Rate: rate}.Updates([]*graph.Node{w1, w2}, grads)
	return g, graph.Func{Outputs: []*graph.Node{loss}, Updates: append(updates, graph.Assign(step, step.Add(g.Int(1))))}
}

// counters builds variables whose elements all count the runs, so that a mix of two steps shows.
func counters(length int) (*graph.Graph, graph.Func) {
	g := graph.New()
	var count graph.Func
	for _, name := range []string{"a", "b", "c"} {
		v := g.Var(name, g.Zeros(tensor.Int32, length))
		count.Updates = append(count.Updates, graph.Assign(v, v.Add(g.Int(1))))
	}
	return g, count
}

// countIn returns the count in a checkpoint of counters, which must be whole and of one step.
func countIn(t *testing.T, path string) int32 {
	t.Helper()
	if c := load(t, path); len(c.Graph.Vars()) != 3 {
		t.Fatalf("it has %d variables", len(c.Graph.Vars()))
	}
	count := int32(-1)
	for name, x := range read(t, path).Tensors {
		values, err := tensor.Data[int32](x)
		must(t, err)
		for _, v := range values {
			if count >= 0 && v != count {
				t.Fatalf("%s mixes steps %d and %d", name, count, v)
			}
			count = v
		}
	}
	return count
}
