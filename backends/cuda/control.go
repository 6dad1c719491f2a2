package cuda

import (
	"context"
	"slices"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// The host drives a step that has bodies. Each body is an executable that runs in a frame of its own, where its
// slices and states have fixed addresses and are copied in and out. So its kernels find them aligned, and one
// captured graph serves every trip. What stays the same from trip to trip it reads where it lies.

// loadBodies loads the bodies of every step, and counts their memory.
func (e *executable) loadBodies(ctx context.Context, order device.Order) error {
	for _, step := range e.plan.Steps {
		var bytes int64
		for i, body := range step.Bodies() {
			inner := e.gpu.newExecutable(body.Plan, &body)
			e.bodies[step] = append(e.bodies[step], inner)
			if err := inner.load(ctx, order.Bodies[step.ID][i]); err != nil {
				return err
			}
			bytes += body.Plan.RoutineBytes
			for _, region := range inner.layout.regions {
				bytes += int64(region)
			}
		}
		e.plan.RoutineBytes = max(e.plan.RoutineBytes, bytes)
	}
	return nil
}

// isBorrowed reports whether a buffer of a body, which may be nil, is the memory of the step that runs it.
func isBorrowed(body *plan.Body, b *plan.Buffer) bool {
	if body == nil {
		return false
	}
	port, ok := body.Port(b)
	return ok && port.Kind == plan.Whole
}

// A deviceCopy moves a body's slice or state between its own memory and that of its step.
type deviceCopy struct {
	to, from driver.Pointer
	bytes    int
}

func (f *frame) copyAll(copies []deviceCopy) error {
	for _, c := range copies {
		if err := f.gpu.context.Copy(f.main(), c.to, c.from, c.bytes); err != nil {
			return err
		}
	}
	return nil
}

// A bodyDriver runs the bodies of one step. The outer frame's streams are idle whenever a body runs.
type bodyDriver struct {
	outer *runner
	step  *plan.Step
	ctx   context.Context
	trace *device.Trace
	truth array.Array
}

func (r *runner) runBodies(ctx context.Context, step *plan.Step, trace *device.Trace) error {
	if err := r.timer.start(step.ID, 0, r.frame.main()); err != nil {
		return err
	}
	if r.driver == nil {
		r.driver = &bodyDriver{outer: r, truth: array.New(uint8(tensor.Bool), 1, nil)}
	}
	d := r.driver
	d.step, d.ctx, d.trace = step, ctx, trace
	defer func() { d.ctx, d.trace = nil, nil }()
	if err := step.Control().Run(d); err != nil {
		return err
	}
	return r.timer.mark(r.frame.main())
}

func (d *bodyDriver) address(buffer int) driver.Pointer {
	return d.outer.addresses[d.step.Buffers[buffer].ID]
}

func (d *bodyDriver) RunBody(i, trip int) error {
	e, outer := d.outer.bodies[d.step][i], d.outer.frame
	if outer.inner[i] == nil {
		outer.inner[i] = &frame{gpu: outer.gpu}
	}
	if err := outer.inner[i].reserve(e.needs); err != nil {
		return err
	}
	r := e.runnerIn(outer.inner[i])
	r.bind(nil)
	r.copiesIn, r.copiesOut = r.copiesIn[:0], r.copiesOut[:0]
	for _, b := range e.plan.Buffers {
		port, ok := e.body.Port(b)
		if !ok {
			continue
		}
		buffer, offset := d.step.Control().Locate(port, trip)
		switch own, at := r.addresses[b.ID], d.address(buffer).Add(offset); {
		case port.Kind == plan.Whole && own != at:
			r.destroyGraphs()
			r.addresses[b.ID] = at
		case port.Kind == plan.Whole:
		case b.Home == plan.Feed:
			r.copiesIn = append(r.copiesIn, deviceCopy{own, at, port.Bytes})
		default:
			r.copiesOut = append(r.copiesOut, deviceCopy{at, own, port.Bytes})
		}
	}
	if d.trace == nil {
		return r.runBound(d.ctx, &noBindings)
	}
	return d.runTraced(r)
}

var noBindings device.Bindings

func (d *bodyDriver) runTraced(r *runner) error {
	var trace device.Trace
	err := r.runBound(d.ctx, &device.Bindings{Trace: &trace})
	for _, span := range trace.Spans {
		d.trace.AddInner(r.plan.Steps[span.Step], span.End-span.Start)
	}
	for step, elapsed := range trace.Inner {
		d.trace.AddInner(step, elapsed)
	}
	d.trace.AddRuns(r.plan, 1)
	for body, runs := range trace.Runs {
		d.trace.AddRuns(body, runs)
	}
	return err
}

func (d *bodyDriver) IsTrue(buffer int) (bool, error) {
	r := d.outer
	r.transfers = append(r.transfers[:0], transfer{&d.truth, d.address(buffer)})
	err := r.frame.transfer(d.ctx, toHost, r.transfers)
	return slices.Max(d.truth.Bytes()) != 0, err
}

func (d *bodyDriver) Copy(to, from int) error {
	f := d.outer.frame
	return f.gpu.context.Copy(f.main(), d.address(to), d.address(from), d.step.Buffers[to].Bytes())
}
