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
	made, err := e.makePlan(ctx, request)
	if err != nil {
		return nil, err
	}
	l := &loaded{plan: made, feeds: feeds, need: demandOf(made, e.target)}

	need := l.need
	need.addDestinations(f, made, e.target)
	need.addVariables(e.vars.missing(made.Variables))
	if err := e.admit(f.call, need); err != nil {
		return nil, err
	}
	e.plans.makeRoom(l.weight(), e.spare(need))
	if l.executable, err = e.load(ctx, f.call, made, need); err != nil {
		return nil, err
	}
	l.need.grow(made.RoutineBytes)
	return l, nil
}

// request returns what to ask of the planner, and the place in the frame of each feed that it names.
func (p *Program) request(f *frame) (*plan.Request, []int, error) {
	request := &plan.Request{Func: ir.Func{Updates: p.fn.Updates}}
	if err := p.requestOutputs(f, request); err != nil {
		return nil, nil, err
	}
	fed := f.feeds()
	inputs := make([]*ir.Node, len(fed))
	for i, arg := range fed {
		if i > 0 && arg.Node == inputs[i-1] {
			return nil, nil, ir.Errorf(f.call, ir.ErrFeed, "%s is fed twice", mention(arg.Node))
		}
		inputs[i] = arg.Node
	}
	var places []int
	for _, n := range ir.Needed(request.Func, inputs...) {
		if n.Op != ir.Input {
			continue
		}
		at, found := slices.BinarySearchFunc(fed, ir.Arg{Node: n}, compareArgs)
		if !found {
			return nil, nil, ir.Errorf(f.call, ir.ErrFeed, "%s has no feed; pass its From", mention(n))
		}
		layout := ir.ArrayOf(fed[at].Tensor).Clone()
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
			return ir.Errorf(f.call, ir.ErrFeed, "%s has a destination but is not an output", mention(arg.Node))
		case left == 0:
			return ir.Errorf(f.call, ir.ErrFeed, "%s is fetched twice", mention(arg.Node))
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

// load computes the plan's folded constants, and then has the device compile its steps.
// need has been admitted, but lacks the routines' memory, which only the device knows.
func (e *engine) load(ctx context.Context, call string, p *plan.Plan, need demand) (device.Executable, error) {
	if p.Setup != nil {
		var b device.Bindings
		for _, folded := range p.Folded {
			if folded.Value == nil {
				folded.Value = new(tensor.Tensor)
				ir.ArrayOf(folded.Value).Prepare(ctx, uint8(folded.Type), folded.Type.Size(), p.Setup.Results[len(b.Results)])
				b.Results = append(b.Results, ir.ArrayOf(folded.Value))
			}
		}
		if err := e.runOnce(ctx, call, p.Setup, need, &b); err != nil {
			return nil, err
		}
	}
	p.Device = e.device.Name()
	executable, err := e.session.Load(ctx, p, arrange(p.Steps))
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

// runOnce runs a plan that is not worth keeping.
func (e *engine) runOnce(ctx context.Context, call string, p *plan.Plan, need demand, b *device.Bindings) error {
	if len(p.Steps) == 0 {
		return nil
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
