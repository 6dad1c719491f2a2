package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// ConversationOptions holds the settings of [Runner.NewConversation].
type ConversationOptions struct {
	// Capacity is the length that a growing input has room for at first. Zero means 1,024. When one outgrows its
	// room, that doubles, and the call takes about as long as the first one did.
	Capacity int
}

// Conversation runs a model whose outputs feed its next call, as a decoder's cache or a recurrent net's state does.
// It keeps them on the device, and appends in place to those that grow. Calls from several goroutines take turns.
// Close it, or its Runner, to free its memory.
type Conversation struct {
	runner *Runner
	kept   []kept

	mu       sync.Mutex
	capacity int
	// shapes holds the present shape of each kept input. It and the build are nil until those are fed.
	shapes [][]int
	build  *conversationBuild
	closed bool
}

// A kept is an output, by its place in the model's list, and the input that it feeds.
type kept struct {
	output int
	input  Value
	// axis is the one whose length changes from call to call, or -1.
	axis int
}

// NewConversation returns a conversation that keeps some outputs. The map gives, for the name of each, that of the input
// that it feeds, as in {"present.0.key": "past_key_values.0.key"}. The two may differ in the length of one axis.
// The model must be one that [Model.Import] takes with no options. The options may be nil.
func (r *Runner) NewConversation(feeds map[string]string, o *ConversationOptions) (*Conversation, error) {
	if r == nil || r.model == nil {
		return nil, errNoRunner
	}
	c := &Conversation{runner: r, capacity: cmp.Or(cmp.Or(o, &ConversationOptions{}).Capacity, 1024)}
	switch {
	case r.general == nil:
		return nil, fmt.Errorf("onnx: %w", unsupported("the model must be imported anew for each call's feeds, so it can keep nothing"))
	case c.capacity < 0:
		return nil, fmt.Errorf("onnx: %w: the capacity is %d", graph.ErrValue, c.capacity)
	}
	for _, output := range slices.Sorted(maps.Keys(feeds)) {
		if err := c.keep(output, feeds[output]); err != nil {
			return nil, fmt.Errorf("onnx: output %q cannot feed input %q: %w", output, feeds[output], err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, scheduler.ErrClosed
	}
	r.conversations = append(r.conversations, c)
	return c, nil
}

func (c *Conversation) keep(output, input string) error {
	inputs, general := c.runner.model.Inputs(), c.runner.general
	from := slices.IndexFunc(c.runner.model.outputs, func(v Value) bool { return v.Name == output })
	to := slices.IndexFunc(inputs, func(v Value) bool { return v.Name == input })
	switch {
	case from < 0 || to < 0:
		return fmt.Errorf("%w: the model lacks one of them", graph.ErrName)
	case c.placeOf(input) >= 0:
		return fmt.Errorf("%w: another output feeds it", graph.ErrName)
	}
	x, y := graphir.Node(general.inputs[to]), graphir.Node(general.outputs[from])
	switch {
	case x.Type != y.Type:
		return fmt.Errorf("%w: they are %v and %v", graph.ErrDType, y.Type, x.Type)
	case !ir.MayEqual(x.Shape, y.Shape):
		return fmt.Errorf("%w: they are %v and %v", graph.ErrShape, y.Shape, x.Shape)
	case slices.ContainsFunc(y.Shape, ir.Dim.IsMeasured):
		return unsupported("the output's shape %v depends on data", y.Shape)
	}
	// An axis that is only another name in the output may be a batch, so one whose length is computed is likelier
	// to be the one that grows. Runs check that the others stay as long.
	var computed, renamed []int
	for axis, d := range x.Shape {
		_, named := d.Name()
		switch _, plain := y.Shape[axis].Name(); {
		case !named || d.Equal(y.Shape[axis]):
		case plain:
			renamed = append(renamed, axis)
		default:
			computed = append(computed, axis)
		}
	}
	if len(computed) > 1 {
		return unsupported("they are %v and %v, which differ in more than one axis", y.Shape, x.Shape)
	}
	likeliestLast := slices.Concat([]int{-1}, renamed, computed)
	c.kept = append(c.kept, kept{output: from, input: inputs[to], axis: likeliestLast[len(likeliestLast)-1]})
	return nil
}

func (c *Conversation) placeOf(input string) int {
	return slices.IndexFunc(c.kept, func(k kept) bool { return k.input.Name == input })
}

// enter takes the lock, unless it returns an error.
func (c *Conversation) enter() error {
	if c == nil || c.runner == nil {
		return errors.New("onnx: the conversation is nil, or did not come from NewConversation")
	}
	if c.mu.Lock(); c.closed {
		c.mu.Unlock()
		return scheduler.ErrClosed
	}
	return nil
}

// Run is like [Runner.Run], but returns only the outputs that are not kept. The first call feeds the kept inputs too,
// which may be empty, and later ones leave them out. A call that feeds them all again starts afresh from those values.
// Apart from that, a call that fails changes nothing.
func (c *Conversation) Run(ctx context.Context, feeds map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if err := c.enter(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	starts, err := c.checkFeeds(feeds)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	if starts {
		if err := c.load(ctx, mapped(c.kept, func(k kept) *tensor.Tensor { return feeds[k.input.Name] }), 0); err != nil {
			return nil, err
		}
	}
	for {
		step, err := c.build.stepFor(c.shapes)
		if err != nil {
			return nil, err
		}
		t, err := step.bind(c, feeds)
		if err != nil {
			return nil, err
		}
		if t.capacity <= c.capacity {
			return c.finish(ctx, t)
		}
		if err := c.grow(ctx, t.capacity); err != nil {
			return nil, err
		}
	}
}

// checkFeeds reports whether the feeds start the conversation afresh.
func (c *Conversation) checkFeeds(feeds map[string]*tensor.Tensor) (starts bool, err error) {
	m := c.runner.model
	starts = c.build == nil || slices.ContainsFunc(c.kept, func(k kept) bool { _, fed := feeds[k.input.Name]; return fed })
	if err := m.checkFeeds(feeds, func(name string) bool { return !starts && c.placeOf(name) >= 0 }); err != nil {
		return false, err
	}
	for name := range feeds {
		if m.weightNamed[name] != nil {
			return false, unsupported("a conversation cannot replace the weight %q", name)
		}
	}
	return starts, nil
}

func (c *Conversation) finish(ctx context.Context, t turn) (map[string]*tensor.Tensor, error) {
	results := make(map[string]*tensor.Tensor, len(t.outputs))
	for name, y := range t.outputs {
		results[name] = new(tensor.Tensor)
		t.args = append(t.args, y.Into(results[name]))
	}
	if err := t.program.Run(ctx, t.args...); err != nil {
		return nil, err
	}
	c.shapes = t.shapes
	return results, nil
}

// longest returns the greatest length of a growing axis.
func (c *Conversation) longest(shapes [][]int) (length int) {
	for i, k := range c.kept {
		if k.axis >= 0 {
			length = max(length, shapes[i][k.axis])
		}
	}
	return length
}

func (c *Conversation) grow(ctx context.Context, length int) error {
	values := make([]*tensor.Tensor, len(c.kept))
	for i := range values {
		var err error
		if values[i], err = c.read(i); err != nil {
			return err
		}
	}
	return c.load(ctx, values, length)
}

// load gives the kept inputs these values, and room for at least a length. It builds anew only if the rooms change shape.
func (c *Conversation) load(ctx context.Context, values []*tensor.Tensor, length int) (err error) {
	shapes, rooms := mapped(values, (*tensor.Tensor).Shape), mapped(values, (*tensor.Tensor).Shape)
	if err := c.checkLengths(shapes); err != nil {
		return err
	}
	capacity := c.capacity
	for capacity < max(length, c.longest(shapes)) {
		capacity += min(capacity, math.MaxInt-capacity)
	}
	for i, k := range c.kept {
		if k.axis >= 0 {
			rooms[i][k.axis] = capacity
		}
	}
	b := c.build
	if b == nil || !slices.EqualFunc(b.shapes, rooms, slices.Equal) {
		if b, err = newConversationBuild(c, rooms); err != nil {
			return err
		}
	}
	if err := b.set(ctx, values); err != nil {
		if b != c.build {
			err = errors.Join(err, b.runtime.Close())
		}
		return err
	}
	old := c.build
	if c.build, c.shapes, c.capacity = b, shapes, capacity; old != nil && old != b {
		return old.runtime.Close()
	}
	return nil
}

// Kept returns a copy of what a kept input holds for the next call.
func (c *Conversation) Kept(input string) (*tensor.Tensor, error) {
	if err := c.enter(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	if c.placeOf(input) < 0 || c.build == nil {
		return nil, fmt.Errorf("onnx: %w: input %q is not kept, or has not been fed yet", graph.ErrName, input)
	}
	return c.read(c.placeOf(input))
}

func (c *Conversation) read(i int) (*tensor.Tensor, error) {
	room, err := c.build.runtime.Get(c.build.rooms[i])
	if axis := c.kept[i].axis; err == nil && axis >= 0 {
		used := newArray(room.DType(), c.shapes[i])
		array.Copy(&used, ir.ArrayOf(room.Slice(axis, 0, c.shapes[i][axis])))
		return ir.TensorOf(used), nil
	}
	return room, err
}

// Close waits for the call in progress and frees everything. Later calls return scheduler.ErrClosed.
func (c *Conversation) Close() error {
	if c.enter() != nil {
		return nil //nolint:nilerr // there is nothing to close
	}
	b := c.build
	c.build, c.closed = nil, true
	c.mu.Unlock()

	r := c.runner
	r.mu.Lock()
	r.conversations = slices.DeleteFunc(r.conversations, func(other *Conversation) bool { return other == c })
	r.mu.Unlock()
	if b == nil {
		return nil
	}
	return b.runtime.Close()
}
