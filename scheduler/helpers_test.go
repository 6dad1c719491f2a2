package scheduler

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/tensor"
)

var must, failsWith = expect.Success, expect.Failure

func vector(values ...float32) *tensor.Tensor { return tensor.Of(values) }

func zeros(dims ...int) *tensor.Tensor { return tensor.Of(make([]float32, array.Count(dims)), dims...) }

func outputs(nodes ...*graph.Node) graph.Func { return graph.Func{Outputs: nodes} }

func updates(all ...graph.Update) graph.Func { return graph.Func{Updates: all} }

func open(t testing.TB, g *graph.Graph, o *Options) *Runtime {
	t.Helper()
	r := New(g, o)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func compile(t testing.TB, r *Runtime, f graph.Func) *Program {
	t.Helper()
	p, err := r.Compile(f)
	must(t, err)
	return p
}

func holds[T tensor.Elem](t *testing.T, got *tensor.Tensor, want ...T) {
	t.Helper()
	data, err := tensor.Data[T](got)
	must(t, err)
	if !slices.Equal(data, want) {
		t.Errorf("got %v, want %v", data, want)
	}
}

func variableHolds(t *testing.T, r *Runtime, v *graph.Node, want ...float32) {
	t.Helper()
	got, err := r.Get(v)
	must(t, err)
	holds(t, got, want...)
}

// leavesNoGoroutine allows goroutines that have said they are done the moment that they need to exit.
func leavesNoGoroutine(t *testing.T, work func()) {
	t.Helper()
	before := runtime.NumGoroutine()
	work()
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines, up from %d", runtime.NumGoroutine(), before)
		}
	}
}

// spy is the CPU, watched. Its hooks are set before the calls that they affect, and may hold or fail them.
type spy struct {
	device.Device
	onOpen, onLoad, onAlloc, onWrite func() error
	onRun                            func(p *plan.Plan) error

	loads, executables, memories atomic.Int64
	// misuses counts the executables that were freed during a run, or run after being freed.
	misuses atomic.Int64
}

func newSpy(t *testing.T) (*spy, *Options) {
	s := &spy{Device: *box.Open((*box.Box[device.Device])(cpu.New(nil)))}
	t.Cleanup(func() {
		if e, m, bad := s.executables.Load(), s.memories.Load(), s.misuses.Load(); e != 0 || m != 0 || bad != 0 {
			t.Errorf("%d executables and %d variables were not freed, and %d misused", e, m, bad)
		}
	})
	return s, &Options{Device: (*backends.Device)(box.New[device.Device](s))}
}

func call(hook func() error) error {
	if hook == nil {
		return nil
	}
	return hook()
}

func (s *spy) Open() (device.Session, error) {
	if err := call(s.onOpen); err != nil {
		return nil, err
	}
	session, err := s.Device.Open()
	return spySession{session, s}, err
}

type spySession struct {
	device.Session
	spy *spy
}

func (s spySession) Alloc(ctx context.Context, bytes int) (device.Memory, error) {
	if err := call(s.spy.onAlloc); err != nil {
		return nil, err
	}
	s.spy.memories.Add(1)
	memory, err := s.Session.Alloc(ctx, bytes)
	return spyMemory{memory, s.spy}, err
}

func (s spySession) Load(ctx context.Context, p *plan.Plan, order device.Order) (device.Executable, error) {
	if err := call(s.spy.onLoad); err != nil {
		return nil, err
	}
	s.spy.loads.Add(1)
	executable, err := s.Session.Load(ctx, p, order)
	if err != nil {
		return nil, err
	}
	s.spy.executables.Add(1)
	return &spyExecutable{inner: executable, plan: p, spy: s.spy}, nil
}

type spyMemory struct {
	device.Memory
	spy *spy
}

func (m spyMemory) Write(ctx context.Context, from *array.Array) error {
	if err := call(m.spy.onWrite); err != nil {
		return err
	}
	return m.Memory.Write(ctx, from)
}

func (m spyMemory) Free() {
	m.spy.memories.Add(-1)
	m.Memory.Free()
}

type spyExecutable struct {
	inner device.Executable
	plan  *plan.Plan
	spy   *spy
	freed atomic.Bool
}

func (e *spyExecutable) Run(ctx context.Context, b *device.Bindings) error {
	defer func() {
		if e.freed.Load() {
			e.spy.misuses.Add(1)
		}
	}()
	if e.spy.onRun != nil {
		if err := e.spy.onRun(e.plan); err != nil {
			return err
		}
	}
	inner := *b
	inner.Variables = nil
	for _, memory := range b.Variables {
		inner.Variables = append(inner.Variables, memory.(spyMemory).Memory)
	}
	return e.inner.Run(ctx, &inner)
}

func (e *spyExecutable) Free() {
	e.freed.Store(true)
	e.spy.executables.Add(-1)
	e.inner.Free()
}

// holdNextRun makes the next run on the device wait for release. It returns once start has got that far.
func (s *spy) holdNextRun(start func() error) (release func() error) {
	arrived, released, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	var taken atomic.Bool
	s.onRun = func(*plan.Plan) error {
		if !taken.Swap(true) {
			close(arrived)
			<-released
		}
		return nil
	}
	go func() { done <- start() }()
	<-arrived
	return func() error {
		close(released)
		return <-done
	}
}
