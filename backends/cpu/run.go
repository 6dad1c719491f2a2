package cpu

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/host"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

const noFault = math.MaxInt64

// A frame is the state of one run. It keeps its memory for the next, which may be of another plan.
type frame struct {
	arena    block
	pointers []unsafe.Pointer // to each buffer of each step
	caller   worker
	tensors  []*tensor.Tensor // for host calls
	drivers  []*driver        // for steps with bodies
	undos    []*undo          // for the early writes so far

	executable *executable
	region     *region // the one that is running
	ctx        context.Context
	deadline   deadlineContext
	fault      atomic.Int64 // the lowest step that set the error word

	// top is the frame of the whole run, which alone has a trace. A body's frame is another.
	top     *frame
	trace   *device.Trace
	started time.Duration
	tracing sync.Mutex
	// counted holds up to when the time of each step in a body has been added, so that two workers' counts once.
	counted map[*plan.Step]time.Duration
}

func (e *executable) Run(ctx context.Context, b *device.Bindings) error {
	f := e.session.takeFrame()
	grows := e.arenaBytes > f.arena.bytes
	f.begin(ctx, e, b)
	err := f.runOrRollBack()
	f.end()
	if b.Once && grows {
		f.arena.discard()
	}
	if b.Once {
		f.drivers = nil
	}
	e.session.returnFrame(f)
	return err
}

func (f *frame) begin(ctx context.Context, e *executable, b *device.Bindings) {
	f.executable, f.ctx, f.trace, f.top = e, f.deadline.wrap(ctx), b.Trace, f
	f.prepare()
	for _, step := range e.plan.Steps {
		for _, buffer := range step.Buffers {
			f.pointers = append(f.pointers, address(buffer, f.arena.data, b))
		}
	}
	if f.trace != nil {
		f.started = host.Now()
	}
}

// prepare gives the frame the memory that its executable needs.
func (f *frame) prepare() {
	f.fault.Store(noFault)
	f.arena.reserve(f.ctx, f.executable.arenaBytes)
	f.pointers = f.pointers[:0]
	for len(f.drivers) < f.executable.drivers {
		f.drivers = append(f.drivers, new(driver))
	}
}

func (f *frame) end() {
	clear(f.pointers) // the caller's memory is only lent
	f.executable, f.region, f.ctx, f.deadline.Context = nil, nil, nil, nil
	f.top, f.trace, f.counted = nil, nil, nil
}

func address(buffer *plan.Buffer, arena unsafe.Pointer, b *device.Bindings) unsafe.Pointer {
	switch buffer.Home {
	case plan.Feed:
		return b.Feeds[buffer.Slot].Data
	case plan.Result:
		return b.Results[buffer.Slot].Data
	case plan.Variable:
		return b.Variables[buffer.Slot].(*variable).data
	default:
		return ownAddress(buffer, arena)
	}
}

// ownAddress returns the memory of a buffer that the plan itself provides, and nil for any other.
// Each worker finds its own Scratch buffers.
func ownAddress(buffer *plan.Buffer, arena unsafe.Pointer) unsafe.Pointer {
	switch buffer.Home {
	case plan.Constant:
		return ir.ArrayOf(buffer.Value).Data
	case plan.Temporary:
		return unsafe.Add(arena, buffer.Offset)
	default:
		return nil
	}
}

// runRegions runs the plan. After a step faults, those with lower IDs still run: the run's error is that of
// the lowest step that faults, so that it is the same on every device.
func (f *frame) runRegions() error {
	e, committing := f.executable, false
	for i := range e.regions {
		f.region = &e.regions[i]
		if f.region.commit && !committing {
			if err := f.failure(); err != nil {
				return err
			}
			f.ctx, committing = context.Background(), true
		}
		for _, step := range f.region.calls {
			if err := f.call(step); err != nil {
				return err
			}
		}
		f.noteWrites()
		f.runTasks()
		if f.region.loops {
			if err := f.loopFailure(); err != nil {
				return err
			}
		}
		if err := f.ctx.Err(); err != nil {
			return err
		}
	}
	return f.failure()
}

func (f *frame) runTasks() {
	if !f.executable.session.pool.tryRun(f) {
		f.caller.enter(f)
		f.caller.runChunks(f, 0, f.region.chunks)
		f.caller.leave(f)
	}
}

func (f *frame) failure() error {
	if step := f.fault.Load(); step != noFault {
		return f.executable.plan.Steps[step].Fault
	}
	return f.ctx.Err()
}

// noteFault keeps the lowest of the steps that workers report at once.
func (f *frame) noteFault(step int64) {
	for lowest := f.fault.Load(); step < lowest && !f.fault.CompareAndSwap(lowest, step); {
		lowest = f.fault.Load()
	}
}

func (f *frame) buffers(step int) []unsafe.Pointer {
	first := f.executable.firstPointer
	return f.pointers[first[step]:first[step+1]]
}

// call runs a step that is Go code or has bodies, unless an earlier step has failed.
func (f *frame) call(step *plan.Step) error {
	if f.fault.Load() < int64(step.ID) {
		return nil
	}
	if step.Routine.Control != nil {
		defer f.recordSpan(step.ID, 0, f.now())
		return f.runBodies(step, 0)
	}
	for len(f.tensors) < len(step.Buffers) {
		f.tensors = append(f.tensors, &tensor.Tensor{})
	}
	tensors := f.tensors[:len(step.Buffers)]
	for i, b := range step.Buffers {
		*ir.ArrayOf(tensors[i]) = array.Array{
			Data: f.buffers(step.ID)[i], Type: uint8(b.Type), Width: b.Type.Size(), Layout: b.Layout,
		}
	}
	since, last := f.now(), len(tensors)-1
	err := step.Routine.Call.Run(f.ctx, tensors[last], tensors[:last])
	f.recordSpan(step.ID, 0, since)
	for _, t := range tensors {
		ir.ArrayOf(t).Data = nil
	}
	return err
}

// now returns the time since a profiled run began. Other runs read no clock.
func (f *frame) now() time.Duration {
	if f.top.trace == nil {
		return 0
	}
	return host.Now() - f.top.started
}

func (f *frame) recordSpan(step, track int, since time.Duration) {
	if f.top.trace != nil {
		f.addSpan(device.Span{Step: step, Track: track, Start: since, End: f.now()})
	}
}

func (f *frame) addSpan(span device.Span) {
	top := f.top
	top.tracing.Lock()
	defer top.tracing.Unlock()
	if f == top {
		top.trace.Spans = append(top.trace.Spans, span)
		return
	}
	if top.counted == nil {
		top.counted = map[*plan.Step]time.Duration{}
	}
	step := f.executable.plan.Steps[span.Step]
	if from := max(span.Start, top.counted[step]); span.End > from {
		top.trace.AddInner(step, span.End-from)
		top.counted[step] = span.End
	}
}
