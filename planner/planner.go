// Package planner turns a graph into the steps that compute it.
//
// Programs get a [Plan] from scheduler.Program.Plan, and print it or marshal it to see what will run and why.
//
// Planning takes eight passes, each about linear in the graph. [Plan.WritePasses] shows what each one makes.
//
//	layout     each node gets its shape, and the order that it lies in memory
//	lower      nodes become values of a small tensor IR; equal values merge, and ops get their algorithms
//	fold       values that need no feed or variable move to a plan that runs once
//	recompute  a large, cheap product that is needed again much later is made again there
//	fuse       from the outputs back, each value joins the loops that use it or gets a buffer
//	loops      each loop's axes are ordered and merged, which gives its kind and TAD plan
//	tile       steps that hand on large temporaries merge, and run together on one tile after another
//	buffers    updates go in place where that is safe, and temporaries share an arena by lifetime
package planner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/buffers"
	"github.com/tadpole/tadpole/planner/internal/fold"
	"github.com/tadpole/tadpole/planner/internal/fuse"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/loops"
	"github.com/tadpole/tadpole/planner/internal/lower"
	"github.com/tadpole/tadpole/planner/internal/recompute"
	"github.com/tadpole/tadpole/planner/internal/tile"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// Plan is the steps that a program runs for one set of shapes and layouts.
// It does not change, and any number of goroutines may read it.
type Plan box.Box[plan.Plan]

// Make is the scheduler's way in. Its argument is internal, so programs call scheduler.Program.Plan instead.
func Make(ctx context.Context, request *plan.Request) (*Plan, error) {
	return runPasses(ctx, request, func(string, form) {})
}

// WritePasses plans again, and writes what each of the planner's passes makes. The text is for people, and may change
// in any release. Any goroutine may call it.
func (p *Plan) WritePasses(ctx context.Context, w io.Writer) error {
	if p.record().Request == nil {
		return errors.New("planner: the plan was not made by a program")
	}
	request := *p.record().Request
	request.Known = nil // so that the folded constants show too
	var failure error
	_, err := runPasses(ctx, &request, func(pass string, result form) {
		if failure == nil {
			_, failure = fmt.Fprintf(w, "== %s\n%v\n", pass, result)
		}
	})
	return errors.Join(err, failure)
}

// A form is what a pass makes.
type form interface {
	fmt.Stringer
	// Verify returns an error if the form breaks a rule that later passes rely on.
	Verify() error
}

// An observer sees each form before the next pass changes it.
type observer func(pass string, result form)

func runPasses(ctx context.Context, request *plan.Request, observe observer) (*Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	nodes := ir.Needed(request.Func, request.Inputs...)
	shapes, err := ir.Infer(nodes, request.Inputs, request.Feeds)
	if err != nil {
		return nil, err
	}
	layouts := layout.Assign(nodes, shapes)
	observe("layout", layouts)

	lowered, err := lower.Lower(ctx, request, nodes, shapes, layouts)
	if err != nil {
		return nil, err
	}
	observe("lower", lowered)

	folded := &fold.Folded{Setup: &tir.Program{}, Main: lowered.Program}
	if !request.CheckFinite { // folding would report a constant's NaN out of turn
		folded = fold.Fold(lowered.Program, request.Known)
	}
	observe("fold", folded)

	p, err := schedule(ctx, folded.Main, request.Target, observe)
	if err != nil {
		return nil, err
	}
	if len(folded.Setup.Goals) > 0 {
		p.Setup, err = schedule(ctx, folded.Setup, request.Target, func(pass string, result form) { observe(pass+", once", result) })
		if err != nil {
			return nil, err
		}
		for _, g := range folded.Setup.Goals {
			if g.Result != nil {
				p.Setup.Results = append(p.Setup.Results, g.Result.Dims)
			}
		}
	}
	p.Request, p.Folded, p.Variables, p.Bucket = request, folded.Constants, lowered.Variables, lowered.Bucket
	p.Lengths = shapes.Lengths()
	describeNodes(p, nodes, shapes, layouts)
	for _, n := range request.Func.Outputs {
		p.Results = append(p.Results, shapes.Of(n))
	}
	return (*Plan)(box.New(*p)), nil
}

// describeNodes gives a plan its nodes, those of its bodies too, with their shapes and layouts.
func describeNodes(p *plan.Plan, nodes []*ir.Node, shapes *ir.Shapes, layouts *layout.Layouts) {
	inBodies := map[*ir.Node]layout.Order{}
	layouts.OfBodies(inBodies)
	p.Nodes = slices.AppendSeq(slices.Clone(nodes), maps.Keys(inBodies))
	slices.SortFunc(p.Nodes, func(a, b *ir.Node) int { return a.ID - b.ID })
	p.Nodes = slices.Compact(p.Nodes)
	for _, n := range p.Nodes {
		isChannelsLast := layouts.Of(n) == layout.ChannelsLast || inBodies[n] == layout.ChannelsLast
		p.Shapes, p.ChannelsLast = append(p.Shapes, shapes.Of(n)), append(p.ChannelsLast, isChannelsLast)
	}
}

// schedule runs the passes that make steps and buffers of a program.
func schedule(ctx context.Context, program *tir.Program, target plan.Target, observe observer) (*plan.Plan, error) {
	if err := scheduleBodies(ctx, program, target, observe); err != nil {
		return nil, err
	}
	if recompute.Recompute(program, target) {
		observe("recompute", program)
	}

	fused, err := fuse.Fuse(ctx, program, target)
	if err != nil {
		return nil, err
	}
	observe("fuse", fused)

	chosen, err := loops.Choose(ctx, fused)
	if err != nil {
		return nil, err
	}
	observe("loops", chosen)

	tiled, err := tile.Tile(ctx, chosen, target)
	if err != nil {
		return nil, err
	}
	if tiled {
		observe("tile", chosen)
	}

	assigned := buffers.Assign(chosen.List)
	observe("buffers", assigned)
	assigned.ID = uuid.New()
	return assigned.Plan, nil
}

// scheduleBodies gives each body of an If or a loop a plan of its own.
func scheduleBodies(ctx context.Context, program *tir.Program, target plan.Target, observe observer) error {
	for _, v := range program.Values {
		for i, body := range v.Bodies {
			p, err := schedule(ctx, body, target, func(pass string, result form) {
				observe(fmt.Sprintf("%s, body %d of %s", pass, i, v.Node.Label()), result)
			})
			if err != nil {
				return err
			}
			draft := v.Routine.Control.Bodies[i].Plan
			draft.ID, draft.Steps, draft.Buffers, draft.ArenaBytes = p.ID, p.Steps, p.Buffers, p.ArenaBytes
		}
	}
	return nil
}
