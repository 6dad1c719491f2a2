package cpu_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

var wantEmitter = flag.String("emitter", "", "the emitter that this processor must get by default")

// kindsOfLoop has a graph for each kind of loop that a vector emitter must cover.
var kindsOfLoop = map[string]func(x *graph.Node) *graph.Node{
	"fused":           func(x *graph.Node) *graph.Node { return x.Square().Add(x).Abs().Sqrt() },
	"reduction":       func(x *graph.Node) *graph.Node { return x.Sum(1) },
	"index reduction": func(x *graph.Node) *graph.Node { return x.ArgMax(1).Cast(tensor.Float32) },
	"maths":           (*graph.Node).Exp,
	"gather":          func(x *graph.Node) *graph.Node { return x.Take(x.ArgMin(1), 1) },
	"matmul":          func(x *graph.Node) *graph.Node { return x.MatMul(x.Transpose()) },
}

// runLoop returns the result of one of kindsOfLoop, and the steps that made it.
func runLoop(t *testing.T, device *backends.Device, kind string) ([]float32, []report.Step) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const rows, columns = 21, 67
	data := make([]float32, rows*columns)
	for i := range data {
		data[i] = float32(i*37%509) / 128 // sums and products of these are nearly exact in any order
	}
	g := graph.New()
	x := g.Input("x", tensor.Float32, rows, columns)
	y, rt := kindsOfLoop[kind](x), scheduler.New(g, &scheduler.Options{Device: device})
	defer func() { must(rt.Close()) }()
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{y}})
	must(err)

	var out tensor.Tensor
	args := []graph.Arg{x.From(tensor.Of(data, rows, columns)), y.Into(&out)}
	must(program.Run(t.Context(), args...))
	result, err := tensor.Data[float32](&out)
	must(err)
	plan, err := program.Plan(args...)
	must(err)
	text, err := plan.MarshalJSON()
	must(err)
	var record report.Plan
	must(json.Unmarshal(text, &record))
	return result, record.Steps
}

func TestDefaultEmitter(t *testing.T) {
	want := *wantEmitter
	if want == "" {
		want = string(kernels.Emitters()[0])
	}
	if name := cpu.New(nil).String(); !strings.HasPrefix(name, "cpu ("+want+",") {
		t.Errorf("the default device is %s, want the %s emitter", name, want)
	}
}

// TestMachineCodeRuns guards the suite, which would pass just as well if every step fell to the portable emitter.
func TestMachineCodeRuns(t *testing.T) {
	for _, emitter := range kernels.Emitters() {
		if emitter == cpujob.Portable {
			continue
		}
		for kind := range kindsOfLoop {
			t.Run(string(emitter)+"/"+kind, func(t *testing.T) {
				got, steps := runLoop(t, cpu.NewDevice(1, emitter), kind)
				for i, step := range steps {
					if step.Emitter != string(emitter) {
						t.Errorf("step %d ran as %s: %s", i, step.Emitter, step.EmitterNote)
					}
				}
				want, _ := runLoop(t, cpu.New(&cpu.Options{Portable: true}), kind)
				if !slices.EqualFunc(got, want, func(x, y float32) bool { return math.Abs(float64(x-y)) <= 1e-6*float64(y) }) {
					t.Errorf("got %v, want %v", got, want)
				}
				// The portable Exp rounds from a float64, so vector code shows in the last bits.
				if kind == "maths" && slices.Equal(got, want) {
					t.Error("the result has the very bits of the portable emitter's")
				}
			})
		}
	}
}

func TestWorkersFollowGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, limit := range []int{1, 3} {
		runtime.GOMAXPROCS(limit)
		if name := cpu.New(nil).String(); !strings.Contains(name, fmt.Sprintf(" %d worker", limit)) {
			t.Errorf("with GOMAXPROCS at %d the device is %s", limit, name)
		}
	}
}
