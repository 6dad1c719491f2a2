package cuda

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// cacheRoot holds the kernels that the tests share, so that they leave nothing in the user's cache.
var cacheRoot string

func TestMain(m *testing.M) {
	var err error
	if cacheRoot, err = os.MkdirTemp("", "tadpole-cuda-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(cacheRoot) }()
	m.Run()
}

var haveGPU = sync.OnceValue(func() bool {
	if !driver.Supported {
		return false
	}
	_, _, err := openContext(withEnvironment(nil))
	return err == nil
})

// setup says what sort of device a test wants.
type setup struct {
	// exact gives each buffer an allocation of its own, so that the stand-in and compute-sanitizer see its bounds.
	exact  bool
	noBLAS bool
	// cache replaces the directory that tests share.
	cache string
}

// rig is a device under test.
type rig struct {
	device *backends.Device
	gpu    *gpu
	// standin is nil on a real GPU.
	standin *standin.Driver
}

// openRig opens the machine's GPU if it has one, and the stand-in otherwise.
func openRig(t testing.TB, s setup) *rig {
	t.Helper()
	if !haveGPU() {
		return openStandin(t, s)
	}
	return openWith(t, s, Options{Cache: cmp.Or(os.Getenv("TADPOLE_CUDA_CACHE"), filepath.Join(cacheRoot, "gpu"))})
}

// newStandin is for a test that needs the stand-in's controls. A GPU's machine need not have its tools.
func newStandin(t testing.TB) (*standin.Driver, Options) {
	t.Helper()
	if haveGPU() && os.Getenv("TADPOLE_CUDA_TOOLKIT") == "" {
		t.Skip("it needs the stand-in driver")
	}
	d := standin.New(t)
	return d, Options{Driver: d.Library, NVRTC: d.Library, CUBLAS: d.Library, Cache: filepath.Join(cacheRoot, "standin")}
}

func openStandin(t testing.TB, s setup) *rig {
	t.Helper()
	d, o := newStandin(t)
	r := openWith(t, s, o)
	r.standin = d
	t.Cleanup(func() {
		for _, kind := range []standin.Kind{
			standin.DeviceAllocation, standin.PinnedAllocation, standin.Module, standin.Stream,
			standin.Event, standin.Graph, standin.ExecutableGraph, standin.BLASHandle,
		} {
			if n := d.Live(kind); n != 0 && !r.lost() {
				t.Errorf("with every runtime closed, %d of kind %q are left", n, kind)
			}
		}
	})
	return r
}

func openWith(t testing.TB, s setup, o Options) *rig {
	t.Helper()
	o.Cache = cmp.Or(s.cache, o.Cache)
	if s.noBLAS {
		o.CUBLAS = off
	}
	opened, err := Open(&o)
	if err != nil {
		t.Fatal(err)
	}
	g := (*box.Open((*box.Box[device.Device])(opened))).(*gpu)
	g.pool.exact = s.exact
	return &rig{device: opened, gpu: g}
}

// lost reports whether the context has ended, after which nothing can be freed.
func (r *rig) lost() bool {
	return r.gpu.withContext(func() error {
		event, err := r.gpu.context.NewEvent(false)
		if err != nil {
			return err
		}
		return r.gpu.context.DestroyEvent(event)
	}) != nil
}

// runtime returns a runtime that is closed when the test ends.
func (r *rig) runtime(t testing.TB, g *graph.Graph) *scheduler.Runtime {
	return newRuntime(t, g, r.device)
}

func newRuntime(t testing.TB, g *graph.Graph, d *backends.Device) *scheduler.Runtime {
	runtime := scheduler.New(g, &scheduler.Options{Device: d})
	t.Cleanup(func() { check(t, runtime.Close()) })
	return runtime
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t testing.TB, runtime *scheduler.Runtime, f graph.Func) *scheduler.Program {
	t.Helper()
	program, err := runtime.Compile(f)
	check(t, err)
	return program
}

func outputs(nodes ...*graph.Node) graph.Func { return graph.Func{Outputs: nodes} }

func planOf(t testing.TB, program *scheduler.Program, args ...graph.Arg) *plan.Plan {
	t.Helper()
	p, err := program.Plan(args...)
	check(t, err)
	return planRecord(p)
}

func planRecord(p *planner.Plan) *plan.Plan { return box.Open((*box.Box[plan.Plan])(p)) }

func elements[T tensor.Elem](t testing.TB, x *tensor.Tensor) []T {
	t.Helper()
	data, err := tensor.Data[T](x)
	check(t, err)
	return data
}

func valueOf[T tensor.Elem](t testing.TB, runtime *scheduler.Runtime, variable *graph.Node) []T {
	t.Helper()
	value, err := runtime.Get(variable)
	check(t, err)
	return elements[T](t, value)
}

func wantElements[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	t.Fatalf("%s: from element %d, got %v, want %v", what, i, got[i:min(i+8, len(got))], want[i:min(i+8, len(want))])
}

// smallNumbers returns whole numbers, whose sums and products are exact in any order.
func smallNumbers(seed uint64, n int) []float32 {
	random := rand.New(rand.NewPCG(seed, 0))
	data := make([]float32, n)
	for i := range data {
		data[i] = float32(random.IntN(9) - 4)
	}
	return data
}

func mapped[T, U any](data []T, f func(T) U) []U {
	result := make([]U, len(data))
	for i, x := range data {
		result[i] = f(x)
	}
	return result
}
