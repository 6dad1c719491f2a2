package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

var errNoOutputs = errors.New("the checkpoint has no outputs: save it with a Func, or name the nodes to compute")

// An output is a node of a checkpoint under the name that files give it.
type output struct {
	name string
	node *graph.Node
}

func fromCheckpoint(c *checkpoint.Checkpoint) *model {
	describe := func(name string, n *graph.Node) value {
		return value{name: name, dtype: n.DType(), shape: mapped(n.Shape(), dimAxis), isLength: isLength(n)}
	}
	named := func(n *graph.Node) value { return describe(n.Name(), n) }
	outputs := outputsOf(c)
	return &model{
		kind:     fmt.Sprint("checkpoint ", c.ID),
		inputs:   mapped(c.Graph.Inputs(), named),
		outputs:  mapped(outputs, func(o output) value { return describe(o.name, o.node) }),
		weights:  mapped(c.Graph.Vars(), named),
		metadata: c.Metadata,
		open: func(fed tensors, o *scheduler.Options) (runner, []string, error) {
			return openCheckpoint(c.Graph, outputs, fed, o)
		},
	}
}

// isLength reports whether n came from Graph.Length, by whether a dim has this scalar input's name.
func isLength(n *graph.Node) bool {
	g := n.Graph()
	return n.DType() == tensor.Int64 && n.Rank() == 0 && slices.Contains(g.Inputs(), n) && g.DimValue(n.Name()).Err() == nil
}

// outputsOf returns the outputs of the saved Funcs or, if there are none, the named nodes that compute something.
func outputsOf(c *checkpoint.Checkpoint) []output {
	var outputs []output
	for _, name := range slices.Sorted(maps.Keys(c.Funcs)) {
		for i, n := range c.Funcs[name].Outputs {
			o := output{n.Name(), n}
			if o.name == "" {
				o.name = fmt.Sprintf("%s.%d", name, i)
				for c.Graph.Lookup(o.name).Err() == nil {
					o.name += "_"
				}
			}
			if !slices.Contains(outputs, o) {
				outputs = append(outputs, o)
			}
		}
	}
	if len(outputs) > 0 {
		return outputs
	}
	view, variables := c.Graph.Directed(), c.Graph.Vars()
	for nodes := view.Nodes(); nodes.Next(); {
		if n := nodes.Node().(*graph.Node); n.Name() != "" && view.To(n.ID()).Len() > 0 && !slices.Contains(variables, n) {
			outputs = append(outputs, output{n.Name(), n})
		}
	}
	return outputs
}

// A checkpointRunner computes outputs from the saved variables, and never updates them.
type checkpointRunner struct {
	*scheduler.Runtime
	program *scheduler.Program
	inputs  []*graph.Node
	outputs []output
}

// openCheckpoint takes the outputs that the fed inputs suffice for, so that predicting needs no labels.
func openCheckpoint(g *graph.Graph, outputs []output, fed tensors, o *scheduler.Options) (runner, []string, error) {
	if len(outputs) == 0 {
		return nil, nil, errNoOutputs
	}
	r, lacking := &checkpointRunner{inputs: g.Inputs()}, lackingInput(g, fed)
	var skipped []string
	for _, o := range outputs {
		if lacking[o.node.ID()] {
			skipped = append(skipped, o.name)
		} else {
			r.outputs = append(r.outputs, o)
		}
	}
	if len(r.outputs) == 0 {
		return nil, nil, fmt.Errorf("no output can be computed without some of the inputs %q; give them with --input or --inputs",
			missingInputs(g, outputs, lacking))
	}
	var f graph.Func
	for _, o := range r.outputs {
		if !slices.Contains(f.Outputs, o.node) {
			f.Outputs = append(f.Outputs, o.node)
		}
	}
	var err error
	r.Runtime = scheduler.New(g, o)
	if r.program, err = r.Compile(f); err != nil {
		return nil, nil, errors.Join(err, r.Close())
	}
	return r, skipped, nil
}

// lackingInput marks, by ID, the nodes that come from an input that is not fed.
func lackingInput(g *graph.Graph, fed tensors) map[int64]bool {
	lacking := map[int64]bool{}
	for _, x := range g.Inputs() {
		lacking[x.ID()] = fed[x.Name()] == nil
	}
	view := g.Directed()
	for id := range int64(view.Nodes().Len()) {
		for operands := view.To(id); operands.Next(); {
			lacking[id] = lacking[id] || lacking[operands.Node().ID()]
		}
	}
	return lacking
}

// missingInputs names the inputs that are not fed and that some output comes from.
func missingInputs(g *graph.Graph, outputs []output, lacking map[int64]bool) (missing []string) {
	needed, view := map[int64]bool{}, g.Directed()
	for _, o := range outputs {
		needed[o.node.ID()] = true
	}
	for id := int64(view.Nodes().Len()) - 1; id >= 0; id-- {
		for operands := view.To(id); needed[id] && operands.Next(); {
			needed[operands.Node().ID()] = true
		}
	}
	for _, x := range g.Inputs() {
		if needed[x.ID()] && lacking[x.ID()] {
			missing = append(missing, x.Name())
		}
	}
	return missing
}

func (r *checkpointRunner) bind(feeds tensors) (args []graph.Arg, results tensors) {
	for _, x := range r.inputs {
		if t := feeds[x.Name()]; t != nil {
			args = append(args, x.From(t))
		}
	}
	results, fetched := tensors{}, map[*graph.Node]*tensor.Tensor{}
	for _, o := range r.outputs {
		if fetched[o.node] == nil {
			fetched[o.node] = new(tensor.Tensor)
			args = append(args, o.node.Into(fetched[o.node]))
		}
		results[o.name] = fetched[o.node]
	}
	return args, results
}

func (r *checkpointRunner) Run(ctx context.Context, feeds tensors) (tensors, error) {
	args, results := r.bind(feeds)
	return results, r.program.Run(ctx, args...)
}

func (r *checkpointRunner) Plan(feeds tensors) (*planner.Plan, error) {
	args, _ := r.bind(feeds)
	return r.program.Plan(args...)
}

func (r *checkpointRunner) Profile(ctx context.Context, feeds tensors) (*planner.Plan, error) {
	args, _ := r.bind(feeds)
	return r.program.Profile(ctx, args...)
}
