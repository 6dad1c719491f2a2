// Package sample makes graphs for tests, with data and memory layouts to run them on: random single ops,
// random DAGs, and a table of every elementwise op over special values.
package sample

import (
	"fmt"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// Case is one program and all that a run of it needs. Its graph has no mistakes, but its data may.
type Case struct {
	Graph   *graph.Graph
	Outputs []*graph.Node
	Updates []Update
	// Given holds a value for each Input and each Var.
	Given []Given
	// Destinations places the first outputs. The others, and those whose Strides are nil, go to zero Tensors.
	Destinations []Placement
}

// Update is an Assign.
type Update struct{ Var, Value *graph.Node }

// Given is the feed of an Input, or the value that a Var is set to. Where a stride is zero, the last element stays.
type Given struct {
	Node  *graph.Node
	Value *naive.Value
	Placement
}

// Placement is how a tensor lies in memory.
type Placement struct {
	array.Layout
	// AtEnd puts the tensor at the end of its pages. Otherwise it starts Skip elements into them.
	AtEnd bool
	Skip  int
}

// New returns a case with an empty graph.
func New() *Case { return &Case{Graph: graph.New()} }

// Feed returns a new Input, which is fed a dense copy of t.
func (c *Case) Feed(t *tensor.Tensor) *graph.Node {
	input := c.Graph.Input(fmt.Sprint("x", len(c.Given)), t.DType(), t.Shape())
	c.Given = append(c.Given, Given{input, naive.Read(t), Placement{Layout: array.RowMajor(t.Shape()), AtEnd: true}})
	return input
}

// Variable returns a new Var, which is set to t before each run.
func (c *Case) Variable(t *tensor.Tensor) *graph.Node {
	v := c.Graph.Var(fmt.Sprint("v", len(c.Given)), c.Graph.Zeros(t.DType(), t.Shape()))
	c.Given = append(c.Given, Given{v, naive.Read(t), Placement{Layout: array.RowMajor(t.Shape()), AtEnd: true}})
	return v
}

// Assign adds an update.
func (c *Case) Assign(v, value *graph.Node) { c.Updates = append(c.Updates, Update{v, value}) }

// Fetch adds outputs.
func (c *Case) Fetch(outputs ...*graph.Node) { c.Outputs = append(c.Outputs, outputs...) }

// Func returns what the case computes.
func (c *Case) Func() graph.Func {
	f := graph.Func{Outputs: c.Outputs}
	for _, update := range c.Updates {
		f.Updates = append(f.Updates, graph.Assign(update.Var, update.Value))
	}
	return f
}

// Records returns the records behind Func.
func (c *Case) Records() ir.Func {
	var f ir.Func
	for _, output := range c.Outputs {
		f.Outputs = append(f.Outputs, graphir.Node(output))
	}
	for _, update := range c.Updates {
		f.Updates = append(f.Updates, ir.Assign(graphir.Node(update.Var), graphir.Node(update.Value)))
	}
	return f
}

// Request returns what the scheduler would ask of the planner.
func (c *Case) Request(target plan.Target) plan.Request {
	request := plan.Request{Func: c.Records(), Results: make([]array.Layout, len(c.Outputs)), Target: target}
	request.Inputs, request.Feeds = c.inputs()
	for i, destination := range c.Destinations {
		request.Results[i] = destination.Layout
	}
	return request
}

func (c *Case) inputs() (inputs []*ir.Node, feeds []array.Layout) {
	for _, given := range c.Given {
		if n := graphir.Node(given.Node); n.Op == ir.Input {
			inputs, feeds = append(inputs, n), append(feeds, given.Layout)
		}
	}
	return inputs, feeds
}

// GoString describes the case for the report of a failure.
func (c *Case) GoString() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n%v\n", c.Graph)
	for _, given := range c.Given {
		fmt.Fprintf(&text, "given %s %+v\n", graphir.Node(given.Node).Label(), given.Placement)
		if len(given.Value.Elements) <= 100 {
			fmt.Fprintln(&text, given.Value.Tensor())
		}
	}
	for i, output := range c.Outputs {
		fmt.Fprintf(&text, "output %d is %s", i, graphir.Node(output).Label())
		if i < len(c.Destinations) && c.Destinations[i].Strides != nil {
			fmt.Fprintf(&text, " %+v", c.Destinations[i])
		}
		text.WriteByte('\n')
	}
	for _, update := range c.Updates {
		fmt.Fprintf(&text, "%s becomes %s\n", graphir.Node(update.Var).Label(), graphir.Node(update.Value).Label())
	}
	return text.String()
}
