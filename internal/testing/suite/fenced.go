package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// Fenced returns a CPU that shows the mistakes which an arena and ordinary workers would hide. Each temporary,
// variable and piece of scratch memory starts out as poison and ends at a guard page, and chunks run last first.
func Fenced(emitter cpujob.Emitter) *backends.Device {
	return FencedFor(emitter, kernels.Target(emitter))
}

// Eager returns a target for which the planner does to tiny graphs what it otherwise does only to large ones:
// it splits their TADs, packs their weights in panels, reads their Concats in parts, recomputes their values
// and pads their named dims.
func Eager() plan.Target {
	return plan.Target{Lanes: 1, Panel: 2, ByteFactor: tensor.Int8, LongestTAD: 16, Cached: 16, Bucketing: plan.Bucketing{Step: 1, Waste: 30}}
}

// FencedFor is Fenced with the plans of another target.
func FencedFor(emitter cpujob.Emitter, target plan.Target) *backends.Device {
	return (*backends.Device)(box.New[device.Device](fenced{emitter, target, cpujob.HostTuning()}))
}

// FencedTuned is Fenced with other cache sizes.
func FencedTuned(emitter cpujob.Emitter, tuning cpujob.Tuning) *backends.Device {
	return (*backends.Device)(box.New[device.Device](fenced{emitter, kernels.Target(emitter), tuning}))
}

type fenced struct {
	emitter cpujob.Emitter
	target  plan.Target
	tuning  cpujob.Tuning
}

func (f fenced) Name() string                  { return fmt.Sprintf("fenced cpu (%s)", f.emitter) }
func (f fenced) Target() plan.Target           { return f.target }
func (fenced) Capacity() int64                 { return math.MaxInt }
func (f fenced) Open() (device.Session, error) { return f, nil }
func (fenced) Close() error                    { return nil }

func (fenced) Alloc(_ context.Context, size int) (device.Memory, error) { return newPlot(size) }

func (f fenced) Load(_ context.Context, p *plan.Plan, _ device.Order) (device.Executable, error) {
	return f.load(p), nil
}

func (f fenced) load(p *plan.Plan) *fencedPlan {
	e := &fencedPlan{Plan: p, jobs: map[int]*cpujob.Job{}, bodies: map[int][]*fencedPlan{}}
	for _, step := range p.Steps {
		for _, body := range step.Bodies() {
			e.bodies[step.ID] = append(e.bodies[step.ID], f.load(body.Plan))
		}
		if step.Routine == nil || step.Routine.Call == nil && step.Routine.Control == nil {
			e.jobs[step.ID] = kernels.CPU(step, f.emitter, f.tuning)
			step.Placement = e.jobs[step.ID].Placement
		}
	}
	return e
}

// A plot is poisoned memory, as near to the guard page after it as its alignment allows.
type plot struct {
	data    unsafe.Pointer
	margins [2][]byte
	free    func() error
}

func newPlot(size int) (*plot, error) {
	const alignment = 64
	memory, free, err := guarded(size + alignment)
	if err != nil {
		return nil, err
	}
	fillWithPoison(memory)
	first := (len(memory) - max(size, 1)) &^ (alignment - 1)
	return &plot{unsafe.Pointer(&memory[first]), [2][]byte{memory[:first], memory[first+size:]}, free}, nil
}

func (p *plot) checkMargins() error {
	if slices.ContainsFunc(p.margins[:], func(m []byte) bool { return bytes.Count(m, []byte{poison}) < len(m) }) {
		return errors.New("memory was written just outside a temporary, a variable or scratch")
	}
	return nil
}

func (p *plot) shapedLike(a *array.Array) *array.Array {
	return &array.Array{Data: p.data, Type: a.Type, Width: a.Width, Layout: array.RowMajor(a.Dims)}
}

func (p *plot) Write(_ context.Context, from *array.Array) error {
	array.Copy(p.shapedLike(from), from)
	return nil
}

func (p *plot) Read(into *array.Array) error {
	array.Copy(into, p.shapedLike(into))
	return p.checkMargins()
}

func (p *plot) Free() { _ = p.free() } // unmapping whole pages does not fail

type fencedPlan struct {
	*plan.Plan
	jobs   map[int]*cpujob.Job // by step
	bodies map[int][]*fencedPlan
}

func (e *fencedPlan) Free() {
	for _, job := range e.jobs {
		job.Free()
	}
	for _, bodies := range e.bodies {
		for _, body := range bodies {
			body.Free()
		}
	}
}

