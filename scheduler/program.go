package scheduler

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/host"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
)

// Program is a graph.Func that is ready to run. Any number of goroutines may use it, until its Runtime is closed.
type Program struct {
	engine *engine
	// id tells this program's plans from the others in the runtime's cache.
	id int64
	fn ir.Func
	// last is the plan most recently used, which the next run is likely to want.
	last    atomic.Pointer[loaded]
	buckets buckets
}

// Compile checks f and returns its program. It does not keep f's slices.
// Planning and code generation wait for the first run, which brings the shapes.
func (r *Runtime) Compile(f graph.Func) (*Program, error) {
	e := r.engine()
	if err := e.enter(context.Background()); err != nil {
		return nil, err
	}
	defer e.leave()
	fn := graphir.Func(f)
	if err := fn.Check(e.graph); err != nil {
		return nil, err
	}
	return &Program{engine: e, id: e.programs.Add(1), fn: fn}, nil
}

// Run makes the program's updates, and computes those outputs that have an Into among the arguments.
// The arguments come in any order. Each input that this work needs must have a From.
// Other feeds are ignored, but may give the length of a named dim.
//
// A destination of the right shape and dtype is written through, strides and all. Any other gets storage of its
// own, which it reuses later. No destination may overlap a feed, another destination or itself.
//
// After an error, the context's included, no variable has changed and the destinations hold undefined values.
// Run allocates nothing once it has seen these shapes and layouts and the destinations have room,
// unless a length depends on data.
func (p *Program) Run(ctx context.Context, args ...graph.Arg) error {
	f, err := p.begin(ctx, "Run", args)
	if err != nil {
		return err
	}
	defer p.end(f)
	if f.tryFastPath(p.last.Load()) {
		p.engine.plans.touch(f.loaded)
		return p.execute(ctx, f)
	}
	if ran, err := p.inStages(ctx, f, func(last *Program) error { return last.run(ctx, f) }); ran {
		return err
	}
	if p.findPadded(ctx, f) {
		if ran, err := p.runPadded(ctx, f); ran {
			return err
		}
		return p.run(ctx, f) // with no fast path, which would take later runs from the bucket's plan
	}
	if err := p.bind(ctx, f); err != nil {
		return err
	}
	f.recordFastPath(args)
	return p.execute(ctx, f)
}

// Plan returns the plan that Run would use, and changes no tensor or variable.
// Where Run would have nothing to do, it plans every output for a dense destination.
// Where lengths depend on data, it computes those and returns the plan for the rest, as does Profile.
func (p *Program) Plan(args ...graph.Arg) (*planner.Plan, error) {
	ctx := context.Background()
	f, err := p.begin(ctx, "Plan", args)
	if err != nil {
		return nil, err
	}
	defer p.end(f)
	if len(p.fn.Updates) == 0 && !slices.ContainsFunc(f.args, func(a ir.Arg) bool { return a.Into }) {
		for _, output := range p.fn.Outputs {
			f.fetch(output)
		}
	}
	staged, err := p.inStages(ctx, f, func(last *Program) error { return last.find(ctx, f) })
	switch {
	case staged:
	case p.findPadded(ctx, f):
		return (*planner.Plan)(box.New(f.staging.shownPlan())), nil
	default:
		err = p.find(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	return (*planner.Plan)(box.New(*f.loaded.plan)), nil
}

// Profile is Run, updates included, and returns the plan with the time that each step took.
// Runs that are not profiled pay nothing for it. The first run of a plan is slower than the rest.
func (p *Program) Profile(ctx context.Context, args ...graph.Arg) (*planner.Plan, error) {
	f, err := p.begin(ctx, "Profile", args)
	if err != nil {
		return nil, err
	}
	defer p.end(f)
	f.bindings.Trace = new(device.Trace)
	staged, err := p.inStages(ctx, f, func(last *Program) error { return last.run(ctx, f) })
	padded := false
	if !staged && p.findPadded(ctx, f) {
		padded, err = p.runPadded(ctx, f)
	}
	if !staged && !padded {
		f.bindings.Trace = new(device.Trace)
		err = p.run(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	var profiled plan.Plan
	if padded {
		profiled = f.staging.shownPlan()
	} else {
		profiled = *f.loaded.plan
	}
	trace := f.bindings.Trace
	profiled.Profile = &plan.Profile{
		ID: uuid.New(), Elapsed: f.elapsed, Spans: trace.Spans, Inner: trace.Inner, Runs: trace.Runs, Peak: p.engine.peakMeter(),
	}
	return (*planner.Plan)(box.New(profiled)), nil
}

// begin starts a call and returns its frame, which end takes back.
func (p *Program) begin(ctx context.Context, call string, args []graph.Arg) (*frame, error) {
	if p == nil || p.engine == nil {
		return nil, errNoProgram
	}
	if err := p.engine.enter(ctx); err != nil {
		return nil, err
	}
	f := p.engine.frames.get()
	f.call = call
	for i := range args {
		f.args = append(f.args, *graphir.Arg(&args[i]))
	}
	return f, nil
}

func (p *Program) end(f *frame) {
	if f.loaded != nil {
		f.loaded.release()
	}
	if f.staging != nil {
		f.staging.release()
	}
	p.engine.frames.put(f)
	p.engine.leave()
}

// find gives the frame the plan for its arguments, making it if need be.
func (p *Program) find(ctx context.Context, f *frame) (err error) {
	e := p.engine
	if err := e.checkArgs(f); err != nil {
		return err
	}
	f.makeKey(p.id, e.target)
	if last := p.last.Load(); last != nil && last.key == string(f.key) && last.retain() {
		f.loaded = last
	} else {
		f.loaded, err = e.plans.get(ctx, f.key, func() (*loaded, error) { return p.prepare(ctx, f) })
		if err != nil {
			return err
		}
		p.last.Store(f.loaded)
	}
	e.plans.touch(f.loaded)
	return nil
}

// bind finds the plan and gives the frame all the memory that the plan names.
func (p *Program) bind(ctx context.Context, f *frame) error {
	if err := p.find(ctx, f); err != nil {
		return err
	}
	return p.bindMemory(ctx, f)
}

func (p *Program) bindMemory(ctx context.Context, f *frame) (err error) {
	e, l, b := p.engine, f.loaded, &f.bindings
	for _, at := range l.feeds {
		b.Feeds = append(b.Feeds, ir.ArrayOf(f.args[at].Tensor))
	}
	for _, arg := range f.destinations() {
		b.Results = append(b.Results, ir.ArrayOf(arg.Tensor))
	}
	if b.Variables, err = e.variablesOf(ctx, f.call, l); err != nil {
		return err
	}
	return e.prepareDestinations(ctx, f)
}

func (p *Program) run(ctx context.Context, f *frame) error {
	if err := p.bind(ctx, f); err != nil {
		return err
	}
	return p.execute(ctx, f)
}

// execute runs a bound frame on the device.
func (p *Program) execute(ctx context.Context, f *frame) error {
	e := p.engine
	if len(f.bindings.Variables) > 0 && !f.isStage {
		if err := e.lockVariables(ctx, p.access()); err != nil {
			return err
		}
		defer e.unlockVariables(p.access())
	}
	if f.bindings.Trace != nil {
		start := host.Now()
		defer func() { f.elapsed = host.Now() - start }()
	}
	return e.noteLoss(f.loaded.executable.Run(ctx, &f.bindings))
}

func (p *Program) access() access {
	if len(p.fn.Updates) > 0 {
		return exclusive
	}
	return shared
}
