package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// A conversationBuild is a graph with a variable of one shape for each of a conversation's kept inputs.
type conversationBuild struct {
	model   *Model
	kept    []kept
	g       *graph.Graph
	runtime *scheduler.Runtime
	rooms   []*graph.Node
	shapes  [][]int // of the rooms
	// start writes the inputs firsts to the front of the rooms, and zeros behind them.
	start  *scheduler.Program
	firsts []*graph.Node
	// steps holds the imports so far, by which of the kept inputs are empty: an import takes a named dim not to be.
	// They share the weights, and so whatever plans make of those.
	steps   map[string]*conversationStep
	weights map[string]*graph.Node
	imports int
}

// A conversationStep is one import of the model, whose kept outputs are updates.
type conversationStep struct {
	program         *scheduler.Program
	inputs, outputs map[string]*graph.Node
	// lengths holds the Length of each kept input's growing axis, or nil. Axes of one name share one.
	lengths []*graph.Node
	// next holds the kept outputs.
	next []*graph.Node
	// needs holds the lengths that the rooms must have. An input may be extended by more than is kept, as a sliding window is.
	needs []graph.Dim
	run   *graph.Node // as in a build
}

func newConversationBuild(c *Conversation, shapes [][]int) (*conversationBuild, error) {
	var start graph.Func
	b := &conversationBuild{
		model: c.runner.model, kept: c.kept, g: graph.New(), shapes: shapes,
		steps: map[string]*conversationStep{}, weights: map[string]*graph.Node{},
	}
	for i, k := range c.kept {
		room := b.g.Var("kept "+k.input.Name, b.g.Zeros(k.input.DType, shapes[i]))
		dims := mapped(shapes[i], func(n int) any { return n })
		if k.axis >= 0 {
			dims[k.axis] = "length of " + k.input.Name
		}
		first := b.g.Input("first "+k.input.Name, k.input.DType, dims...)
		b.rooms, b.firsts = append(b.rooms, room), append(b.firsts, first)
		if k.axis >= 0 {
			first = lengthened(first, k.axis, fixed(shapes[i][k.axis]))
		}
		start.Updates = append(start.Updates, graph.Assign(room, first))
	}
	b.runtime = scheduler.New(b.g, &c.runner.options)
	var err error
	if b.start, err = b.runtime.Compile(start); err != nil {
		return nil, errors.Join(err, b.runtime.Close())
	}
	return b, nil
}

func (b *conversationBuild) set(ctx context.Context, values []*tensor.Tensor) error {
	args := make([]graph.Arg, len(values))
	for i, value := range values {
		args[i] = b.firsts[i].From(value)
	}
	return b.start.Run(ctx, args...)
}

// stepFor returns the step for kept inputs of these shapes.
func (b *conversationBuild) stepFor(shapes [][]int) (*conversationStep, error) {
	empty := make([]byte, len(shapes))
	for i, k := range b.kept {
		if k.axis >= 0 && shapes[i][k.axis] == 0 {
			empty[i] = 1
		}
	}
	if s := b.steps[string(empty)]; s != nil {
		return s, nil
	}
	var s *conversationStep
	var err error
	b.imports++
	b.g.Scope(fmt.Sprint("import ", b.imports), func() { s, err = b.newStep(shapes) })
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	b.steps[string(empty)] = s
	return s, nil
}

func (b *conversationBuild) newStep(shapes [][]int) (*conversationStep, error) {
	s := &conversationStep{inputs: map[string]*graph.Node{}, outputs: map[string]*graph.Node{}, lengths: make([]*graph.Node, len(b.kept))}
	h := hooks{caches: map[*graph.Node]*cache{}, sharedWeights: b.weights, rootKey: sync.OnceValue(func() graph.Key {
		s.run = b.g.Input(b.model.unusedName("run"), tensor.Int64)
		return b.g.Key(0).At(s.run)
	})}
	given := b.addInputs(s, shapes, h.caches)
	nodes, err := b.model.importInto(b.g, Options{Inputs: given}, h)
	if err != nil {
		return nil, err
	}
	var f graph.Func
	for i, k := range b.kept {
		y := nodes.Outputs[k.output]
		if s.next = append(s.next, y); k.axis >= 0 {
			room := h.caches[given[k.input.Name]]
			s.needs, y = slices.Concat(s.needs, room.lengths, []graph.Dim{y.Dim(k.axis)}), room.holding(y)
		}
		f.Updates = append(f.Updates, graph.Assign(b.rooms[i], y))
	}
	for i, y := range nodes.Outputs {
		if !slices.ContainsFunc(b.kept, func(k kept) bool { return k.output == i }) {
			s.outputs[b.model.outputs[i].Name], f.Outputs = y, append(f.Outputs, y)
		}
	}
	s.program, err = b.runtime.Compile(f)
	return s, err
}

