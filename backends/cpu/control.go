package cpu

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
)

// A body is the loaded plan of a branch, a loop or a condition.
type body struct {
	*executable
	// fixed and moving list the pointers that lie in the step's buffers: those set once, and those set for each trip.
	fixed, moving []portPointer
}

// A portPointer is a place in a frame's pointers, and the port that it points to.
type portPointer struct {
	at   int
	port plan.Port
}

// loadBodies loads the bodies of a step, and returns the memory that they take while it runs.
func (e *executable) loadBodies(ctx context.Context, step *plan.Step, orders []device.Order) (bytes int64, err error) {
	for i, source := range step.Bodies() {
		loaded, err := e.session.load(ctx, source.Plan, orders[i])
		if err != nil {
			return 0, err
		}
		b := &body{executable: loaded}
		for _, inner := range source.Plan.Steps {
			for j, buffer := range inner.Buffers {
				switch port, ok := source.Port(buffer); {
				case ok && port.Kind == plan.Whole:
					b.fixed = append(b.fixed, portPointer{loaded.firstPointer[inner.ID] + j, port})
				case ok:
					b.moving = append(b.moving, portPointer{loaded.firstPointer[inner.ID] + j, port})
				}
			}
		}
		e.bodies[step.ID] = append(e.bodies[step.ID], b)
		bytes += int64(source.Plan.ArenaBytes) + source.Plan.RoutineBytes
	}
	return bytes, nil
}

// sideBySide returns a region in which each of a wave's loops is one worker's task, if there are several and none is
// large enough to gain more from all the workers. The two directions of a recurrent layer are such loops.
func (e *executable) sideBySide(steps []*plan.Step) (r region, ok bool) {
	const largeTrip = 1 << 17 // cycles
	for _, step := range steps {
		c := step.Control()
		if c == nil || c.Calls || c.Trips == 0 {
			return r, false
		}
		var cycles int64
		for _, inner := range e.bodies[step.ID][0].regions {
			cycles += inner.cycles
		}
		if cycles >= largeTrip && len(steps) < e.session.workers {
			return r, false
		}
		r.tasks = append(r.tasks, task{Part: cpujob.Part{Chunks: 1}, step: step.ID, first: r.chunks})
		r.chunks, r.cycles = r.chunks+1, r.cycles+min(cycles, largeTrip)*int64(min(c.Trips, largeTrip))
	}
	r.loops = true
	return r, len(steps) > 1 && e.session.workers > 1
}

// A driver runs the bodies of one step. It keeps its frames, and so their memory, for later steps and runs.
type driver struct {
	outer   *frame
	step    *plan.Step
	buffers []unsafe.Pointer
	bodies  []*body
	frames  [2]frame
	begun   [2]bool
	// err is the outcome of a loop that ran as a task.
	err error
}

// runBodies runs a step that has bodies, with the driver in a slot that no other step is using.
func (f *frame) runBodies(step *plan.Step, slot int) error {
	d := f.drivers[slot]
	d.outer, d.step, d.buffers, d.bodies = f, step, f.buffers(step.ID), f.executable.bodies[step.ID]
	err := step.Routine.Control.Run(d)
	for i := range d.frames {
		d.frames[i].end()
	}
	d.outer, d.step, d.buffers, d.bodies, d.begun = nil, nil, nil, nil, [2]bool{}
	return err
}

// runLoop runs a loop that is one of the region's tasks.
func (f *frame) runLoop(t *task) {
	f.drivers[t.first].err = f.runBodies(f.executable.plan.Steps[t.step], t.first)
}

// loopFailure returns the error of the first of the region's loops that failed.
func (f *frame) loopFailure() (err error) {
	for _, d := range slices.Backward(f.drivers[:f.region.chunks]) {
		if d.err != nil {
			err, d.err = d.err, nil
		}
	}
	return err
}

func (d *driver) RunBody(i, trip int) error {
	f, b, c := &d.frames[i], d.bodies[i], d.step.Routine.Control
	if !d.begun[i] {
		d.begun[i] = true
		f.beginBody(d.outer, b.executable)
		for _, p := range b.fixed {
			f.pointers[p.at] = d.buffers[p.port.Index]
		}
	}
	for _, p := range b.moving {
		buffer, offset := c.Locate(p.port, trip)
		f.pointers[p.at] = unsafe.Add(d.buffers[buffer], offset)
	}
	if top := f.top; top.trace != nil {
		top.tracing.Lock()
		top.trace.AddRuns(b.plan, 1)
		top.tracing.Unlock()
	}
	return f.runRegions()
}

func (d *driver) IsTrue(buffer int) (bool, error) { return *(*byte)(d.buffers[buffer]) != 0, nil }

func (d *driver) Copy(to, from int) error {
	bytes := d.step.Buffers[to].Bytes()
	copy(unsafe.Slice((*byte)(d.buffers[to]), bytes), unsafe.Slice((*byte)(d.buffers[from]), bytes))
	return nil
}

// beginBody is begin for a body. It leaves the pointers to feeds and results to the driver.
func (f *frame) beginBody(outer *frame, e *executable) {
	f.executable, f.ctx, f.top = e, outer.ctx, outer.top
	f.prepare()
	for _, step := range e.plan.Steps {
		for _, buffer := range step.Buffers {
			f.pointers = append(f.pointers, ownAddress(buffer, f.arena.data))
		}
	}
}
