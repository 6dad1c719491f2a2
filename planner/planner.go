// Package planner turns a graph into the steps that compute it.
//
// Programs get a [Plan] from scheduler.Program.Plan, and print it or marshal it to see what will run and why.
//
// Planning takes five passes, each about linear in the graph:
//
//	lower      nodes become terms with known shapes; equal terms merge and long reductions split
//	fold       terms that need no feed or variable move to a plan that runs once
//	fuse       from the outputs back, each term joins the loops that use it or gets a buffer
//	normalise  each loop's axes are ordered and merged, which gives its kind and TAD plan
//	schedule   updates go in place where that is safe, and buffers share an arena by lifetime
package planner

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
)

// Plan is the steps that a program runs for one set of shapes and layouts.
// It does not change, and any number of goroutines may read it.
type Plan box.Box[plan.Plan]

// Make is the scheduler's way in. Its argument is internal, so programs call scheduler.Program.Plan instead.
func Make(ctx context.Context, request *plan.Request) (*Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	nodes := ir.Needed(request.Func, request.Inputs...)
	shapes, err := ir.Infer(nodes, request.Inputs, request.Feeds)
	if err != nil {
		return nil, err
	}
	lowered, err := lower(request, nodes, shapes)
	if err != nil {
		return nil, err
	}

	var setup *plan.Plan
	var folded []*plan.Buffer
	if !request.CheckFinite { // folding would report a constant's NaN out of turn
		setup, folded = fold(lowered)
	}
	p := assemble(lowered.terms, lowered.goals)
	p.Setup, p.Folded = setup, folded
	p.Variables, p.Nodes = lowered.variables, nodes
	for _, n := range nodes {
		p.Shapes = append(p.Shapes, shapes.Of(n))
	}
	for _, n := range request.Func.Outputs {
		p.Results = append(p.Results, shapes.Of(n))
	}
	return (*Plan)(box.New(p)), nil
}

// assemble makes the steps and buffers that reach the goals.
func assemble(terms []*term, goals []goal) plan.Plan {
	drafts, updates := fuse(terms, goals)
	slices.Reverse(drafts)
	steps := make([]*plan.Step, len(drafts))
	for i, d := range drafts {
		steps[i] = d.finish()
	}
	p := plan.Plan{ID: uuid.New(), Steps: commitUpdates(steps, updates)}
	link(&p)
	packArena(&p)
	return p
}