// addInputs returns a node for each of the model's inputs. An axis that shares its name with one of a kept input gets
// that one's length, so that the importer knows them to be equal.
func (b *conversationBuild) addInputs(s *conversationStep, shapes [][]int, caches map[*graph.Node]*cache) map[string]*graph.Node {
	given, lengths := map[string]*graph.Node{}, map[string]*graph.Node{}
	steady, growing := map[string]any{}, map[string]any{}
	for i, k := range b.kept {
		x := b.rooms[i]
		for axis, a := range k.input.Shape {
			switch {
			case axis != k.axis:
				steady[a.Name] = shapes[i][axis]
				continue
			case shapes[i][axis] == 0:
				growing[a.Name] = 0
			case lengths[a.Name] == nil:
				lengths[a.Name], growing[a.Name] = b.g.Length(b.model.unusedName(a.Name))
			}
			x, s.lengths[i] = x.Slice(axis, 0, growing[a.Name]), lengths[a.Name]
			caches[x] = &cache{room: b.rooms[i], axis: axis, extensions: map[*ir.Node]*graph.Node{}}
		}
		given[k.input.Name] = x
	}
	for _, v := range b.model.Inputs() {
		if given[v.Name] != nil {
			continue
		}
		given[v.Name] = b.g.Input(v.Name, v.DType, mapped(span(0, len(v.Shape)), func(axis int) any {
			a := v.Shape[axis]
			switch {
			case a.Name == "":
				return a.Length
			case growing[a.Name] != nil && steady[a.Name] != nil: // a name such as "None" says nothing
				return placeName(v.Name, axis)
			}
			return cmp.Or(growing[a.Name], steady[a.Name], any(a.Name))
		})...)
		s.inputs[v.Name] = given[v.Name]
	}
	return given
}

// A turn is a step with its feeds.
type turn struct {
	*conversationStep
	args []graph.Arg
	// shapes holds those that the kept inputs will have afterwards, and capacity is the least that will do.
	shapes   [][]int
	capacity int
}

func (s *conversationStep) bind(c *Conversation, feeds map[string]*tensor.Tensor) (turn, error) {
	var args []graph.Arg
	for _, v := range c.runner.model.inputs {
		x, t := s.inputs[v.Name], feeds[v.Name]
		if x == nil {
			continue
		}
		if ir.ArrayOf(t).Len() == 0 && !ir.Product(graphir.Node(x).Shape).Is(0) {
			return turn{}, fmt.Errorf("onnx: %w", unsupported("input %q is empty, which in a conversation only a kept one may be", v.Name))
		}
		args = append(args, x.From(t))
	}
	for i, length := range s.lengths {
		if length != nil && slices.Index(s.lengths, length) == i {
			args = append(args, length.From(tensor.Scalar(int64(c.shapes[i][c.kept[i].axis]))))
		}
	}
	inputs, layouts := make([]*ir.Node, len(args)), make([]array.Layout, len(args))
	for i := range args {
		arg := graphir.Arg(&args[i])
		inputs[i], layouts[i] = arg.Node, ir.FedLayout(arg.Node, ir.ArrayOf(arg.Tensor))
	}
	shapes, err := ir.Infer(nil, inputs, layouts)
	if err != nil {
		return turn{}, err
	}
	if s.run != nil {
		args = append(args, s.run.From(tensor.Scalar(c.runner.runs.Add(1))))
	}
	t := turn{conversationStep: s, args: args, shapes: mapped(s.next, func(y *graph.Node) []int { return shapes.Of(graphir.Node(y)) })}
	for _, length := range s.needs {
		t.capacity = max(t.capacity, shapes.Eval(graphir.Dim(length)))
	}
	return t, c.checkLengths(t.shapes)
}

// checkLengths makes sure that kept inputs whose growing axes have one name have one length.
func (c *Conversation) checkLengths(shapes [][]int) error {
	first := map[string]int{}
	for i, k := range c.kept {
		if k.axis < 0 {
			continue
		}
		name := k.input.Shape[k.axis].Name
		if j, seen := first[name]; !seen {
			first[name] = i
		} else if shapes[i][k.axis] != shapes[j][c.kept[j].axis] {
			return fmt.Errorf("onnx: %w: %q is to be %v and %q %v, but both have the axis %q",
				graph.ErrShape, c.kept[j].input.Name, shapes[j], k.input.Name, shapes[i], name)
		}
	}
	return nil
}
