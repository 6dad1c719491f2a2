package onnx

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// decoders take tokens x and a mask as long as the text, and return y and the next cache.
var decoders = map[string]string{
	"Concat": `present = Concat past x axis=-2; keys = Transpose present perm=[0,1,3,2]; scores = MatMul x keys
		weights = Softmax scores; y = MatMul weights present`,
	"Attention": `y,present = Attention x x x _ past past is_causal=1`,
	"GroupQueryAttention": `q = Squeeze x [1]; n = ReduceSum mask [1]; last = Sub n 1; shape = Shape mask; total = Gather shape 1
		y,present = com.microsoft.GroupQueryAttention q q q past past last total num_heads=1 kv_num_heads=1`,
	"window": `all = Concat past x axis=2; present = Slice all [-4] [9223372036854775807] [2]; y = ReduceSum all [2]`,
	"copied": `all = Concat past x axis=2; present = Tanh all; y = ReduceSum present [2]`,
}

func withOutputs(t *testing.T, text string, outputs ...string) *Runner {
	file := sketch(24, text)
	file.Graph.Output = mapped(outputs, func(name string) *schema.ValueInfo { return &schema.ValueInfo{Name: &name} })
	return newRunner(t, must(Parse(encode(t, file)))(t))
}

func newDecoder(t *testing.T, name string, capacity int) (*Runner, *Conversation) {
	r := withOutputs(t, "input x FLOAT b,1,s,2; input past FLOAT b,1,p,2; input mask INT64 b,t; "+decoders[name], "y", "present")
	return r, must(r.NewConversation(map[string]string{"present": "past"}, &ConversationOptions{Capacity: capacity}))(t)
}

func tokens(batch, past, count int) tensors {
	values := mapped(span(0, batch*count*2), func(i int) float32 { return float32((i+3*past)%7) / 4 })
	return tensors{
		"x":    tensor.Of(values, batch, 1, count, 2),
		"mask": tensor.Of(slices.Repeat([]int64{1}, batch*(past+count)), batch, past+count),
	}
}

func TestAConversationGivesWhatFeedingBackDoes(t *testing.T) {
	for name := range decoders {
		t.Run(name, func(t *testing.T) {
			r, c := newDecoder(t, name, 4)
			// The first text outgrows the room, the second reuses it, and the third has another batch.
			for _, past := range []*tensor.Tensor{counting(1, 1, 0, 2), counting(1, 1, 1, 2), counting(2, 1, 0, 2)} {
				for turn, count := range []int{3, 1, 1} {
					feeds := tokens(past.Shape()[0], past.Shape()[2], count)
					all := maps.Clone(feeds)
					if all["past"] = past; turn == 0 {
						feeds = all
					}
					got, want := must(c.Run(t.Context(), feeds))(t), must(r.Run(t.Context(), all))(t)
					past = want["present"]
					expect.Success(t, compare(got["y"], want["y"], modelTolerance))
					expect.Success(t, compare(must(c.Kept("past"))(t), past, modelTolerance))
					if len(got) != 1 {
						t.Errorf("it returned %d outputs", len(got))
					}
				}
			}
		})
	}
}

func TestAConversationsAxesMayAllHaveOneName(t *testing.T) {
	r := withOutputs(t, `input x FLOAT None,None; input k FLOAT None,None; input v FLOAT None,None
		keys = Concat k x axis=1; values = Concat v x axis=1; y = Mul keys values`, "y", "keys", "values")
	c := must(r.NewConversation(map[string]string{"keys": "k", "values": "v"}, nil))(t)
	must(c.Run(t.Context(), tensors{"x": counting(1, 1), "k": counting(1, 2), "v": counting(1, 2)}))(t)
	if got := oneLine(must(c.Run(t.Context(), tensors{"x": counting(1, 2)}))(t)["y"]); got != "float32[1 5] [[1 4 1 1 4]]" {
		t.Error(got)
	}
}

func TestAConversationRefusesALengthThatDependsOnData(t *testing.T) {
	r := withOutputs(t, "input x FLOAT n; input past FLOAT p; u = Unique x; present = Concat past u axis=0", "present")
	if _, err := r.NewConversation(map[string]string{"present": "past"}, nil); !errors.Is(err, errors.ErrUnsupported) {
		t.Error(err)
	}
}

func TestAConversationAppendsInPlace(t *testing.T) {
	const capacity, past, copied = 4096, 64, 2 * 64 * 8 // a copy reads and writes 8 bytes a token
	for _, name := range []string{"Concat", "Attention", "GroupQueryAttention"} {
		_, c := newDecoder(t, name, capacity)
		feeds := tokens(1, past, 1)
		feeds["past"] = counting(1, 1, past, 2)
		must(c.Run(t.Context(), feeds))(t)

		step := must(c.build.stepFor(c.shapes))(t)
		turn, err := step.bind(c, tokens(1, past+1, 1))
		expect.Success(t, err)
		var plan struct{ Steps []struct{ Bytes int } }
		expect.Success(t, json.Unmarshal(must(json.Marshal(must(step.program.Plan(turn.args...))(t)))(t), &plan))
		if len(plan.Steps) == 0 || slices.ContainsFunc(plan.Steps, func(s struct{ Bytes int }) bool { return s.Bytes >= copied }) {
			t.Errorf("%s: the steps that extend the cache move %v bytes", name, plan.Steps)
		}
	}
}

func TestAConversationKeepsStateOfOneShape(t *testing.T) {
	r := withOutputs(t, "input x FLOAT b; input h FLOAT b; input i INT64 1; next = Add x h; y = Gather next i", "y", "next")
	c := must(r.NewConversation(map[string]string{"next": "h"}, nil))(t)
	run := func(ctx context.Context, index int64, more tensors) error {
		feeds := tensors{"x": counting(2), "i": tensor.Of([]int64{index})}
		maps.Copy(feeds, more)
		_, err := c.Run(ctx, feeds)
		return err
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	newError := func(feeds map[string]string) error {
		_, err := r.NewConversation(feeds, nil)
		return err
	}
	for i, step := range []struct{ got, want error }{
		{run(t.Context(), 0, nil), graph.ErrFeed},
		{run(t.Context(), 0, tensors{"h": counting(2)}), nil},
		{run(t.Context(), 2, nil), graph.ErrIndex},
		{run(cancelled, 0, nil), context.Canceled},
		{run(t.Context(), 0, tensors{"x": counting(3)}), graph.ErrShape},
		{run(t.Context(), 1, nil), nil},
		{newError(map[string]string{"next": "none"}), graph.ErrName},
		{newError(map[string]string{"next": "h", "y": "h"}), graph.ErrName},
		{newError(map[string]string{"next": "i"}), graph.ErrDType},
	} {
		if !errors.Is(step.got, step.want) {
			t.Errorf("step %d gave %v, want %v", i, step.got, step.want)
		}
	}
	if got := oneLine(must(c.Kept("h"))(t)); got != "float32[2] [3 6]" {
		t.Errorf("two calls left %s", got)
	}
	expect.Success(t, r.Close())
	if err := run(t.Context(), 0, nil); !errors.Is(err, scheduler.ErrClosed) {
		t.Errorf("after the runner closed: %v", err)
	}
}