func (e *fencedPlan) Run(ctx context.Context, b *device.Bindings) error {
	return e.run(ctx, func(buffer *plan.Buffer) unsafe.Pointer { return bound(buffer, b) })
}

func (e *fencedPlan) run(ctx context.Context, bound func(*plan.Buffer) unsafe.Pointer) (err error) {
	var plots []*plot
	defer func() {
		for _, p := range plots {
			err = errors.Join(err, p.checkMargins(), p.free())
		}
	}()
	fresh := func(size int) unsafe.Pointer {
		p, err := newPlot(size)
		if err != nil {
			panic(err) // the machine is out of memory
		}
		plots = append(plots, p)
		return p.data
	}
	addresses := make([]unsafe.Pointer, len(e.Buffers))
	for i, buffer := range e.Buffers {
		if addresses[i] = bound(buffer); buffer.Home == plan.Temporary {
			addresses[i] = fresh(buffer.Bytes())
		}
	}
	run := func(step *plan.Step) error {
		w := &cpujob.Worker{Context: ctx}
		for _, buffer := range step.Buffers {
			w.Buffers = append(w.Buffers, addresses[buffer.ID])
		}
		job := e.jobs[step.ID]
		if c := step.Control(); c != nil {
			return c.Run(fencedDriver{step, e.bodies[step.ID], w})
		}
		if job == nil {
			return callHost(step, w)
		}
		if w.Shared, w.Scratch = fresh(job.SharedBytes), fresh(job.ScratchBytes); runBackwards(job, w) {
			return step.Fault
		}
		return nil
	}
	for _, step := range e.ForwardSteps() {
		if err = run(step); err == nil {
			continue
		}
		for _, undo := range e.UndoSteps() {
			if undo.Undoes.ID < step.ID {
				_ = run(undo) // which cannot fail
			}
		}
		return err
	}
	return nil
}

// bound returns the memory of a buffer that is no temporary.
func bound(buffer *plan.Buffer, b *device.Bindings) unsafe.Pointer {
	switch buffer.Home {
	case plan.Feed:
		return b.Feeds[buffer.Slot].Data
	case plan.Result:
		return b.Results[buffer.Slot].Data
	case plan.Variable:
		return b.Variables[buffer.Slot].(*plot).data
	case plan.Constant:
		return ir.ArrayOf(buffer.Value).Data
	default:
		return nil
	}
}

func runBackwards(job *cpujob.Job, w *cpujob.Worker) (fault bool) {
	byPhase := func(a, b cpujob.Part) int { return a.Phase - b.Phase }
	for _, part := range slices.SortedStableFunc(slices.Values(job.Parts), byPhase) {
		for chunk := part.Chunks - 1; chunk >= 0; chunk-- {
			if w.Fresh = chunk == part.Chunks-1; part.Run(w, chunk) {
				return true
			}
		}
	}
	return false
}

func callHost(step *plan.Step, w *cpujob.Worker) error {
	tensors := make([]*tensor.Tensor, len(step.Buffers))
	for i, b := range step.Buffers {
		tensors[i] = ir.TensorOf(array.Array{Data: w.Buffers[i], Type: uint8(b.Type), Width: b.Type.Size(), Layout: b.Layout})
	}
	last := len(tensors) - 1
	return step.Routine.Call.Run(w.Context, tensors[last], tensors[:last])
}

type fencedDriver struct {
	step   *plan.Step
	bodies []*fencedPlan
	*cpujob.Worker
}

func (d fencedDriver) RunBody(body, trip int) error {
	if err := d.Context.Err(); err != nil {
		return err
	}
	c := d.step.Control()
	return d.bodies[body].run(d.Context, func(b *plan.Buffer) unsafe.Pointer {
		port, ok := c.Bodies[body].Port(b)
		if !ok {
			return bound(b, nil)
		}
		buffer, offset := c.Locate(port, trip)
		return unsafe.Add(d.Buffers[buffer], offset)
	})
}

func (d fencedDriver) IsTrue(buffer int) (bool, error) { return *(*byte)(d.Buffers[buffer]) != 0, nil }

func (d fencedDriver) Copy(to, from int) error {
	size := d.step.Buffers[to].Bytes()
	copy(unsafe.Slice((*byte)(d.Buffers[to]), size), unsafe.Slice((*byte)(d.Buffers[from]), size))
	return nil
}
