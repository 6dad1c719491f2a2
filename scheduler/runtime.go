package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/variables"
)

// Options configures a Runtime. The zero value is the CPU, with all its cores and memory.
type Options struct {
	// Device is where programs run and variables live. Nil means cpu.New(nil).
	Device *backends.Device
	// MemoryLimit bounds, in bytes, the variables together with what one run must allocate.
	// A run past it fails with ErrMemory before anything is allocated. Zero means all that the device has.
	MemoryLimit int64
	// CheckFinite makes a run fail, with graph.ErrNotFinite and the node's source line, at the first
	// floating-point node that holds a NaN or an infinity. Constants and the insides of composite ops are not checked,
	// and a constant mask may spread its infinities. It is for debugging, and makes runs slower.
	CheckFinite bool
}

// Runtime holds a graph's variables and plans on one device. Any number of goroutines may use it,
// also while the graph grows. Close it to end its goroutines and free its memory.
type Runtime box.Box[variables.Store]

// engine is what a Runtime holds.
type engine struct {
	graph       *ir.Graph
	device      device.Device
	target      plan.Target
	session     device.Session
	limit       int64
	checkFinite bool

	// calls is held shared by every call, so that Close can wait for them.
	calls sync.RWMutex
	// failure, once set, is the answer to every call.
	failure atomic.Pointer[error]

	programs atomic.Int64
	plans    cache
	vars     variableSet
	staged   stagedPrograms
	frames   framePool
}

// New returns a runtime for g. If g or o is unusable or the device does not open, its methods say so.
func New(g *graph.Graph, o *Options) *Runtime {
	if o == nil {
		o = new(Options)
	}
	e := newEngine(graphir.Graph(g), *o)
	return (*Runtime)(box.New[variables.Store](e))
}

func newEngine(g *ir.Graph, o Options) *engine {
	e := &engine{graph: g, limit: o.MemoryLimit, checkFinite: o.CheckFinite}
	if o.Device == nil {
		o.Device = cpu.New(nil)
	}
	e.device = *box.Open((*box.Box[device.Device])(o.Device))
	if err := e.open(); err != nil {
		e.fail(err)
	}
	return e
}

func (e *engine) open() error {
	switch {
	case !e.graph.Made():
		return ir.Errorf("New", ir.ErrNode, "the graph is nil, or did not come from graph.New")
	case e.device == nil:
		return ir.Errorf("New", ir.ErrValue, "the device did not come from a backend, such as cpu.New")
	case e.limit < 0:
		return ir.Errorf("New", ir.ErrValue, "MemoryLimit is negative: %d", e.limit)
	case e.limit == 0:
		e.limit = e.device.Capacity()
	}
	session, err := e.device.Open()
	if err != nil {
		return err
	}
	e.session, e.target = session, e.device.Target()
	e.vars.init()
	e.plans.constants = newConstantTable()
	return nil
}

// engine returns nil for a Runtime that New did not make.
func (r *Runtime) engine() *engine {
	if r == nil {
		return nil
	}
	e, _ := (*box.Open((*box.Box[variables.Store])(r))).(*engine)
	return e
}

// Close waits for the calls in progress, then frees the variables and plans and ends every goroutine.
// Calls that begin meanwhile or later return ErrClosed, but closing again does nothing.
func (r *Runtime) Close() error {
	e := r.engine()
	if e == nil {
		return errNoRuntime
	}
	return e.close()
}

func (e *engine) close() error {
	e.calls.Lock()
	defer e.calls.Unlock()
	e.failure.Store(new(ErrClosed))
	session := e.session
	if session == nil {
		return nil
	}
	e.session = nil
	e.plans.clear()
	e.vars.clear()
	return session.Close()
}

// enter begins a call, which must end with leave unless there is an error.
func (e *engine) enter(ctx context.Context) error {
	switch {
	case e == nil:
		return errNoRuntime
	case ctx == nil:
		return errNoContext
	case !e.calls.TryRLock(): // Close has begun, and may be waiting for a long run
		return ErrClosed
	}
	err := e.failed()
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		e.calls.RUnlock()
	}
	return err
}

func (e *engine) leave() { e.calls.RUnlock() }

func (e *engine) failed() error {
	if err := e.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (e *engine) fail(err error) { e.failure.CompareAndSwap(nil, &err) }

// noteLoss returns the device's error. If that is ErrDeviceLost, every later call fails with it too.
func (e *engine) noteLoss(err error) error {
	if err != nil && errors.Is(err, ErrDeviceLost) {
		e.fail(err)
	}
	return err
}

// checkNode says why n cannot be used with this runtime in the given call.
func (e *engine) checkNode(call string, n *ir.Node) error {
	switch {
	case n != nil && n.Err != nil:
		return n.Err
	case n == nil || n.Graph == nil:
		return ir.Errorf(call, ir.ErrNode, "a node is nil, or was not built by a graph")
	case n.Graph != e.graph:
		return ir.Errorf(call, ir.ErrNode, "%s belongs to another graph", describe(n))
	}
	return nil
}
