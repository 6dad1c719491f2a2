// Package device is the contract between the scheduler and a backend.
package device

import (
	"context"
	"time"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/plan"
)

// Device is what a backends.Device holds. Any number of runtimes may share one.
type Device interface {
	// Name describes the device to users, such as "cpu (avx2, 8 workers)".
	Name() string
	Target() plan.Target
	// Capacity returns the bytes of memory that plans and variables may take by default.
	Capacity() int64
	// Open returns the resources of one runtime.
	Open() (Session, error)
}

// Session owns a runtime's workers or streams. Its methods may be called from any goroutines.
type Session interface {
	// Alloc returns memory for a variable, with undefined contents. The size may be zero.
	// The context only cuts short work that is optional, and causes no error.
	Alloc(ctx context.Context, bytes int) (Memory, error)
	// Load compiles the plan's steps and fills in their placements. It stops when the context ends.
	Load(ctx context.Context, p *plan.Plan, order Order) (Executable, error)
	// Close ends every goroutine. The scheduler first frees all memory and executables.
	Close() error
}

// Order is the scheduler's arrangement of a plan's ForwardSteps.
type Order struct {
	// Waves holds each step once. Those of a wave are independent, and wait only for earlier waves.
	// Commit steps have the last waves to themselves.
	Waves [][]int
	// Streams gives each step a queue, counting from 0, so that chains share one and branches do not.
	Streams []int
	// Bodies holds, by the ID of a step that has some, the order of each of its bodies.
	Bodies map[int][]Order
}

// Memory is a variable's storage, dense and row-major.
type Memory interface {
	// Write and Read copy the whole of it from and to a host array of any layout.
	// Write may stop part way when the context ends.
	Write(ctx context.Context, from *array.Array) error
	Read(into *array.Array) error
	Free()
}

// Executable is a loaded plan.
type Executable interface {
	// Run may be called from many goroutines at once, and allocates nothing when warm. It returns
	// the Fault of the lowest step that set the error word, a host call's error, the context's,
	// or one that wraps ErrLost. Before any other error it runs the undo steps that are due.
	// Nothing touches the bindings once it has returned.
	Run(ctx context.Context, b *Bindings) error
	// Free is called once, when no run is in progress.
	Free()
}

// Bindings gives one run its memory, by slot. Results already have their shapes and storage.
type Bindings struct {
	Feeds, Results []*array.Array
	Variables      []Memory
	// Once says that the plan will not run again, so the device keeps no memory that it allocates for this run.
	Once bool
	// Trace, unless nil, receives the times of the run.
	Trace *Trace
}

// Trace is where a run spent its time.
type Trace struct {
	Spans []Span
	// Inner and Runs are as in a plan.Profile.
	Inner map[*plan.Step]time.Duration
	Runs  map[*plan.Plan]int
}

// AddRuns counts runs of a body.
func (t *Trace) AddRuns(body *plan.Plan, runs int) {
	if t.Runs == nil {
		t.Runs = map[*plan.Plan]int{}
	}
	t.Runs[body] += runs
}

// AddInner adds to the time of a step inside a body.
func (t *Trace) AddInner(step *plan.Step, elapsed time.Duration) {
	if t.Inner == nil {
		t.Inner = map[*plan.Step]time.Duration{}
	}
	t.Inner[step] += elapsed
}

// Span is the time that one worker or stream gave to one step.
type Span = plan.Span
