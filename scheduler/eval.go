package scheduler

import (
	"context"
	"errors"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Eval computes n on the CPU, from the feeds among args, and leaves nothing behind. It plans anew on
// every call, and refuses a node that reads a variable: for either, use a Runtime.
func Eval(ctx context.Context, n *graph.Node, args ...graph.Arg) (*tensor.Tensor, error) {
	output := graphir.Node(n)
	var g *ir.Graph
	if output != nil {
		g = output.Graph
	}
	fn := ir.Func{Outputs: []*ir.Node{output}}
	if err := fn.Check(g); err != nil {
		return nil, err
	}
	for _, needed := range ir.Needed(fn) {
		if needed.Op == ir.Var {
			return nil, ir.Errorf("Eval", ir.ErrNode, "%s lives in a Runtime; use scheduler.New and its Eval", describe(needed))
		}
	}
	e := newEngine(g, Options{})
	result, err := e.eval(ctx, output, args)
	if closeErr := e.close(); closeErr != nil {
		return nil, errors.Join(err, closeErr)
	}
	return result, err
}

// Eval computes n from the feeds among args and the variables' present values, and returns a new tensor.
// Its plan is cached like a Program's.
func (r *Runtime) Eval(ctx context.Context, n *graph.Node, args ...graph.Arg) (*tensor.Tensor, error) {
	e := r.engine()
	if e == nil {
		return nil, errNoRuntime
	}
	return e.eval(ctx, graphir.Node(n), args)
}

func (e *engine) eval(ctx context.Context, output *ir.Node, args []graph.Arg) (*tensor.Tensor, error) {
	p := &Program{engine: e, fn: ir.Func{Outputs: []*ir.Node{output}}}
	f, err := p.begin(ctx, "Eval", args)
	if err != nil {
		return nil, err
	}
	defer p.end(f)
	if err := p.fn.Check(e.graph); err != nil {
		return nil, err
	}
	p.id = -int64(output.ID) // the same for every Eval of this node, and no compiled program's
	result := f.fetch(output)
	ran, err := p.inStages(ctx, f, func(last *Program) error { return last.run(ctx, f) })
	if !ran {
		err = p.run(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}
