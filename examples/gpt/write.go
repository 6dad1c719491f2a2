package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// A sampler runs the model on the newest tokens of a text. Its caches hold what attention needs of the earlier ones.
type sampler struct {
	program                  *scheduler.Program
	tokens, past, draw, next *graph.Node
	result                   tensor.Tensor
}

func newSampler(rt *scheduler.Runtime, m *model, o options) (*sampler, error) {
	g := m.head.Weight.Graph()
	position, past := g.Length("past")
	s := &sampler{tokens: g.Input("tokens", tensor.Int64, "length"), past: position, draw: g.Input("draw", tensor.Int64)}
	var updates []graph.Update
	logits := m.logits(s.tokens, func(layer *nn.MultiHeadAttention, x *graph.Node) *graph.Node {
		y, more := layer.Extend(x, layer.NewCache(fmt.Sprint("cache.", len(updates)/2), o.context), past)
		updates = append(updates, more...)
		return y
	})
	last := logits.Slice(0, logits.Dim(0).Sub(1), logits.Dim(0))
	s.next = g.Key(4).At(s.draw).Categorical(last.Div(g.Scalar(o.temperature)))
	var err error
	s.program, err = rt.Compile(graph.Func{Outputs: []*graph.Node{s.next}, Updates: updates})
	return s, err
}

// sample puts tokens in the caches after the first past ones, and returns a token to follow them.
func (s *sampler) sample(ctx context.Context, tokens []int64, past, draw int) (int64, error) {
	err := s.program.Run(ctx, s.tokens.From(tensor.Of(tokens)), s.past.From(tensor.Scalar(int64(past))),
		s.draw.From(tensor.Scalar(int64(draw))), s.next.Into(&s.result))
	if err != nil {
		return 0, err
	}
	next, err := tensor.Data[int64](&s.result)
	if err != nil {
		return 0, err
	}
	return next[0], nil
}

// write prints the prompt and goes on from it. When the caches are full, they start again from the latest half.
func write(ctx context.Context, rt *scheduler.Runtime, m *model, letters alphabet, text []int64, o options, out io.Writer) error {
	s, err := newSampler(rt, m, o)
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n", o.prompt)
	var spent [2]time.Duration // on each half of the tokens
	first, cached := 0, 0      // the caches hold text[first:cached]
	for i := range o.characters {
		if len(text)-first > o.context {
			first = len(text) - o.context/2
			cached = first
		}
		began := time.Now()
		next, err := s.sample(ctx, text[cached:], cached-first, i)
		if err != nil {
			return err
		}
		spent[2*(i+1)/(o.characters+1)] += time.Since(began)
		text, cached = append(text, next), len(text)
		fmt.Fprint(out, string(letters[next]))
	}
	// The first half pays for planning, which each new length needs once.
	_, err = fmt.Fprintf(out, "\n\n%.0f tokens a second, and %.0f in the second half\n",
		float64(o.characters)/(spent[0]+spent[1]).Seconds(), float64(o.characters-o.characters/2)/spent[1].Seconds())
	return err
}
