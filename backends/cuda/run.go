package cuda

import (
	"context"
	"errors"
	"fmt"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

func (e *executable) Run(ctx context.Context, b *device.Bindings) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g := e.gpu
	if !e.calls { // a host call may be waiting for another run
		select {
		case g.frames.semaphore <- struct{}{}:
			defer func() { <-g.frames.semaphore }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := g.context.Enter(); err != nil {
		return fmt.Errorf("cuda: %w", err)
	}
	defer g.context.Leave()
	f := g.frames.take(g)
	defer g.frames.put(f)
	epoch := f.epoch
	if err := f.reserve(e.needs); err != nil {
		return fmt.Errorf("cuda: %w", err)
	}
	if b.Once && f.epoch != epoch { // the frame grew for this plan alone
		defer f.releaseMemory()
	}
	return e.runnerIn(f).run(ctx, b)
}

// runner runs one executable in one frame.
type runner struct {
	*executable
	frame *frame

	// addresses is by buffer. It and the graphs hold for as long as the frame's epoch and the variables stay.
	addresses []driver.Pointer
	variables []*plan.Buffer
	epoch     int
	// warm says that the plan has run at these addresses. Only then is it worth capturing.
	warm   bool
	graphs []driver.Graph // by segment

	params    *driver.Params
	transfers []transfer
	copies    map[*plan.Step][]*tensor.Tensor // the host's copies of each call's buffers
	driver    *bodyDriver
	// A body's run starts with copiesIn and ends with copiesOut.
	copiesIn, copiesOut []deviceCopy

	// committed says that the present run has queued a commit step.
	committed bool
	// queued counts the steps in the segments that it has begun to queue.
	queued int
	timer  *timer
}

func (e *executable) runnerIn(f *frame) *runner {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := e.runners[f]; r != nil {
		return r
	}
	r := &runner{
		executable: e, frame: f, epoch: -1,
		addresses: make([]driver.Pointer, len(e.plan.Buffers)),
		graphs:    make([]driver.Graph, len(e.segments)),
		copies:    map[*plan.Step][]*tensor.Tensor{},
	}
	for _, b := range e.plan.Buffers {
		if b.Home == plan.Variable {
			r.variables = append(r.variables, b)
		}
	}
	most := 0
	for _, t := range e.tasks {
		for _, l := range t.job.Launches {
			most = max(most, len(l.Buffers))
		}
	}
	r.params = driver.NewParams(most + fixedParams)
	e.runners[f] = r
	return r
}

func (r *runner) address(p place) driver.Pointer {
	if p.region == inStaging {
		return r.frame.staging.at.Add(p.offset)
	}
	return r.frame.regions[p.region].at.Add(p.offset)
}

func (r *runner) errorWord() driver.Pointer { return r.address(place{}) }

// bind brings the addresses up to date.
func (r *runner) bind(variables []device.Memory) {
	if r.epoch != r.frame.epoch {
		r.destroyGraphs()
		r.epoch = r.frame.epoch
		for _, b := range r.plan.Buffers {
			if b.Home == plan.Constant {
				r.addresses[b.ID] = r.constants[b].at
			} else {
				r.addresses[b.ID] = r.address(r.layout.places[b.ID])
			}
		}
	}
	for _, b := range r.variables {
		if at := variables[b.Slot].(*memory).at; at != r.addresses[b.ID] {
			r.destroyGraphs()
			r.addresses[b.ID] = at
		}
	}
}

// destroyGraphs drops the captured graphs, so that the next run launches its steps one by one.
func (r *runner) destroyGraphs() {
	for i, graph := range r.graphs {
		if graph != 0 {
			_ = r.gpu.context.DestroyGraph(graph)
			r.graphs[i] = 0
		}
	}
	r.warm = false
}

func (r *runner) run(ctx context.Context, b *device.Bindings) error {
	r.bind(b.Variables)
	return r.explain(r.runBound(ctx, b))
}

func (r *runner) runBound(ctx context.Context, b *device.Bindings) error {
	r.committed, r.queued = false, 0
	if b.Trace != nil {
		r.timer = &timer{context: r.gpu.context}
		defer func() {
			r.timer.destroy()
			r.timer = nil
		}()
	}
	err := r.runOrRollBack(ctx, b)
	if err != nil {
		return err
	}
	r.warm = true
	for _, p := range r.layout.smallResults {
		copyPinned(toHost, b.Results[p.slot], r.frame.staging.at.Add(p.offset))
	}
	if b.Trace != nil {
		b.Trace.Spans, err = r.timer.appendSpans(b.Trace.Spans)
	}
	return err
}

// explain marks the driver's errors as CUDA's, and as ErrLost if variables may be half written.
func (r *runner) explain(err error) error {
	switch _, ours := errors.AsType[*driver.Error](err); {
	case !ours:
		return err
	case r.committed && !errors.Is(err, device.ErrLost):
		return fmt.Errorf("cuda: %w while variables were being written: %w", device.ErrLost, err)
	default:
		return fmt.Errorf("cuda: %w", err)
	}
}

func (r *runner) runSegments(ctx context.Context, b *device.Bindings) error {
	f := r.frame
	if err := r.begin(ctx, b); err != nil {
		return f.synchronize(err)
	}
	for i := range r.segments {
		f.errorWordClear = !r.checks
		if err := f.synchronize(r.queue(ctx, i, b)); err != nil {
			return err
		}
		if word := *(*uint32)(f.staging.at.Host()); r.checks && word != cudajob.NoFault {
			return r.plan.Steps[word].Fault
		}
		f.errorWordClear = true
		if step := r.segments[i].call; step != nil {
			if err := r.call(ctx, step, b.Trace); err != nil {
				return f.synchronize(err)
			}
		}
	}
	return nil
}

// begin clears the error word and queues the copies of the feeds.
func (r *runner) begin(ctx context.Context, b *device.Bindings) error {
	f := r.frame
	if !f.errorWordClear {
		if err := r.gpu.context.Fill(f.main(), r.errorWord(), cudajob.NoFault, 1); err != nil {
			return err
		}
	}
	if err := r.timer.mark(f.main()); err != nil {
		return err
	}
	if err := f.copyAll(r.copiesIn); err != nil {
		return err
	}
	for _, p := range r.layout.smallFeeds {
		copyPinned(toDevice, b.Feeds[p.slot], f.staging.at.Add(p.offset))
	}
	return r.transferSlots(ctx, toDevice, r.layout.largeFeeds, b.Feeds)
}

func (r *runner) transferSlots(ctx context.Context, dir direction, placed []placedSlot, bySlot []*array.Array) error {
	r.transfers = r.transfers[:0]
	for _, p := range placed {
		r.transfers = append(r.transfers, transfer{bySlot[p.slot], r.address(p.place)})
	}
	defer clear(r.transfers)
	return r.frame.transfer(ctx, dir, r.transfers)
}

// queue starts a segment, and after the last one fetches the large results.
func (r *runner) queue(ctx context.Context, segment int, b *device.Bindings) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.queued = len(r.plan.Steps)
	if call := r.segments[segment].call; call != nil {
		r.queued = call.ID
	}
	if err := r.submit(segment); err != nil || segment < len(r.segments)-1 {
		return err
	}
	if err := r.frame.copyAll(r.copiesOut); err != nil {
		return err
	}
	return r.transferSlots(ctx, toHost, r.layout.largeResults, b.Results)
}

// call runs a host call on copies of its buffers, and queues the upload of its result.
func (r *runner) call(ctx context.Context, step *plan.Step, trace *device.Trace) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if step.Control() != nil {
		return r.runBodies(ctx, step, trace)
	}
	copies := r.copies[step]
	r.transfers = r.transfers[:0]
	for i, b := range step.Buffers {
		if i == len(copies) {
			copies = append(copies, ir.TensorOf(array.New(uint8(b.Type), b.Type.Size(), b.Dims)))
			r.copies[step] = copies
		}
		r.transfers = append(r.transfers, transfer{ir.ArrayOf(copies[i]), r.addresses[b.ID]})
	}
	f, args := r.frame, len(copies)-1
	if err := r.timer.start(step.ID, 0, f.main()); err != nil {
		return err
	}
	if err := f.transfer(ctx, toHost, r.transfers[:args]); err != nil {
		return err
	}
	failure := step.Routine.Call.Run(ctx, copies[args], copies[:args:args])
	// The call may have run a program on another GPU, on this thread.
	if err := r.gpu.context.Enter(); err != nil {
		return err
	}
	defer r.gpu.context.Leave()
	if failure != nil {
		return failure
	}
	if err := f.transfer(ctx, toDevice, r.transfers[args:]); err != nil {
		return err
	}
	return r.timer.mark(f.main())
}
