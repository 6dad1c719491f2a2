package scheduler

import (
	"context"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/tensor"
)

// prepare plans the program for the frame's arguments and loads the plan on the device.
func (p *Program) prepare(ctx context.Context, f *frame) (*loaded, error) {
	e := p.engine
	request, feeds, err := p.request(f)
	if err != nil {
		return nil, err
	}
	l, err := e.loadForCache(ctx, f, func() (*plan.Plan, error) { return e.makePlan(ctx, request) })
	if err != nil {
		return nil, err
	}
	l.feeds = feeds
	return l, nil
}

// A planMaker plans one request, with the shared constants that there are when it is called.
type planMaker func() (*plan.Plan, error)

// loadForCache makes a plan, evicts others to make room for it, computes its constants and loads it.
func (e *engine) loadForCache(ctx context.Context, f *frame, makePlan planMaker) (_ *loaded, err error) {
	p, done, err := e.plans.constants.planInTurn(ctx, makePlan)
	if err != nil {
		return nil, err
	}
	defer done()
	l := &loaded{plan: p, need: demandOf(p, e.target), constants: e.plans.constants.newRefs()}
	defer func() {
		if err != nil {
			l.constants.release()
		}
	}()
	l.constants.add(p.Folded) // the known ones, before their other users can be evicted

	need := l.need
	need.addSetup(p)
	need.addDestinations(f, p, e.target)
	need.addVariables(e.vars.missing(p.Variables))
	if err := e.admit(f.call, need); err != nil {
		return nil, err
	}
	e.plans.makeRoom(l.weight(), e.spare(need), l.constants.bytes)
	if err := e.fold(ctx, f.call, p, need); err != nil {
		return nil, err
	}
	l.constants.add(p.Folded)
	if l.executable, err = e.load(ctx, f.call, p, need); err != nil {
		return nil, err
	}
	l.need.grow(p.RoutineBytes)
	resultPacer.note(garbagePerStep * int64(len(p.Steps)))
	return l, nil
}

// request returns what to ask of the planner, and the place in the frame of each feed that it names.
func (p *Program) request(f *frame) (*plan.Request, []int, error) {
	request := &plan.Request{Func: ir.Func{Updates: p.fn.Updates, Given: p.fn.Given}, Known: p.engine.plans.constants.find}
	request.Bucketed = slices.Clone(f.bucketed)
	if err := p.requestOutputs(f, request); err != nil {
		return nil, nil, err
	}
	fed := f.feeds()
	inputs := make([]*ir.Node, len(fed))
	for i, arg := range fed {
		if i > 0 && arg.Node == inputs[i-1] {
			return nil, nil, ir.Errorf(f.call, ir.ErrFeed, "%s is fed twice", describe(arg.Node))
		}
		inputs[i] = arg.Node
	}
	var places []int
	needed := slices.DeleteFunc(ir.Needed(request.Func, inputs...), func(n *ir.Node) bool { return n.Op != ir.Input })
	for _, n := range append(needed, p.fn.Given...) {
		at, found := slices.BinarySearchFunc(fed, ir.Arg{Node: n}, compareArgs)
		if !found {
			return nil, nil, ir.Errorf(f.call, ir.ErrFeed, "%s has no feed; pass its From", describe(n))
		}
		layout := ir.FedLayout(n, ir.ArrayOf(fed[at].Tensor))
		if !stridesMatter(fed[at], p.engine.target) {
			layout = array.RowMajor(layout.Dims)
		}
		request.Inputs = append(request.Inputs, n)
		request.Feeds = append(request.Feeds, layout)
		places = append(places, at)
	}
	return request, places, nil
}

// requestOutputs asks for the outputs that have destinations. One that is listed twice may have two.
func (p *Program) requestOutputs(f *frame, request *plan.Request) error {
	unfetched := make(map[*ir.Node]int, len(p.fn.Outputs))
	for _, output := range p.fn.Outputs {
		unfetched[output]++
	}
	for _, arg := range f.destinations() {
		switch left, isOutput := unfetched[arg.Node]; {
		case !isOutput:
			return ir.Errorf(f.call, ir.ErrFeed, "%s has a destination but is not an output", describe(arg.Node))
		case left == 0:
			return ir.Errorf(f.call, ir.ErrFeed, "%s is fetched twice", describe(arg.Node))
		}
		unfetched[arg.Node]--
		var layout array.Layout
		if stridesMatter(arg, p.engine.target) {
			layout = ir.ArrayOf(arg.Tensor).Clone()
		}
		request.Func.Outputs = append(request.Func.Outputs, arg.Node)
		request.Results = append(request.Results, layout)
	}
	return nil
}

func (e *engine) makePlan(ctx context.Context, request *plan.Request) (*plan.Plan, error) {
	request.Target, request.CheckFinite = e.target, e.checkFinite
	made, err := planner.Make(ctx, request)
	return box.Open((*box.Box[plan.Plan])(made)), err
}

// fold runs the plan's Setup, which gives every folded constant a value, and then drops it.
func (e *engine) fold(ctx context.Context, call string, p *plan.Plan, need demand) error {
	setup := p.Setup
	if setup == nil {
		return nil
	}
	p.Setup = nil
	var b device.Bindings
	for _, folded := range p.Folded {
		if folded.Value == nil {
			folded.Value = new(tensor.Tensor)
			result := ir.ArrayOf(folded.Value)
			result.Prepare(ctx, uint8(folded.Type), folded.Type.Size(), setup.Results[len(b.Results)])
			b.Results = append(b.Results, result)
		}
	}
	return e.runOnce(ctx, call, setup, need, &b)
}

// load has the device compile the steps of a plan whose constants all have values.
// need has been admitted, but lacks the routines' memory, which only the device knows.
func (e *engine) load(ctx context.Context, call string, p *plan.Plan, need demand) (device.Executable, error) {
	p.Device = e.device.Name()
	executable, err := e.session.Load(ctx, p, arrange(p.ForwardSteps()))
	if err != nil {
		return nil, e.noteLoss(err)
	}
	need.grow(p.RoutineBytes)
	if err := e.admit(call, need); err != nil {
		executable.Free()
		return nil, err
	}
	return executable, nil
}

// runOnce runs a plan that is not worth keeping, and frees its code and temporaries.
func (e *engine) runOnce(ctx context.Context, call string, p *plan.Plan, need demand, b *device.Bindings) error {
	if err := e.fold(ctx, call, p, need); err != nil || len(p.Steps) == 0 {
		return err
	}
	executable, err := e.load(ctx, call, p, need)
	if err != nil {
		return err
	}
	defer executable.Free()
	b.Once = true
	return e.noteLoss(executable.Run(ctx, b))
}

func newTensor(dtype tensor.DType, dims []int) *tensor.Tensor {
	return ir.TensorOf(array.New(uint8(dtype), dtype.Size(), dims))
}
